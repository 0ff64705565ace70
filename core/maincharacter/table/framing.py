"""The box around a person's face, head or body, from a row of the table."""

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats, Ints
from maincharacter.base.columns import box_names
from maincharacter.cues.anatomy import body_box
from maincharacter.cues.base import KEYPOINT_NAMES
from maincharacter.detectors.base import KEYPOINTS, Detections
from maincharacter.errors import MainCharacterError
from maincharacter.photos.picture import Frame

FACE, HEAD, BODY = BOXES = ("face", "head", "body")
# How far each reaches past a face, in face sizes: to the left, up, to the right and down.
_REACH = {HEAD: (0.25, 0.45, 0.25, 0.25), BODY: (1.0, 0.5, 1.0, 3.5)}
_DRAWN_BODY = 1.6  # a box that a person drew this much taller than wide is around the body


def check_box(kind: str) -> None:
    if kind not in BOXES:
        raise MainCharacterError(f"expected the box face, head or body, got {kind!r}")


def person_boxes(people: pl.DataFrame, kind: str) -> Floats:
    """`(n, 4)` boxes of rows that have a role, in the file's frame.

    Where the detector gave no body, as for a person who was typed in, it is estimated.
    """
    check_box(kind)
    given = _numbers(people, box_names(""))
    if kind == FACE:
        return given
    turns, head = quarter_turns(people), _numbers(people, box_names("head"))
    was_moved = np.abs(given - _numbers(people, box_names("model"))).max(axis=1) > 0.5
    is_drawn = np.isnan(head[:, 0]) | was_moved
    face = np.where(is_drawn[:, None], given, head)
    sides = boxes.extent(face)
    reach = np.array(_REACH[kind])[(np.arange(4) + turns[:, None]) % 4]
    found = face + reach * [-1, -1, 1, 1] * np.tile(sides, 2)
    across, down = np.where(turns[:, None] % 2, sides[:, ::-1], sides).T
    found = np.where((is_drawn & (down > _DRAWN_BODY * across))[:, None], given, found)
    size = np.nan_to_num(_numbers(people, ["width", "height"]), nan=np.inf)
    if kind == BODY:
        points = np.nan_to_num(_numbers(people, KEYPOINT_NAMES)).reshape(-1, len(KEYPOINTS), 3)
        body = _numbers(people, box_names("body"))
        seen = ~np.isnan(body[:, 0]) | points[..., 2].any(axis=1)
        detected = Detections(np.ones(len(body)), points, body, np.full_like(body, np.nan))
        found = np.where(seen[:, None], body_box(detected, size), found)
    return boxes.clipped(found, size)


def padded(corners: Floats, share: float) -> Floats:
    """With a margin on every side, as a share of the box's width or height."""
    return boxes.scaled(corners, 1 + 2 * share)


def within_picture(people: pl.DataFrame, corners: Floats) -> Floats:
    """Whole pixels of each row's picture, which leaves out a mount or a scanner's bed."""
    picture = _picture(people)
    return np.clip(corners, np.tile(picture[:, :2], 2), np.tile(picture[:, 2:], 2)).round()


def shares_of_picture(people: pl.DataFrame, corners: Floats) -> Floats:
    """Boxes in the file's pixels as shares of each row's upright picture."""
    frame = Frame(_picture(people), 90.0 * quarter_turns(people))
    return frame.boxes_to_picture(corners) / np.tile(frame.size, 2)


def quarter_turns(people: pl.DataFrame) -> Ints:
    """`(n,)` how many times each row's photo must turn clockwise to stand upright."""
    return np.nan_to_num(_numbers(people, ["turned"]))[:, 0].astype(np.int64) // 90


def _picture(people: pl.DataFrame) -> Floats:
    size = np.nan_to_num(_numbers(people, ["width", "height"]), nan=np.inf)
    picture = _numbers(people, box_names("picture"))
    return np.where(np.isnan(picture), np.hstack([np.zeros_like(size), size]), picture)


def _numbers(people: pl.DataFrame, names: list[str]) -> Floats:
    if not set(names) <= set(people.columns):
        return np.full((people.height, len(names)), np.nan)
    return people.select(pl.col(names).cast(pl.Float64)).to_numpy()
