"""Pose models on ONNX Runtime: YOLO11 checkpoints, Ultralytics exports and RTMO."""

from pathlib import Path

import cv2
import numpy as np

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.detectors.base import MAX_PEOPLE, MIN_CONFIDENCE, Detections, Look
from maincharacter.errors import MainCharacterError
from maincharacter.models.downloads import file_sha256
from maincharacter.models.runtime import open_session
from maincharacter.models.weights import POSE_SHA256
from maincharacter.models.yolo import SAME_PERSON_IOU, pose_graph
from maincharacter.photos.pixels import Photo, short_hash

DEFAULT_SIZE = 416
_LARGEST_INPUT = 2560
_STRIDE = 32
# Exports end in a TopK, which fails on an input with fewer anchors than it keeps.
_MIN_EXPORT_SIDE = 256
_PADDING = (114, 114, 114)


class PoseDetector:
    """A `.pt` checkpoint or an `.onnx` file. `size` is the input's longer side, if it is free."""

    kind = "pose"
    sure = 0.8

    def __init__(self, path: Path, size: int | None = None) -> None:
        sha256 = file_sha256(path)
        is_export = path.suffix.lower() == ".onnx"
        model = path if is_export else pose_graph(path, sha256, MIN_CONFIDENCE)
        try:
            self.session = open_session(model)
        except Exception as error:  # the runtime's errors share no base class
            raise MainCharacterError(f"{path}: cannot load the ONNX model: {error}") from error
        self._input = self.session.get_inputs()[0]
        self._outputs = [output.name for output in self.session.get_outputs()]
        self._is_rtmo = len(self._outputs) == 2
        self._has_maps = sha256 == POSE_SHA256  # what they mean was learned for these weights
        if not (is_export or self._has_maps):
            del self._outputs[1:]
        sides = self._input.shape[2:]
        self._fixed = sides if all(isinstance(side, int) for side in sides) else None
        if self._fixed and size:
            raise MainCharacterError(f"{path}: its input is fixed at {sides}, so leave out --size")
        self._size = size or DEFAULT_SIZE
        self._least = self._fixed or [_MIN_EXPORT_SIDE if is_export else 0] * 2
        self.max_zoom = 1.0 if self._fixed else _LARGEST_INPUT / self._size
        self.name = f"{path.stem}@{max(self._fixed or [self._size])}"
        self.weights = short_hash(sha256)
        if is_export:
            self._check_outputs(path)

    def detect(self, photo: Photo) -> Detections:
        return self.look(photo).people

    def look(self, photo: Photo, zoom: float = 1.0) -> Look:
        long_side = round(self._size * zoom)
        if self._fixed:
            scale = min(self._fixed[0] / photo.height, self._fixed[1] / photo.width)
            long_side = max(1, int(scale * max(photo.size)))
        view = photo.view(long_side)
        planes, to_photo = self._prepare(view), photo.size / view.shape[1::-1]
        outputs = self.session.run(self._outputs, {self._input.name: planes})
        found = decode(outputs[:1] if self._has_maps else outputs)
        body = np.clip(found.body * np.tile(to_photo, 2), 0, np.tile(photo.size, 2))
        people = Detections.from_poses(found.confidence, found.keypoints * [*to_photo, 1], body)
        maps = tuple(output[0] for output in outputs[1:]) if self._has_maps else ()
        return Look(photo, people, maps, tuple(planes.shape[:1:-1] * to_photo))

    def _prepare(self, view: Pixels) -> Floats:
        """`[1, 3, height, width]`, with the view in the top left corner."""
        bottom, right = (
            least - side if self._fixed else max(-side % _STRIDE, least - side)
            for side, least in zip(view.shape[:2], self._least, strict=True)
        )
        padded = cv2.copyMakeBorder(view, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=_PADDING)
        planes = cv2.split(padded)
        if self._is_rtmo:
            return np.array([planes[::-1]], np.float32)  # BGR, 0 to 255
        return np.divide([planes], np.float32(255))

    def _check_outputs(self, path: Path) -> None:
        try:
            blank = self._prepare(np.zeros((_STRIDE, _STRIDE, 3), np.uint8))
            decode(self.session.run(None, {self._input.name: blank}))
        except Exception as error:
            raise MainCharacterError(f"{path}: not a pose model that we know: {error}") from error


def decode(outputs: list[Floats]) -> Detections:
    """The people in a model's outputs, in pixels of its input."""
    shapes = [output.shape for output in outputs]
    match shapes:
        case [(1, 56, _)]:  # YOLO11
            rows = outputs[0][0].T
            middle, half = rows[:, :2], rows[:, 2:4] / 2
            body, keypoints = np.hstack([middle - half, middle + half]), rows[:, 5:]
        case [(1, _, 57)]:  # YOLO26
            rows = outputs[0][0]
            body, keypoints = rows[:, :4], rows[:, 6:]
        case [(1, _, 5), (1, _, 17, 3)]:  # RTMO
            rows = outputs[0][0]
            body, keypoints = rows[:, :4], outputs[1][0]
        case _:
            raise ValueError(
                "expected outputs [1, 56, anchors] (YOLO11), [1, N, 57] (YOLO26), or [1, N, 5] "
                f"and [1, N, 17, 3] (RTMO), got {shapes}"
            )
    people = Detections.from_poses(rows[:, 4], keypoints.reshape(-1, 17, 3), body)
    return _without_duplicates(people[people.confidence > MIN_CONFIDENCE])


def _without_duplicates(people: Detections) -> Detections:
    corner, sides = people.body[:, :2], people.body[:, 2:] - people.body[:, :2]
    boxes = np.hstack([corner, sides]).tolist()
    kept = cv2.dnn.NMSBoxes(boxes, people.confidence.tolist(), 0, SAME_PERSON_IOU)
    return people[np.asarray(kept, dtype=np.int64)[:MAX_PEOPLE]]
