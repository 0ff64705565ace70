"""Giving roles from stored cues. Every interface scores and rescores through here."""

from itertools import pairwise

import numpy as np
import polars as pl

from maincharacter.base import columns
from maincharacter.base.columns import CORNERS, MAIN, NOBODY, OK, SIDE, UNREADABLE, WEAK
from maincharacter.base.parallel import ordered_map
from maincharacter.cues import CUE_SETS, Cues, get_cue_set
from maincharacter.cues.base import split_columns
from maincharacter.cues.coding import coding_variables
from maincharacter.detectors.base import KINDS
from maincharacter.errors import MainCharacterError, MissingCues
from maincharacter.methods import get_method
from maincharacter.methods.profile import Profile, ProfileLike, choose_profile
from maincharacter.table.columns import codebook, measured_columns, only_value, to_table
from maincharacter.table.upgrades import upgraded
from maincharacter.version import __version__

_CHUNK_ROWS = 8192  # bounds the memory of a method's arrays, and spreads them over the cores
_ORDER = "_photo_order"
_IS_CANDIDATE = pl.col("person").is_not_null()
_STATUS = pl.Series([WEAK, OK, OK])
_ROLE = pl.Series([None, SIDE, MAIN])


def rescore(
    people: pl.DataFrame, profile: ProfileLike = None, *, method: str | None = None
) -> pl.DataFrame:
    """The table with the roles of another method or profile. No photo is opened.

    Only `photo`, `person`, `error` and the measured columns are read, and columns that the user
    added are kept. Raises `MissingCues` if the method needs cues that were not computed.
    """
    chosen, people = choose_profile(method, profile), upgraded(people)
    check_cues(people, chosen)
    ours = codebook(chosen.method)
    inputs = {"photo", "person", "error", *measured_columns(CUE_SETS)}
    stale = _result_columns(people) | set(ours)
    people = _in_photo_order(people.drop(stale - inputs, strict=False))
    added = [name for name in people.columns if name not in ours and name != _ORDER]

    candidates = people.filter(_IS_CANDIDATE)
    if decided := list(ordered_map(lambda chunk: _decide(chunk, chosen), _chunks(candidates))):
        scored = candidates.hstack(pl.concat(decided))
    else:
        blank = (pl.lit(None, ours[name].dtype).alias(name) for name in ours if name not in inputs)
        scored = candidates.with_columns(blank)
    result = pl.concat([_empty_photos(people, scored), scored], how="diagonal")
    result = result.sort(_ORDER, maintain_order=True).with_columns(
        method=pl.lit(chosen.method), profile=pl.lit(chosen.label), version=pl.lit(__version__)
    )
    return result.select(
        *(pl.col(name) for name in ours if name in result), *map(pl.selectors.by_name, added)
    )


def check_cues(people: pl.DataFrame, profile: Profile) -> None:
    """Refuse a table that `profile` cannot score, and say what must be done first."""
    always = ("geometry", "appearance")
    if absent := [
        name
        for name in ("photo", "person", "error", *measured_columns(always))
        if name not in people
    ]:
        raise MissingCues(f"the results have no column {absent[0]}: run detect to a new file")
    if detector := only_value(people, "detector"):
        profile.check_detector(detector)
    _check_rows(people)
    for cue_set in map(get_cue_set, get_method(profile.method).needs):
        stamp = pl.col(cue_set.stamp_column) if cue_set.stamp_column in people else pl.lit(None)
        lacking = people.lazy().filter(
            _IS_CANDIDATE & stamp.ne_missing(cue_set.stamp(profile.parameters))
        )
        if count := lacking.select(pl.col("photo").n_unique()).collect().item():
            raise MissingCues(
                f"{profile.method} needs the {cue_set.name} cues, which were not computed with "
                f"these settings for {count} photo(s). Compute them first, by running "
                f"{profile.method} on the photos."
            )


def _check_rows(people: pl.DataFrame) -> None:
    """Refuse rows that `detect` did not write so, such as a total or a cell that was cleared."""
    required = [
        "width",
        "height",
        "confidence",
        *columns.box_names("head"),
        *get_cue_set("appearance").columns,
    ]
    faults = {"detector_kind": ~pl.col("detector_kind").is_in(KINDS).fill_null(False)} | {
        name: _IS_CANDIDATE & ~pl.col(name).is_between(0, 1e9).fill_null(False) for name in required
    }
    for name, is_wrong in zip(faults, people.select(**faults), strict=True):
        if is_wrong.any():
            raise MissingCues(f"a row of {people['photo'].filter(is_wrong)[0]} has no valid {name}")
    only_value(people, "detector_kind")


def candidates_of(people: pl.DataFrame) -> pl.DataFrame:
    """The rows that methods decide on, ready for `Cues`."""
    return _in_photo_order(people).filter(_IS_CANDIDATE).drop(_ORDER)


def _result_columns(people: pl.DataFrame) -> set[str]:
    """The columns that the table's present method wrote."""
    methods = list(people["method"].drop_nulls().unique()) if "method" in people else []
    return {name for method in methods for name in codebook(method)}


def _in_photo_order(people: pl.DataFrame) -> pl.DataFrame:
    """Photos in the order of their first rows, each with its rows together, by person."""
    first_row = pl.int_range(pl.len()).alias(_ORDER)
    people = people.with_columns(first_row).with_columns(pl.col(_ORDER).min().over("photo"))
    step = pl.col(_ORDER).diff()
    in_order = ((step > 0) | ((step == 0) & (pl.col("person").fill_null(0).diff() > 0))).all()
    if people.select(in_order).item():
        return people
    twice = people.select("photo", "person").filter(pl.struct(pl.all()).is_duplicated())
    if twice.height:
        raise MainCharacterError("{}: person {} has two rows".format(*twice.row(0)))
    return people.sort(_ORDER, "person")


def _chunks(candidates: pl.DataFrame) -> list[pl.DataFrame]:
    """Slices of about `_CHUNK_ROWS` rows that keep each photo whole."""
    order = candidates[_ORDER].to_numpy()
    starts = np.unique(np.searchsorted(order, order[::_CHUNK_ROWS]))
    return [candidates[start:end] for start, end in pairwise([*starts, len(order)])]


def _decide(candidates: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    method = get_method(profile.method)
    cues = Cues(candidates)
    decision = method.decide(cues, profile.parameters)
    values = {
        "score": decision.score,
        **split_columns(list(CORNERS), decision.box),
        "certainty": decision.certainty,
        **decision.details,
    }
    standing = decision.shown.astype(np.int64) + decision.main
    return to_table(values, codebook(profile.method)).with_columns(
        *coding_variables(cues), role=_ROLE.gather(standing), status=_STATUS.gather(standing)
    )


def _empty_photos(people: pl.DataFrame, scored: pl.DataFrame) -> pl.DataFrame:
    """A row without a person for each photo in which nobody is shown."""
    outcome = scored.group_by(_ORDER).agg(
        pl.col("certainty").first(), occupied=(pl.col("status") == OK).any()
    )
    occupied = outcome.filter("occupied")[_ORDER].implode()
    first_rows = people.filter(pl.col(_ORDER).is_first_distinct() & ~pl.col(_ORDER).is_in(occupied))
    per_person = {"person", *measured_columns(CUE_SETS)} - {*columns.PHOTO, *columns.DETECTOR}
    return (
        first_rows.drop(per_person, strict=False)
        .join(outcome.drop("occupied"), on=_ORDER, how="left")
        .with_columns(
            status=pl.when(pl.col("error").is_null())
            .then(pl.lit(NOBODY))
            .otherwise(pl.lit(UNREADABLE))
        )
    )
