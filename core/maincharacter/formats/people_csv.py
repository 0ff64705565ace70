"""The people table as CSV. A file that someone has saved in their own way stays that way."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

import polars as pl

from maincharacter.base.columns import CORNERS, schema
from maincharacter.base.files import replacing
from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import NA, Sheet, Style, as_csv, find_sheet
from maincharacter.formats.workbook import WORKBOOK_SUFFIXES
from maincharacter.table.columns import own_columns, user_columns

REQUIRED = ("photo", "role", *CORNERS)
_ROWS_AT_A_TIME = 50_000
_ROWS_FOR_METHOD = 200


def read_csv(
    path: Path, wanted: Callable[[Collection[str]], Collection[str]] = list, rows: int | None = None
) -> pl.DataFrame:
    """Our columns under our names, and the user's as text under their headings.

    `wanted` chooses among the file's columns, by either name.
    """
    sheet = find_sheet(path, REQUIRED)
    types, names = _columns(sheet)
    chosen = wanted(names.values())
    table = sheet.read(
        types, [key for key, name in names.items() if key in chosen or name in chosen], rows
    )
    table = _without_na(table, sheet, types)
    _refuse_remarks(table, path)
    return table.rename({key: names[key] for key in table.columns})


def write_csv(people: pl.DataFrame, path: Path, like: Path | None = None) -> None:
    """Replace `path` at one stroke. See `write_people` for `like`."""
    refuse_workbook(path)
    style, headings, verbatim = Style(), None, []
    if like is not None:
        sheet = find_sheet(like, REQUIRED)
        ours, names = _columns(sheet)
        given = dict(zip(names.values(), sheet.headings, strict=True))
        usual = [name for name in ours if name in given]
        if list(given)[: len(usual)] != usual:  # someone has arranged them
            people = people.select(
                map(pl.selectors.by_name, _in_order(people.columns, list(given)))
            )
        style, headings = sheet.style, [given.get(name, name) for name in people.columns]
        verbatim = [name for name in user_columns(people) if name in given]
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(style.opening(headings or people.columns, guard=like is None))
        for rows in people.iter_slices(_ROWS_AT_A_TIME):
            file.write(as_csv(rows, header=False, style=style, verbatim=verbatim))
        if path.exists():  # a power cut must not leave an empty file in place of people's work
            file.flush()
            os.fsync(file.fileno())


def refuse_workbook(path: Path) -> None:
    """Writing one would lose its formulas, formats and other worksheets."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise MainCharacterError(f"{path}: workbooks are only read; name a .csv or .parquet")


def _without_na(table: pl.DataFrame, sheet: Sheet, ours: Collection[str]) -> pl.DataFrame:
    """R's empty cells, in our own columns. Where it stands alone, NA is a reviewer's initials."""
    texts = (name for name in ours if name != "photo" and table.schema.get(name) == pl.String)
    marked = [name for name in texts if (table[name] == NA).any()]
    if marked == ["reviewer"] and not any(
        NA in row for row in sheet.read({}, {*ours} - {"reviewer"}, _ROWS_FOR_METHOD).rows()
    ):
        return table
    return table.with_columns(pl.col(marked).replace(NA, None))


def _refuse_remarks(table: pl.DataFrame, path: Path) -> None:
    """In results, a row that has neither a file's name nor any word of ours is no photo."""
    if {"photo", "role", "status"} <= set(table.columns) and table["status"].has_nulls():
        is_remark = pl.all_horizontal(pl.col("role", "status").is_null())
        remarks = table.filter(is_remark & ~pl.col("photo").str.contains(r"\.\w{2,4}\s*$"))
        if remarks.height and table["status"].count():
            raise MainCharacterError(
                f"{path}: the row {remarks['photo'][0]!r} is not about a photo; take it out"
            )


def _columns(sheet: Sheet) -> tuple[dict[str, type[pl.DataType]], dict[str, str]]:
    """The types of our columns, and each column's name in the table by its name in the sheet."""
    methods = []
    if "method" in sheet.names:
        methods = (
            sheet.read({}, ["method"], _ROWS_FOR_METHOD)["method"]
            .str.strip_chars()
            .unique()
            .to_list()
        )
    ours = own_columns(sheet.names, methods)
    names: dict[str, str] = {}
    for name, heading in zip(sheet.names, sheet.headings, strict=True):
        is_plain = name in ours or not heading.strip() or sheet.headings.count(heading) > 1
        names[name] = name if is_plain else heading.strip()
    return schema(ours), names


def _in_order(names: list[str], given: list[str]) -> list[str]:
    """`names` in the `given` order. One that is not given comes after its neighbour in `names`."""
    order = [name for name in given if name in names]
    for at, name in enumerate(names):
        if name not in order:
            order.insert(order.index(names[at - 1]) + 1 if at else 0, name)
    return order
