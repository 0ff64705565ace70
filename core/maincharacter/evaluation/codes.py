"""The values of variables that the annotators, taken together, give to people and photos."""

import polars as pl

from maincharacter.evaluation.units import Truth
from maincharacter.labels.base import code_columns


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
