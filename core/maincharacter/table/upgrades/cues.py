"""The cues of version 1, whose sets had no versions of their own."""

import polars as pl


def cues_of_version_1(people: pl.DataFrame, is_old: pl.Expr) -> pl.DataFrame:
    """Today's cue columns for the rows that are `is_old`. A table may lack any of its columns."""
    if "confidence" not in people:
        return people
    absent = {"geometry_cues", "appearance_cues", "sharpness_cues"} - set(people.columns)
    people = people.with_columns(pl.lit(None, pl.String).alias(name) for name in sorted(absent))
    measured = is_old & pl.col("confidence").is_not_null()
    stamps = {
        "geometry_cues": pl.lit("geometry 1"),
        "appearance_cues": pl.lit("appearance 1"),
        "sharpness_cues": pl.col("sharpness_cues") + " 1",
    }
    return people.with_columns(
        pl.when(measured).then(stamp).otherwise(name).alias(name) for name, stamp in stamps.items()
    )
