"""Geometry of `(..., 4)` boxes given as x1, y1, x2, y2. All functions broadcast."""

import numpy as np

from maincharacter.base.arrays import Floats, ratio


def centre(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extent(boxes: Floats) -> Floats:
    """Width and height, `(..., 2)`."""
    return np.maximum(boxes[..., 2:] - boxes[..., :2], 0)


def area(boxes: Floats) -> Floats:
    sides = extent(boxes)
    return sides[..., 0] * sides[..., 1]


def square(middle: Floats, side: Floats) -> Floats:
    half = side[..., None] / 2
    return np.concatenate([middle - half, middle + half], axis=-1)


def scaled(boxes: Floats, factor: float) -> Floats:
    """The boxes grown or shrunk about their centres."""
    middle, half = centre(boxes), extent(boxes) * factor / 2
    return np.concatenate([middle - half, middle + half], axis=-1)


def mirrored(boxes: Floats, width: float) -> Floats:
    """The boxes in the mirror image of a photo that is `width` wide."""
    return boxes[..., [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0]


def clipped(boxes: Floats, size: Floats) -> Floats:
    """The boxes within 0..width-1 and 0..height-1, for a `(..., 2)` photo size."""
    return np.clip(boxes, 0, np.concatenate([size, size], axis=-1) - 1)


def overlap(first: Floats, second: Floats) -> Floats:
    """The area that two boxes share."""
    width = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    height = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: Floats, second: Floats) -> Floats:
    shared = overlap(first, second)
    return ratio(shared, area(first) + area(second) - shared)
