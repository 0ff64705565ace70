"""Measure the coding variables against a labelled sample.

    python benchmarks/coding_accuracy.py DATA LABELS.csv [--sets captions-dev scenes-dev]

DATA holds a folder for each set, with its `photos`. The rules were set on captions-train.
LABELS.csv has the columns set, photo, x, y (a point on the head), contact, angle, distance, place.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import cohen_kappa_score

from maincharacter import Engine
from maincharacter.cues.coding import VARIABLES
from maincharacter.evaluation.intervals import bootstrap
from maincharacter.evaluation.outcomes import count_by_photo
from maincharacter.evaluation.text import Table, as_text
from maincharacter.photos import Source


def with_found_values(labels: pl.DataFrame, data: Path) -> pl.DataFrame:
    """Each labelled person, with the values of the nearest head whose rectangle has their point."""
    labels = labels.with_row_index().with_columns(photo=pl.format("{}/photos/{}", "set", "photo"))
    sources = [Source(name, data / name) for name in labels["photo"].unique(maintain_order=True)]
    people = pl.concat(Engine().run(sources))
    inside = [pl.col(a).is_between(pl.col(f"head_{a}1"), pl.col(f"head_{a}2")) for a in "xy"]
    apart = sum((pl.col(f"head_{a}1") + pl.col(f"head_{a}2") - 2 * pl.col(a)) ** 2 for a in "xy")
    nearest = labels.join(people, on="photo", suffix="_found").filter(inside).sort(apart)
    found = nearest.unique("index", keep="first").select("index", pl.col("^.*_found$"))
    return labels.join(found, on="index", how="left").with_columns(
        photo_number=pl.col("photo").rank("dense") - 1
    )


def summary(people: pl.DataFrame, name: str) -> list[str]:
    label, found = pl.col(name), pl.col(f"{name}_found")
    compared = people.filter(label.is_not_null(), found.is_not_null())
    majority = compared[name].mode().sort()[0]
    photos = people["photo"].n_unique()
    counts = count_by_photo(
        compared, photos, right=label == found, majority=label == majority, all=label == label
    )
    accuracy, baseline = bootstrap(photos, lambda w: (w @ counts[:, :2]) / (w @ counts[:, 2:]))
    return [
        name,
        f"{people[f'{name}_found'].count()} of {people.height}",
        f"{compared.height} of {people[name].count()}",
        str(accuracy),
        f"{baseline.value:.3f} ({majority})",
        f"{cohen_kappa_score(compared[name], compared[f'{name}_found']):.2f}",
    ]


def confusion(people: pl.DataFrame, name: str) -> Table:
    values = list(VARIABLES[name].values)
    pairs = people.select(name, f"{name}_found").drop_nulls().to_numpy()
    rows = [
        [label, *(str(np.all(pairs == [label, found], axis=1).sum()) for found in values)]
        for label in values
    ]
    return Table(f"{name}: labels in rows, found values in columns", ["", *values], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--sets", nargs="+", default=["captions-dev", "scenes-dev"])
    options = parser.parse_args()
    labels = pl.read_csv(options.labels).filter(pl.col("set").is_in(options.sets))
    people = with_found_values(labels, options.data)
    names = [name for name in VARIABLES if people[name].count()]
    overall = Table(
        f"{people.height} labelled people in {people['photo'].n_unique()} photos",
        ["Variable", "Has a value", "Of the labelled", "Accuracy", "Majority class", "Kappa"],
        [summary(people, name) for name in names],
    )
    print(as_text([overall, *(confusion(people, name) for name in names)], []))


if __name__ == "__main__":
    main()
