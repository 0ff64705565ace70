"""Cutting upright squares, such as faces, out of a photo."""

import cv2
import numpy as np

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.photos.pixels import Photo, resize

VIEW_SIZE = 2048  # faces are cut from the photo at this size, or at its own if that is smaller
_MAX_OVERSAMPLING = 8


def view_scale(photo: Photo) -> float:
    """The pixels that a crop sees for each pixel of the photo."""
    return min(1.0, VIEW_SIZE / max(photo.width, photo.height))


def crop(photo: Photo, middle: Floats, side: float, size: int, tilt: float = 0.0) -> Pixels:
    """`(size, size, 3)` pixels of a square, tilted clockwise in radians. Edges are repeated."""
    scale = view_scale(photo)
    view = photo.view(min(VIEW_SIZE, max(photo.width, photo.height)))
    fine = size * int(np.clip(np.ceil(side * scale / size), 1, _MAX_OVERSAMPLING))
    cos, sin = np.cos(tilt), np.sin(tilt)
    turn = np.array([[cos, -sin], [sin, cos]]) * side * scale / fine
    shift = middle * scale - 0.5 - turn @ np.full(2, (fine - 1) / 2)
    square = cv2.warpAffine(
        view,
        np.column_stack([turn, shift]),
        (fine, fine),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return resize(np.asarray(square), (size, size))
