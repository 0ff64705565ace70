"""The picture within a file: without its mount, and turned upright."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Pixels
from maincharacter.photos.pixels import Photo

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True, eq=False)
class Frame:
    """Where a picture lies in its file. It holds one picture, or one for each of `n` rows.

    Attributes:
        rectangle: `(4,)` or `(n, 4)`, in the file's pixels.
        turned: `()` or `(n,)`: 0, 90, 180 or 270, the clockwise degrees that make it upright.
    """

    rectangle: Floats
    turned: Floats | float = 0

    @classmethod
    def whole(cls, size: Floats) -> Self:
        return cls(np.r_[0.0, 0.0, size])

    @property
    def size(self) -> Floats:
        """The upright picture's width and height."""
        sides = boxes.extent(self.rectangle)
        return np.where(np.asarray(self.turned)[..., None] % 180, sides[..., ::-1], sides)

    def is_whole(self, size: Floats) -> bool:
        """Whether the picture is the file as it is, which has this width and height."""
        return not np.any(self.turned) and bool((boxes.extent(self.rectangle) == size).all())

    def points_to_picture(self, points: Floats) -> Floats:
        """For `(n, k, 2)` points."""
        return _turn(points, self.turned, boxes.centre(self.rectangle), self.size / 2)

    def points_to_file(self, points: Floats) -> Floats:
        return _turn(points, -self.turned, self.size / 2, boxes.centre(self.rectangle))

    def boxes_to_picture(self, corners: Floats) -> Floats:
        """For `(n, 4)` boxes."""
        return np.sort(self.points_to_picture(corners.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)

    def boxes_to_file(self, corners: Floats) -> Floats:
        return np.sort(self.points_to_file(corners.reshape(-1, 2, 2)), axis=1).reshape(-1, 4)


def _turn(points: Floats, degrees: Floats | float, about: Floats, to: Floats) -> Floats:
    angle = np.radians(degrees)
    cos, sin = np.cos(angle).round(), np.sin(angle).round()
    rotation = np.stack([cos, sin, -sin, cos], axis=-1).reshape(*np.shape(angle), 2, 2)
    # One shift after the turn, so that an unturned whole file keeps its numbers to the last bit.
    return points @ rotation + (to[..., None, :] - about[..., None, :] @ rotation)


class Picture(Photo):
    """The part of an open photo that `frame` names, upright. It decodes through that photo."""

    def __init__(self, photo: Photo, frame: Frame) -> None:
        self.name, self.format, self.orientation = photo.name, photo.format, photo.orientation
        self.width, self.height = frame.size.astype(int).tolist()
        self.frame, self._photo, self._views = frame, photo, {}

    def at_least(self, long_side: int) -> Pixels:
        photo = self._photo
        pixels = photo.at_least(math.ceil(long_side * max(photo.size) / max(self.size)))
        to_pixels = np.tile(pixels.shape[1::-1] / photo.size, 2)
        x1, y1, x2, y2 = np.round(self.frame.rectangle * to_pixels).astype(int)
        pixels = pixels[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]
        if turned := int(self.frame.turned):
            return np.asarray(cv2.rotate(pixels, _ROTATIONS[turned]))
        return pixels


def framed(photo: Photo, frame: Frame) -> Photo:
    """The upright picture, which for most files is the photo itself."""
    return photo if frame.is_whole(photo.size) else Picture(photo, frame)
