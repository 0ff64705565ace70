"""The people table as Parquet: one file, or a folder of parts that each hold whole photos."""

import io
import os
from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError

FORMAT_VERSION = 1
_FORMAT_KEY = "maincharacter_format"


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def parts_of(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*.parquet"))


def read_parquet(
    file: Path, wanted: Callable[[Collection[str]], Collection[str]] = list, rows: int | None = None
) -> pl.DataFrame:
    """A file's rows as they are. `wanted` chooses among its columns."""
    try:
        with file.open("rb") as data:
            found = pl.read_parquet_metadata(data).get(_FORMAT_KEY, str(FORMAT_VERSION))
        if found != str(FORMAT_VERSION):
            raise MainCharacterError(
                f"{file}: this release reads format {FORMAT_VERSION}, got {found!r}"
            )
        scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False, n_rows=rows)
        names = scan.collect_schema().names()
        chosen = wanted(names)
        return scan.select(
            pl.selectors.by_name([n for n in names if n in chosen or n.lower() in chosen])
        ).collect()
    except OSError as error:
        raise MainCharacterError(f"{file}: {error.strerror or error}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise MainCharacterError(f"{file}: damaged, or not Parquet: {cause}") from error


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()  # polars would report a full disk as a fault in the format
    table.write_parquet(buffer, metadata={_FORMAT_KEY: str(FORMAT_VERSION)})
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(buffer.getbuffer())
        file.flush()
        os.fsync(file.fileno())
