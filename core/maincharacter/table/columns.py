"""The people table: a polars DataFrame with a row per candidate, and one for an empty photo."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, MAIN, NOBODY, OK, SIDE, UNREADABLE, Column
from maincharacter.cues import CUE_SETS, coding, cue_columns, get_cue_set
from maincharacter.errors import MainCharacterError
from maincharacter.methods import METHODS, explain, get_method

# What a person can correct, by its word in `corrected`. Each has a twin with the model's word.
CORRECTABLE = {
    "role": ("role",),
    "box": CORNERS,
    **{name: (name,) for name in (*coding.COLUMNS, "expression")},
}
# The columns that are alike in all rows of a photo.
ABOUT_PHOTO = (
    "error",
    "certainty",
    *columns.PHOTO,
    *columns.DETECTOR,
    *columns.RUN,
    *columns.METHOD,
)


def twin(name: str) -> str:
    return f"model_{name}"


def measured_columns(cue_sets: Iterable[str]) -> dict[str, Column]:
    """The columns that come from the pixels, and so survive a change of method."""
    cues = {k: v for name in cue_sets for k, v in cue_columns(get_cue_set(name)).items()}
    return columns.PHOTO | cues | columns.DETECTOR


@cache
def codebook(method: str | None = None) -> dict[str, Column]:
    """Every column that a table of this method, or of any method, can have, in order."""
    return _described((method,) if method else METHODS, CUE_SETS)


def own_columns(names: Collection[str], methods: Collection[str | None]) -> dict[str, Column]:
    """The columns that are ours in a table with these `names`, which these `methods` scored.

    The names of other methods' columns, and of cues that it lacks, are free for the user.
    """
    sets = [s for s in map(get_cue_set, CUE_SETS) if not s.costly or s.stamp_column in names]
    scored_by = tuple(name for name in METHODS if name in methods)
    if "method" in names and not scored_by:  # no row says which, so any of them may have
        scored_by = METHODS
    return _described(scored_by, tuple(cue_set.name for cue_set in sets))


def user_columns(people: pl.DataFrame) -> list[str]:
    """The columns that the user added."""
    methods = people["method"].unique().to_list() if "method" in people else []
    own = own_columns(people.columns, methods)
    return [name for name in people.columns if name not in own]


@cache
def _described(methods: tuple[str, ...], cue_sets: tuple[str, ...]) -> dict[str, Column]:
    details = {k: v for name in methods for k, v in get_method(name).columns.items()}
    first, measured = (
        columns.RESULT | columns.REVIEW | coding.COLUMNS | explain.COLUMNS,
        measured_columns(cue_sets),
    )
    twins = {
        twin(name): replace(column, meaning=f"{name} as the method gave it, before any correction")
        for names in CORRECTABLE.values()
        for name in names
        if twin(name) not in first and (column := (first | measured).get(name))
    }
    return first | details | twins | measured | columns.RUN | columns.METHOD


def to_table(values: Mapping[str, NDArray[Any]], described: dict[str, Column]) -> pl.DataFrame:
    """Arrays as typed and rounded columns. NaN and empty text become null."""
    series = []
    for name, array in values.items():
        column = described[name]
        if column.dtype == pl.String:
            series.append(pl.Series(name, array, pl.String).replace("", None))
        else:
            rounded = np.round(array.astype(np.float64), column.decimals or 0) + 0.0  # no -0.0
            floats = pl.Series(name, rounded, nan_to_null=True)
            series.append(floats if column.dtype == pl.Float64 else floats.cast(column.dtype))
    return pl.DataFrame(series)


def shown(table: pl.DataFrame) -> pl.DataFrame:
    """The main and side characters, without weak detections and empty photos."""
    return table.filter(pl.col("role").is_not_null())


def per_photo(table: pl.DataFrame) -> pl.DataFrame:
    """A row per photo: `photo`, `status`, `error`, `certainty`, `people`, `main_characters`."""
    failed = (pl.col("status") == UNREADABLE) | pl.col("error").is_not_null()
    return (
        table.group_by("photo", maintain_order=True)
        .agg(
            failed.any().alias("status"),
            pl.col("error", "certainty").drop_nulls().first(),
            people=pl.col("role").is_in([MAIN, SIDE]).sum().cast(pl.Int64),
            main_characters=(pl.col("role") == MAIN).sum().cast(pl.Int64),
        )
        .with_columns(
            status=first_of({OK: pl.col("people") > 0, UNREADABLE: pl.col("status")}, NOBODY)
        )
    )


def missing_photos(table: pl.DataFrame) -> int:
    """How many photos the table lacks, since their rows were deleted or its run was cut short."""
    if "table_photos" not in table:
        return 0
    expected = table.select(pl.col("table_photos").max()).item() or 0
    return max(0, expected - table["photo"].n_unique())


def is_detected(table: pl.DataFrame) -> pl.Expr:
    """Whether a row is the detector's, and not typed in or a photo's row without a person."""
    if cues := [name for name in ("confidence", "head_x1") if name in table]:
        return pl.any_horizontal(pl.col(cues).is_not_null())
    return pl.col("score").is_not_null() | pl.col("status").eq_missing(columns.WEAK)


def with_absent(table: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """The table with empty columns for those of ours that it lacks."""
    absent = [name for name in dict.fromkeys(names) if name not in table]
    return table.with_columns(pl.lit(None, codebook()[name].dtype).alias(name) for name in absent)


def first_of(cases: Mapping[str, pl.Expr], otherwise: str | None = None) -> pl.Expr:
    """The name of the first case that holds."""
    named = [pl.when(condition).then(pl.lit(name)) for name, condition in cases.items()]
    return pl.coalesce(*named, pl.lit(otherwise, pl.String))


def only_value(table: pl.DataFrame, column: str) -> Any:
    """The value that all rows share, such as their detector; None for no rows."""
    values = table[column].drop_nulls().unique(maintain_order=True)
    if len(values) > 1:
        raise MainCharacterError(f"the results mix two {column} values: {values[0]}, {values[1]}")
    return values[0] if len(values) else None
