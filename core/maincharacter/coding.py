"""Kress and van Leeuwen's coding variables for each person, from the stored keypoints.

They depend on no method or profile. docs/coding-variables.md has the rules and their accuracy.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.arrays import Bools, Floats, ratio
from maincharacter.columns import text
from maincharacter.cues.anatomy import VISIBILITY
from maincharacter.cues.base import Cues


@dataclass(frozen=True)
class Variable:
    meaning: str
    values: dict[str, str]  # each value with its meaning, in their natural order


VARIABLES = {
    "contact": Variable(
        "Whether the face is turned to the viewer, wherever the eyes look",
        {"facing": "faces the viewer", "averted": "faces elsewhere"},
    ),
    "angle": Variable(
        "Horizontal angle of the upper body to the viewer",
        {
            "frontal": "from the front",
            "oblique": "between front and side",
            "profile": "from the side",
            "back": "from behind",
        },
    ),
    "distance": Variable(
        "Social distance, by how much of the figure the frame has room for",
        {
            "close": "head and shoulders or chest",
            "medium": "down to the waist or knees",
            "long": "the whole figure",
        },
    ),
    "place": Variable(
        "The third of the frame that holds the middle of the head",
        {"left": "left third", "centre": "middle third", "right": "right third"},
    ),
}
COLUMNS = {
    name: text(f"{variable.meaning}: {', '.join(variable.values)}; empty if unknown")
    for name, variable in VARIABLES.items()
}
_CHOICES = {name: pl.Series(name, [*v.values, None]) for name, v in VARIABLES.items()}

_FACING_YAW = 0.3
_FRONTAL_BREADTH, _PROFILE_BREADTH = 1.6, 0.8
_CLOSE_HEADS, _LONG_HEADS = 4.5, 9.0


def coding_variables(cues: Cues) -> pl.DataFrame:
    """A row for each candidate, with the `COLUMNS`."""
    figures = _Figures(cues)
    rules = {"contact": _contact, "angle": _angle, "distance": _distance, "place": _place}
    return pl.DataFrame([_CHOICES[name].gather(rule(figures)) for name, rule in rules.items()])


class _Figures:
    """Keypoints by name. Only the columns that a rule asks for are read, which keeps it cheap."""

    def __init__(self, cues: Cues) -> None:
        self.cues = cues
        self.cut = VISIBILITY if cues.kind == "pose" else 1e-9  # OpenPose omits unseen points
        self.head = np.maximum(cues["head_x2"] - cues["head_x1"], cues["head_y2"] - cues["head_y1"])

    def seen(self, *points: str) -> Bools:
        return np.logical_and.reduce([self.cues[f"{point}_c"] >= self.cut for point in points])

    def across(self, part: str) -> Floats:
        return self.cues[f"left_{part}_x"] - self.cues[f"right_{part}_x"]


def _first(*conditions: Bools) -> np.ndarray:
    """The number of the first condition that holds; one past the last where none does."""
    return np.select(conditions, range(len(conditions)), len(conditions))


def _contact(figures: _Figures) -> np.ndarray:
    cues = figures.cues
    middle = (cues["left_eye_x"] + cues["right_eye_x"]) / 2
    yaw = ratio(np.abs(cues["nose_x"] - middle), figures.across("eye"))
    facing = figures.seen("nose", "left_eye", "right_eye") & (figures.across("eye") > 0)
    known = figures.seen("nose") | figures.seen("left_ear") | figures.seen("right_ear")
    return _first(facing & (yaw < _FACING_YAW), known)


def _angle(figures: _Figures) -> np.ndarray:
    breadth = ratio(figures.across("shoulder"), figures.head)
    breadth[~figures.seen("left_shoulder", "right_shoulder")] = np.nan
    return _first(
        breadth > _FRONTAL_BREADTH,
        breadth > _PROFILE_BREADTH,
        breadth > -_PROFILE_BREADTH,
        breadth <= -_PROFILE_BREADTH,
    )


def _distance(figures: _Figures) -> np.ndarray:
    heads = ratio(figures.cues["height"], figures.head)
    heads[~(figures.seen("left_shoulder") | figures.seen("right_shoulder"))] = np.nan
    return _first(heads < _CLOSE_HEADS, heads < _LONG_HEADS, heads >= _LONG_HEADS)


def _place(figures: _Figures) -> np.ndarray:
    cues = figures.cues
    third = 1.5 * (cues["head_x1"] + cues["head_x2"]) / cues["width"]
    return _first(third < 1, third <= 2, third > 2)
