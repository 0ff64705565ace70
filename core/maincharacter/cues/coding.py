"""Kress and van Leeuwen's coding variables for each person, from the stored keypoints.

They depend on no method or profile. docs/coding-variables.md has the rules and their accuracy.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats, Ints, ratio
from maincharacter.base.columns import text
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
        "How much of the figure the frame has room for",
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
ORIGIN = "Contact, angle and distance follow from the detected keypoints by fixed rules."
_CHOICES = {name: pl.Series(name, [*v.values, None]) for name, v in VARIABLES.items()}

# Set on a model-labelled sample of captions-train. A head is the side of the head rectangle.
_MAX_FACING_OFFSET = 0.2  # of the nose from midway between the eyes, in eye distances
_MIN_FACING_EYES = 0.3  # eye distance, in heads
_MAX_FRONTAL_OFFSET = 0.3  # of the nose from midway between the shoulders, in their breadths
_MIN_FRONTAL_BREADTH, _MAX_PROFILE_BREADTH = 1.5, 1.0  # of the shoulders, in heads
_MAX_CLOSE_HEADS, _MAX_MEDIUM_HEADS = 4.7, 8.5  # the frame's height


def coding_variables(cues: Cues) -> pl.DataFrame:
    """A row for each candidate, with the `COLUMNS`."""
    bodies = _Bodies(cues)
    rules = {"contact": _contact, "angle": _angle, "distance": _distance, "place": _place}
    return pl.DataFrame([_CHOICES[name].gather(rule(bodies)) for name, rule in rules.items()])


class _Bodies:
    """Keypoints by name. Reading only those that a rule needs is what keeps rescoring cheap."""

    def __init__(self, cues: Cues) -> None:
        self.cues = cues
        self.head = np.maximum(cues["head_x2"] - cues["head_x1"], cues["head_y2"] - cues["head_y1"])
        self._cut = VISIBILITY if cues.kind == "pose" else 0  # OpenPose omits unseen points
        self.nose = self._seen("nose")
        self.has_head = self.nose | self.either("ear")

    def _seen(self, point: str) -> Bools:
        confidence = self.cues[f"{point}_c"]
        return (confidence >= self._cut) & (confidence > 0)

    def both(self, part: str) -> Bools:
        return self._seen(f"left_{part}") & self._seen(f"right_{part}")

    def either(self, part: str) -> Bools:
        return self._seen(f"left_{part}") | self._seen(f"right_{part}")

    def pair(self, part: str) -> tuple[Floats, Floats]:
        """A pair's breadth in heads, negative from behind, and the nose's offset in breadths."""
        left, right = self.cues[f"left_{part}_x"], self.cues[f"right_{part}_x"]
        offset = ratio(np.abs(self.cues["nose_x"] - (left + right) / 2), left - right)
        return np.where(self.both(part), ratio(left - right, self.head), np.nan), offset


def _first(*conditions: Bools) -> Ints:
    """The number of the first condition that holds; one past the last where none does."""
    return np.select(conditions, range(len(conditions)), len(conditions))


def _contact(bodies: _Bodies) -> Ints:
    breadth, offset = bodies.pair("eye")
    facing = bodies.nose & (breadth > _MIN_FACING_EYES) & (offset < _MAX_FACING_OFFSET)
    return _first(facing, bodies.has_head)


def _angle(bodies: _Bodies) -> Ints:
    breadth, offset = bodies.pair("shoulder")
    return _first(
        (breadth > _MIN_FRONTAL_BREADTH) & bodies.nose & (offset < _MAX_FRONTAL_OFFSET),
        breadth > _MAX_PROFILE_BREADTH,
        breadth >= -_MAX_PROFILE_BREADTH,
        breadth < -_MAX_PROFILE_BREADTH,
    )


def _distance(bodies: _Bodies) -> Ints:
    heads = ratio(bodies.cues["height"], bodies.head)
    # Without shoulders an estimated head has no scale to go by.
    known = bodies.has_head & (bodies.either("shoulder") | (bodies.cues["head_estimated"] == 0))
    cropped = known & ~bodies.either("ankle")
    return _first(
        cropped & (heads < _MAX_CLOSE_HEADS) & ~bodies.either("hip"),
        cropped & (heads < _MAX_MEDIUM_HEADS),
        known,
    )


def _place(bodies: _Bodies) -> Ints:
    cues = bodies.cues
    third = 1.5 * (cues["head_x1"] + cues["head_x2"]) / cues["width"]
    if cues.kind != "face":  # the head of someone seen from the neck down is a guess
        third[~bodies.has_head] = np.nan
    return _first(third < 1, third <= 2, third > 2)
