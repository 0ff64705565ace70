"""A people table as the two tables that a study analyses: photos, and people shown."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, OK, UNREADABLE, number, whole
from maincharacter.cues import CUE_SETS, coding, expression
from maincharacter.cues.coding import Variable
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.outcomes import READS
from maincharacter.report.groups import Groupings, grouping_columns
from maincharacter.table.columns import codebook, measured_columns, per_photo, shown

SETTINGS = (*columns.METHOD, "detector", "weights", "cue_version")
DERIVED = {
    "photo_number": whole("Number of the photo, which joins the two tables"),
    "people": whole("Main and side characters in the photo"),
    "main_characters": whole("Main characters in the photo"),
    "face_x": number("Middle of the facial rectangle, from 0 (left edge) to 1 (right edge)"),
    "face_y": number("Middle of the facial rectangle, from 0 (top edge) to 1 (bottom edge)"),
    "face_height": number("Height of the facial rectangle as a share of the photo's"),
}
CATEGORIES = coding.VARIABLES | {
    "expression": Variable(
        "How the face looks, which need not be what the person feels",
        dict.fromkeys(expression.EXPRESSIONS, ""),
    ),
    "group_affect": Variable(
        "The apparent expressions of a photo's faces, taken together",
        dict.fromkeys(expression.AFFECTS, ""),
    ),
}
_OF_PHOTO = ("width", "height", "content_hash", "group_affect", *SETTINGS)
_OPTIONAL = (*columns.RESULT, *coding.COLUMNS, "width", "height", "content_hash", *SETTINGS)


def result_columns() -> list[str]:
    """The columns that a study analyses, which leaves out the raw cues."""
    cues = set(measured_columns(CUE_SETS)) - {*expression.CUE_SET.columns, *_OF_PHOTO}
    return [name for name in codebook() if name not in cues]


def columns_read() -> set[str]:
    return {*result_columns(), *READS}


@dataclass(frozen=True)
class Collection:
    """Build one with `Collection.of`.

    Attributes:
        photos: a row per photo, numbered from 0 by `photo_number`; unreadable ones come last.
        people: a row per main or side character.
        groupings: by name, each photo's group or null.
    """

    photos: pl.DataFrame
    people: pl.DataFrame
    groupings: dict[str, pl.Series]

    @classmethod
    def of(cls, table: pl.DataFrame, groups: Groupings | None = None) -> Self:
        """Only `photo`, `role` and the box are required; figures that need more stay empty."""
        if absent := [name for name in ("photo", "role", *CORNERS) if name not in table]:
            raise MainCharacterError(f"the results have no column {absent[0]}")
        if not table.height:
            raise MainCharacterError("the results have no photos to report on")
        known = codebook()
        table = table.with_columns(
            pl.lit(None, known[name].dtype).alias(name) for name in _OPTIONAL if name not in table
        )
        about = pl.selectors.by_name(_OF_PHOTO, require_all=False).drop_nulls().first()
        photos = (
            per_photo(table)
            .join(table.group_by("photo").agg(about), on="photo", maintain_order="left")
            .with_columns(status=pl.when(pl.col("people") > 0).then(pl.lit(OK)).otherwise("status"))
            .sort(pl.col("status") == UNREADABLE, maintain_order=True)
            .with_row_index("photo_number")
        )
        x1, y1, x2, y2 = (pl.col(corner) for corner in CORNERS)
        width, height = (pl.when(pl.col(side) > 0).then(side) for side in ("width", "height"))
        people = (
            shown(table)
            .select(name for name in result_columns() if name in table)
            .join(photos.select("photo", "photo_number"), on="photo", maintain_order="left")
            .with_columns(
                face_x=((x1 + x2) / 2 / width).clip(0, 1),
                face_y=((y1 + y2) / 2 / height).clip(0, 1),
                face_height=((y2 - y1).abs() / height).clip(0, 1),
            )
            .drop(*_OF_PHOTO, "status", "error", "certainty", strict=False)
        )
        return cls(photos, people, grouping_columns(photos["photo"], groups))

    @property
    def readable(self) -> pl.DataFrame:
        return self.photos.filter(pl.col("status") != UNREADABLE)
