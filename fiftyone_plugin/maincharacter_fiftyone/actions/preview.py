"""What another profile would do, quickly enough to follow a slider."""

import math
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
from cachetools import LRUCache, cached

from maincharacter.base.columns import CORNERS, MAIN, SIDE, box_names
from maincharacter.cues import Cues
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.outcomes import confusion, f1_score, outcomes, truth_for
from maincharacter.evaluation.units import Truth
from maincharacter.methods import get_method
from maincharacter.methods.base import Decision
from maincharacter.methods.profile import Profile
from maincharacter.table.scoring import candidates_of, check_cues, rescore
from maincharacter_fiftyone.store.collection import Document, Photos
from maincharacter_fiftyone.store.fields import Fields
from maincharacter_fiftyone.store.reading import read_label_fields, stored_cues, stored_rows

MAX_PREVIEWED = 25_000  # of more photos, an evenly spread share is previewed
MAX_GLANCED = 1000  # the same, while the cues of the others are still loading

_MATCHED_ON = (*box_names("head"), *box_names("body"))
_ROLES = {"photo": pl.String, "person": pl.Int64, "was": pl.String}
_loading: set[threading.Thread] = set()


@dataclass(frozen=True)
class Preview:
    """What rescoring would do to the `photos` previewed, of `total`. Corrections stay."""

    photos: int
    total: int
    to_main: int = 0
    to_side: int = 0
    vanishing: int = 0
    appearing: int = 0
    changed_photos: tuple[str, ...] = ()


def preview(photos: Photos, fields: Fields, profile: Profile, hurry: bool = False) -> Preview:
    """In a `hurry`, it takes a few of the photos rather than wait for `prepare_preview`."""
    stored = _stored(photos, fields, {}, MAX_GLANCED if hurry and _loading else MAX_PREVIEWED)
    roles = stored.roles(profile)
    was, will_be = pl.col("was"), pl.col("role")
    counts = roles.select(
        (will_be.eq_missing(MAIN) & was.ne_missing(MAIN)).sum().alias("to_main"),
        (was.eq_missing(MAIN) & will_be.ne_missing(MAIN)).sum().alias("to_side"),
        (was.is_not_null() & will_be.is_null()).sum().alias("vanishing"),
        (was.is_null() & will_be.is_not_null()).sum().alias("appearing"),
    ).row(0, named=True)
    changed = roles.filter(was.ne_missing(will_be))["photo"].unique().sort()
    return Preview(stored.photos, stored.total, **counts, changed_photos=tuple(changed))


def prepare_preview(photos: Photos, fields: Fields, profile: Profile) -> None:
    """Load the cues in the background, while the user is still reaching for a slider."""

    def prepare() -> None:
        try:
            with suppress(MainCharacterError):  # the preview itself will say what is wrong
                preview(photos, fields, profile)
        finally:
            _loading.remove(thread)

    _loading.add(thread := threading.Thread(target=prepare, daemon=True))
    thread.start()


def preview_f1(
    photos: Photos, fields: Fields, profile: Profile, gt_field: str, main_label: str | None = None
) -> tuple[float, int]:
    """The profile's F1 against a label field, NaN if undefined, and on how many photos."""
    stored = _stored(photos, fields, {gt_field: {"$ne": None}}, MAX_PREVIEWED)
    if stored.cues is None:
        raise MainCharacterError(
            f"no sample with labels in {gt_field} has people in {fields.label}"
        )
    if main_label not in stored.truths:
        labels = read_label_fields(stored.chosen, [gt_field], main_label)
        stored.truths[main_label] = truth_for(stored.frames, labels)[0]
    truth, decision = stored.truths[main_label], stored.decide(profile)
    people = stored.cues.table.select("photo", *_MATCHED_ON).with_columns(
        **dict(zip(CORNERS, decision.box.round(2).T, strict=True)),
        role=pl.Series([SIDE, MAIN]).gather(decision.main.astype(np.int64)),
    )
    counts = confusion(outcomes(people.filter(decision.shown), truth), truth.photos.height)
    return float(f1_score(counts.sum(axis=0))) if counts.any() else math.nan, len(counts)


class _Stored:
    """The cues of some photos in memory, and everyone's present role."""

    def __init__(self, photos: Photos, fields: Fields, condition: Document, most: int) -> None:
        ids = photos.matching(fields.has_cues | condition).ids or ()
        self.total = len(ids)
        self.chosen = photos.only(ids[:: math.ceil(self.total / most) or 1])
        read = {part: f"${fields.record}.written.{part}" for part in ("person", "label")}
        read["digest"] = f"${fields.record}.digest"
        read["detector"] = f"${fields.record}.detector"
        found = list(self.chosen.find(read | {"corrected": fields.is_corrected}))
        # Photos that are gone may have stayed with another detector, and a method takes only one.
        usual = dict(Counter(photo["detector"] for photo in found).most_common(1))
        found = [photo for photo in found if photo["detector"] in usual]
        self.chosen = photos.only([photo["_id"] for photo in found])
        self.photos = len(found)
        self.truths: dict[str | None, Truth] = {}
        key = tuple((photo["_id"].binary, photo["digest"]) for photo in found)
        self.frames, self.cues, self._lock = _cues(key, self.chosen, fields)
        # Only the core knows what corrections make of a new decision, so it rescores their photos.
        corrected = photos.only([photo["_id"] for photo in found if photo["corrected"]])
        self._corrected = stored_rows(corrected, fields) if corrected.ids else None
        shown = [
            (str(photo["_id"]), *person)
            for photo in found
            for person in zip(photo["person"], photo["label"], strict=True)
        ]
        before = pl.DataFrame(shown, _ROLES, orient="row")
        people = (
            self.cues.table.select("photo", "person")
            if self.cues
            else before.select("photo", "person")
        )
        self._before = people.join(before, ["photo", "person"], "left", maintain_order="left")
        self._is_plain = ~self._before["photo"].is_in(list(map(str, corrected.ids or ())))

    def decide(self, profile: Profile) -> Decision:
        assert self.cues is not None
        check_cues(self.cues.table, profile)
        with self._lock:
            return get_method(profile.method).decide(self.cues, profile.parameters)

    def roles(self, profile: Profile) -> pl.DataFrame:
        """Each person's `role` under the profile, beside what it `was`."""
        roles = self._before.with_columns(role="was")
        if self.cues:
            decision = self.decide(profile)
            standing = decision.shown.astype(np.int64) + decision.main
            roles = roles.with_columns(role=pl.Series([None, SIDE, MAIN]).gather(standing))
        roles = roles.filter(self._is_plain)
        if (rows := self._corrected) is None:
            return roles
        after = rescore(rows, profile).select("photo", "person", "role")
        return pl.concat(
            [roles, rows.select("photo", "person", was="role").join(after, ["photo", "person"])]
        )


# All photos, a glance at them, and the labelled ones.
@cached(
    LRUCache(3),
    lambda photos, fields, condition, most: (photos.revision(), fields, repr(condition), most),
    condition=threading.Condition(),
)
def _stored(photos: Photos, fields: Fields, condition: Document, most: int) -> _Stored:
    return _Stored(photos, fields, condition, most)


# Applying changes roles but not cues, so these outlive it, with all that methods remember.
@cached(LRUCache(3), lambda key, *_: key, condition=threading.Condition())
def _cues(
    key: object, photos: Photos, fields: Fields
) -> tuple[pl.DataFrame, Cues | None, threading.Lock]:
    """A row for each photo as evaluation needs it, the candidates if any, and their lock."""
    if not photos.ids:
        return pl.DataFrame(), None, threading.Lock()
    table = stored_cues(photos, fields)
    frames = table.select("photo", "width", "height").unique("photo", maintain_order=True)
    candidates = candidates_of(table).rechunk()
    blank = {"role": pl.lit(None, pl.String), **dict.fromkeys(CORNERS, pl.lit(None, pl.Float64))}
    return (
        frames.with_columns(**blank),
        Cues(candidates) if candidates.height else None,
        threading.Lock(),
    )
