"""What a detector is, and what it returns."""

from dataclasses import dataclass, fields
from typing import Protocol, Self, runtime_checkable

import numpy as np

from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.photos.picture import Frame, Picture
from maincharacter.photos.pixels import Photo

KEYPOINTS = (
    "nose",
    *(
        f"{side}_{part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
NOSE, LEFT_EYE, RIGHT_EYE, LEFT_EAR, RIGHT_EAR, LEFT_SHOULDER, RIGHT_SHOULDER = range(7)
LEFT_HIP, RIGHT_HIP = 11, 12

KINDS = ("pose", "keypoints", "face")
MIN_CONFIDENCE = 0.05  # weaker detections are not candidates
SURE_POSE, SURE_FACE = 0.25, 0.5  # by default, weaker detections are not people by themselves
MAX_PEOPLE = 300


@dataclass(frozen=True, eq=False)
class Detections:
    """The people of one photo as parallel arrays, in its pixels.

    Attributes:
        confidence: `(n,)`, from 0 to 1.
        keypoints: `(n, 17, 3)` x, y and confidence, in the order of `KEYPOINTS` (COCO).
        body: `(n, 4)` boxes; NaN from a detector that gives none.
        face: `(n, 4)` boxes; NaN unless a face detector gave them.
    """

    confidence: Floats
    keypoints: Floats
    body: Floats
    face: Floats

    def __post_init__(self) -> None:
        count = len(self.confidence)
        shapes = {"keypoints": (count, len(KEYPOINTS), 3), "body": (count, 4), "face": (count, 4)}
        for name, expected in shapes.items():
            if (found := getattr(self, name).shape) != expected:
                raise ValueError(f"expected {name} of shape {expected}, got {found}")

    @classmethod
    def from_poses(cls, confidence: Floats, keypoints: Floats, body: Floats) -> Self:
        return cls(confidence, keypoints, body, np.full_like(body, np.nan))

    @classmethod
    def from_keypoints(cls, keypoints: Floats) -> Self:
        """People known by keypoints alone, where an unseen point has confidence 0."""
        seen = keypoints[..., 2] > 0
        keypoints, seen = keypoints[seen.any(axis=1)], seen[seen.any(axis=1)]
        confidence = keypoints[..., 2].sum(axis=1) / seen.sum(axis=1)
        return cls.from_poses(confidence, keypoints, np.full((len(keypoints), 4), np.nan))

    @classmethod
    def from_faces(cls, confidence: Floats, face: Floats) -> Self:
        keypoints = np.zeros((len(face), len(KEYPOINTS), 3))
        return cls(confidence, keypoints, np.full_like(face, np.nan), face)

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, index: Bools | Ints | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[index] for field in fields(self)))


class Detector(Protocol):
    """Pixels in, people out. `detect` is called from several threads at once.

    Attributes:
        name: what results record, such as `yolo11n-pose`.
        weights: the hash of its weights, or `none`.
        kind: what it gives. `pose`: body boxes, and a position for every keypoint.
            `keypoints`: only the keypoints that it saw. `face`: face boxes.
    """

    name: str
    weights: str
    kind: str

    def detect(self, photo: Photo) -> Detections: ...


@dataclass(frozen=True)
class Look:
    """A picture, and what one pass of a detector found in it, in the picture's own pixels.

    Attributes:
        maps: `(channels, rows, columns)` features of the default pose model; none from others.
        span: the width and height that the maps cover, padding included.
    """

    photo: Photo
    people: Detections
    maps: tuple[Floats, ...] = ()
    span: tuple[float, float] = (1.0, 1.0)

    @property
    def frame(self) -> Frame:
        return self.photo.frame if isinstance(self.photo, Picture) else Frame.whole(self.photo.size)


@runtime_checkable
class Network(Protocol):
    """A detector that may be shown a picture again: trimmed, turned or closer.

    Attributes:
        sure: a detection from this confidence is beyond doubt.
        max_zoom: how many times its usual size the input can be.
    """

    sure: float
    max_zoom: float

    def look(self, photo: Photo, zoom: float = 1.0) -> Look: ...
