"""How a person is turned and framed, as ratios that no mirror or resolution changes."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.cues.anatomy import body_box
from maincharacter.cues.base import Cues
from maincharacter.detectors.base import NOSE

_EYES, _EARS, _SHOULDERS, _ELBOWS, _WRISTS, _HIPS, _KNEES = range(7)


def posture(cues: Cues) -> Floats:
    """`(n, k)` inputs of the coding variables' network; NaN where a keypoint is missing."""
    head, body, height = cues.box("head"), body_box(cues.people, cues.size), cues["height"]
    side = np.maximum(boxes.extent(head).max(axis=1), 0.004 * height)
    # Each is (points, n), with lengths in heads.
    x, y, confidence = np.ascontiguousarray(cues.people.keypoints.T)
    x, y = (np.where(confidence > 0, along / side, np.nan) for along in (x, y))
    (left, right), (left_y, right_y) = (x[1::2], x[2::2]), (y[1::2], y[2::2])
    breadth, level = (left - right)[:_KNEES], (left_y + right_y) / 2
    offset = (x[NOSE] - (left + right) / 2)[:_KNEES]
    offset *= np.where(offset[_EYES] + np.nan_to_num(offset[_EARS]) < 0, -1, 1)
    sure = np.log((confidence + 0.005) / (1.005 - confidence.clip(0, 1)))
    torso, upper = level[_HIPS] - level[_SHOULDERS], slice(_ELBOWS)
    turning = [
        *breadth, *offset, *np.abs(breadth[upper]), np.abs(offset[_SHOULDERS]),
        *np.arctan2(np.abs(offset), breadth)[upper], np.arctan2(breadth[_SHOULDERS], torso),
        *np.abs(left_y - right_y)[upper], *(level[:_KNEES] - y[NOSE]),
        sure[NOSE], *np.minimum(sure[1::2], sure[2::2]), *np.maximum(sure[1::2], sure[2::2])[upper],
    ]  # fmt: skip
    lengths = [
        side, *boxes.extent(body).T, np.abs(torso) * side, np.abs(breadth[_SHOULDERS]) * side,
        head[:, 1], height - head[:, 3], height - body[:, 3],
    ]  # fmt: skip
    framing = np.log(np.array(lengths) / height + 0.02)
    trust = cues["confidence"] ** 2 + 1e-6
    usual_head = cues.groups.sum(framing[0] * trust) / cues.groups.sum(trust)
    return np.array([*turning, *framing, usual_head, cues["confidence"], cues["head_estimated"]]).T
