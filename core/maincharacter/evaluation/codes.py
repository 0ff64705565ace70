"""The values of variables that the annotators, taken together, give to people and photos."""

import re
from typing import NamedTuple

import polars as pl

from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.units import Truth
from maincharacter.formats.spreadsheet import plain_name
from maincharacter.labels.base import CODE, code_columns
from maincharacter.labels.variables import PHOTO, Codebook
from maincharacter.table.columns import twin, with_absent
from maincharacter.table.corrections import is_set

UNIT = "\0unit"  # no heading of a user's


class Coded(NamedTuple):
    """`counts` of values by variable; the `overruled` rows had another value from a person."""

    people: pl.DataFrame
    counts: dict[str, int]
    tied: int
    overruled: pl.DataFrame


def agreed_codes(truth: Truth, break_ties: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The judges' most common values by `unit`, and by `photo_number`; null where they tie.

    Args:
        truth: of labels that `Labels.coded` gave.
        break_ties: take the value of the tied judge who comes first in `judges_in_turn`.
    """
    judges = judges_in_turn(truth)
    key = ["photo_number", "annotator"]
    people, photos = (rows.join(judges, on=key) for rows in (truth.units.people, truth.reviews))
    return _most_common(people, "unit", break_ties), _most_common(
        photos, "photo_number", break_ties
    )


def with_codes(people: pl.DataFrame, truth: Truth, variables: Codebook) -> Coded:
    """The table with the agreed values. Where the judges tie, a cell stays as it is.

    Args:
        people: with the `UNIT` of the truth that each row is, if any.
    """
    of_people, of_photos = agreed_codes(truth)
    given = agreed_codes(truth, break_ties=True)
    units, people = people.select(unit=UNIT), with_absent(people.drop(UNIT), ["corrected"])
    of_rows = units.join(of_people, on="unit", how="left", maintain_order="left")
    photos = truth.photos.join(of_photos, on="photo_number")
    of_their_photos = people.select("photo").join(
        photos, on="photo", how="left", maintain_order="left"
    )
    counts, tied, is_overruled = {}, 0, pl.repeat(False, people.height, eager=True)
    for variable in variables:
        is_of_photo = variable.describes == PHOTO
        agreed, rows = (of_photos, of_their_photos) if is_of_photo else (of_people, of_rows)
        if (name := CODE + variable.name) not in agreed:
            continue
        counts[variable.name] = (agreed if is_of_photo else rows)[name].count()
        tied += given[is_of_photo][name].count() - agreed[name].count()
        column = variable.column_of(people) or variable.name
        if column in people and not variable.column_of(people):
            raise MainCharacterError(f"the table has its own use for {column}; rename the variable")
        if column not in people:
            people = people.with_columns(rows[name].alias(column))
            continue
        old, new = people[column].cast(pl.String), rows[name]
        differs = (variable.spelled(old, people["photo"]) != new).fill_null(False)
        if twin(column) in people:  # the person's word must last even where the model agrees
            word = plain_name(column)
            was_set = people.select(is_set(re.escape(word))).to_series()
            differs &= was_set | old.ne_missing(people[twin(column)])
            mark = pl.when(new.is_not_null() & ~was_set).then(pl.lit(word))
            words = pl.concat_str("corrected", mark, separator=" ", ignore_nulls=True)
            people = people.with_columns(corrected=words.replace("", None))
        is_overruled |= differs
        people = people.with_columns(new.fill_null(old).alias(column))
    return Coded(people, counts, tied, people.filter(is_overruled))


def judges_in_turn(truth: Truth) -> pl.DataFrame:
    """`photo_number`, `annotator` and `turn`. From photo to photo, judges take turns at 0."""
    judges = truth.reviews.filter("judge").select("photo_number", "annotator").sort("annotator")
    turn = (pl.int_range(pl.len()) + pl.col("photo_number")) % pl.len()
    return judges.with_columns(turn=turn.over("photo_number"))


def _most_common(rows: pl.DataFrame, key: str, break_ties: bool) -> pl.DataFrame:
    agreed = rows.select(key).unique().sort(key)
    for name in code_columns(rows):
        value = pl.selectors.by_name(name)
        votes = rows.drop_nulls(value).group_by(key, value).agg(pl.len(), pl.col("turn").min())
        best = votes.filter(pl.col("len") == pl.col("len").max().over(key)).sort("turn")
        best = best.unique(key, keep="first" if break_ties else "none").select(key, value)
        agreed = agreed.join(best, on=key, how="left", maintain_order="left")
    return agreed
