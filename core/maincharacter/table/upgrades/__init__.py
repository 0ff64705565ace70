"""The one place that knows earlier forms of the table. All other code sees today's."""

import polars as pl

from maincharacter.cues import CUE_VERSION
from maincharacter.errors import MainCharacterError
from maincharacter.table.upgrades.cues import cues_of_version_1
from maincharacter.table.upgrades.edits import with_model_word

# Names that were free for the user in version 1. A `reviewer` meant then what it means now.
_TAKEN_SINCE = ("reason", "corrected", "recheck")


def upgraded(people: pl.DataFrame) -> pl.DataFrame:
    """The table in today's form, whichever release wrote it."""
    if "cue_version" not in people:
        return people
    oldest, newest = people.select(
        oldest=pl.col("cue_version").min(), newest=pl.col("cue_version").max()
    ).row(0)
    if oldest is None:
        return people
    if newest > CUE_VERSION:
        raise MainCharacterError(
            f"this release reads cue version {CUE_VERSION}, got {newest}: upgrade maincharacter"
        )
    is_old = pl.col("cue_version") == 1
    if newest == 1 and "model_role" not in people:
        people = people.rename({name: f"{name} (yours)" for name in _TAKEN_SINCE}, strict=False)
    if {"role", "score", "status", "profile"} <= set(people.columns):
        if "model_role" not in people:
            people = with_model_word(people, pl.lit(True), is_old)
        elif oldest == 1:
            people = with_model_word(people, is_old, is_old)
    if oldest == CUE_VERSION:
        return people
    return cues_of_version_1(people, is_old).with_columns(pl.col("cue_version").clip(CUE_VERSION))
