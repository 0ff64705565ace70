"""Pose models on ONNX Runtime: YOLO11 checkpoints, Ultralytics exports and RTMO."""

from pathlib import Path

import cv2
import numpy as np

from maincharacter.base.arrays import Floats, Pixels
from maincharacter.detectors.base import MAX_PEOPLE, MIN_CONFIDENCE, Detections
from maincharacter.errors import MainCharacterError
from maincharacter.models.runtime import open_session
from maincharacter.models.weights import file_sha256, pose_graph
from maincharacter.photos.pixels import Photo, short_hash

DEFAULT_SIZE = 416
_STRIDE = 32
_SURE, _SECOND_LOOK, _MONOCHROME_SPREAD = 0.8, 1.3, 3.0
_PADDING = (114, 114, 114)
_SAME_PERSON_IOU = 0.7  # as in Ultralytics' `predict`


class PoseDetector:
    """A `.pt` checkpoint or an `.onnx` file. `size` is the input's longer side, if it is free."""

    kind = "pose"

    def __init__(self, path: Path, size: int | None = None) -> None:
        sha256 = file_sha256(path)
        model = path if path.suffix.lower() == ".onnx" else pose_graph(path, sha256, MIN_CONFIDENCE)
        try:
            self.session = open_session(model)
        except Exception as error:  # the runtime's errors share no base class
            raise MainCharacterError(f"{path}: cannot load the ONNX model: {error}") from error
        self._input = self.session.get_inputs()[0]
        self._is_rtmo = len(self.session.get_outputs()) == 2
        sides = self._input.shape[2:]
        self._fixed = sides if all(isinstance(side, int) for side in sides) else None
        if self._fixed and size:
            raise MainCharacterError(f"{path}: its input is fixed at {sides}, so leave out --size")
        self._size = size or DEFAULT_SIZE
        self.name = f"{path.stem}@{max(self._fixed or [self._size])}"
        self.weights = short_hash(sha256)
        if model is path:
            self._check_outputs(path)

    def detect(self, photo: Photo) -> Detections:
        if self._fixed:
            scale = min(self._fixed[0] / photo.height, self._fixed[1] / photo.width)
            return self._look(photo.view(max(1, int(scale * max(photo.size)))), photo.size)
        view = photo.view(self._size)
        people = self._look(view, photo.size)
        if people.confidence.max(initial=0) >= _SURE or not _is_monochrome(view):
            return people
        # Without colour the model misses more. A larger, mirrored look makes up for it.
        larger = photo.view(round(self._size * _SECOND_LOOK / _STRIDE) * _STRIDE)
        grey = cv2.cvtColor(cv2.cvtColor(larger, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        again = self._look(np.asarray(cv2.flip(grey, 1)), photo.size).mirrored(photo.width)
        return _without_duplicates(people + again)

    def _look(self, view: Pixels, size: Floats) -> Detections:
        people = decode(self._infer(view))
        to_photo = size / view.shape[1::-1]
        body = np.clip(people.body * np.tile(to_photo, 2), 0, np.tile(size, 2))
        return Detections.from_poses(people.confidence, people.keypoints * [*to_photo, 1], body)

    def _infer(self, view: Pixels) -> list[Floats]:
        height, width = view.shape[:2]
        bottom, right = -height % _STRIDE, -width % _STRIDE
        if self._fixed:
            bottom, right = self._fixed[0] - height, self._fixed[1] - width
        padded = cv2.copyMakeBorder(view, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=_PADDING)
        planes = np.stack(cv2.split(padded))[None].astype(np.float32)
        if self._is_rtmo:
            planes = planes[:, ::-1].copy()  # BGR, 0 to 255
        else:
            planes /= 255
        return self.session.run(None, {self._input.name: planes})

    def _check_outputs(self, path: Path) -> None:
        try:
            decode(self._infer(np.zeros((_STRIDE, _STRIDE, 3), np.uint8)))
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


def _is_monochrome(view: Pixels) -> bool:
    """Grey, or evenly tinted like a sepia print."""
    _, spread = cv2.meanStdDev(cv2.cvtColor(view[::4, ::4], cv2.COLOR_RGB2YCrCb))
    return bool(spread[1:].max() < _MONOCHROME_SPREAD)


def _without_duplicates(people: Detections) -> Detections:
    corner, sides = people.body[:, :2], people.body[:, 2:] - people.body[:, :2]
    boxes = np.hstack([corner, sides]).tolist()
    kept = cv2.dnn.NMSBoxes(boxes, people.confidence.tolist(), 0, _SAME_PERSON_IOU)
    return people[np.asarray(kept, dtype=np.int64)[:MAX_PEOPLE]]
