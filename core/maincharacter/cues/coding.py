"""Kress and van Leeuwen's coding variables for each person, from the stored cues.

They depend on no method or profile. docs/coding-variables.md says how they are obtained.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Floats
from maincharacter.base.columns import text
from maincharacter.base.parallel import one_blas_thread
from maincharacter.cues.anatomy import HEAD_POINTS, seen_points
from maincharacter.cues.base import Cues
from maincharacter.cues.features import CODING_NAMES
from maincharacter.cues.posture import posture
from maincharacter.detectors.base import RIGHT_SHOULDER
from maincharacter.models import DATA_FOLDER
from maincharacter.models.layers import load_weights, outputs, standardised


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
ORIGIN = (
    "Contact, angle and distance are predicted by a small network from the detector's output. "
    "It was trained on model-labelled press photographs."
)
LEARNED = {"contact": slice(0, 2), "angle": slice(2, 6), "distance": slice(6, 9)}  # its outputs
_CHOICES = {name: pl.Series(name, [*v.values, None]) for name, v in VARIABLES.items()}


def model_file(kind: str) -> Path:
    return DATA_FOLDER / f"coding-{kind}.npz"


def coding_variables(cues: Cues) -> pl.DataFrame:
    """A row for each candidate, with the `COLUMNS`."""
    cues, weights = cues.upright, load_weights(model_file(cues.kind))
    inputs = standardised(np.c_[posture(cues), cues.optional(CODING_NAMES)], weights)
    with one_blas_thread:
        merits: Floats = outputs(inputs, weights)
    third = 3 * boxes.centre(cues.box("head"))[:, 0] / cues["width"]
    chosen = {name: merits[:, values].argmax(axis=1) for name, values in LEARNED.items()}
    chosen["place"] = (third >= 1).astype(np.int64) + (third > 2)

    seen, is_face = seen_points(cues.people), cues.kind == "face"
    has_top = seen[:, : RIGHT_SHOULDER + 1].any(axis=1)
    known = {
        "contact": has_top,
        "angle": has_top,
        "distance": has_top | is_face,
        "place": seen[:, HEAD_POINTS].any(axis=1) | is_face,  # else the head is a guess
    }
    return pl.DataFrame(
        [_CHOICES[name].gather(np.where(known[name], chosen[name], -1)) for name in VARIABLES]
    )
