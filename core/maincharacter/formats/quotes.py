"""Quotation marks in a CSV. To a fast reader, a stray one opens a cell that swallows whole rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maincharacter.errors import MainCharacterError

_CHUNK = 1 << 18  # small enough for the cache
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,3}\b")


@dataclass(frozen=True)
class Quoting:
    """How to read the rows of a file, which start with its header on `first_line`."""

    separator: str
    line_end: str
    is_padded: bool
    columns: int
    first_line: int

    def mended(self, rows: np.ndarray) -> bytes | None:
        """The bytes `rows` as a spreadsheet reads them, quoted by the rules; None if they are.

        The new lines end in CR LF.
        """
        marks = _places(rows, '"')
        if not len(marks):
            return None
        opening, closing = marks[::2], marks[1::2]
        beside = np.concatenate([opening[opening > 0] - 1, closing[closing < len(rows) - 1] + 1])
        if len(marks) % 2 or not np.isin(rows[beside], [*f'{self.separator}"\r\n'.encode()]).all():
            out = io.StringIO()
            csv.writer(out, delimiter=self.separator).writerows(self._parsed(rows, 0))
            return out.getvalue().encode(errors="surrogateescape")
        # Only the rows with a cell of several lines remain to be looked at.
        ends = np.concatenate([[-1], _places(rows, self.line_end), [len(rows)]])
        starts = np.flatnonzero(np.searchsorted(marks, ends) % 2 == 0)
        for at in np.flatnonzero(np.diff(starts) > 1):
            list(self._parsed(rows[ends[starts[at]] + 1 : ends[starts[at + 1]]], starts[at]))
        return None

    def _parsed(self, rows: np.ndarray, lines_before: int) -> Iterator[list[str]]:
        lines = io.StringIO(rows.tobytes().decode(errors="surrogateescape"), newline="").readlines()
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.is_padded)
        start = 0
        try:
            for cells in reader:
                if len(span := lines[start : reader.line_num]) > 1:
                    next(csv.reader(span, reader.dialect, strict=True))
                    if self._are_rows(span):
                        raise csv.Error
                yield cells
                start = reader.line_num
        except csv.Error as error:
            raise MainCharacterError(
                f'line {self.first_line + lines_before + start}: a cell starts with " and runs on '
                "into the next rows; take that mark out"
            ) from error

    def _are_rows(self, lines: list[str]) -> bool:
        """Two ditto marks, or one before a title and an inch mark, make a valid cell of rows."""
        filled = [line for line in lines if line.strip()]
        if any(line.count(self.separator) < self.columns - 1 for line in filled):
            return False
        is_ditto = all('"' in lines[at].strip().split(self.separator) for at in (0, -1))
        return is_ditto or all(map(_FILE_NAME.search, filled))


def _places(content: np.ndarray, character: str) -> np.ndarray:
    pieces = ((at, content[at : at + _CHUNK]) for at in range(0, len(content) + 1, _CHUNK))
    return np.concatenate([np.flatnonzero(piece == ord(character)) + at for at, piece in pieces])
