"""Detectors: pixels in, people out."""

import logging
import os
from pathlib import Path

from maincharacter.detectors.base import Detections, Detector
from maincharacter.detectors.face import FaceDetector
from maincharacter.detectors.openpose import KeypointFiles, OpenPose
from maincharacter.detectors.pose import PoseDetector
from maincharacter.errors import MainCharacterError, WeightsUnavailable
from maincharacter.models.weights import default_checkpoint

__all__ = ["Detections", "Detector", "load_detector"]

MIN_SIZE, MAX_SIZE = 128, 2560


def load_detector(
    detector: str | os.PathLike[str] | None = None,
    keypoints: str | os.PathLike[str] | None = None,
    size: int | None = None,
) -> Detector:
    """The detector that the user named: `yolo`, `face`, `openpose`, or a model file.

    With no name it is `yolo`, or `face` when the pose weights cannot be had. A named detector
    never falls back.
    """
    if size is not None and not MIN_SIZE <= size <= MAX_SIZE:
        raise MainCharacterError(f"expected a size from {MIN_SIZE} to {MAX_SIZE}, got {size}")
    if keypoints is not None:
        if detector not in (None, "openpose"):
            raise MainCharacterError("keypoint files take the place of a detector: give only one")
        return KeypointFiles(Path(keypoints))
    match detector:
        case None:
            return _best_available(size)
        case "yolo":
            return PoseDetector(default_checkpoint(), size)
        case "face":
            return FaceDetector(size)
        case "openpose":
            return OpenPose()
    if Path(detector).suffix.lower() not in (".pt", ".onnx"):
        raise MainCharacterError(
            f"expected yolo, face, openpose, or a .pt or .onnx file as detector, got {detector}"
        )
    return PoseDetector(Path(detector), size)


def _best_available(size: int | None) -> Detector:
    try:
        return PoseDetector(default_checkpoint(), size)
    except WeightsUnavailable as missing:
        try:
            face = FaceDetector(size)
        except MainCharacterError as error:
            raise WeightsUnavailable(f"{missing} Nor is there a fallback: {error}.") from error
        logging.getLogger(__name__).warning(
            "Using the face detector, which misses people who look away. %s", missing
        )
        return face
