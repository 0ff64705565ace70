"""A `people.csv` that grows as photos finish, and that a later run continues."""

import csv
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from maincharacter.base.columns import PHOTO, RESULT, UNREADABLE
from maincharacter.base.files import naming_failures, replacing
from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import as_csv

SETTINGS = ("method", "profile", "detector", "weights", "cue_version")
OTHER_COLUMNS = "its columns are not those of this run"


@dataclass(frozen=True, slots=True)
class Stored:
    """What the file says of a photo. `failed` means unreadable, with no role typed in since."""

    content_hash: str
    failed: bool


def other_settings(row: Mapping[str, object], sample: pl.DataFrame, *also: str) -> str | None:
    """How the settings of a stored row differ from those of the run's `sample`, if they do."""
    for name in (*SETTINGS, *also):
        if str(row[name]) != str(value := sample.item(0, name)):
            return f"it was made with the {name} {row[name]}, not {value}"
    return None


def refusal(path: Path, reason: str) -> MainCharacterError:
    return MainCharacterError(
        f"{path}: cannot continue this file: {reason}. Name a new one with --out."
    )


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep a second run away from `path`. The lock ends with the process, however it ends."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with naming_failures(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise MainCharacterError(f"{path}: another run is writing to it") from None
    try:
        yield
    finally:
        lock.release()


class ResumableCsv:
    """Appends tables to a CSV. Whole rows are never changed, so edits in them survive.

    A killed run can leave half a line, which is cut off, and a last photo that lacks rows: that
    photo `is_unfinished`, and only its missing rows are added.

    Args:
        sample: a one-row table from the run's engine, for its columns and settings.
    """

    def __init__(self, path: Path, sample: pl.DataFrame) -> None:
        self.path = path
        self.stored: dict[str, Stored] = {}
        self._sample = sample
        self._header = as_csv(sample.clear())
        self._unfinished: tuple[str, int] | None = None  # a photo, and its last person on file
        with naming_failures(path):
            with path.open("ab+") as file:
                file.seek(0)
                first_line = file.readline(len(self._header) + 1)
            if first_line != self._header and self._header.startswith(first_line):
                path.write_bytes(self._header)
            else:
                self._resume()

    def append(self, table: pl.DataFrame) -> None:
        if self._unfinished:
            photo, person = self._unfinished
            table = table.filter(
                (pl.col("photo") != photo) | (pl.col("person").fill_null(0) > person)
            )
        with naming_failures(self.path), self.path.open("ab") as file:
            file.write(as_csv(table, header=False))
            file.flush()
            os.fsync(file.fileno())

    def forget(self, photos: set[str]) -> None:
        """Remove the rows of failed photos that are about to be tried again."""
        with replacing(self.path) as scratch, scratch.open("wb") as file:
            for cells, raw in self._records():
                if cells[0].removeprefix("./") not in photos or cells[0] == "photo":
                    file.write(raw)
        for photo in photos:
            del self.stored[photo]

    def _resume(self) -> None:
        names = self._sample.columns
        checked: list[str] = []
        records = self._records()
        header, raw = next(records, ([], b""))
        if header[:2] != names[:2] or not {*SETTINGS, *RESULT, *PHOTO} <= set(header):
            raise self._refusal("it is not a table as detect writes it")
        whole_bytes, last, ends_line = len(raw), {}, raw.endswith(b"\n")
        for cells, raw in records:
            row = dict(zip(header, cells, strict=False))
            if raw.count(b'"') % 2 and b"\n" in raw:
                raise self._refusal("it has a quotation mark that is never closed")
            typed_in = row.get("role") and row.get("x1") and not row["score"]
            is_whole = raw.endswith(b"\n") or row.get("version") == self._sample["version"][0]
            if not (is_whole or typed_in):
                break
            whole_bytes, ends_line = whole_bytes + len(raw), raw.endswith(b"\n")
            if len(cells) != len(header) or not row["detector"]:
                continue  # an empty line, or a person that someone added
            if (settings := [row[name] for name in SETTINGS]) != checked:
                if reason := other_settings(row, self._sample):
                    raise self._refusal(reason)
                checked = settings
            failed = row["status"] == UNREADABLE and not row["role"]
            self.stored[cells[0].removeprefix("./")], last = (
                Stored(row["content_hash"], failed),
                row,
            )
        if header != names:
            raise self._refusal(OTHER_COLUMNS)
        self._mend(whole_bytes, ends_line, last)

    def _mend(self, whole_bytes: int, ends_line: bool, last: dict[str, str]) -> None:
        if whole_bytes < self.path.stat().st_size:
            os.truncate(self.path, whole_bytes)
        if not ends_line:
            with self.path.open("ab") as file:
                file.write(b"\n")
        person, candidates = (last.get(name) or "0" for name in ("person", "candidates"))
        if (person + candidates).isdecimal() and int(person) < int(candidates):
            self._unfinished = last["photo"].removeprefix("./"), int(person)

    def _records(self) -> Iterator[tuple[list[str], bytes]]:
        """Each row as cells and as its own bytes."""
        with self.path.open("rb") as file:
            lines: list[bytes] = []

            def decoded() -> Iterator[str]:
                for line in file:
                    lines.append(line)
                    yield line.decode("utf-8-sig", errors="replace")

            try:
                for cells in csv.reader(decoded()):
                    yield cells or [""], b"".join(lines)
                    lines.clear()
            except csv.Error as error:
                raise self._refusal(f"it is not valid CSV ({error})") from error

    def is_unfinished(self, photo: str) -> bool:
        return self._unfinished is not None and self._unfinished[0] == photo

    def _refusal(self, reason: str) -> MainCharacterError:
        return refusal(self.path, reason)
