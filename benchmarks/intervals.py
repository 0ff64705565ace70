"""Simulate studies of a fully labelled set, to see how often the report's intervals are right.

    python benchmarks/intervals.py people.csv labels.json [--runs 300] [--copies 1]

The photos are split into two groups, and in the second the model's roles are made worse. Each run
draws a sample and corrects the figures with its labels alone; the truth is what all labels give.
`--copies 50` repeats the set, so that a sample is a small part of it, as in a real archive.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter import read_labels, read_people
from maincharacter.labels import Labels
from maincharacter.labels.sampling import draw_sample
from maincharacter.report.collection import columns_read
from maincharacter.report.study import Study
from maincharacter.report.tables import estimates

KEY = ["figure", "group"]
FLIPPED = 0.35  # of the roles in the second group


def halves(people: pl.DataFrame) -> dict[str, str]:
    return {name: "ab"[at % 2] for at, name in enumerate(people["photo"].unique().sort())}


def made_worse(people: pl.DataFrame, groups: dict[str, str]) -> pl.DataFrame:
    chance = pl.Series(np.random.default_rng(0).random(people.height))
    flips = (people["photo"].replace(groups) == "b") & (chance < FLIPPED)
    role = pl.when(flips).then(pl.col("role").replace({"main": "side", "side": "main"}))
    return people.with_columns(role=role.otherwise("role"), model_role=role.otherwise("role"))


def figures(
    people: pl.DataFrame, labels: Labels, groups: dict[str, str], n: int, seed: int = 0
) -> tuple[pl.DataFrame, pl.Series]:
    """The corrected figures from a sample of `n`, and the sample's photos."""
    sample = draw_sample(people, n, seed=seed)
    known = labels.filter(pl.col("photo").is_in(sample.rows["photo"].implode()))
    study = Study.of(people, labels=known, sample=sample, groups={"group": groups})
    found = estimates(study).filter(corrected="yes").with_columns(pl.col("group").fill_null("all"))
    return found, sample.rows["photo"]


def coverage(
    people: pl.DataFrame, labels: Labels, groups: dict[str, str], n: int, runs: int
) -> pl.DataFrame:
    """For each figure and group, the shares of runs whose interval held the truth."""
    everything, _ = figures(people, labels, groups, len(groups))
    truth = everything.select(*KEY, truth="estimate", true_difference="difference")
    found = pl.concat(figures(people, labels, groups, n, seed)[0] for seed in range(runs))

    def holds(value: str, low: str, high: str) -> pl.Expr:
        return pl.col(value).is_between(pl.col(low) - 1e-9, pl.col(high) + 1e-9).mean()

    return (
        found.join(truth, on=KEY)
        .group_by(KEY, maintain_order=True)
        .agg(
            held=holds("truth", "low", "high"),
            difference_held=holds("true_difference", "difference_low", "difference_high"),
            runs=pl.len(),
        )
    )


def widths(people: pl.DataFrame, labels: Labels, n: int, runs: int) -> dict[str, float]:
    """Each figure's mean width of interval, over that from the same labels alone."""
    rows, groups = [], halves(people)
    for seed in range(runs):
        found, photos = figures(people, labels, groups, n, seed)
        only = people.filter(pl.col("photo").is_in(photos.implode()))
        alone, _ = figures(only, labels, halves(only), n)
        rows.append(found.filter(group="all").join(alone, on=KEY))
    ours, theirs = ((pl.col(f"high{end}") - pl.col(f"low{end}")).mean() for end in ("", "_right"))
    return dict(pl.concat(rows).group_by("figure", maintain_order=True).agg(ours / theirs).rows())


def false_differences(people: pl.DataFrame, groups: int, runs: int) -> tuple[float, float]:
    """With random groups: the shares of intervals that exclude zero, and of reports that mark."""
    photos, random = people["photo"].unique().sort(), np.random.default_rng(0)
    excluded, marked = [], []
    for _ in range(runs):
        years = dict(zip(photos, 1990 + random.integers(groups, size=len(photos)), strict=True))
        found = estimates(Study.of(people, groups={"year": years})).drop_nulls("difference_low")
        excluded += ((found["difference_low"] > 0) | (found["difference_high"] < 0)).to_list()
        marked.append("yes" in found["significant"])
    return float(np.mean(excluded)), float(np.mean(marked))


def repeated(table: pl.DataFrame, copies: int) -> pl.DataFrame:
    names = (pl.format("{}-{}", pl.lit(copy), "photo") for copy in range(copies))
    return pl.concat(table.with_columns(photo=name) for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("people", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--sizes", type=int, nargs="*", default=[50, 100, 150])
    parser.add_argument("--groups", type=int, nargs="*", default=[2, 5, 30])
    options = parser.parse_args()
    people, labels = read_people(options.people, columns_read()), read_labels(options.labels)
    for count in options.groups:
        excluded, marked = false_differences(people, count, options.runs)
        print(f"{count} random groups: {excluded:.1%} exclude zero, {marked:.1%} of reports mark")

    people = repeated(people, options.copies)
    labels = Labels.of(*(repeated(t, options.copies) for t in (labels.reviews, labels.people)))
    groups = halves(people)
    for n in options.sizes:
        found = coverage(made_worse(people, groups), labels, groups, n, options.runs)
        print(f"{n} labels, {found['runs'].min()} of {options.runs} runs corrected")
        for column in ("held", "difference_held"):
            worst = found.drop_nulls(column).sort(column).row(0, named=True)
            print(
                f"  {column}: {found[column].mean():.1%} on average, at least {worst[column]:.1%} "
                f"({worst['figure']}, group {worst['group']})"
            )
        ratios = widths(people, labels, n, options.runs // 5)
        print("  width against the labels alone:", {k: round(v, 2) for k, v in ratios.items()})


if __name__ == "__main__":
    main()
