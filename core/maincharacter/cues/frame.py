"""Where the picture lies in its file, and how it had to be turned."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from maincharacter.base.columns import box_columns, whole
from maincharacter.cues.base import FRAME_NAMES, CueSet, Parameters, Values, split_columns
from maincharacter.detectors.base import Look
from maincharacter.photos.picture import Frame


def frame_of(row: Mapping[str, Any]) -> Frame:
    """The frame of a table row. Where the row does not say, it is the whole file."""
    stored = np.array([row.get(name) for name in FRAME_NAMES], np.float64)
    if np.isnan(stored).any():
        return Frame.whole(np.array([row["width"], row["height"]], np.float64))
    return Frame(stored[1:], stored[0])


def _measure(look: Look, _: Parameters) -> Values:
    frame = np.r_[look.frame.turned, look.frame.rectangle]
    return split_columns(FRAME_NAMES, np.tile(frame, (len(look.people), 1)))


CUE_SET = CueSet(
    "frame",
    {
        "turned": whole("Degrees that the picture was turned clockwise to stand upright, or 0"),
        **box_columns("picture", "the picture without its mount or border"),
    },
    _measure,
)
