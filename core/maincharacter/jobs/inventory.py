"""What a store holds of each photo, and the settings with which a run continues it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from maincharacter.cues import CUE_SETS, get_cue_set
from maincharacter.engine import Engine
from maincharacter.formats.people import read_part
from maincharacter.jobs.stores import Store, refusal
from maincharacter.methods import METHODS, get_method, method_names
from maincharacter.methods.profile import Profile
from maincharacter.table.columns import is_detected, with_absent
from maincharacter.table.scoring import profile_for

_SETTINGS = ("method", "profile", "detector", "detector_kind", "weights")
_COSTLY = [cue_set for cue_set in map(get_cue_set, CUE_SETS) if cue_set.costly]
_STAMPS = [cue_set.stamp_column for cue_set in _COSTLY]
_NAMED_DETECTORS = {"yolo11n-pose": "yolo", "yunet": "face"}
# Rows that stand for want of better, and so bind the table to no detector.
IS_STOPGAP = pl.col("fallback").eq_missing(1) | pl.col("failed") | pl.col("detector").is_null()


def take_inventory(store: Store) -> pl.DataFrame:
    """A row for each `photo`, with its `content_hash`, settings and cue stamps.

    `failed` ones were unreadable. `found` of its `candidates` have rows, up to the number `last`.
    """
    parts = [_by_photo(_read(store.path, file)) for file in store.files()]
    photos = pl.concat(parts or [_by_photo(pl.DataFrame())])
    if (twice := photos["photo"].filter(photos["photo"].is_duplicated())).len():
        raise refusal(store.path, f"a part repeats photos of another, such as {twice[0]}")
    return photos


def continued(settings: Mapping[str, Any], stored: pl.DataFrame) -> dict[str, Any]:
    """The arguments of `Engine`. Those that the user left out are the table's."""
    settings = dict(settings)
    if not stored.height:
        return settings
    settings["profile"] = profile_for(stored, settings.get("method"), settings.get("profile"))
    if not settings.get("detector") and not settings.get("keypoints"):
        bound = stored.filter(~IS_STOPGAP)["detector"]
        model, _, size = (bound[0] if len(bound) else "").partition("@")
        if model in _NAMED_DETECTORS:
            settings |= {
                "detector": _NAMED_DETECTORS[model],
                "size": settings.get("size") or int(size),
            }
    peopled = stored.filter(pl.col("found") > 0)
    complete = {
        cue_set.name
        for cue_set in _COSTLY
        if peopled.height
        and not cue_set.is_free  # those are there unasked
        and peopled[cue_set.stamp_column]
        .eq_missing(cue_set.stamp(settings["profile"].parameters))
        .all()
    }
    kept = (
        [name for name in METHODS if complete.issuperset(get_method(name).needs)]
        if complete
        else []
    )
    return settings | {"cues_for": [*method_names(settings.get("cues_for", ())), *kept]}


def check_settings(path: Path, stored: pl.DataFrame, engine: Engine) -> None:
    """Refuse to mix results that were made in different ways."""
    for label in stored["profile"].drop_nulls().unique():
        was, now = Profile.from_label(label), engine.profile
        if (was.method, was.parameters) != (now.method, now.parameters):
            what = (
                f"method {was.method}, not {now.method}"
                if was.method != now.method
                else f"profile {label}, not {now.label}"
            )
            raise refusal(path, f"it was made with the {what}, which rescore can change")
    ours = {"detector": engine.detector.name, "weights": engine.detector.weights}
    for name, value in ours.items():
        if (other := stored.filter(~IS_STOPGAP, pl.col(name) != value)).height:
            raise refusal(path, f"it was made with the {name} {other[name][0]}, not {value}")


def lacks_cues(engine: Engine) -> pl.Expr:
    """Whether a photo of the inventory lacks costly cues that the engine was asked for."""
    lacking = [
        pl.col(cue_set.stamp_column).ne_missing(cue_set.stamp(engine.profile.parameters))
        for cue_set in _COSTLY
        if cue_set.name in engine.needed
    ]
    return (pl.col("found") > 0) & pl.any_horizontal(pl.lit(False), *lacking)


def _read(path: Path, file: Path) -> pl.DataFrame:
    table = read_part(file, (*_SETTINGS, *_STAMPS))
    if not {"content_hash", "confidence", *_SETTINGS} <= set(table.columns):
        raise refusal(path, "it is not a table as detect writes it")
    return table


def _by_photo(table: pl.DataFrame) -> pl.DataFrame:
    about = ("content_hash", "candidates", "table_photos", "fallback", *_SETTINGS, *_STAMPS)
    empty = not table.width
    table = with_absent(table, ("photo", "person", "error", "confidence", *about))
    table = table.clear() if empty else table
    return (
        table.with_columns(detected=is_detected(table))
        .group_by("photo", maintain_order=True)
        .agg(
            pl.col(about).drop_nulls().first(),
            failed=pl.col("error").is_not_null().any(),
            found=pl.col("detected").sum(),
            last=pl.col("person").filter("detected").max().fill_null(0),
        )
        .with_columns(pl.col(*_SETTINGS, *_STAMPS).cast(pl.Categorical))  # for millions of photos
    )
