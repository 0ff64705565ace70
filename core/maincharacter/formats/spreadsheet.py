"""CSV as spreadsheets save it: any separator, a title above the header, decimal commas."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.errors import MainCharacterError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_BYTES, _HEADER_WITHIN_LINES = 1 << 18, 30
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
FORMULA_START = r"^[\s=+\-@]"


def plain_name(name: str) -> str:
    """A column name without differences of letter case, spacing and hyphens."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


@dataclass(frozen=True)
class Sheet:
    """A CSV file whose header was found. `names` are its columns, as `plain_name` gives them."""

    path: Path
    names: list[str]
    separator: str
    line_end: str
    header_line: int
    is_padded: bool  # a space follows each separator

    def read(
        self, types: Mapping[str, type[pl.DataType]], only: Collection[str] | None = None
    ) -> pl.DataFrame:
        """The rows that are not empty. Columns missing from `types` are text."""
        wanted = [name for name in self.names if only is None or name in only]
        typed = {name: types.get(name, pl.String) for name in self.names}
        try:
            try:
                table = self._scan(typed, wanted)
            except pl.exceptions.ComputeError:  # numbers are spelled otherwise, or are none
                table = self._scan(dict.fromkeys(self.names, pl.String), wanted)
                table = self._with_numbers(table, {n: typed[n] for n in wanted if n in types})
        except (OSError, pl.exceptions.PolarsError) as error:
            cause = str(error).splitlines()[0]
            hint = '; save it as "CSV UTF-8"' if "utf-8" in cause.lower() else ""
            raise MainCharacterError(f"{self.path}: cannot read the CSV: {cause}{hint}") from error
        if self.is_padded:
            table = table.with_columns(pl.col(pl.String).str.strip_chars_start().replace("", None))
        blank = [
            pl.col(name).str.strip_chars().fill_null("") == ""
            if dtype == pl.String
            else pl.col(name).is_null()
            for name, dtype in table.schema.items()
        ]
        # Most files have no row that even starts blank, and then nothing need be copied.
        return (
            table.filter(~pl.all_horizontal(blank))
            if table.select(blank[0].any()).item()
            else table
        )

    def _scan(self, types: Mapping[str, type[pl.DataType]], wanted: list[str]) -> pl.DataFrame:
        rows = pl.scan_csv(
            self.path.absolute(),
            separator=self.separator,
            eol_char=self.line_end,
            skip_lines=self.header_line,
            schema=types,
            glob=False,
        )
        return rows.select(pl.selectors.by_name(wanted)).collect()

    def _with_numbers(
        self, table: pl.DataFrame, types: Mapping[str, type[pl.DataType]]
    ) -> pl.DataFrame:
        cells = [table[name].str.strip_chars() for name in types if types[name] != pl.String]
        # One number such as 0,5 or 12,25 shows that the file's commas are decimal ones.
        has_decimal_comma = any(
            (c.str.contains(r"^-?\d+,\d+$") & ~c.str.contains(_LIKE_THOUSANDS)).any() for c in cells
        )
        return table.with_columns(
            self._numbers(c.replace("", None), types[c.name], has_decimal_comma) for c in cells
        )

    def _numbers(
        self, cells: pl.Series, dtype: type[pl.DataType], has_decimal_comma: bool
    ) -> pl.Series:
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        has_other_mark = cells.str.contains("." if has_decimal_comma else ",", literal=True)
        wrong = cells.is_not_null() & numbers.is_null()
        wrong |= cells.str.contains(_LIKE_THOUSANDS) & has_other_mark
        if dtype != pl.Float64:
            wrong |= (numbers % 1 != 0) | (numbers.abs() > 2**53)
        if wrong.any():
            row = int(wrong.arg_true()[0])
            kind = "number" if dtype == pl.Float64 else "whole number"
            raise MainCharacterError(
                f"{self.path}: line {self.header_line + row + 2}, column {cells.name}: expected "
                f"a {kind} without thousands separators, got {cells[row]!r}"
            )
        return numbers.cast(dtype)


def find_sheet(path: Path, *headers: Collection[str]) -> Sheet:
    """Find the first line that has all column names of one of the `headers`."""
    try:
        with path.open("rb") as file:
            start = file.read(_HEADER_WITHIN_BYTES).decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise MainCharacterError(f"{path}: {error.strerror}") from error
    line_end = "\n" if "\n" in start else "\r"  # as in Excel's "CSV (Macintosh)"
    for number, line in enumerate(start.split(line_end)[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            names = [plain_name(cell) or f"column_{at}" for at, cell in enumerate(cells, 1)]
            if any(set(header) <= set(names) for header in headers):
                if len(set(names)) < len(names):
                    twice = next(name for name in names if names.count(name) > 1)
                    raise MainCharacterError(f"{path}: two columns are named {twice}")
                return Sheet(path, names, separator, line_end, number, f"{separator} " in line)
    expected = " or ".join(", ".join(header) for header in headers)
    raise MainCharacterError(f'{path}: expected a "CSV UTF-8" file with the columns {expected}')


def as_csv(table: pl.DataFrame, header: bool = True) -> bytes:
    """CSV that a spreadsheet opens safely: UTF-8 with its mark, and no text that is a formula.

    A photo's path gets `./` in front, which names the same file; other text gets an apostrophe.
    """
    guarded = table.with_columns(
        pl.selectors.by_name(name).str.replace(FORMULA_START, "./$0" if name == "photo" else "'$0")
        for name, dtype in table.schema.items()
        if dtype == pl.String
    )
    renamed = {name: f"'{name}" for name in table.columns if re.match(FORMULA_START, name)}
    buffer = io.BytesIO()
    guarded.rename(renamed).write_csv(
        buffer, include_bom=header, include_header=header, float_scientific=False
    )
    return buffer.getvalue()
