"""Which group each photo is in: its subfolder, or a column of the user's metadata table."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import find_sheet, plain_name
from maincharacter.labels.names import join_names

MAX_GROUPINGS = 5
NAME_COLUMNS = ("photo", "file", "filename", "file_name", "filepath", "path", "image")
_TOP_FOLDER = "(no subfolder)"

Groupings = Mapping[str, Mapping[str, object]]


def grouping_columns(photos: pl.Series, groups: Groupings | None) -> dict[str, pl.Series]:
    """By the name of each grouping, the group of each of `photos` as text, or null."""
    if groups is None:
        folders = _subfolders(photos)
        return {"folder": folders} if folders.n_unique() > 1 else {}
    if len(groups) > MAX_GROUPINGS:
        raise MainCharacterError(f"expected at most {MAX_GROUPINGS} groupings, got {len(groups)}")
    return {
        name: pl.Series([_as_text(of_photo.get(photo)) for photo in photos], dtype=pl.String)
        for name, of_photo in groups.items()
    }


def read_groups(path: Path, columns: Sequence[str], photos: pl.Series) -> Groupings:
    """The `columns` of a metadata table, under the names that the results give their `photos`."""
    wanted = {column: plain_name(column) for column in columns}
    sheet = find_sheet(path, *([name] for name in NAME_COLUMNS))
    if absent := [column for column, name in wanted.items() if name not in sheet.names]:
        raise MainCharacterError(
            f"{path}: has no column {absent[0]}; it has {', '.join(sheet.names[:30])}"
        )
    key = next(name for name in NAME_COLUMNS if name in sheet.names)
    rows = sheet.read({}, {key, *wanted.values()}).select(
        pl.all().str.strip_chars().replace("", None)
    )
    rows = rows.drop_nulls(key)
    try:
        names = rows[key].replace(join_names(rows[key], photos, "the table"))
    except MainCharacterError as error:
        raise MainCharacterError(f"{path}: {error}") from error
    if not (is_known := names.is_in(photos.implode())).any():
        raise MainCharacterError(
            f"{path}: its column {key} names none of the photos, such as {photos.first()!s}"
        )
    groups = {}
    for column, name in wanted.items():
        pairs = pl.DataFrame({"photo": names, "group": rows[name]}).filter(is_known)
        pairs = pairs.drop_nulls().unique(maintain_order=True)
        if (twice := pairs.filter(pl.col("photo").is_duplicated())).height:
            raise MainCharacterError(f"{path}: {twice['photo'][0]} has two values of {column}")
        groups[column] = dict(pairs.rows())
    return groups


def _as_text(value: object) -> str | None:
    if value is None or value != value:  # NaN is a missing value too
        return None
    return " ".join(str(value).split()) or None


def _subfolders(photos: pl.Series) -> pl.Series:
    """The first folder of each name, below those that all names share."""
    first, last = (str(name).split("/")[:-1] for name in (photos.min(), photos.max()))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    below = photos.str.slice(sum(len(folder) + 1 for folder, _ in shared))
    return below.str.extract("^([^/]+)/").fill_null(_TOP_FOLDER)
