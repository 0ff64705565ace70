"""Test the paper's suggestion of per-photo weights against one set of weights for all photos.

    python training/adaptive_weights.py .cache/corpus

The photos are captions-train, plain and made to look old (grey, faded, grainy, blurred). Each rule
scales the three weights by something about the photo; its strength is chosen by cross-validation,
together with the weights and thresholds.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats
from maincharacter.base.matching import Figures, match
from maincharacter.cues import Cues
from maincharacter.evaluation.units import numbered
from maincharacter.methods import paper
from maincharacter.methods.profile import Profile
from maincharacter.table.scoring import candidates_of

VARIANTS = ("plain", "flip+grey+fade+blur", "flip+crop+grey+fade")
CUES, FOLDS, TRIALS = ("area", "sharpness", "position"), 5, 1500


def rules(cues: Cues) -> dict[str, dict[str, Floats]]:
    """For each rule, the logarithm of the factor on each weight at strength 1."""
    details = paper.decide(cues, Profile("paper").parameters).details
    counted = np.nan_to_num(details["gaze"])

    def spread(cue: str) -> Floats:
        values, count = (
            np.nan_to_num(details[f"{cue}_score"]) * counted,
            cues.groups.sum(counted) + 1e-9,
        )
        mean = cues.groups.sum(values) / count
        return np.log(np.sqrt(cues.groups.sum((values - mean) ** 2 * counted) / count) + 0.05)

    focus = np.log((cues["photo_detail"] + 1) / (cues["photo_edges"] + 1))
    return {
        "fixed weights": {},
        "each weight by its cue's spread in the photo": {cue: spread(cue) for cue in CUES},
        "sharpness by the photo's own sharpness": {"sharpness": 2 * (focus - focus.mean())},
        "sharpness by the photo's colourfulness": {
            "sharpness": np.log((cues["photo_saturation"] + 20) / 50)
        },
    }


def main(corpus: Path) -> None:
    table, labels = (
        pl.concat(
            [pl.read_parquet(corpus / f"yolo/captions-train.{v}.{part}.parquet") for v in VARIANTS]
        )
        for part in ("cues", "labels")
    )
    photos = table.select("photo").unique(maintain_order=True).with_row_index("photo_number")
    candidates, labels = numbered(candidates_of(table), photos), numbered(labels, photos)
    partner = match(Figures.of(candidates), Figures.of(labels), candidates["confidence"].to_numpy())
    is_main = np.append(labels["votes"].to_numpy(), 0)[partner] > 0.5
    fold, wanted = (
        np.array([zlib.crc32(name.split("/")[-1].encode()) % FOLDS for name in rows["photo"]])
        for rows in (candidates, labels.filter(pl.col("votes") > 0.5))
    )
    cues, start = Cues(candidates), Profile("paper").parameters
    for name, factors in rules(cues).items():
        random, counts = np.random.default_rng(0), []
        for _ in range(TRIALS):
            strength = random.uniform(-1, 2)
            trial = {
                f"{cue}_weight": random.uniform(0, 5) * np.exp(strength * factors.get(cue, 0))
                for cue in CUES
            }
            trial |= {key: random.uniform(0.5, 1) for key in ("threshold", "pair_threshold")}
            chosen = paper.decide(cues, {**start, **trial}).main
            counts.append(
                [
                    2 * np.bincount(fold, chosen & is_main),
                    np.bincount(fold, chosen) + np.bincount(wanted),
                ]
            )
        by_fold = np.array(counts)
        rest = by_fold.sum(axis=2, keepdims=True) - by_fold
        best = (rest[:, 0] / rest[:, 1]).argmax(axis=0)
        top, bottom = by_fold[best, :, np.arange(FOLDS)].sum(axis=0)
        print(f"{name}: cross-validated F1 {top / bottom:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
