"""The coding values that version 1 gave. A stored value that differs from them is a correction."""

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats, ratio
from maincharacter.cues.base import Cues


def coding_of_version_1(cues: Cues) -> list[pl.Series]:
    """`contact`, `angle`, `distance` and `place` for each row. These rules must never change."""
    kind = cues.table["detector_kind"].fill_null("").to_numpy()
    head = np.maximum(cues["head_x2"] - cues["head_x1"], cues["head_y2"] - cues["head_y1"])

    def seen(point: str) -> Bools:
        return np.where(kind == "pose", cues[f"{point}_c"] >= 0.5, cues[f"{point}_c"] > 0)

    def either(part: str) -> Bools:
        return seen(f"left_{part}") | seen(f"right_{part}")

    def pair(part: str) -> tuple[Floats, Floats]:
        """A pair's breadth in heads, negative from behind, and the nose's offset in breadths."""
        left, right = cues[f"left_{part}_x"], cues[f"right_{part}_x"]
        both = seen(f"left_{part}") & seen(f"right_{part}")
        offset = ratio(np.abs(cues["nose_x"] - (left + right) / 2), left - right)
        return np.where(both, ratio(left - right, head), np.nan), offset

    nose, (eyes, eye_offset), (shoulders, offset) = seen("nose"), pair("eye"), pair("shoulder")
    has_head, heads = nose | either("ear"), ratio(cues["height"], head)
    has_scale = has_head & (either("shoulder") | (cues["head_estimated"] == 0))
    cropped = has_scale & ~either("ankle")
    third = 1.5 * (cues["head_x1"] + cues["head_x2"]) / cues["width"]
    third[~has_head & (kind != "face")] = np.nan
    rules = {
        "contact": {"facing": nose & (eyes > 0.3) & (eye_offset < 0.2), "averted": has_head},
        "angle": {
            "frontal": (shoulders > 1.5) & nose & (offset < 0.3),
            "oblique": shoulders > 1,
            "profile": shoulders >= -1,
            "back": shoulders < -1,
        },
        "distance": {
            "close": cropped & (heads < 4.7) & ~either("hip"),
            "medium": cropped & (heads < 8.5),
            "long": has_scale,
        },
        "place": {"left": third < 1, "centre": third <= 2, "right": third > 2},
    }
    return [
        pl.Series(name, [*cases, None]).gather(
            np.select([*cases.values()], range(len(cases)), len(cases))
        )
        for name, cases in rules.items()
    ]
