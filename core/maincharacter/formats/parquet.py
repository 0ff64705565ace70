"""The people table as Parquet: one file, or a folder of parts that grows as photos finish."""

import io
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import polars as pl

from maincharacter.base.columns import UNREADABLE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.jobs.resumable import OTHER_COLUMNS, SETTINGS, Stored, other_settings, refusal

FORMAT_VERSION = 1
_FORMAT_KEY = "maincharacter_format"
_PART_ROWS, _PART_SECONDS = 50_000, 60.0
_FAILED = (pl.col("status") == UNREADABLE).alias("failed")


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def read_parquet(path: Path, only: Collection[str] | None = None) -> pl.DataFrame:
    """A file's rows as they are, or a folder's in the order in which `find_photos` walks."""
    if not path.is_dir():
        return _read(path, only)
    if not (parts := _parts(path)):
        raise MainCharacterError(f"{path}: holds no results yet")
    tables = [_read(part, only) for part in parts]
    for part, table in zip(parts, tables, strict=True):
        if table.schema != tables[0].schema:
            raise MainCharacterError(f"{part}: its columns are not those of {parts[0].name}")
    if "photo" not in tables[0]:
        return tables[0]
    by_folder = pl.col("photo").str.replace_all("/", "\0", literal=True)
    return pl.concat(tables).sort(by_folder, maintain_order=True)


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()  # polars would report a full disk as a fault in the format
    table.write_parquet(buffer, metadata={_FORMAT_KEY: str(FORMAT_VERSION)})
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(buffer.getbuffer())
        file.flush()
        os.fsync(file.fileno())


class ResumableParquet:
    """Adds tables to a folder of parts. A part holds whole photos, and appears whole or not at all.

    What the folder says of each photo is kept in a temporary database, not in memory.

    Args:
        sample: a one-row table from the run's engine, for its columns and settings.
    """

    def __init__(self, path: Path, sample: pl.DataFrame) -> None:
        self.path = path
        self._sample = sample
        self._pending: list[pl.DataFrame] = []
        self._pending_rows = 0
        self._index = sqlite3.connect("")
        self._index.execute("CREATE TABLE stored (photo PRIMARY KEY, hash, failed, part)")
        self._index.execute("CREATE TABLE retried (photo)")
        with naming_failures(path):
            if path.is_file():
                raise refusal(path, "it is one file, not a folder of parts")
            self._parts = _parts(path)
            if any(not file.name.startswith(".") for file in {*path.glob("*")} - {*self._parts}):
                raise refusal(path, "it holds other files than the parts that detect writes")
            for number, part in enumerate(self._parts):
                self._resume(number, part)
            for torn in path.glob(".*.partial"):
                torn.unlink()

    def stored(self, photo: str) -> Stored | None:
        row = self._index.execute("SELECT hash, failed FROM stored WHERE photo = ?", [photo])
        return next((Stored(found or "", bool(failed)) for found, failed in row), None)

    def retry(self, photo: str) -> None:
        """Mark a failed photo for `forget_retried`."""
        self._index.execute("INSERT INTO retried VALUES (?)", [photo])

    def forget_retried(self) -> None:
        """Remove the rows of the failed photos that are about to be tried again."""
        query = "SELECT part, photo FROM retried JOIN stored USING (photo) ORDER BY part"
        for number, rows in groupby(self._index.execute(query), itemgetter(0)):
            part = self._parts[number]
            rest = _read(part).filter(~pl.col("photo").is_in([photo for _, photo in rows]))
            if rest.height:
                write_parquet(rest, part)
            else:
                with naming_failures(part):
                    part.unlink()

    @contextmanager
    def appending(self) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Gives a function that adds a table. What it holds back is written when the block ends.

        Parts come ever less often, so that a short run loses little to a kill, and a long one
        does not make many small files.
        """
        start = due = time.monotonic()

        def append(table: pl.DataFrame) -> None:
            nonlocal due
            self._pending.append(table)
            self._pending_rows += table.height
            if (now := time.monotonic()) >= due or self._pending_rows >= _PART_ROWS:
                self._flush()
                due = now + min((now - start) / 4, _PART_SECONDS)

        try:
            yield append
        finally:
            self._flush()

    def _flush(self) -> None:
        tables, self._pending, self._pending_rows = self._pending, [], 0
        if tables:
            # Failures get a part of their own, so that trying them again rewrites no large one.
            for table in pl.concat(tables).with_columns(_FAILED).partition_by("failed"):
                write_parquet(table.drop("failed"), self.path / f"part-{uuid.uuid4().hex}.parquet")

    def _resume(self, number: int, part: Path) -> None:
        columns = _read(part, rows=0).schema
        if not {"photo", "status", "content_hash", *SETTINGS} <= columns.keys():
            raise refusal(self.path, f"{part.name} is not a table as detect writes it")
        table = _read(part, ("photo", "status", "content_hash", *SETTINGS))
        for row in table.select(SETTINGS).unique().iter_rows(named=True):
            if reason := other_settings(row, self._sample):
                raise refusal(self.path, reason)
        if columns != self._sample.schema:
            raise refusal(self.path, OTHER_COLUMNS)
        photos = table.unique("photo", maintain_order=True)
        rows = photos.select("photo", "content_hash", _FAILED, pl.lit(number)).iter_rows()
        try:
            self._index.executemany("INSERT INTO stored VALUES (?, ?, ?, ?)", rows)
        except sqlite3.IntegrityError:
            raise refusal(self.path, f"{part.name} repeats photos of another part") from None
        except sqlite3.OperationalError as error:
            raise MainCharacterError(f"cannot index {self.path} in TMPDIR: {error}") from error


def _parts(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*.parquet"))


def _read(file: Path, only: Collection[str] | None = None, rows: int | None = None) -> pl.DataFrame:
    try:
        with file.open("rb") as data:
            found = pl.read_parquet_metadata(data).get(_FORMAT_KEY, str(FORMAT_VERSION))
        if found != str(FORMAT_VERSION):
            raise MainCharacterError(
                f"{file}: this release reads format {FORMAT_VERSION}, got {found!r}"
            )
        scan = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False, n_rows=rows)
        wanted = [name for name in scan.collect_schema() if only is None or name in only]
        return scan.select(pl.selectors.by_name(wanted)).collect()
    except OSError as error:
        raise MainCharacterError(f"{file}: {error.strerror or error}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise MainCharacterError(f"{file}: damaged, or not Parquet: {cause}") from error
