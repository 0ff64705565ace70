"""The detector's own output as cues, and the head rectangle, all in the file's own frame."""

import numpy as np

from maincharacter.base.columns import box_columns, box_names, number, whole
from maincharacter.cues.anatomy import heads_in_photo
from maincharacter.cues.base import KEYPOINT_NAMES, CueSet, Parameters, Values, split_columns
from maincharacter.detectors.base import KEYPOINTS, Detections, Look

_PARTS = {"x": ("x in pixels", 2), "y": ("y in pixels", 2), "c": ("confidence", 3)}


def as_stored(people: Detections) -> Detections:
    """Rounded as the table stores them, so that all cues derive from the stored numbers."""
    keypoints = people.keypoints.astype(np.float64)
    keypoints = np.dstack([keypoints[..., :2].round(2), keypoints[..., 2].round(3)])
    body, face = (box.astype(np.float64).round(2) for box in (people.body, people.face))
    return Detections(people.confidence.astype(np.float64).round(3), keypoints, body, face)


def _measure(look: Look, _: Parameters) -> Values:
    photo, people = look.photo, look.people
    head, estimated = heads_in_photo(people, photo.width, photo.height)
    frame = look.frame
    points = np.dstack([frame.points_to_file(people.keypoints[..., :2]), people.keypoints[..., 2]])
    unplaced = ~people.keypoints.any(axis=2, keepdims=True)
    keypoints = np.where(unplaced, np.nan, points).reshape(len(people), -1)
    return {
        "confidence": people.confidence,
        "head_estimated": estimated,
        **split_columns(box_names("head"), frame.boxes_to_file(head)),
        **split_columns(box_names("body"), frame.boxes_to_file(people.body)),
        **split_columns(box_names("face"), frame.boxes_to_file(people.face)),
        **split_columns(KEYPOINT_NAMES, keypoints),
    }


CUE_SET = CueSet(
    "geometry",
    {
        "confidence": number("The detector's confidence that this is a person", 3),
        "head_estimated": whole("1 if the head rectangle is estimated from the body, else 0"),
        **box_columns("head", "the head rectangle"),
        **box_columns("body", "the body box, if the detector gives one"),
        **box_columns("face", "the face box, if a face detector gave it"),
        **{
            f"{point}_{part}": number(f"Keypoint {point.replace('_', ' ')}: {meaning}", decimals)
            for point in KEYPOINTS
            for part, (meaning, decimals) in _PARTS.items()
        },
    },
    _measure,
)
