"""Giving roles from stored cues. Every interface scores and rescores through here."""

from itertools import pairwise

import numpy as np
import polars as pl

from maincharacter.base import columns
from maincharacter.base.arrays import Ints
from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.parallel import ordered_map
from maincharacter.cues import CUE_SETS, Cues, get_cue_set
from maincharacter.cues.base import split_columns
from maincharacter.cues.coding import coding_variables
from maincharacter.detectors.base import KINDS
from maincharacter.errors import MainCharacterError, MissingCues
from maincharacter.methods import get_method
from maincharacter.methods.explain import reasons
from maincharacter.methods.profile import Profile, ProfileLike, choose_profile
from maincharacter.table.columns import (
    CORRECTABLE,
    codebook,
    is_detected,
    measured_columns,
    own_columns,
    to_table,
    twin,
    user_columns,
    with_absent,
)
from maincharacter.table.corrections import deleted_leads, is_reviewed, is_set, settled, with_marks
from maincharacter.table.rows import ROW, with_photo_rows
from maincharacter.version import __version__

_CHUNK_ROWS = 8192  # bounds the memory of a method's arrays, and spreads them over the cores
_ROLE = pl.Series([None, SIDE, MAIN])


def rescore(
    people: pl.DataFrame, profile: ProfileLike = None, *, method: str | None = None
) -> pl.DataFrame:
    """The table with the model's word given anew. No photo is opened.

    People's corrections, the roles of reviewed photos and the user's own columns are kept. Without
    a method or profile, the table keeps its own. Raises `MissingCues` if the method needs cues that
    were not computed.
    """
    people = settled(people)
    chosen = profile_for(people, method, profile)
    check_cues(people, chosen)
    theirs, ours = user_columns(people), own_columns(people.columns, [chosen.method])
    if taken := [name for name in theirs if name in ours]:
        raise MainCharacterError(f"{chosen.method} has a column {taken[0]}: rename yours")
    inputs = measured_columns(CUE_SETS)
    people = with_absent(people, (name for name in ours if name not in inputs))
    people = _in_photo_order(
        people.select(*(n for n in ours if n in people), *map(pl.selectors.by_name, theirs))
    )
    scored = _with_model_word(people, _decided(people, chosen)).with_columns(
        pl.col("table_photos")
        .fill_null(pl.col("table_photos").max())
        .fill_null(pl.col(ROW).n_unique()),
        pl.col("fallback").fill_null(0),
        method=pl.lit(chosen.method),
        profile=pl.lit(chosen.label),
        version=pl.lit(__version__),
    )
    result = with_photo_rows(scored)
    is_grouped = result[ROW].is_sorted()
    return (result if is_grouped else result.sort(ROW, maintain_order=True)).drop(ROW)


def profile_for(people: pl.DataFrame, method: str | None, profile: ProfileLike) -> Profile:
    """The profile that these options mean, and without either the one that scored the table."""
    labels = people["profile"].drop_nulls().unique().to_list() if "profile" in people else []
    if method or profile or not len(labels):
        return choose_profile(method, profile)
    first, *others = map(Profile.from_label, sorted(labels))
    if different := [other for other in others if other != first]:
        raise MainCharacterError(
            f"the results mix the profiles {first.label} and {different[0].label}: name one"
        )
    return first


def check_cues(people: pl.DataFrame, profile: Profile) -> None:
    """Refuse a table that `profile` cannot score, and say what must be done first."""
    required = ("photo", "person", "error", *measured_columns(["geometry", "appearance"]))
    if absent := [name for name in required if name not in people]:
        raise MissingCues(f"the results have no column {absent[0]}: run detect to a new file")
    for detector in people["detector"].drop_nulls().unique(maintain_order=True):
        profile.check_detector(detector)
    _check_rows(people)
    for name in get_method(profile.method).needs:
        lacking = people.lazy().filter(lacks_cues(people, name, profile))
        if count := lacking.select(pl.col("photo").n_unique()).collect().item():
            raise MissingCues(
                f"{profile.method} needs the {name} cues, which were not computed with these "
                f"settings for {count} photo(s). Compute them first, by running {profile.method} "
                f"on the photos; detect --cues-for {profile.method} adds them to a table."
            )


def lacks_cues(people: pl.DataFrame, name: str, profile: Profile) -> pl.Expr:
    """Whether a row is a detection without this set of cues, as `profile` measures it."""
    cue_set = get_cue_set(name)
    stamp = pl.col(cue_set.stamp_column) if cue_set.stamp_column in people else pl.lit(None)
    return is_detected(people) & stamp.ne_missing(cue_set.stamp(profile.parameters))


def candidates_of(people: pl.DataFrame) -> pl.DataFrame:
    """The rows that methods decide on, ready for `Cues`."""
    return _in_photo_order(people).filter(is_detected(people)).drop(ROW)


def _check_rows(people: pl.DataFrame) -> None:
    """Refuse detections that `detect` did not write so, such as one with a cleared cell."""
    required = ["person", "width", "height", "confidence", *columns.box_names("head")]
    required += get_cue_set("appearance").columns
    valid = {"detector_kind": pl.col("detector_kind").is_in(KINDS)} | {
        name: pl.col(name).is_between(0, 1e9) for name in required
    }
    faults = {name: is_detected(people) & ~rule.fill_null(False) for name, rule in valid.items()}
    for is_wrong in people.select(**faults):
        if is_wrong.any():
            photo = people["photo"].filter(is_wrong)[0]
            raise MissingCues(f"a row of {photo} has no valid {is_wrong.name}")


def _in_photo_order(people: pl.DataFrame) -> pl.DataFrame:
    """Each photo's rows together, by person. `ROW` is where the photo first came."""
    people = people.with_columns(pl.int_range(pl.len()).alias(ROW))
    people = people.with_columns(pl.col(ROW).min().over("photo"))
    step = pl.col(ROW).diff()
    in_order = ((step > 0) | ((step == 0) & (pl.col("person").fill_null(0).diff() > 0))).all()
    if people.select(in_order).item():
        return people
    twice = (
        people.select("photo", "person").drop_nulls().filter(pl.struct(pl.all()).is_duplicated())
    )
    if twice.height:
        raise MainCharacterError("{}: person {} has two rows".format(*twice.row(0)))
    return people.sort(ROW, "person", maintain_order=True)


def _decided(people: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """The method's columns for each row of `people`; empty for those that are no detections."""
    detections = people.select(pl.arg_where(is_detected(people))).to_series()
    kinds = people["detector_kind"].gather(detections).rank("dense")
    detections = detections.gather(np.argsort(kinds.to_numpy(), kind="stable"))
    chunks = _chunks(people[ROW].gather(detections).to_numpy(), kinds.sort().to_numpy())
    if not chunks:
        return pl.DataFrame()
    # A thread for each small batch would take memory that is never given back.
    each = ordered_map if len(chunks) > 1 else map
    decided = each(lambda chunk: _decide(people[detections[chunk]], profile), chunks)
    place = pl.repeat(None, people.height, dtype=pl.UInt32, eager=True)
    return pl.concat(decided, rechunk=True)[place.scatter(detections, np.arange(len(detections)))]


def _chunks(photo: Ints, kind: Ints) -> list[slice]:
    """Runs of about `_CHUNK_ROWS` rows of whole photos and one kind of detector."""
    firsts = np.flatnonzero(np.diff(photo.astype(np.int64), prepend=-1))
    is_start = np.diff(firsts // _CHUNK_ROWS, prepend=-1) | np.diff(
        kind[firsts].astype(np.int64), prepend=0
    )
    return [slice(*ends) for ends in pairwise([*firsts[is_start != 0].tolist(), len(photo)])]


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
    role = _ROLE.gather(decision.shown.astype(np.int64) + decision.main)
    decided = to_table(values, codebook(profile.method)).with_columns(
        *coding_variables(cues), role=role
    )
    return decided.with_columns(reasons(decided, profile))


def _with_model_word(people: pl.DataFrame, decided: pl.DataFrame) -> pl.DataFrame:
    """`people` with the columns of `decided`, but for what people have set."""
    stays = {word: is_set(word) for word in CORRECTABLE}
    stays["role"] |= is_reviewed(people)
    kept = people.select(**stays, leads=deleted_leads(people))
    words = {name: word for word, names in CORRECTABLE.items() for name in names}
    new = [values.alias(twin(values.name)) for values in decided if values.name in words]
    new += [
        people[values.name].zip_with(kept[words[values.name]], values)
        if values.name in words
        else values
        for values in decided
    ]
    if "model_expression" in people:  # a cue, so that the model's word is known from the start
        new.append(people["model_expression"].zip_with(kept["expression"], people["expression"]))
    people = people.with_columns(new).with_columns(
        pl.when(pl.col("candidates") == 0)
        .then(1.0)
        .otherwise(pl.col("certainty").max().over(ROW))
        .alias("certainty"),
        model_leads=(pl.col("model_role") == MAIN).sum().over(ROW).cast(pl.Int64) + kept["leads"],
    )
    return with_marks(people) if kept["role"].any() else people
