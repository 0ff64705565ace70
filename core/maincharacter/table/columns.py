"""The people table: a polars DataFrame with a row per candidate, and one for an empty photo."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from maincharacter.base import columns
from maincharacter.base.columns import MAIN, OK, SIDE, WEAK, Column
from maincharacter.cues import CUE_SETS, coding, cue_columns, get_cue_set
from maincharacter.errors import MainCharacterError
from maincharacter.methods import METHODS, get_method


def measured_columns(cue_sets: Iterable[str]) -> dict[str, Column]:
    """The columns that come from the pixels, and so survive a change of method."""
    cues = {k: v for name in cue_sets for k, v in cue_columns(get_cue_set(name)).items()}
    return columns.PHOTO | cues | columns.DETECTOR


@cache
def codebook(method: str | None = None) -> dict[str, Column]:
    """Every column that a table of this method, or of any method, can have, in order."""
    names = [method] if method else METHODS
    details = {k: v for name in names for k, v in get_method(name).columns.items()}
    return columns.RESULT | coding.COLUMNS | details | measured_columns(CUE_SETS) | columns.METHOD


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
    return table.group_by("photo", maintain_order=True).agg(
        pl.col("status").filter(pl.col("status") != WEAK).first().fill_null(OK),
        pl.col("error", "certainty").first(),
        people=pl.col("role").is_in([MAIN, SIDE]).sum().cast(pl.Int64),
        main_characters=(pl.col("role") == MAIN).sum().cast(pl.Int64),
    )


def only_value(table: pl.DataFrame, column: str) -> Any:
    """The value that all rows share, such as their detector; None for no rows."""
    values = table[column].drop_nulls().unique(maintain_order=True)
    if len(values) > 1:
        raise MainCharacterError(f"the results mix two {column} values: {values[0]}, {values[1]}")
    return values[0] if len(values) else None
