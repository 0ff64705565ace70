"""People joined across annotators who each drew their own boxes, and the truth that they give."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.matching import Figures, match
from maincharacter.errors import MainCharacterError
from maincharacter.labels import Labels
from maincharacter.labels.names import join_labels
from maincharacter.photos.identity import compare

TIE = "tie"


@dataclass(frozen=True)
class Units:
    """`people`: the drawn boxes, each with its `unit`. `ratings`: `unit`, `photo_number`,
    `annotator` and `main` for everyone who reviewed the unit's photo, whether or not they drew it.
    """

    people: pl.DataFrame
    ratings: pl.DataFrame


def numbered(table: pl.DataFrame, photos: pl.DataFrame) -> pl.DataFrame:
    """The rows of `table` that are of `photos`, with their `photo_number`."""
    return table.join(photos.select("photo", "photo_number"), on="photo", maintain_order="left")


def join_units(people: pl.DataFrame, reviews: pl.DataFrame) -> Units:
    """Join one annotator after another to the units so far, in the order of `reviews`.

    Both tables have a `photo_number`. A unit keeps the box of the first who drew it.
    """
    turns = reviews.select(
        "photo_number", "annotator", turn=pl.int_range(pl.len()).over("photo_number")
    )
    people = people.join(turns, on=["photo_number", "annotator"], maintain_order="left")
    unit = np.arange(people.height)  # a unit is numbered by the row of its first box
    turn = people["turn"].to_numpy()
    for current in np.unique(turn)[1:]:
        rows = np.flatnonzero(turn == current)
        firsts = np.flatnonzero((turn < current) & (unit == np.arange(len(unit))))
        partner = match(Figures.of(people[rows]), Figures.of(people[firsts]))
        unit[rows[partner >= 0]] = firsts[partner[partner >= 0]]
    people = people.drop("turn").with_columns(unit=pl.Series(unit, dtype=pl.Int64))
    ratings = (
        people.select("unit", "photo_number")
        .unique(maintain_order=True)
        .join(turns.drop("turn"), on="photo_number", maintain_order="left_right")
        .join(
            people.select("unit", "annotator", "role"),
            on=["unit", "annotator"],
            how="left",
            maintain_order="left",
        )
        .select("unit", "photo_number", "annotator", main=pl.col("role").eq_missing(MAIN))
    )
    return Units(people, ratings)


def align(labels: Labels, photos: pl.DataFrame) -> Labels:
    """The labels under the names and at the sizes of the results' `photos`."""
    return aligned(labels, photos)[0]


def aligned(labels: Labels, photos: pl.DataFrame) -> tuple[Labels, list[str]]:
    """`align`, and the photos whose labels it left out, since they have changed since.

    Labels that state a photo's hash follow its content. The others join by name.
    """
    name, stated = pl.col("photo"), pl.col("content_hash")
    hashed = labels.reviews.drop_nulls("content_hash").unique("photo", maintain_order=True)
    moved = compare(hashed, photos.drop_nulls("content_hash")).moved if hashed.height else {}
    is_displaced = (
        stated.is_not_null() & name.is_in(list(moved.values())) & ~name.is_in(list(moved))
    )
    labels = join_labels(labels.filter(~is_displaced).renamed("photo", moved), photos["photo"])
    found = name.replace_strict(photos["photo"], photos["content_hash"], default=None)
    is_other = (stated != found).fill_null(False)
    changed = labels.reviews.filter(is_other)["photo"]
    if len(changed) == labels.reviews.height > 0:
        raise MainCharacterError(
            f"the labels of {changed[0]} are of another photo by that name (its content_hash "
            "differs; delete that column from the labels if it is only a resized copy)"
        )
    return labels.filter(~is_other).in_frames(photos), changed.unique(maintain_order=True).to_list()


@dataclass(frozen=True)
class Truth:
    """What results are measured against.

    Attributes:
        photos: `photo`, `photo_number`, `clear` and `route` of the photos that it covers.
        people: `photo`, `photo_number`, `unit`, box, `id`, `votes`, `voters`, and a `role` of
            main, side or `tie`.
    """

    photos: pl.DataFrame
    people: pl.DataFrame
    units: Units
    reviews: pl.DataFrame


def is_judge(labels: Labels, expert: str | None) -> pl.Expr:
    """Whether a review decides: the expert's, or else one marked as ground truth, or else all."""
    if expert is None:
        settles = pl.col("ground_truth").fill_null(False)
        return settles | ~settles.any().over("photo")
    if expert not in labels.annotators:
        raise MainCharacterError(
            f"no annotator is named {expert}; there are {', '.join(labels.annotators)}"
        )
    return pl.col("annotator") == expert


def find_truth(labels: Labels, expert: str | None = None) -> Truth:
    """The expert's labels, or else the majority's among those who reviewed each photo.

    Photos are numbered by name, so that seeded resamples do not depend on the order of the labels.
    """
    reviews = labels.reviews.with_columns(judge=is_judge(labels, expert)).sort(
        "judge", descending=True, maintain_order=True
    )
    photos = (
        reviews.filter("judge")
        .group_by("photo", maintain_order=True)
        .agg(clear=pl.col("clear").mean() > 0.5, route=pl.col("route").drop_nulls().first())
        .sort("photo")
        .with_row_index("photo_number")
    )
    reviews = numbered(reviews, photos)
    units = join_units(numbered(labels.people, photos), reviews)
    opinions = (
        units.ratings.join(
            reviews.select("photo_number", "annotator", "judge"), on=["photo_number", "annotator"]
        )
        .group_by("unit")
        .agg(
            chose=pl.col("main").sum(), saw=pl.len(), support=pl.col("main").filter("judge").mean()
        )
    )
    support = pl.col("support")
    people = (
        units.people.filter(pl.col("unit") == pl.int_range(pl.len()))
        .join(opinions, on="unit", maintain_order="left")
        .select(
            "photo",
            "photo_number",
            "unit",
            *CORNERS,
            "id",
            role=pl.when(support > 0.5)
            .then(pl.lit(MAIN))
            .when(support < 0.5)
            .then(pl.lit(SIDE))
            .otherwise(pl.lit(TIE)),
            votes=pl.coalesce(pl.when(pl.col("saw") == 1).then("votes"), "chose"),
            voters=pl.coalesce(pl.when(pl.col("saw") == 1).then("voters"), "saw"),
        )
    )
    return Truth(photos, people, units, reviews)
