"""Reading and writing `people.csv`, or its Parquet form, whole."""

import os
from collections.abc import Collection
from pathlib import Path

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE, schema
from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError
from maincharacter.formats.parquet import is_parquet, read_parquet, write_parquet
from maincharacter.formats.spreadsheet import as_csv, find_sheet
from maincharacter.table import codebook
from maincharacter.table.upgrades import upgraded

REQUIRED = ("photo", "role", *CORNERS)
_ROWS_AT_A_TIME = 50_000


def read_people(path: str | os.PathLike[str], only: Collection[str] | None = None) -> pl.DataFrame:
    """The people table in a CSV, also after a spreadsheet saved it, or in a `.parquet`.

    `only` names the columns wanted besides photo, role and box; reading fewer is faster.
    """
    types, wanted = schema(codebook()), None if only is None else {*REQUIRED, *only}
    if is_parquet(Path(path)):
        table = read_parquet(Path(path), wanted)
        expected = {name: types[name] for name in (*REQUIRED, *table.columns) if name in types}
        if odd := [name for name in expected if table.schema.get(name) != expected[name]]:
            raise MainCharacterError(f"{path}: expected a column {odd[0]} of {expected[odd[0]]}")
    else:
        table = find_sheet(Path(path), REQUIRED).read(types, wanted)
    table = table.with_columns(
        pl.col("photo").str.strip_prefix("./"),
        pl.selectors.by_name("role", "status", require_all=False)
        .str.strip_chars()
        .str.to_lowercase()
        .replace("", None),
        pl.selectors.by_name("error", require_all=False).replace("", None),
    )
    has_role = pl.col("role").is_not_null()
    faults = {
        "has no photo name": pl.col("photo").is_null(),
        "has the role {role!r}; expected main, side or nothing": ~pl.col("role").is_in(
            [MAIN, SIDE]
        ),
        "is {role} but has no box": has_role
        & ~pl.all_horizontal(pl.col(CORNERS).is_finite().fill_null(False)),
    }
    for message, is_wrong in faults.items():
        if (wrong := table.select(REQUIRED).with_row_index("row", 1).filter(is_wrong)).height:
            row = wrong.row(0, named=True)
            raise MainCharacterError(
                f"{path}: data row {row['row']} ({row['photo']}) {message.format(**row)}"
            )
    return upgraded(table)


def write_people(people: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a new CSV or `.parquet`. An existing file may hold corrections, so it is refused."""
    if Path(path).exists():
        raise MainCharacterError(f"{path}: exists already; name a new file")
    if is_parquet(Path(path)):
        write_parquet(people, Path(path))
        return
    with replacing(Path(path)) as scratch, scratch.open("wb") as file:
        for start in range(0, max(people.height, 1), _ROWS_AT_A_TIME):
            file.write(as_csv(people.slice(start, _ROWS_AT_A_TIME), header=start == 0))
