"""`correct`: merge people's labels into a table, on top of the model's word."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.matching import Figures, match
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.codes import UNIT, with_codes
from maincharacter.evaluation.outcomes import photos_of
from maincharacter.evaluation.units import TIE, Truth, aligned, find_truth, is_judge, numbered
from maincharacter.labels import Labels
from maincharacter.labels.variables import Codebook, with_ours
from maincharacter.table.columns import with_absent
from maincharacter.table.corrections import is_set, settled
from maincharacter.table.rows import ROW

_NAMED = 20
_LISTED = ("photo", "person", "role", *CORNERS)


@dataclass(frozen=True)
class Corrected:
    """The corrected table, and what the labels did to it.

    Attributes:
        photos: how many were labelled, and are now marked as reviewed.
        changed, added, removed: counts of people.
        coded: for each variable in the labels, how many people or photos got a value.
        ties: the people on whom the annotators are tied, who keep their roles. One whom the
            table lacks has no `person`.
        overruled: people whose earlier correction the labels contradict, with their old role.
    """

    people: pl.DataFrame = field(repr=False)
    photos: int
    changed: int
    added: int
    removed: int
    coded: dict[str, int]
    ties: pl.DataFrame = field(repr=False)
    overruled: pl.DataFrame = field(repr=False)
    left_out: dict[str, int]

    def __str__(self) -> str:
        lines = [
            f"{self.photos} photos reviewed: {self.changed} roles changed, {self.added} people "
            f"added, {self.removed} removed."
        ]
        lines += [f"{name}: {count} values" for name, count in self.coded.items()]
        lines += _listed(self.ties, "on whom the annotators are tied keep their roles")
        lines += _listed(self.overruled, "had been corrected otherwise, and now follow the labels")
        lines += [f"Left out: {count} {what}" for what, count in self.left_out.items()]
        return "\n".join(lines)


def correct(
    people: pl.DataFrame,
    labels: Labels,
    *,
    expert: str | None = None,
    keep_undrawn: bool = False,
    codebook: Codebook = (),
) -> Corrected:
    """Give the labelled photos the expert's roles and values, or else the majority's.

    Someone whom the labels lack is removed. They stay as a side character with `keep_undrawn`, and
    if the labels draw only main characters.

    Args:
        codebook: variables to merge besides contact, angle and distance. Each gets a column.
    """
    people = settled(people)
    if "model_role" not in people:  # a table from another tool holds only the model's word
        people = with_absent(people.with_columns(model_role="role"), ["person", *columns.REVIEW])
    people = people.with_row_index(ROW)
    photos = photos_of(people)
    labels, changed = aligned(labels, photos)
    usable = labels.filter(pl.col("photo").is_in(photos["photo"].implode()))
    if not usable.reviews.height:
        raise MainCharacterError("no photo is both in the results and labelled")
    variables = with_ours(codebook)
    usable = usable.filter(is_judge(usable, expert)).coded(variables)
    truth = find_truth(usable)
    drawn = _drawn(truth)
    keep_undrawn |= drawn.height > 0 and not (usable.people["role"] == SIDE).any()

    rows = numbered(
        people.filter(pl.col("x1").is_not_null() | pl.col("person").is_not_null()), truth.photos
    )
    rows = rows.with_columns(label=_partners(rows, drawn)).join(
        drawn.select("label", "unit", "share", truth="role"),
        on="label",
        how="left",
        maintain_order="left",
    )
    rows = rows.with_columns(final=_final_role(keep_undrawn))
    unmatched = drawn.join(rows, on="label", how="anti", maintain_order="left")
    is_tie = (pl.col("role") == TIE) | (pl.col("share") == 0.5)
    added = unmatched.filter(~is_tie & (pl.col("share") > 0.5))

    differs, had, has = (
        pl.col("final").ne_missing(pl.col("role")),
        pl.col("role").is_not_null(),
        pl.col("final").is_not_null(),
    )
    tied = rows.filter((pl.col("truth") == TIE) | ((pl.col("share") == 0.5) & ~differs))
    absent = labels.reviews.join(photos, on="photo", how="anti")["photo"].n_unique()
    unused = {"photos only in labels": absent, "photos changed after labelling": len(changed)}
    coded = with_codes(_merged(people, rows, added, truth), truth, variables)
    unused["values of variables on which the annotators are tied"] = coded.tied
    return Corrected(
        settled(coded.people),
        photos=truth.photos.height,
        changed=rows.filter(differs & had & has).height,
        added=added.height + rows.filter(~had & has).height,
        removed=rows.filter(had & ~has).height,
        coded=coded.counts,
        ties=pl.concat(
            [tied.select(_LISTED), unmatched.filter(is_tie).select("photo", *CORNERS)],
            how="diagonal",
        ),
        overruled=pl.concat(
            [
                rows.filter(differs & is_set("role")).select(_LISTED),
                coded.overruled.drop_nulls("x1").select(_LISTED),
            ]
        ).unique(["photo", "person"], keep="first", maintain_order=True),
        left_out=dict(labels.left_out + Counter(unused)),
    )


def _drawn(truth: Truth) -> pl.DataFrame:
    """The labelled people, numbered by `label`, with the `share` of annotators who drew each."""
    boxes = truth.units.people.group_by("unit").len("boxes")
    saw = truth.reviews.group_by("photo_number").len("saw")
    return (
        truth.people.join(boxes, on="unit", maintain_order="left")
        .join(saw, on="photo_number", maintain_order="left")
        .with_columns(share=pl.col("boxes") / pl.col("saw"))
        .with_row_index("label")
    )


def _partners(rows: pl.DataFrame, drawn: pl.DataFrame) -> pl.Series:
    """Each row's label. The people shown choose first, and then the weak and removed ones."""
    partner, is_shown = np.full(rows.height, -1), rows["role"].is_not_null().to_numpy()
    for turn in (is_shown, ~is_shown):
        free = np.setdiff1d(np.arange(drawn.height), partner)
        partner[turn] = np.append(free, -1)[
            match(Figures.of(rows.filter(turn)), Figures.of(drawn[free]))
        ]
    return pl.Series(partner).cast(pl.UInt32, strict=False)


def _final_role(keep_undrawn: bool) -> pl.Expr:
    share = pl.col("share").fill_null(0)
    has_labels = pl.col("label").is_not_null().any().over("photo")
    stays = pl.col("role").is_not_null() & ((share == 0.5) | (has_labels & keep_undrawn))
    return (
        pl.when(pl.col("truth") == TIE)
        .then("role")
        .when((share > 0.5) | (pl.col("truth") == MAIN))
        .then("truth")
        .when(stays)
        .then(pl.lit(SIDE))
    )


def _merged(
    people: pl.DataFrame, rows: pl.DataFrame, added: pl.DataFrame, truth: Truth
) -> pl.DataFrame:
    names = truth.reviews.group_by("photo").agg(pl.col("annotator").sort().str.join("; "))
    roles = people["role"].clone().scatter(rows[ROW], rows["final"])
    last = people.group_by("photo").agg(pl.col(ROW).max())
    units = pl.Series(UNIT, [None] * people.height, pl.Int64).scatter(rows[ROW], rows["unit"])
    new = added.select("photo", "role", pl.col("unit").alias(UNIT), pl.col(CORNERS).round(2)).join(
        last, on="photo", maintain_order="left"
    )
    people = pl.concat([people.with_columns(roles, units), new], how="diagonal").sort(
        ROW, maintain_order=True
    )
    reviewer = people["photo"].replace_strict(names["photo"], names["annotator"], default=None)
    return people.drop(ROW).with_columns(
        reviewer=reviewer.fill_null(people["reviewer"]),
        recheck=pl.when(reviewer.is_null()).then("recheck"),
    )


def _listed(people: pl.DataFrame, what: str) -> list[str]:
    lines = [f"{people.height} people {what}:"] if people.height else []
    for photo, person, role, x1, y1, *_ in people.head(_NAMED).iter_rows():
        who = (
            f"person {person} ({role or 'no role'})"
            if person
            else f"someone at {x1:.0f}, {y1:.0f}, not added"
        )
        lines.append(f"  {photo}: {who}")
    return lines + [f"  and {people.height - _NAMED} more"] * (people.height > _NAMED)
