"""Sheets as spreadsheets save them: any separator, a title above the header, decimal commas."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.formats.quotes import Quoting
from maincharacter.formats.workbook import is_workbook, worksheets

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_BYTES, _HEADER_WITHIN_LINES = 1 << 18, 30
_LIKE_THOUSANDS = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
NA = "NA"  # as R writes an empty cell
FORMULA_START = r"^[\s=+\-@]"
_NUMBER = r"^[+-]?\d*[.,]?\d+([eE][+-]?\d+)?$"
_EXTENSION = r"\.[A-Za-z]\w{1,3}\s*$"
_TOTAL = (  # or the fence that comes along when a table is copied from a page
    r"(?i)^```|\b((sub)?total(s|e|es)?|sum(me|ma)?|somme|count|average|mean|gesamt\w*|ergebnis|totaal"
    r"|итого?|合計|合计|总计|총계)\b"
)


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
    """A CSV file or worksheet whose header was found.

    `names` are its `headings` as `plain_name` gives them. Of several that give the same name, only
    one that is spelled so has it; the others get their column's number too. `key` is the
    column that says what a row is about.
    """

    path: Path
    names: list[str]
    headings: list[str]
    style: Style
    header_line: int
    is_padded: bool  # a space follows each separator
    key: str
    worksheet: bytes | None = field(default=None, repr=False)  # as CSV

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
        """The rows that are not empty or totals, of the first `rows`.

        Columns not in `types` are text.
        """
        for name in types if only is None else only:
            if name not in self.names and name in map(plain_name, self.headings):
                raise MainCharacterError(f"{self.path}: two columns are named {name}")
        wanted = [name for name in self.names if only is None or name in only]
        typed = {name: types.get(name, pl.String) for name in self.names}
        try:
            try:
                # A glance at the first rows must not cost a pass over all of the file.
                table = self._scan(typed, wanted, rows, self._mended if rows is None else None)
            except pl.exceptions.ComputeError:  # numbers are spelled otherwise, or are none
                table = self._scan(dict.fromkeys(self.names, pl.String), wanted, rows, self._mended)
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

    @cached_property
    def _mended(self) -> bytes | None:
        """The header and rows, if their quotation marks had to be put right."""
        style, above = self.style, len(self.style.start)
        if self.worksheet is not None:
            return None
        quoting = Quoting(
            style.separator,
            style.line_end[-1],
            self.is_padded,
            len(self.names),
            self.header_line + 1,
        )
        try:
            return quoting.mended(np.asarray(np.memmap(self.path, mode="r", offset=above)))
        except MainCharacterError as error:
            raise MainCharacterError(f"{self.path}: {error}") from error

    def _scan(
        self,
        types: Mapping[str, type[pl.DataType]],
        wanted: list[str],
        rows: int | None,
        mended: bytes | None,
    ) -> pl.DataFrame:
        scan = pl.scan_csv(
            mended or self.worksheet or self.path.absolute(),
            separator=self.style.separator,
            eol_char="\n" if mended else self.style.line_end[-1],
            n_rows=rows,
            skip_lines=0 if mended else self.header_line,
            schema=types,
            null_values=[""],  # also in quotation marks
            glob=False,
        )
        table = scan.select(pl.selectors.by_name(wanted)).collect()
        return _with_totals_emptied(table, self.key) if self.key in wanted else table

    def _with_numbers(
        self, table: pl.DataFrame, types: Mapping[str, type[pl.DataType]]
    ) -> pl.DataFrame:
        cells = [table[name].str.strip_chars() for name in types if types[name] != pl.String]
        # One number such as 0,5 or 12,25 shows that the file's commas are decimal ones.
        has_decimal_comma = any(
            (c.str.contains(r"^-?\d+,\d+$") & ~c.str.contains(_LIKE_THOUSANDS)).any() for c in cells
        )
        return table.with_columns(
            self._numbers(c.replace(["", NA], None), types[c.name], has_decimal_comma)
            for c in cells
        )

    def _numbers(
        self, cells: pl.Series, dtype: type[pl.DataType], has_decimal_comma: bool
    ) -> pl.Series:
        numbers = cells.str.replace_many({",": ".", "\N{MINUS SIGN}": "-"}).cast(
            pl.Float64, strict=False
        )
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
    sheet = _in_workbook(path, headers) if is_workbook(start) else _in_csv(path, start, headers)
    if sheet is None:
        expected = " or ".join(", ".join(header) for header in headers)
        raise MainCharacterError(
            f'{path}: expected a "CSV UTF-8" file or a workbook with the columns {expected}'
        )
    return sheet


def _in_workbook(path: Path, headers: Sequence[Collection[str]]) -> Sheet | None:
    found = {
        name: replace(sheet, worksheet=content, is_padded=False, style=Style())
        for name, content in worksheets(path)
        if (sheet := _in_csv(path, content[:_HEADER_WITHIN_BYTES], headers, ","))
    }
    if len(found) > 1:
        raise MainCharacterError(
            f"{path}: the worksheets {' and '.join(found)} each have the columns; hide all but one"
        )
    return next(iter(found.values()), None)


def _in_csv(
    path: Path, start: bytes, headers: Sequence[Collection[str]], separators: str = _SEPARATORS
) -> Sheet | None:
    line_end = b"\n" if b"\n" in start else b"\r"  # as in Excel's "CSV (Macintosh)"
    lines = start.split(line_end)
    texts = [
        raw.decode("utf-8-sig", errors="replace") + "\n" for raw in lines[:_HEADER_WITHIN_LINES]
    ]
    for number, line in enumerate(texts):
        for separator in separators:
            try:  # a heading may run over several lines
                cells = next(csv.reader(texts[number:], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            plain = set(map(plain_name, cells))
            if header := next((header for header in headers if set(header) <= plain), None):
                before = b"".join(above + line_end for above in lines[:number])
                style = Style(
                    separator,
                    "\r" * line.endswith("\r\n") + line_end.decode(),
                    separator != "," and _has_decimal_commas(start, separator),
                    before or codecs.BOM_UTF8 * start.startswith(codecs.BOM_UTF8),
                )
                is_padded, key = f"{separator} " in re.sub('"[^"]*"', "", line), next(iter(header))
                return Sheet(path, _names(cells), cells, style, number, is_padded, key)
    return None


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
    )
    return buffer.getvalue()


def _with_totals_emptied(table: pl.DataFrame, key: str) -> pl.DataFrame:
    """Only among file names is `Total` sure to be none."""
    is_file = table[key].str.contains(_EXTENSION)
    if is_file.all() or not is_file.any():
        return table
    is_total = ~is_file & table[key].str.contains(_TOTAL)
    return table.select(pl.when(~is_total.fill_null(False)).then(pl.all()))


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
