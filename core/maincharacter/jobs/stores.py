"""Where a job keeps its table: a CSV, a Parquet file, or a folder of Parquet parts.

Whenever a run is killed, a store holds each photo whole, as it was before a change or after it.
"""

import csv
import os
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import polars as pl

from maincharacter.base.columns import RESULT, UNREADABLE
from maincharacter.base.files import naming_failures, sole_writer
from maincharacter.errors import MainCharacterError
from maincharacter.formats.parquet import is_parquet, parts_of, read_parquet, write_parquet
from maincharacter.formats.people import naming_table, read_part
from maincharacter.formats.people_csv import REQUIRED, read_csv, refuse_workbook, write_csv
from maincharacter.formats.spreadsheet import Style, as_csv, find_sheet
from maincharacter.version import __version__

Change = Callable[[pl.DataFrame], pl.DataFrame]
_TAIL_BYTES = 1 << 20


class Store(Protocol):
    """`may_be_cut` says whether a killed run could have left the last photo without some rows.

    `patience` is the longest time for which rows may be held back, to be written together.
    """

    path: Path
    may_be_cut: bool
    patience: float

    def files(self) -> list[Path]:
        """Those that `read_part` reads. Each has whole photos."""

    def columns(self) -> list[pl.DataFrame]:
        """Each file's columns as they are stored, as a table without rows."""

    def add(self, table: pl.DataFrame) -> None:
        """Add the rows of photos that the table lacks."""

    def rewrite(self, change: Change, photos: Collection[str] | None = None) -> None:
        """Apply `change` to each file's table, or to those that have any of `photos`."""


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """The table at `path`, which need not exist yet, locked against other runs."""
    with sole_writer(path), naming_table(path):
        with naming_failures(path):
            kind = _Csv if not is_parquet(path) else _File if path.is_file() else _Parts
            store: Store = kind(path)
        yield store


def refusal(path: Path, reason: str) -> MainCharacterError:
    return MainCharacterError(
        f"{path}: cannot continue this file: {reason}. Name a new one with --out."
    )


def alike(table: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """`table` with the columns of `other` too, and in their order."""
    absent = (
        pl.lit(None, kind).alias(name) for name, kind in other.schema.items() if name not in table
    )
    names = dict.fromkeys([*other.columns, *table.columns])
    return table.with_columns(absent).select(map(pl.selectors.by_name, names))


class _File:
    """One Parquet file, which can only be written whole."""

    may_be_cut, patience = False, 0.0

    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self) -> list[Path]:
        return [self.path] if self.path.exists() else []

    def columns(self) -> list[pl.DataFrame]:
        return [read_parquet(file, rows=0) for file in self.files()]

    def add(self, table: pl.DataFrame) -> None:
        self.rewrite(lambda stored: pl.concat([stored, table], how="diagonal_relaxed"))

    def rewrite(self, change: Change, photos: Collection[str] | None = None) -> None:
        for file in self.files():
            saved = file.stat().st_mtime_ns
            table = change(read_part(file))
            if file.stat().st_mtime_ns != saved:  # someone has just saved it
                return self.rewrite(change, photos)
            self._write(table)

    def _write(self, table: pl.DataFrame) -> None:
        write_parquet(table, self.path)


class _Csv(_File):
    """Rows are appended to a file as we wrote it. One saved in another way is written whole."""

    def __init__(self, path: Path) -> None:
        refuse_workbook(path)
        self.path = path
        if not path.exists():
            return
        with path.open("rb") as file:
            start = file.readline(_TAIL_BYTES)
        ours = Style().opening(list(RESULT)).rstrip()
        if not start or (
            b"\n" not in start and b"\r" not in start and start[: len(ours)] == ours[: len(start)]
        ):
            path.unlink()  # empty, or cut within our own header
            return
        sheet = find_sheet(path, REQUIRED)
        self.may_be_cut = sheet.style == Style()
        if self.may_be_cut and "content_hash" in sheet.names:
            self._mend(sheet.names)

    def columns(self) -> list[pl.DataFrame]:
        return [read_csv(file, rows=0) for file in self.files()]

    def add(self, table: pl.DataFrame) -> None:
        if not self.path.exists():
            return write_csv(table, self.path)
        (stored,) = self.columns()
        if find_sheet(self.path, REQUIRED).style != Style() or set(table.columns) - set(
            stored.columns
        ):
            return super().add(table)
        table = alike(table, stored)
        with naming_failures(self.path), self.path.open("ab+") as file:
            file.seek(-1, os.SEEK_END)
            file.write((b"" if file.read(1) == b"\n" else b"\n") + as_csv(table, header=False))
            file.flush()
            os.fsync(file.fileno())

    def _write(self, table: pl.DataFrame) -> None:
        write_csv(table, self.path, like=self.path)

    def _mend(self, names: list[str]) -> None:
        """Cut off the half line that a killed run can leave, but never one that someone typed."""
        with self.path.open("rb") as file:
            start = file.seek(max(0, self.path.stat().st_size - _TAIL_BYTES))
            whole, newline, rest = file.read().rpartition(b"\n")
        if not rest or not newline:
            return
        row = dict(zip(names, next(csv.reader([rest.decode(errors="replace")])), strict=False))
        is_typed = row.get("role") and row.get("y2") and not row.get("score")
        version = row.get("version", "")
        if not is_typed and __version__.startswith(version) and version != __version__:
            os.truncate(self.path, start + len(whole) + 1)


class _Parts(_File):
    """A folder of parts. A change of several is prepared beside them, and then put in place."""

    patience = 60.0

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ready = path / ".ready"
        if any(not file.name.startswith(".") for file in {*path.glob("*")} - {*self.files()}):
            raise refusal(path, "it holds other files than the parts that detect writes")
        self._finish()

    def files(self) -> list[Path]:
        return parts_of(self.path)

    def add(self, table: pl.DataFrame) -> None:
        # Failures get a part of their own, so that trying them again rewrites no large one.
        failed = table.select((pl.col("status") == UNREADABLE).any().over("photo")).to_series()
        for rows in (table.filter(~failed), table.filter(failed)):
            if rows.height:
                write_parquet(rows, self.path / f"part-{uuid.uuid4().hex}.parquet")

    def rewrite(self, change: Change, photos: Collection[str] | None = None) -> None:
        wanted = None if photos is None else pl.Series(list(photos), dtype=pl.String).implode()
        try:
            for part in self.files():
                if (
                    wanted is None
                    or read_parquet(part, lambda _: ["photo"])["photo"].is_in(wanted).any()
                ):
                    write_parquet(change(read_part(part)), self.path / f".{part.name}.next")
            if self.path.exists():
                with naming_failures(self.path):
                    self._ready.touch()
        finally:
            with naming_failures(self.path):
                self._finish()

    def _finish(self) -> None:
        """Put a change in place if all of it is ready, and otherwise drop it."""
        for prepared in self.path.glob(".part-*.parquet.next"):
            if self._ready.exists():
                prepared.replace(self.path / prepared.name[1:].removesuffix(".next"))
        for left in [*self.path.glob(".*.partial"), *self.path.glob(".part-*.next"), self._ready]:
            left.unlink(missing_ok=True)
