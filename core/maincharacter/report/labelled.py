"""The collection as its labels have it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.matching import Figures, match
from maincharacter.evaluation.codes import agreed_codes, judges_in_turn
from maincharacter.evaluation.outcomes import confusion, outcomes, truth_for
from maincharacter.evaluation.units import TIE, aligned, numbered
from maincharacter.labels import Labels
from maincharacter.labels.base import CODE, code_columns
from maincharacter.report.collection import PLACE, Collection, View

# Labels may have boxes of heads or bodies, so these are taken from the person whom a box matches.
MEASURED = ("face_height", CODE + PLACE.name)


@dataclass(frozen=True)
class Labelled:
    """Build one with `Labelled.of`.

    Attributes:
        view: its people also have `label`, which is `tie` where `role` is one judge's word.
        has_labels: `(readable photos,)`.
        confusion: `(readable photos, 3)`, the model's right, false and missed main characters.
        routes: `photo` and `route` of each review, the judges' or not.
        table: the labelled photos' rows of the people table.
    """

    view: View
    has_labels: Bools
    confusion: Floats
    routes: pl.DataFrame
    table: pl.DataFrame

    @classmethod
    def of(cls, collection: Collection, model: View, labels: Labels, expert: str | None) -> Self:
        named, changed = aligned(labels.coded(collection.variables), collection.photos)
        table = collection.table.filter(pl.col("photo").is_in([*named.reviews["photo"], *changed]))
        truth, _ = truth_for(table if table.height else collection.table, named, expert)
        readable = collection.readable.select("photo", "photo_number")
        of_people, of_photos = agreed_codes(truth, break_ties=True)

        first = judges_in_turn(truth).filter(turn=0).drop("turn")
        casting = truth.units.ratings.join(first, on=["photo_number", "annotator"])
        cast = pl.when("main").then(pl.lit(MAIN)).otherwise(pl.lit(SIDE))
        people = (
            truth.people.join(casting.select("unit", "main"), on="unit", maintain_order="left")
            .join(of_people, on="unit", how="left", maintain_order="left")
            .select(
                "photo",
                *CORNERS,
                pl.selectors.starts_with(CODE),
                label="role",
                role=pl.when(pl.col("role") == TIE).then(cast).otherwise("role"),
            )
        )
        people = numbered(people, readable)
        found = [name for name in MEASURED if name in model.people and name not in people]
        partner = match(Figures.of(model.people), Figures.of(people))
        detection = np.full(people.height, -1)
        detection[partner[partner >= 0]] = np.flatnonzero(partner >= 0)
        people = people.hstack(_rows(model.people, detection, found))

        photos = truth.photos.join(of_photos, on="photo_number", maintain_order="left")
        photos = readable.join(
            photos.rename({"photo_number": "row"}), on="photo", how="left", maintain_order="left"
        )
        has_labels = photos["row"].is_not_null().to_numpy()
        counts = np.zeros((readable.height, 3))
        of_truth = confusion(outcomes(table, truth), truth.photos.height)
        counts[has_labels] = of_truth[photos["row"].drop_nulls().to_numpy()]
        return cls(
            View(photos, people), has_labels, counts, named.reviews.select("photo", "route"), table
        )

    def added_to(self, collection: Collection) -> Collection:
        """With each person's `label`, and the researcher's variables that only the labels have."""
        theirs = {CODE + variable.name for variable in collection.variables if variable.is_closed}

        def only_in(labelled: pl.DataFrame, table: pl.DataFrame) -> list[str]:
            return [name for name in code_columns(labelled) if name in theirs and name not in table]

        names = ["label", *only_in(self.view.people, collection.people)]
        partner = match(Figures.of(collection.people), Figures.of(self.view.people))
        people = collection.people.hstack(_rows(self.view.people, partner, names))
        was_seen = pl.col("photo_number").is_in(np.flatnonzero(self.has_labels))
        people = people.with_columns(
            label=pl.coalesce("label", pl.when(was_seen).then(pl.lit(SIDE)))
        )
        codes = pl.selectors.by_name("photo", *only_in(self.view.photos, collection.photos))
        photos = collection.photos.join(
            self.view.photos.select(codes), on="photo", how="left", maintain_order="left"
        )
        return replace(collection, photos=photos, people=people)


def _rows(source: pl.DataFrame, rows: Ints, names: list[str]) -> pl.DataFrame:
    """These columns of these rows; nulls for -1."""
    return source.select(
        pl.selectors.by_name(names).gather(pl.Series(rows).cast(pl.UInt32, strict=False))
    )
