"""The variables of a study: ours, and those that a researcher's codebook file names."""

import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from maincharacter.base import columns
from maincharacter.cues import coding
from maincharacter.errors import MainCharacterError
from maincharacter.formats.spreadsheet import find_sheet, plain_name
from maincharacter.table.columns import user_columns

PERSON, PHOTO = "person", "photo"
MAX_VARIABLES, MAX_VALUES, MAX_ALL_VALUES = 100, 100, 500
_OUR_CATEGORIES = (*coding.COLUMNS, "expression", "group_affect")
_HEADER = ("variable", "describes", "values")
_LEVELS = {
    **dict.fromkeys((PERSON, "people", "character", "main character"), PERSON),
    **dict.fromkeys((PHOTO, "photos", "photograph", "image", "picture"), PHOTO),
}
_RESERVED = {
    *(columns.RESULT | columns.REVIEW | columns.PHOTO | columns.DETECTOR | columns.METHOD),
    *("annotator", "reviewed", "clear", "route", "ground_truth", "box"),
}
_TICKS = {"true": "yes", "false": "no"}  # a labelling tool's check box, or a spreadsheet's


@dataclass(frozen=True)
class Variable:
    """A category that people code on each main character, or on each photo.

    Attributes:
        values: each value with its meaning, which may be empty, in the order to show them.
        is_closed: whether any other value is a mistake. Ours are open, to allow for `unsure`.
    """

    name: str
    describes: str
    values: dict[str, str]
    meaning: str = ""
    is_closed: bool = True

    def column_in(self, names: Sequence[str], prefix: str = "") -> str | None:
        """Which of `names` is this variable's, whatever its letter case and spacing."""
        if (exact := prefix + self.name) in names:
            return exact
        return next((name for name in names if plain_name(name) == plain_name(exact)), None)

    def column_of(self, people: pl.DataFrame, prefix: str = "") -> str | None:
        """Its column in a people table, which is never a cue that happens to have its name."""
        ours = [prefix + name for name in _OUR_CATEGORIES if prefix + name in people]
        return self.column_in(list(dict.fromkeys([*ours, *user_columns(people)])), prefix)

    def is_in(self, spelled: pl.Series) -> bool:
        """Whether these are its values, and not those of a namesake, such as a distance in feet."""
        return spelled.is_in(list(self.values)).any()

    def spelled(self, cells: pl.Series, photos: pl.Series) -> pl.Series:
        """The cells in the codebook's spelling. `photos` are their photos, for the error."""
        known = {_plain_value(value): value for value in self.values}
        known = {tick: known[word] for tick, word in _TICKS.items() if word in known} | known
        cells, spelling = cells.cast(pl.String), {}
        for cell in cells.drop_nulls().unique(maintain_order=True):
            plain = _plain_value(cell)
            if plain and plain not in known and self.is_closed:
                raise MainCharacterError(
                    f"{photos.filter(cells == cell)[0]} has {cell!r} for {self.name}; "
                    f"the codebook allows {', '.join(self.values)}"
                )
            spelling[cell] = known.get(plain, plain) or None
        return cells.replace(spelling).alias(self.name)


Codebook = Sequence[Variable]
OURS = tuple(
    Variable(name, PERSON, variable.values, variable.meaning, is_closed=False)
    for name, variable in coding.VARIABLES.items()
    if name != "place"  # which is measured, not judged
)


def with_ours(codebook: Codebook = ()) -> list[Variable]:
    """Contact, angle and distance, unless the codebook defines them anew, and then its own."""
    named = [variable.name for variable in codebook]
    return [*(variable for variable in OURS if not variable.column_in(named)), *codebook]


def read_codebook(path: str | os.PathLike[str]) -> list[Variable]:
    """The variables in a sheet with the columns `variable`, `describes`, `values` and `meaning`."""
    rows = find_sheet(Path(path), _HEADER).read({}, {*_HEADER, "meaning"})
    try:
        if not 0 < rows.height <= MAX_VARIABLES:
            raise MainCharacterError(f"expected 1 to {MAX_VARIABLES} variables, got {rows.height}")
        variables = [
            _variable(**{heading: (cell or "").strip() for heading, cell in row.items()})
            for row in rows.iter_rows(named=True)
        ]
        if twice := _repeated([plain_name(variable.name) for variable in variables]):
            raise MainCharacterError(f"{twice} has two rows; give all its values in one cell")
        if sum(len(variable.values) for variable in variables) > MAX_ALL_VALUES:
            raise MainCharacterError(f"has more than the limit of {MAX_ALL_VALUES} values in all")
    except MainCharacterError as error:
        raise MainCharacterError(f"{path}: {error}") from error
    return variables


def _variable(variable: str, describes: str, values: str, meaning: str = "") -> Variable:
    if not (name := " ".join(variable.split())):
        raise MainCharacterError(f"the row with the values {values!r} names no variable")
    if plain_name(name) in _RESERVED or plain_name(name).startswith(("model_", "why_")):
        raise MainCharacterError(f"the table has its own use for {name}; choose another name")
    if (level := _LEVELS.get(describes.casefold())) is None:
        raise MainCharacterError(
            f"{name}: expected person or photo in describes, got {describes!r}"
        )
    entries = re.split("[;|\n]" if re.search("[;|\n]", values) else ",", values)
    # `>=` and `<=` belong to a value, such as a band.
    pairs = [[*re.split("(?<![<>])=", entry, maxsplit=1), ""] for entry in entries if entry.strip()]
    names = [" ".join(pair[0].split()) for pair in pairs]
    if not 2 <= len(names) <= MAX_VALUES or not all(names):
        raise MainCharacterError(
            f"{name}: expected 2 to {MAX_VALUES} values, as in soldier; civilian, got {values!r}"
        )
    if twice := _repeated(list(map(_plain_value, names))):
        raise MainCharacterError(f"{name}: has the value {twice} twice")
    meanings = {value: pair[1].strip() for value, pair in zip(names, pairs, strict=True)}
    ours = next((known.name for known in OURS if known.column_in([name])), None)
    return Variable(ours or name, level, meanings, meaning)


def _plain_value(cell: str) -> str:
    """Without differences of case and spacing, a spreadsheet's `1.0`, or our guard on formulas."""
    plain = " ".join(unicodedata.normalize("NFC", cell).casefold().split())
    return re.sub(r"^'(?=[=+\-@])|(?<=\d)\.0+$", "", plain)


def _repeated(names: list[str]) -> str | None:
    return next((name for name in names if names.count(name) > 1), None)
