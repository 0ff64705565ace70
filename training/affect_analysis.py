"""Ghosh and Dhall's analysis, on the several-person photos of captions-dev and scenes-dev.

python benchmarks/methods.py DATA --keep .cache/methods
python training/affect_analysis.py DATA .cache/methods
"""

import argparse
import json
from pathlib import Path

import numpy as np
import polars as pl
from tabulate import tabulate

from maincharacter import Profile, evaluate, read_labels, rescore
from maincharacter.base.arrays import Bools
from maincharacter.cues.expression import AFFECTS
from maincharacter.evaluation.intervals import Estimate, bootstrap
from maincharacter.labels import Labels
from maincharacter.methods.affect import POOLINGS

BASELINES = ("center", "saliency", "largest")


def mean_of(values: np.ndarray) -> Estimate:
    """The mean over photos, with its interval."""
    if not len(values):
        return Estimate(None)
    return bootstrap(len(values), lambda counts: (counts @ values / counts.sum(axis=1))[:, None])[0]


def top1_estimates(right: dict[str, Bools], reference: str) -> list[dict[str, object]]:
    """A row for each way to choose, from whether it was right in each photo."""
    return [
        {
            "Choice": name,
            "Right": mean_of(hits),
            "Less the reference": mean_of(hits * 1.0 - right[reference]),
        }
        for name, hits in right.items()
    ]


def by_photo(people: pl.DataFrame, labels: Labels) -> pl.DataFrame:
    """Whether each photo's first and second choice, and any of its top three, are main."""
    matches = evaluate(people, labels, intervals=False).matches
    details = pl.selectors.by_name(
        "photo", "person", "group_affect", "top_three", require_all=False
    )
    rows = matches.join(people.select(details), on=["photo", "person"], how="left").sort(
        "score", "role", descending=[True, False], nulls_last=True, maintain_order=True
    )
    hits = pl.col("truth").eq_missing("main") & pl.col("role").is_not_null()
    top_three = pl.col("top_three").eq_missing(1) if "top_three" in rows else pl.lit(True)
    return (
        rows.group_by("photo")
        .agg(
            pl.col("group_affect").drop_nulls().first(),
            wanted=pl.col("truth").eq_missing("main").any(),
            shown=pl.col("role").count(),
            first=hits.first(),
            second=hits.filter(pl.col("role") == "side").first(),
            in_top_three=(hits & top_three).any(),
            detected=hits.any(),
        )
        .filter("wanted")
        .sort("photo")
    )


def analyse(people: pl.DataFrame, labels: Labels) -> None:
    profiles = {name: Profile(name) for name in BASELINES} | {
        f"affect, {pooling}": Profile("affect", {"max_pooling": int(pooling == "max")})
        for pooling in POOLINGS
    }
    results = {
        name: by_photo(rescore(people, profile), labels) for name, profile in profiles.items()
    }
    ours = results["affect, mean"]
    right = {name: photos["first"].to_numpy() for name, photos in results.items()}
    right |= {name: ours[name].to_numpy() for name in ("in_top_three", "detected")}
    crowds = ours.filter(pl.col("shown") > 3)
    print(
        f"{ours.height} photos",
        tabulate(top1_estimates(right, "affect, mean"), "keys", "github"),
        sep="\n",
    )
    print(
        f"In the top three, of {crowds.height} photos with over three people:",
        mean_of(crowds["in_top_three"].to_numpy()),
    )
    rows = [
        {
            "Group affect": affect or "none",
            "Photos": (photos := ours.filter(pl.col("group_affect").eq_missing(affect))).height,
            "First choice": mean_of(photos["first"].to_numpy()),
            "Second choice": mean_of(photos["second"].drop_nulls().to_numpy()),
        }
        for affect in (*AFFECTS, None)
    ]
    print(tabulate(rows, "keys", "github"), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cues", type=Path, help="the folder that benchmarks/methods.py kept")
    options = parser.parse_args()
    for name in ("captions-dev", "scenes-dev"):
        file = options.data / name / "labels.json"
        several = [p["file_name"] for p in json.loads(file.read_bytes())["images"] if p["several"]]
        print(name, end=": ")
        analyse(
            pl.read_parquet(options.cues / f"{name}.yolo.parquet"),
            read_labels(file).filter(pl.col("photo").is_in(several)),
        )


if __name__ == "__main__":
    main()
