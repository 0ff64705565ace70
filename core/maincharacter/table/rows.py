"""Rows after hand edits: typed-in people, repeated rows, and rows without a person."""

import polars as pl

from maincharacter.base.columns import (
    CORNERS,
    NOBODY,
    NOTE,
    OK,
    REMOVED,
    REVIEW,
    UNREADABLE,
    WEAK,
    box_names,
)
from maincharacter.errors import MainCharacterError
from maincharacter.table.columns import (
    ABOUT_PHOTO,
    CORRECTABLE,
    first_of,
    is_detected,
    twin,
    user_columns,
)

ROW = "_row"  # a row's place in the table. Rows that are added take that of their neighbour
_SAME_PLACE = 0.5  # pixels, so that a spreadsheet may round a box
_PEOPLES = (*(name for names in CORRECTABLE.values() for name in names), *list(REVIEW)[1:])


def has_moved() -> pl.Expr:
    """Whether the row has a box that is not the model's."""
    return pl.any_horizontal(
        ((pl.col(name) - pl.col(twin(name))).abs() > _SAME_PLACE).fill_null(
            pl.col(name).is_not_null()
        )
        for name in CORNERS
    )


def is_blank(people: pl.DataFrame) -> pl.Expr:
    """Whether the row is of no person, detected or typed in."""
    return ~is_detected(people) & pl.col("role").is_null() & pl.col("x1").is_null()


def status_of(people: pl.DataFrame) -> pl.Expr:
    """A row's status as far as the row itself tells it."""
    blank, is_untouched = is_blank(people), pl.col("model_role").is_null() & is_detected(people)
    cases = {
        OK: pl.col("role").is_not_null(),
        UNREADABLE: blank & pl.col("error").is_not_null(),
        NOBODY: blank,
        WEAK: is_untouched,
    }
    return first_of(cases, REMOVED)


def with_typed_rows_completed(rows: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """`rows`, which are whole photos of `table`, with each person once and under a number."""
    if "model_x1" in rows:
        rows = rows.with_columns(_is_copied(rows).alias("_copied"))
        rows = without_detection(rows, pl.col("_copied")).drop("_copied")
        rows = _with_boxes(rows)
    detected, person = is_detected(rows), pl.col("person")
    is_ours = detected | pl.col("content_hash").is_not_null() | pl.col("error").is_not_null()
    _check_photos(rows.filter(~is_ours.any().over("photo")), table)
    about = pl.selectors.by_name(ABOUT_PHOTO, require_all=False)
    rows = rows.with_columns(
        pl.when(detected)
        .then(about)
        .otherwise(
            about.sort_by(detected, is_ours, descending=True, maintain_order=True)
            .first()
            .over("photo")
        )
        .name.keep()
    )
    typed, found = ~detected & ~is_blank(rows), pl.col("candidates").fill_null(0)
    keeps = detected | (
        typed & (person > found) & person.is_first_distinct().over("photo")
    ).fill_null(False)
    last = pl.max_horizontal(person.filter(keeps).max(), found.max())
    next_free = (last + (typed & ~keeps).cum_sum()).over("photo")
    rows = rows.with_columns(
        pl.when(detected).then(pl.col("score", "model_role")).name.keep(),
        person=pl.when(keeps).then(person).when(typed).then(next_free),
    )
    return _without_repeats(rows)


def with_photo_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """With each status, and a row without a person for exactly the photos that have nobody.

    Any other such row stays as a `note` if it alone holds one of the user's cells.
    """
    blank, has_people = is_blank(rows), pl.col("role").is_not_null().any().over("photo")
    lacking = rows.filter(
        ~has_people & ~blank.any().over("photo") & pl.col("photo").is_first_distinct()
    )
    if lacking.height:
        about = pl.selectors.by_name(ROW, "photo", "reviewer", *ABOUT_PHOTO, require_all=False)
        rows = pl.concat([lacking.select(about), rows], how="diagonal").select(rows.columns)
    is_spare = blank & (has_people | (blank.cum_sum().over("photo") > 1))
    rows = rows.with_columns(status=pl.when(is_spare).then(pl.lit(NOTE)).otherwise(status_of(rows)))
    is_note = pl.col("status") == NOTE
    if not rows.select(is_note.any()).item():
        return rows
    cells = [pl.selectors.by_name(name) for name in (*own_cells(rows), "reviewer", "recheck")]
    is_only = [cell.is_not_null() & is_note.all().over("photo", cell) for cell in cells]
    return rows.filter(~is_note | pl.any_horizontal(is_only))


def without_detection(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    """The rows that are `where` as if typed in: without cues, score or the model's word."""
    kept = {"photo", "person", *ABOUT_PHOTO, *_PEOPLES, *user_columns(rows)}
    cleared = [name for name in rows.columns if name not in kept]
    return rows.with_columns(pl.when(~where).then(pl.selectors.by_name(cleared)).name.keep())


def own_cells(rows: pl.DataFrame) -> list[str]:
    """The user's columns of a table that is being worked on."""
    return [name for name in user_columns(rows) if name != ROW]


def _is_copied(rows: pl.DataFrame) -> pl.Expr:
    """Whether a row is another person's, copied and given a new box to add someone."""
    moved = has_moved()
    cues = [name for name in ("confidence", "head_x1", "head_y1") if name in rows]
    rank = pl.struct(moved=moved, row=ROW).rank("ordinal").over("photo", "score", *cues)
    photos_hash = pl.col("content_hash").filter(~moved).drop_nulls().first().over("photo")
    is_foreign = (pl.col("content_hash") != photos_hash).fill_null(False)
    return is_detected(rows) & moved & ((rank > 1) | is_foreign)


def _with_boxes(rows: pl.DataFrame) -> pl.DataFrame:
    """A detected person whose box is empty gets the model's, or else the head's."""
    heads = dict(zip(CORNERS, box_names("head"), strict=True))
    return rows.with_columns(
        pl.coalesce(
            name,
            twin(name),
            pl.when(pl.col("role").is_not_null()).then(head if head in rows else None),
        )
        for name, head in heads.items()
    )


def _check_photos(strays: pl.DataFrame, table: pl.DataFrame) -> None:
    """Typed rows may stand for a photo whose rows were deleted, but cannot add a photo."""
    expected = table["table_photos"].max() if "table_photos" in table else None
    if isinstance(expected, int) and table["photo"].n_unique() <= expected:
        strays = strays.filter(pl.col("role").is_null().all().over("photo"))
    if strays.height and table["content_hash"].is_not_null().any():
        raise MainCharacterError(
            f"data row {strays[ROW][0] + 1} is of {strays['photo'][0]!r}, which is not a photo of "
            "this table. Spell it as in the photo's other rows, or delete the row."
        )


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """Of a detection that is there twice one row stays, with what people wrote in either."""
    key = ["photo", "person", "content_hash"]
    is_repeat = pl.col("person").is_not_null() & pl.struct(key).is_duplicated()
    if not rows.select(is_repeat.any()).item():
        return rows
    order = (pl.col("role").ne_missing(pl.col("model_role")), pl.col("corrected").is_not_null())
    cells = pl.selectors.by_name(*own_cells(rows), "reviewer", "recheck")
    repeats = rows.filter(is_repeat).sort(order, descending=True, maintain_order=True)
    merged = repeats.with_columns(cells.drop_nulls().first().over(key), pl.col(ROW).min().over(key))
    return pl.concat([rows.filter(~is_repeat), merged.unique(key, keep="first")]).sort(ROW)
