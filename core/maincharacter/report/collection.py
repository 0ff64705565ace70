"""A people table as the two tables that a study analyses: photos, and people shown."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from maincharacter.base import boxes, columns
from maincharacter.base.columns import CORNERS, UNREADABLE, box_names, number, whole
from maincharacter.cues import CUE_SETS, coding, expression, get_cue_set
from maincharacter.cues.base import FRAME_NAMES
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.outcomes import READS
from maincharacter.evaluation.units import numbered
from maincharacter.labels.base import CODE
from maincharacter.labels.variables import PERSON, PHOTO, Codebook, Variable, with_ours
from maincharacter.photos.picture import Frame
from maincharacter.report.metadata import Metadata
from maincharacter.table import corrections
from maincharacter.table.columns import (
    codebook,
    measured_columns,
    missing_photos,
    per_photo,
    shown,
    twin,
    user_columns,
    with_absent,
)

USER = "user:"  # starts the name of a user's own column, which may be any text
SETTINGS = (*columns.METHOD, "detector", "weights", "cue_version")
DERIVED = {
    "photo_number": whole("Number of the photo, which joins the two tables"),
    "people": whole("Main and side characters in the photo"),
    "main_characters": whole("Main characters in the photo"),
    "face_x": number("Middle of the facial rectangle, from 0 (left edge) to 1 (right edge)"),
    "face_y": number("Middle of the facial rectangle, from 0 (top edge) to 1 (bottom edge)"),
    "face_height": number("Height of the facial rectangle as a share of the upright picture's"),
}
MATCHED_BY = (*box_names("head"), *box_names("body"))
PLACE = Variable(
    "place", PERSON, coding.VARIABLES["place"].values, coding.VARIABLES["place"].meaning, False
)
_OTHER_VARIABLES = (
    PLACE,
    Variable(
        "expression",
        PERSON,
        dict.fromkeys(expression.EXPRESSIONS, ""),
        "How the face looks, which need not be what the person feels",
        False,
    ),
    Variable(
        "group_affect",
        PHOTO,
        dict.fromkeys(expression.AFFECTS, ""),
        "The apparent expressions of a photo's faces, taken together",
        False,
    ),
)
_OF_PHOTO = ("width", "height", "content_hash", "reviewer", *SETTINGS, *FRAME_NAMES)
_NOT_OF_PEOPLE = ("status", "error", "certainty", "group_affect", *columns.RUN, *_OF_PHOTO)


def result_columns() -> list[str]:
    """The columns that a study analyses, which leaves out the raw cues."""
    cues = set(measured_columns(CUE_SETS)) - {*expression.CUE_SET.columns, *_OF_PHOTO}
    return [name for name in codebook() if name not in cues]


def columns_read() -> set[str]:
    return {*result_columns(), *READS, *(get_cue_set(name).stamp_column for name in CUE_SETS)}


def variables_of(book: Codebook) -> list[Variable]:
    """Every category that a report can count, the researcher's last."""
    named = [variable.name for variable in book]
    ours = [*with_ours(), *_OTHER_VARIABLES]
    return [*(variable for variable in ours if not variable.column_in(named)), *book]


@dataclass(frozen=True)
class View:
    """Photos and their people as someone sees them: the table, the model, or the labels.

    Both have `photo_number`, and a `CODE` column for each variable that has values. `photos` has
    a row for each readable photo, in order. `people` has `role`, `face_height` and the box.
    """

    photos: pl.DataFrame
    people: pl.DataFrame


@dataclass(frozen=True)
class Collection:
    """Build one with `Collection.of`.

    Attributes:
        table: the people table, with people's corrections.
        photos: a row per photo, numbered from 0 by `photo_number`; unreadable ones come last.
        people: a row per main or side character.
        missing: how many photos the table should have, but lacks.
    """

    table: pl.DataFrame
    photos: pl.DataFrame
    people: pl.DataFrame
    variables: list[Variable]
    missing: int

    @classmethod
    def of(cls, table: pl.DataFrame, book: Codebook = ()) -> Self:
        """Only `photo`, `role` and the box are required; figures that need more stay empty."""
        if absent := [name for name in ("photo", "role", *CORNERS) if name not in table]:
            raise MainCharacterError(f"the results have no column {absent[0]}")
        if not table.height:
            raise MainCharacterError("the results have no photos to report on")
        table, variables = corrections.settled(table), variables_of(book)
        rows = _prepared(table, variables)
        about = pl.col(_OF_PHOTO).drop_nulls().first()
        photos = (
            per_photo(rows)
            .join(rows.group_by("photo").agg(about), on="photo", maintain_order="left")
            .sort(pl.col("status") == UNREADABLE, maintain_order=True)
            .with_row_index("photo_number")
        )
        photos = _with_photo_columns(photos, rows, variables)
        return cls(
            table, photos, _people(rows, photos, variables), variables, missing_photos(table)
        )

    @property
    def readable(self) -> pl.DataFrame:
        return self.photos.filter(pl.col("status") != UNREADABLE)

    def by_model(self) -> View:
        """As the model gave it. A researcher's variable is the model's only in its twin column."""
        rows = _prepared(corrections.model_view(self.table), self.variables, only_twins=True)
        photos = self.readable.select("photo", "photo_number")
        return View(
            _with_photo_columns(photos, rows.drop(pl.selectors.starts_with(USER)), self.variables),
            _people(rows, self.readable, self.variables),
        )

    def with_metadata(self, metadata: Metadata) -> Self:
        """With the variables of photos that only the metadata has."""
        found = {
            CODE + variable.name: variable.spelled(metadata.columns[heading], self.photos["photo"])
            for variable in self.variables
            if variable.describes == PHOTO and variable.is_closed
            if CODE + variable.name not in self.photos
            if (heading := variable.column_in(list(metadata.columns)))
        }
        return replace(self, photos=self.photos.with_columns(**found))


def _prepared(table: pl.DataFrame, variables: Codebook, only_twins: bool = False) -> pl.DataFrame:
    """Our columns that a study needs, each variable under `CODE`, and the rest under `USER`."""
    theirs = user_columns(table)
    ours = [
        name for name in (*result_columns(), *MATCHED_BY) if name in table and name not in theirs
    ]
    codes, used = {}, set()
    for variable in variables:
        own, model = (variable.column_of(table, prefix) for prefix in ("", twin("")))
        name = model if only_twins and (model or own in theirs) else own
        if name is None:
            continue
        cells = variable.spelled(_as_text(table[name]), table["photo"])
        if cells.count() if name in ours else variable.is_in(cells):
            codes[CODE + variable.name] = cells
            used.add(name)
    rows = table.select(name for name in ours if name not in used).with_columns(
        *(_as_text(table[name]).alias(USER + name) for name in theirs if name not in used), **codes
    )
    return with_absent(rows, (*columns.RESULT, *_OF_PHOTO))


def _as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.Series(
            [None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String
        )
    return cells.cast(pl.String)


def _with_photo_columns(
    photos: pl.DataFrame, rows: pl.DataFrame, variables: Codebook
) -> pl.DataFrame:
    """With the variables of photos, and the user's columns that have one value a photo."""
    coded = {CODE + v.name: v.name for v in variables if v.describes == PHOTO}
    for name in (name for name in rows.columns if name in coded or name.startswith(USER)):
        given = rows.select("photo", "role", value=rows[name]).drop_nulls("value")
        pairs = given.unique(["photo", "value"])
        is_repeated = pairs["photo"].is_duplicated()
        if name in coded and is_repeated.any():
            raise MainCharacterError(
                f"{pairs['photo'].filter(is_repeated).min()!s} has two values of {coded[name]}, "
                "which describes the whole photo"
            )
        # A photo without people has no row among the people to keep its value.
        only_here = ~pl.col("photo").is_in(shown(given)["photo"].implode())
        pairs = pairs.filter(~is_repeated)
        if (pairs := pairs.filter(only_here) if is_repeated.any() else pairs).height:
            found = pairs.select("photo", pl.col("value").alias(name))
            photos = photos.join(found, on="photo", how="left", maintain_order="left")
    return photos


def _people(rows: pl.DataFrame, photos: pl.DataFrame, variables: Codebook) -> pl.DataFrame:
    """Faces are placed in the upright picture, without any mount around it."""
    of_photos = [CODE + variable.name for variable in variables if variable.describes == PHOTO]
    people = numbered(
        shown(rows).drop(pl.selectors.by_name(*_NOT_OF_PEOPLE, *of_photos, require_all=False)),
        photos,
    )
    whole_file: list[int | str] = [0, 0, 0, "width", "height"]
    frames = photos.select(pl.coalesce(*pair) for pair in zip(FRAME_NAMES, whole_file, strict=True))
    stored = frames.cast(pl.Float64).to_numpy()[people["photo_number"].to_numpy()]
    frame = Frame(stored[:, 1:], stored[:, 0])
    faces = frame.boxes_to_picture(people.select(CORNERS).cast(pl.Float64).to_numpy())
    is_known = boxes.extent(faces).any(axis=1, keepdims=True) & (frame.size > 0)
    size = np.where(is_known, frame.size, np.nan)
    (x, y), (_, height) = (
        (part / size).clip(0, 1).T for part in (boxes.centre(faces), boxes.extent(faces))
    )
    measured = {"face_x": x, "face_y": y, "face_height": height}
    return people.with_columns(pl.Series(*pair, nan_to_null=True) for pair in measured.items())
