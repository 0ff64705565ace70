"""Where a person's face, head and body are, from whatever the detector gave."""

from functools import lru_cache

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, ratio
from maincharacter.detectors.base import (
    LEFT_HIP,
    LEFT_SHOULDER,
    RIGHT_HIP,
    RIGHT_SHOULDER,
    Detections,
)

VISIBILITY = 0.5
HEAD_POINTS = slice(0, 5)
# A face's width from ear to ear, as a share of other lengths of an adult's body.
_OF_SHOULDERS, _OF_TORSO, _OF_BODY_BOX = 0.45, 0.3, 0.16
_MIN_FACE_SHARE = 0.6  # a facial rectangle below this share of the expected width is a sliver


def seen_points(people: Detections, visibility: float = VISIBILITY) -> Bools:
    """`(n, 17)`. OpenPose marks an unseen point with 0; pose models place every point."""
    cut = np.where(np.isnan(people.body[:, :1]), 0.0, visibility)
    confidence = people.keypoints[..., 2]
    return (confidence >= cut) & (confidence > 0)


def facial_rectangle(people: Detections, size: Floats, visibility: float = VISIBILITY) -> Floats:
    """The paper's square between the outermost seen head points; NaN with fewer than two."""
    seen = seen_points(people, visibility)[:, HEAD_POINTS]
    points, row = people.keypoints[:, HEAD_POINTS, :2], np.arange(len(people))
    left = points[row, np.where(seen, points[..., 0], np.inf).argmin(axis=1)]
    right = points[row, np.where(seen, points[..., 0], -np.inf).argmax(axis=1)]
    square = boxes.square((left + right) / 2, right[:, 0] - left[:, 0])
    square[seen.sum(axis=1) < 2] = np.nan
    return boxes.clipped(np.where(np.isnan(people.face), square, people.face), size)


def body_box(people: Detections, size: Floats) -> Floats:
    """The detector's body box, or else the span of the keypoints, or a torso below the face."""
    body = people.body
    if np.isnan(body).any():
        seen = (people.keypoints[..., 2] > 0)[..., None]
        low = np.where(seen, people.keypoints[..., :2], 1e9).min(axis=1)
        high = np.where(seen, people.keypoints[..., :2], -1e9).max(axis=1)
        margin = 0.1 * (high - low).max(axis=1, keepdims=True) + 1
        span = np.hstack([low - margin, high + margin])
        torso = people.face + np.tile(boxes.extent(people.face), 2) * [-1, -0.3, 1, 3.5]
        body = np.where(np.isnan(body), np.where(np.isnan(torso), span, torso), body)
    return boxes.clipped(body, size)


def head_rectangle(people: Detections, size: Floats) -> tuple[Floats, Bools]:
    """A usable rectangle for everyone, and whether it is estimated.

    It is the facial rectangle, unless that is missing or a sliver, as from behind or in profile.
    """
    face, body = facial_rectangle(people, size), body_box(people, size)
    points, seen = people.keypoints[..., :2], seen_points(people)
    shoulders, hips = [LEFT_SHOULDER, RIGHT_SHOULDER], [LEFT_HIP, RIGHT_HIP]
    neck, pelvis = (mean_point(points[:, pair], seen[:, pair]) for pair in (shoulders, hips))
    breadth = np.hypot(*(points[:, LEFT_SHOULDER] - points[:, RIGHT_SHOULDER]).T)
    expected = np.fmax.reduce(
        [
            np.where(seen[:, shoulders].all(axis=1), _OF_SHOULDERS * breadth, 0),
            _OF_TORSO * np.hypot(*(neck - pelvis).T),
            _OF_BODY_BOX * np.sqrt(boxes.area(body)),
        ]
    ).clip(2)
    usable = boxes.extent(face).min(axis=1) >= np.where(
        np.isnan(people.face[:, 0]), _MIN_FACE_SHARE * expected, 1
    )

    top = np.stack([boxes.centre(body)[:, 0], body[:, 1] + expected / 2], axis=1)
    above_neck = np.where(np.isnan(neck), top, neck - expected[:, None] * [0, 1])
    middle = mean_point(points[:, HEAD_POINTS], people.keypoints[:, HEAD_POINTS, 2])
    middle = np.where(np.isnan(middle), above_neck, middle)
    # A detector's body box holds the head; one guessed from keypoints may end at the shoulders.
    bounds = boxes.clipped(np.where(np.isnan(people.body), [0, 0, np.inf, np.inf], body), size)
    inset = np.minimum(expected[:, None], boxes.extent(bounds)) / 2
    middle = np.minimum(np.maximum(middle, bounds[:, :2] + inset), bounds[:, 2:] - inset)
    estimate = boxes.clipped(boxes.square(middle, expected), size)
    return np.where(usable[:, None], face, estimate), ~usable


@lru_cache(maxsize=64)
def heads_in_photo(people: Detections, width: int, height: int) -> tuple[Floats, Bools]:
    """`head_rectangle` of one photo's people, remembered since several cue sets need it."""
    return head_rectangle(people, np.array([width, height], dtype=np.float64))


def mean_point(points: Floats, weights: Floats | Bools) -> Floats:
    """The weighted mean of `(n, k, 2)` points; NaN where all `(n, k)` weights are 0."""
    total = weights.sum(axis=1, keepdims=True, dtype=np.float64)
    return np.where(total > 0, ratio((points * weights[..., None]).sum(axis=1), total), np.nan)
