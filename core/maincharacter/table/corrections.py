"""People's word on top of the model's. Neither erases the other.

A correctable column holds the final word, and its `model_` twin the method's. Where the two differ
a person has corrected it, and `corrected` remembers so even once the model comes to agree.
"""

from typing import NamedTuple

import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, MAIN, box_names
from maincharacter.table.columns import CORRECTABLE, is_detected, twin, with_absent
from maincharacter.table.rows import (
    ROW,
    has_moved,
    is_blank,
    status_of,
    with_photo_rows,
    with_typed_rows_completed,
)
from maincharacter.table.upgrades import upgraded

# What is read of a table to settle it, whichever other columns are wanted.
READS = (
    *("person", "score", "status", "error", "candidates", "content_hash", "confidence"),
    *("method", "detector", "cue_version", "reviewed", *box_names("head")),
    *columns.REVIEW,
    *columns.RUN,
    *(column for names in CORRECTABLE.values() for name in names for column in (name, twin(name))),
)
YES = ("1", "true", "yes", "y", "x")
NO = ("0", "false", "no", "n")
_REQUIRED = ("person", "score", "status", "error", "candidates", "content_hash", *columns.REVIEW)


class ReviewCounts(NamedTuple):
    """Photos marked as reviewed, those whose result is not the model's, and those that are both."""

    reviewed: int
    changed: int
    reviewed_and_changed: int


def settled(people: pl.DataFrame) -> pl.DataFrame:
    """A table that people have edited, made consistent. Rows keep their order.

    Corrections are noted in `corrected`, typed-in people get a number and their photo's columns,
    and `status` follows the role. A table without `model_role` is only the model's word.
    """
    people = upgraded(people)
    if "model_role" not in people or "role" not in people:
        return people
    people = with_absent(people, _REQUIRED)
    if (touched_photos := _touched_photos(people)).is_empty():
        return people
    is_touched = people["photo"].is_in(touched_photos.implode())
    rows = people.with_row_index(ROW)
    touched = with_typed_rows_completed(rows.filter(is_touched), people)
    touched = with_photo_rows(with_marks(touched))
    return pl.concat([rows.filter(~is_touched), touched]).sort(ROW, maintain_order=True).drop(ROW)


def model_view(people: pl.DataFrame, with_deleted: bool = True) -> pl.DataFrame:
    """The table as the method gave it, which accuracy and fitting use.

    `with_deleted`, a lead whose row was deleted comes back with an empty box, as a false one.
    """
    people = settled(people)
    if "model_role" not in people:
        return people
    deleted = people.clear()
    if with_deleted and (counts := people.select(deleted_leads(people)).to_series()).sum():
        lacking = people.select("photo", n=counts).filter(pl.col("n") > 0).unique("photo")
        deleted = lacking.select(
            pl.col("photo").repeat_by("n").explode(empty_as_null=False),
            role=pl.lit(MAIN),
            model_role=pl.lit(MAIN),
            status=pl.lit(columns.OK),
            **dict.fromkeys(CORNERS, pl.lit(0.0)),
        )
    if people.select(
        pl.any_horizontal(pl.col("corrected").is_not_null(), is_reviewed(people)).any()
    ).item():
        people = people.drop(_review_marks(people)).with_columns(
            *(pl.col(twin(name)).alias(name) for _, name in correctable(people)),
            person=pl.when(is_detected(people)).then("person"),
            **dict.fromkeys(("corrected", "reviewer", "recheck"), pl.lit(None, pl.String)),
        )
        people = (
            with_photo_rows(people.with_row_index(ROW)).sort(ROW, maintain_order=True).drop(ROW)
        )
    return pl.concat([people, deleted], how="diagonal") if deleted.height else people


def review_counts(people: pl.DataFrame) -> ReviewCounts:
    people = settled(people)
    if "model_role" not in people:
        return ReviewCounts(0, 0, 0)
    is_changed = pl.any_horizontal(*_differences(people).values(), deleted_leads(people) > 0)
    photos = (
        people.select("photo", reviewed=is_reviewed(people), changed=is_changed)
        .group_by("photo")
        .agg(pl.all().any())
    )
    reviewed, changed = photos["reviewed"], photos["changed"]
    return ReviewCounts(int(reviewed.sum()), int(changed.sum()), int((reviewed & changed).sum()))


def correctable(people: pl.DataFrame) -> list[tuple[str, str]]:
    """Each column of the table that has a twin, with its word in `corrected`."""
    pairs = ((word, name) for word, names in CORRECTABLE.items() for name in names)
    return [(word, name) for word, name in pairs if name in people and twin(name) in people]


def is_set(word: str) -> pl.Expr:
    """Whether a person set this in a row of a settled table."""
    return pl.col("corrected").str.contains(rf"(^| ){word}( |$)").fill_null(False)


def is_reviewed(people: pl.DataFrame) -> pl.Expr:
    """Whether the row's photo has a `reviewer`, or a yes in a column `reviewed`."""
    marks = [~_as_word("reviewer").is_in(["", *NO])] if "reviewer" in people else []
    marks += [_as_word(n).is_in(YES) for n in _review_marks(people)]
    return pl.any_horizontal(marks).any().over("photo") if marks else pl.lit(False)


def deleted_leads(people: pl.DataFrame) -> pl.Expr:
    """How many of the method's main characters in the row's photo have lost their rows."""
    if "model_leads" not in people:
        return pl.lit(0)
    leads = pl.col("model_leads").max() - (pl.col("model_role") == MAIN).sum()
    rows = pl.col("candidates").max() - is_detected(people).sum()
    return pl.min_horizontal(leads.fill_null(0), rows.fill_null(0)).clip(0).over("photo")


def with_marks(people: pl.DataFrame) -> pl.DataFrame:
    """With a word in `corrected` for each difference, and a photo's reviewer on all its rows."""
    added = [
        pl.when(differs & ~is_set(word)).then(pl.lit(word))
        for word, differs in _differences(people).items()
    ]
    words = pl.concat_str("corrected", *added, separator=" ", ignore_nulls=True)
    return people.with_columns(
        corrected=words.replace("", None),
        reviewer=pl.col("reviewer").fill_null(
            pl.col("reviewer").drop_nulls().first().over("photo")
        ),
    )


def _differences(people: pl.DataFrame) -> dict[str, pl.Expr]:
    return {
        word: has_moved() if word == "box" else pl.col(name).ne_missing(pl.col(twin(name)))
        for word, name in correctable(people)
    }


def _touched_photos(people: pl.DataFrame) -> pl.Series:
    """The photos whose rows are other than `rescore` writes uncorrected ones."""
    is_odd = pl.any_horizontal(
        *_differences(people).values(),
        pl.col("corrected").is_not_null() | pl.col("reviewer").is_not_null(),
        pl.col("status").ne_missing(status_of(people)),
        pl.struct("photo", "person").is_duplicated(),
        is_blank(people) & pl.col("detector" if "detector" in people else "photo").is_null(),
    )
    rows = people.select(
        "photo", odd=is_odd, shown=pl.col("role").is_not_null(), blank=is_blank(people)
    )
    photos = rows.group_by("photo").agg(pl.all().any())
    return photos.filter(pl.col("odd") | (pl.col("shown") == pl.col("blank")))["photo"]


def _review_marks(people: pl.DataFrame) -> list[str]:
    return [name for name in people.columns if name.lower() == "reviewed"]


def _as_word(name: str) -> pl.Expr:
    return (
        pl.selectors.by_name(name)
        .cast(pl.String)
        .str.strip_chars()
        .str.to_lowercase()
        .fill_null("")
    )
