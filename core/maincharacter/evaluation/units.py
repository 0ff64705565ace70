"""People joined across annotators who each drew their own boxes, and the truth that they give."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.matching import Figures, match
from maincharacter.errors import MainCharacterError
from maincharacter.labels import Labels
from maincharacter.labels.names import join_names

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
    labels = labels.renamed("photo", join_names(labels.reviews["photo"], photos["photo"]))
    hashes = labels.reviews.join(photos.select("photo", found="content_hash"), on="photo")
    if (changed := hashes.filter(pl.col("content_hash") != pl.col("found"))).height:
        raise MainCharacterError(
            f"the labels of {changed['photo'][0]} are of another photo by that name (its "
            "content_hash differs; delete that column from the labels if it is only a resized copy)"
        )
    return labels.in_frames(photos)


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


def find_truth(labels: Labels, expert: str | None = None) -> Truth:
    """The expert's labels, or else the majority's among those who reviewed each photo."""
    if expert is not None and expert not in labels.annotators:
        raise MainCharacterError(
            f"no annotator is named {expert}; there are {', '.join(labels.annotators)}"
        )
    is_judge = pl.lit(True) if expert is None else pl.col("annotator") == expert
    reviews = labels.reviews.with_columns(judge=is_judge).sort(
        "judge", descending=True, maintain_order=True
    )
    photos = (
        reviews.filter("judge")
        .group_by("photo", maintain_order=True)
        .agg(clear=pl.col("clear").mean() > 0.5, route=pl.col("route").drop_nulls().first())
        .with_row_index("photo_number")
    )
    reviews = numbered(reviews, photos)
    units = join_units(numbered(labels.people, photos), reviews)
    opinions = (
        units.ratings.with_columns(judge=is_judge)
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
