"""Reading and writing `people.csv`, or its Parquet form, whole."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE, schema
from maincharacter.cues.coding import VARIABLES
from maincharacter.errors import MainCharacterError
from maincharacter.formats.parquet import is_parquet, parts_of, read_parquet, write_parquet
from maincharacter.formats.people_csv import REQUIRED, read_csv, write_csv
from maincharacter.table import corrections
from maincharacter.table.columns import codebook, own_columns, user_columns
from maincharacter.table.upgrades import edits

__all__ = ["REQUIRED", "read_part", "read_people", "write_people"]


def read_people(
    path: str | os.PathLike[str], only: Collection[str] | None = None, theirs: bool = False
) -> pl.DataFrame:
    """The people table in a CSV, also after a spreadsheet saved it, or in a `.parquet`.

    It comes in today's form, with people's edits recognised as corrections. The user's own columns
    keep their headings, and from a CSV they are text. A folder of parts comes in the order in which
    `find_photos` walks.

    Args:
        only: the columns wanted, besides a few that are always read; reading fewer is faster.
        theirs: with `only`, read all of the user's own columns too.
    """
    path = Path(path)
    if not (is_parquet(path) and path.is_dir()):
        return read_part(path, only, theirs)
    if not (parts := parts_of(path)):
        raise MainCharacterError(f"{path}: holds no results yet")
    table = pl.concat([read_part(part, only, theirs) for part in parts], how="diagonal_relaxed")
    return table.sort(pl.col("photo").str.replace_all("/", "\0", literal=True), maintain_order=True)


def read_part(
    path: Path, only: Collection[str] | None = None, theirs: bool = False
) -> pl.DataFrame:
    """The table in one file."""

    def wanted(names: Collection[str]) -> Collection[str]:
        if only is None:
            return names
        to_upgrade = () if "model_role" in names else edits.READS
        added = set(names) - own_columns(set(names) - {"method"}, []).keys() if theirs else ()
        return {*REQUIRED, *only, *corrections.READS, *to_upgrade, *added}

    table = _typed((read_parquet if is_parquet(path) else read_csv)(path, wanted), path)
    with naming_table(path):
        table = _spelled(table)
        _check_rows(
            table,
            {
                "has no photo name": pl.col("photo").is_null(),
                "has the role {role!r}; expected main, side or nothing": ~pl.col("role").is_in(
                    [MAIN, SIDE]
                ),
            },
        )
        table = corrections.settled(table)
        has_box = pl.all_horizontal(pl.col(CORNERS).is_finite().fill_null(False))
        no_box = "is {role} but has no box: give x1, y1, x2 and y2, roughly around the face"
        _check_rows(table, {no_box: pl.col("role").is_not_null() & ~has_box})
    return table


def write_people(
    people: pl.DataFrame, path: str | os.PathLike[str], like: str | os.PathLike[str] | None = None
) -> None:
    """Write a new CSV or `.parquet`. An existing file may hold corrections, so it is refused.

    Args:
        like: the CSV that `people` came from, to keep its separator, title and order of columns,
            and the user's cells to the letter.
    """
    if Path(path).exists():
        raise MainCharacterError(f"{path}: exists already; name a new file")
    if is_parquet(Path(path)):
        write_parquet(people, Path(path))
    else:
        write_csv(
            people, Path(path), None if like is None or is_parquet(Path(like)) else Path(like)
        )


@contextmanager
def naming_table(path: Path) -> Iterator[None]:
    """Say which file a fault in a table is in."""
    try:
        yield
    except MainCharacterError as error:
        if str(error).startswith(str(path)):
            raise
        raise type(error)(f"{path}: {error}") from error


def _typed(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Other tools write whole numbers with gaps as floats, and an empty column without a type."""
    if absent := [name for name in REQUIRED if name not in table]:
        raise MainCharacterError(f"{path}: expected a column {absent[0]}")
    types, theirs = schema(codebook()), user_columns(table)
    for name, found in table.schema.items():
        if name not in theirs and found != types[name]:
            try:
                table = table.cast({name: types[name]})
            except pl.exceptions.PolarsError:
                raise MainCharacterError(
                    f"{path}: expected a column {name} of {types[name]}"
                ) from None
    return table


def _spelled(table: pl.DataFrame) -> pl.DataFrame:
    """Our words as we spell them, however they were typed."""
    theirs = user_columns(table)
    texts = [
        name for name, dtype in table.schema.items() if dtype == pl.String and name not in theirs
    ]
    spelled = []
    for name in texts:  # most columns hold a few values, which are right already
        cells = pl.col(name).str.strip_prefix("./") if name == "photo" else pl.col(name)
        if name in ("role", "model_role", "status", "detector_kind", *VARIABLES):
            cells = cells.str.strip_chars().str.to_lowercase()
        values = table.select(pl.col(name).unique())
        if not values.select(right := pl.when(cells != "").then(cells)).equals(values):
            spelled.append(right)
    return table.with_columns(spelled)


def _check_rows(table: pl.DataFrame, faults: dict[str, pl.Expr]) -> None:
    for message, is_wrong in faults.items():
        if (wrong := table.select(REQUIRED).with_row_index("row", 1).filter(is_wrong)).height:
            row = wrong.row(0, named=True)
            raise MainCharacterError(
                f"data row {row['row']} ({row['photo']}) {message.format(**row)}"
            )
