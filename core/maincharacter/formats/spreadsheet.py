"""CSV as spreadsheets save it: any separator, a title above the header, decimal commas."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.errors import MainCharacterError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_BYTES, _HEADER_WITHIN_LINES = 1 << 18, 30
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
FORMULA_START = r"^[\s=+\-@]"
_NUMBER = r"^[+-]?\d*[.,]?\d+([eE][+-]?\d+)?$"


def plain_name(name: str) -> str:
    """A column name without differences of letter case, spacing and hyphens."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


@dataclass(frozen=True)
class Style:
    """How a CSV is spelled. `start` is all that stands before the header."""

    separator: str = ","
    line_end: str = "\n"
    decimal_comma: bool = False
    start: bytes = codecs.BOM_UTF8

    def opening(self, headings: Sequence[str], guard: bool = True) -> bytes:
        """The file up to its first row. Guarded headings cannot be formulas."""
        cells = [re.sub(FORMULA_START, r"'\g<0>", name) if guard else name for name in headings]
        line = io.StringIO()
        csv.writer(line, delimiter=self.separator, lineterminator="\r\n").writerow(cells)
        return self.start + (line.getvalue()[:-2] + self.line_end).encode()


@dataclass(frozen=True)
class Sheet:
    """A CSV file whose header was found.

    `names` are its `headings` as `plain_name` gives them. Of several that give the same name, only
    one that is spelled so has it; the others get their column's number too.
    """

    path: Path
    names: list[str]
    headings: list[str]
    style: Style
    header_line: int
    is_padded: bool  # a space follows each separator

    def name_of(self, heading: str) -> str:
        """The name of the column that a user means: the one headed just so, if there is one."""
        if self.headings.count(heading) == 1:
            return self.names[self.headings.index(heading)]
        return plain_name(heading)

    def read(
        self,
        types: Mapping[str, type[pl.DataType]],
        only: Collection[str] | None = None,
        rows: int | None = None,
    ) -> pl.DataFrame:
        """The rows that are not empty, of the first `rows`. Columns not in `types` are text."""
        for name in types if only is None else only:
            if name not in self.names and name in map(plain_name, self.headings):
                raise MainCharacterError(f"{self.path}: two columns are named {name}")
        wanted = [name for name in self.names if only is None or name in only]
        typed = {name: types.get(name, pl.String) for name in self.names}
        try:
            try:
                table = self._scan(typed, wanted, rows)
            except pl.exceptions.ComputeError:  # numbers are spelled otherwise, or are none
                table = self._scan(dict.fromkeys(self.names, pl.String), wanted, rows)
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

    def _scan(
        self, types: Mapping[str, type[pl.DataType]], wanted: list[str], rows: int | None
    ) -> pl.DataFrame:
        scan = pl.scan_csv(
            self.path.absolute(),
            separator=self.style.separator,
            eol_char=self.style.line_end[-1],
            n_rows=rows,
            skip_lines=self.header_line,
            schema=types,
            glob=False,
        )
        return scan.select(pl.selectors.by_name(wanted)).collect()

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
            start = file.read(_HEADER_WITHIN_BYTES)
    except OSError as error:
        raise MainCharacterError(f"{path}: {error.strerror}") from error
    line_end = b"\n" if b"\n" in start else b"\r"  # as in Excel's "CSV (Macintosh)"
    lines = start.split(line_end)
    for number, raw in enumerate(lines[:_HEADER_WITHIN_LINES]):
        line = raw.decode("utf-8-sig", errors="replace")
        for separator in _SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if any(set(header) <= set(map(plain_name, cells)) for header in headers):
                before = b"".join(above + line_end for above in lines[:number])
                style = Style(
                    separator,
                    "\r" * line.endswith("\r") + line_end.decode(),
                    separator != "," and _has_decimal_commas(start, separator),
                    before or codecs.BOM_UTF8 * raw.startswith(codecs.BOM_UTF8),
                )
                return Sheet(path, _names(cells), cells, style, number, f"{separator} " in line)
    expected = " or ".join(", ".join(header) for header in headers)
    raise MainCharacterError(f'{path}: expected a "CSV UTF-8" file with the columns {expected}')


def as_csv(
    table: pl.DataFrame,
    header: bool = True,
    style: Style = Style(),
    verbatim: Collection[str] = (),
) -> bytes:
    """CSV that a spreadsheet opens safely: UTF-8 with its mark, and no text that is a formula.

    A photo's path gets `./` in front, which names the same file; other text gets an apostrophe,
    unless it is a number. The `verbatim` columns came from a spreadsheet, and go back as they came.
    """
    guarded = table.with_columns(
        _guarded(table[name])
        for name, dtype in table.schema.items()
        if dtype == pl.String and name not in verbatim
    )
    buffer = io.BytesIO()
    buffer.write(style.opening(table.columns) if header else b"")
    guarded.write_csv(
        buffer,
        include_header=False,
        separator=style.separator,
        line_terminator=style.line_end,
        decimal_comma=style.decimal_comma,
        float_scientific=False,
    )
    return buffer.getvalue()


def _guarded(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(FORMULA_START).any():
        return cells
    if cells.name == "photo":
        return cells.str.replace(FORMULA_START, "./$0")
    return cells.zip_with(cells.str.contains(_NUMBER), cells.str.replace(FORMULA_START, "'$0"))


def _names(headings: list[str]) -> list[str]:
    plain = [plain_name(heading) or "column" for heading in headings]
    is_sole = [
        heading.strip()
        and (plain.count(name) == 1 or (heading == name and headings.count(name) == 1))
        for name, heading in zip(plain, headings, strict=True)
    ]
    return [name if is_sole[at] else f"{name}_{at + 1}" for at, name in enumerate(plain)]


def _has_decimal_commas(start: bytes, separator: str) -> bool:
    marks = re.findall(rf"{re.escape(separator)}\d+([.,])\d".encode(), start)
    return marks.count(b",") > marks.count(b".")
