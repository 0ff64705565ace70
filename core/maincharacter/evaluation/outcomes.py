"""What became of each person: the results matched with the truth."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from maincharacter.base.arrays import Floats
from maincharacter.base.columns import CORNERS, MAIN, UNREADABLE, box_names
from maincharacter.base.matching import Figures, match
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.units import TIE, Truth, aligned, find_truth, numbered
from maincharacter.labels import Labels
from maincharacter.table.columns import first_of, with_absent
from maincharacter.table.corrections import model_view

# The columns of a people table that evaluation reads, if they are there.
READS = (
    "person",
    "score",
    "status",
    "width",
    "height",
    "content_hash",
    "gate",
    "all_gated",
    *box_names("head"),
    *box_names("body"),
)
_DEFAULTS = {
    "person": pl.Int64,
    "score": pl.Float64,
    "status": pl.String,
    "width": pl.Int64,
    "height": pl.Int64,
    "content_hash": pl.String,
    "gate": pl.String,
    "all_gated": pl.Int64,
}
MISSES = ("undetected", "gated", "outranked")


@dataclass(frozen=True)
class Coverage:
    """The photos that could not be compared."""

    only_in_results: list[str]
    only_in_labels: list[str]
    unreadable: list[str]
    changed_after_labelling: list[str] = field(default_factory=list)


def complete(people: pl.DataFrame) -> pl.DataFrame:
    """The columns that evaluation reads, as the model gave them, with nulls for absent ones."""
    people = model_view(people)
    absent = {name: pl.lit(None, dtype) for name, dtype in _DEFAULTS.items() if name not in people}
    people = people.with_columns(**absent).cast({"all_gated": pl.Int64}, strict=False)
    return people.select("photo", "role", *CORNERS, *(name for name in READS if name in people))


def photos_of(people: pl.DataFrame) -> pl.DataFrame:
    about = pl.col("width", "height", "content_hash").drop_nulls().first()
    failed = (pl.col("status") == UNREADABLE) | pl.col("error").is_not_null()
    people = with_absent(people, ("status", "error", "width", "height", "content_hash"))
    return people.group_by("photo", maintain_order=True).agg(about, unreadable=failed.any())


def truth_for(
    people: pl.DataFrame, labels: Labels, expert: str | None = None
) -> tuple[Truth, Coverage]:
    """The truth on the photos that are both labelled and among the readable results."""
    photos = photos_of(people)
    labels, changed = aligned(labels, photos)
    readable = photos.filter(~pl.col("unreadable"))["photo"]
    usable = labels.filter(pl.col("photo").is_in(readable.implode()))
    if not usable.reviews.height:
        examples = [
            f"{side} have {next(iter(names), 'none')}"
            for side, names in (("results", readable), ("labels", labels.reviews["photo"]))
        ]
        raise MainCharacterError(
            f"no photo is both in the results and labelled: the {' and the '.join(examples)}"
        )
    truth = find_truth(usable, expert)
    labelled = labels.reviews["photo"].unique(maintain_order=True)
    return truth, Coverage(
        readable.filter(~readable.is_in([*truth.photos["photo"], *changed])).to_list(),
        labelled.filter(~labelled.is_in(photos["photo"].implode())).to_list(),
        photos.filter("unreadable")["photo"].to_list(),
        changed,
    )


def outcomes(people: pl.DataFrame, truth: Truth) -> pl.DataFrame:
    """A row for each shown person, and for each labelled one whom nobody matched.

    Columns: `photo`, `photo_number`, `person`, `role`, `score` and box from the results; `id`,
    `truth`, `votes` and `voters` from the labels; `outcome` (`tp`, `fp`, `fn`, `tn` or `tie`); and
    for a `fn` the kind of `miss`. A person whom the labels lack is side.
    """
    shown = numbered(complete(people).filter(pl.col("role").is_not_null()), truth.photos)
    partner = match(Figures.of(shown), Figures.of(truth.people))
    labelled = truth.people.rename({"role": "truth"}).with_row_index("label")
    matched = shown.with_columns(label=pl.Series(partner).cast(pl.UInt32, strict=False)).join(
        labelled.select("label", "id", "truth", "votes", "voters"),
        on="label",
        how="left",
        maintain_order="left",
    )
    rows = pl.concat(
        [matched, labelled.join(matched, on="label", how="anti", maintain_order="left")],
        how="diagonal",
    )
    chosen, wanted = pl.col("role").eq_missing(MAIN), pl.col("truth").eq_missing(MAIN)
    gated = pl.col("gate").is_not_null() & pl.col("all_gated").ne_missing(1)
    outcome = first_of(
        {
            TIE: pl.col("truth") == TIE,
            "tp": chosen & wanted,
            "fp": chosen,
            "fn": wanted,
            "tn": pl.lit(True),
        }
    )
    miss = first_of(dict(zip(MISSES, (pl.col("role").is_null(), gated, pl.lit(True)), strict=True)))
    return rows.select(
        "photo",
        "photo_number",
        "person",
        "role",
        "score",
        *CORNERS,
        "id",
        "truth",
        "votes",
        "voters",
        outcome=outcome,
        miss=pl.when(wanted & ~chosen).then(miss),
    )


def count_by_photo(rows: pl.DataFrame, photos: int, **conditions: pl.Expr) -> Floats:
    """`(photos, conditions)`: how many rows of each photo meet each condition."""
    number, flags = rows["photo_number"].to_numpy(), rows.select(**conditions).fill_null(False)
    return np.stack(
        [np.bincount(number, flag.to_numpy(), photos) for flag in flags], axis=1
    ).astype(np.float64)


def confusion(rows: pl.DataFrame, photos: int) -> Floats:
    """`(photos, 3)` true positives, false positives and false negatives."""
    return count_by_photo(
        rows, photos, **{name: pl.col("outcome") == name for name in ("tp", "fp", "fn")}
    )


def f1_score(counts: Floats) -> Floats:
    """F1 of `(..., 3)` true positives, false positives and false negatives."""
    return 2 * counts[..., 0] / (2 * counts[..., 0] + counts[..., 1] + counts[..., 2])
