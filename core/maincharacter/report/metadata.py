"""What is known about each photo besides its people: the user's metadata, and its folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Self

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import find_sheet, plain_name
from maincharacter.labels.names import join_names
from maincharacter.table.columns import user_columns

NAME_COLUMNS = ("photo", "file", "filename", "file_name", "filepath", "path", "image")
FOLDER = "folder"
_TOP_FOLDER = "(no subfolder)"

Groups = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Metadata:
    """Build one with `Metadata.of`.

    Attributes:
        columns: by its heading, a text or null for each photo.
        unmatched: the names in it that are of no photo.
        repeated: for a column in which some photo has two values, that photo.
    """

    source: str = "the table"
    columns: dict[str, pl.Series] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    repeated: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, photos: pl.Series, path: str | os.PathLike[str] | None, groups: Groups | None = None
    ) -> Self:
        """The columns of the file at `path`, if any, and those of `groups`."""
        known = cls() if path is None else cls._read(Path(path), photos)
        for heading, of_photo in (groups or {}).items():
            cells = [
                None if value is None or value != value else str(value)
                for value in of_photo.values()
            ]
            names = pl.Series(list(of_photo), dtype=pl.String)
            known._add(names, {heading: pl.Series(cells, dtype=pl.String)}, photos)
        return known

    def values(self, heading: str, table: pl.DataFrame, photos: pl.Series) -> pl.Series:
        """The groups that a column gives, be it of the metadata, of the table, or `folder`."""
        found = self
        if not (name := find_heading(heading, list(self.columns))):
            if name := find_heading(heading, user_columns(table)) or find_heading(
                heading, table.columns
            ):
                found = type(self)()
                found._add(table["photo"], {name: table[name].cast(pl.String)}, photos)
            elif plain_name(heading) == FOLDER:
                return subfolders(photos)
            else:
                choices = ", ".join([*self.columns, *user_columns(table)][:30]) or "none of yours"
                raise MainCharacterError(
                    f"{self.source}: has no column {heading}; it has {choices}"
                )
        if name in found.repeated:
            raise MainCharacterError(
                f"{found.source}: {found.repeated[name]} has two values of {heading}"
            )
        return found.columns[name]

    def notices(self) -> list[str]:
        if not (names := self.unmatched):
            return []
        examples = ", ".join(names[:5]) + (", ..." if len(names) > 5 else "")
        return [f"Names in the metadata that matched no photo: {len(names):,} ({examples})."]

    @classmethod
    def _read(cls, path: Path, photos: pl.Series) -> Self:
        sheet = find_sheet(path, *([name] for name in NAME_COLUMNS))
        key = next(name for name in NAME_COLUMNS if name in sheet.names)
        rows = sheet.read({})
        names = rows[key].str.strip_chars().replace("", None)
        cells = {}
        for name, heading in zip(sheet.names, sheet.headings, strict=True):
            if name != key and (heading.strip() or rows[name].count()):
                cells[name if heading in cells or not heading.strip() else heading] = rows[name]
        known = cls(str(path))
        try:
            known._add(names, cells, photos)
        except MainCharacterError as error:
            raise MainCharacterError(f"{path}: {error}") from error
        if len(known.unmatched) == names.drop_nulls().n_unique():
            raise MainCharacterError(
                f"{path}: its column {key} names none of the photos, such as {photos.first()!s}"
            )
        return known

    def _add(self, names: pl.Series, cells: dict[str, pl.Series], photos: pl.Series) -> None:
        names = names.replace(
            join_names(names.drop_nulls().unique(), photos, "the table", typed=True)
        )
        strangers = names.filter(~names.is_in(photos.implode())).unique(maintain_order=True)
        self.unmatched[:] = dict.fromkeys([*self.unmatched, *strangers])
        order = pl.DataFrame({"photo": photos})
        for heading, column in cells.items():
            pairs = pl.DataFrame({"photo": names, "value": column.str.strip_chars()})
            pairs = pairs.filter(pl.col("value") != "").join(order, on="photo", how="semi")
            pairs = pairs.unique(maintain_order=True)
            if (twice := pairs.filter(pl.col("photo").is_duplicated())).height:
                self.repeated[heading] = twice["photo"][0]
                pairs = pairs.group_by("photo").agg(pl.col("value").str.join("; "))
            joined = order.join(pairs, on="photo", how="left", maintain_order="left")
            self.columns[heading] = joined["value"]


def find_heading(wanted: str, headings: Sequence[str]) -> str | None:
    """The very heading, or else one that differs in letter case or spacing."""
    alike = (heading for heading in headings if plain_name(heading) == plain_name(wanted))
    return wanted if wanted in headings else next(alike, None)


def subfolders(photos: pl.Series) -> pl.Series:
    """The first folder of each name, below those that all names share."""
    first, last = (str(name).split("/")[:-1] for name in (photos.min(), photos.max()))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    below = photos.str.slice(sum(len(folder) + 1 for folder, _ in shared))
    return below.str.extract("^([^/]+)/").fill_null(_TOP_FOLDER)
