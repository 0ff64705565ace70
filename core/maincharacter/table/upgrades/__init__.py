"""The one place that knows earlier forms of the table. All other code sees today's."""

import polars as pl

from maincharacter.cues import CUE_VERSION
from maincharacter.errors import MainCharacterError
from maincharacter.table.upgrades.cues import cues_of_version_1


def upgraded(people: pl.DataFrame) -> pl.DataFrame:
    """The table in today's form, whichever release wrote it."""
    if "cue_version" not in people:
        return people
    oldest, newest = people.select(
        oldest=pl.col("cue_version").min(), newest=pl.col("cue_version").max()
    ).row(0)
    if oldest is None or oldest == newest == CUE_VERSION:
        return people
    if newest > CUE_VERSION:
        raise MainCharacterError(
            f"this release reads cue version {CUE_VERSION}, got {newest}: upgrade maincharacter"
        )
    is_old = pl.col("cue_version") == 1
    return cues_of_version_1(people, is_old).with_columns(pl.col("cue_version").clip(CUE_VERSION))
