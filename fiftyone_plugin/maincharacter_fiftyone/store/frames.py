"""Between the core's pixels of the upright photo and FiftyOne's shares of the displayed one.

The App shows every photo upright, except a WebP, whose EXIF orientation it ignores.
"""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from maincharacter.base.arrays import Floats
from maincharacter.errors import UnreadablePhoto
from maincharacter.photos import Source
from maincharacter.photos.pixels import open_photo

UPRIGHT = 1
# By EXIF orientation, how an upright point becomes a stored one: mirror x, mirror y, then swap.
_MIRRORED = np.array([[0, 0], [0, 0], [1, 0], [1, 1], [0, 1], [0, 0], [1, 0], [1, 1], [0, 1]], bool)
_FIRST_SWAPPED = 5


def ignored_orientation(filepath: str) -> int:
    """The EXIF orientation, 1 to 8, that the App fails to apply to this file."""
    if not filepath.lower().endswith(".webp"):
        return UPRIGHT
    try:
        with open_photo(Source(filepath, Path(filepath))) as photo:
            is_ignored = photo.format == "WEBP" and 0 < photo.orientation < len(_MIRRORED)
            return photo.orientation if is_ignored else UPRIGHT
    except UnreadablePhoto:
        return UPRIGHT


def to_points(pixels: ArrayLike, size: ArrayLike, orientation: ArrayLike = UPRIGHT) -> Floats:
    """`(n, k, 2)` upright pixels as FiftyOne's points.

    Args:
        size: the upright width and height, `(2,)` or `(n, 2)`; `(1, 1)` for shares of the photo.
        orientation: what `ignored_orientation` gave, one number or `(n,)`.
    """
    return _swapped(_mirrored(np.asarray(pixels, float) / _scale(size), orientation), orientation)


def to_pixels(points: ArrayLike, size: ArrayLike, orientation: ArrayLike = UPRIGHT) -> Floats:
    """The inverse of `to_points`."""
    return _mirrored(_swapped(np.asarray(points, float), orientation), orientation) * _scale(size)


def to_bounding_boxes(
    corners: ArrayLike, size: ArrayLike, orientation: ArrayLike = UPRIGHT
) -> Floats:
    """`(n, 4)` upright x1, y1, x2, y2 as FiftyOne's x, y, width, height. See `to_points`."""
    points = to_points(np.reshape(corners, (-1, 2, 2)), size, orientation)
    return np.hstack([points.min(axis=1), np.ptp(points, axis=1)])


def to_corners(
    bounding_boxes: ArrayLike, size: ArrayLike, orientation: ArrayLike = UPRIGHT
) -> Floats:
    """The inverse of `to_bounding_boxes`."""
    points = np.asarray(bounding_boxes, float).reshape(-1, 2, 2).cumsum(axis=1)
    pixels = to_pixels(points, size, orientation)
    return np.hstack([pixels.min(axis=1), pixels.max(axis=1)])


def _scale(size: ArrayLike) -> Floats:
    return np.asarray(size, float).reshape(-1, 1, 2)


def _mirrored(shares: Floats, orientation: ArrayLike) -> Floats:
    return np.where(_MIRRORED[np.asarray(orientation, int)].reshape(-1, 1, 2), 1 - shares, shares)


def _swapped(shares: Floats, orientation: ArrayLike) -> Floats:
    is_swapped = np.reshape(orientation, (-1, 1, 1)) >= _FIRST_SWAPPED
    return np.where(is_swapped, shares[..., ::-1], shares)
