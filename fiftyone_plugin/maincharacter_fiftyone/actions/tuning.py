"""Other roles from the stored cues: previewing them, applying them, and fitting to labels."""

import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from maincharacter.base.columns import CORNERS, MAIN, SIDE
from maincharacter.base.parallel import ordered_map
from maincharacter.cues import Cues
from maincharacter.errors import MainCharacterError
from maincharacter.evaluation.fitting import Fit, fit
from maincharacter.evaluation.outcomes import confusion, f1_score, outcomes, truth_for
from maincharacter.evaluation.units import Truth
from maincharacter.methods import get_method
from maincharacter.methods.base import Decision
from maincharacter.methods.profile import Profile, ProfileLike, choose_profile
from maincharacter.table.scoring import candidates_of, check_cues, rescore
from maincharacter_fiftyone.actions.compute import PHOTOS_PER_WRITE, Job, Progress
from maincharacter_fiftyone.store import record, views
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields
from maincharacter_fiftyone.store.memory import Memory
from maincharacter_fiftyone.store.reading import MATCHED_ON, read_label_fields
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.writing import Summary, Writer

MAX_PREVIEWED = 25_000  # of more photos, an evenly spread share is previewed
MAX_GLANCED = 1000  # the same, while the cues of the others are still loading

# The cues and the present roles of all photos, and apart from them those of the labelled ones.
_ALL, _GLANCED, _LABELLED = ((Memory(1), Memory(1)) for _ in range(3))
_loading: set[threading.Thread] = set()


def rescore_main_characters(
    samples: Samples,
    label_field: str = DEFAULT_FIELD,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    overwrite_edits: bool = False,
    progress: Progress = None,
) -> Summary:
    """Give the samples the roles of another method or profile. No photo is opened.

    Detections keep their ids, tags and any attributes of yours.
    """
    chosen = choose_profile(method, profile)
    return rescoring(samples, label_field, chosen, overwrite_edits).run(progress)


def rescoring(
    samples: Samples, label_field: str, profile: Profile, overwrite_edits: bool = False
) -> Job:
    """`rescore_main_characters` as a job. What cannot be scored is refused before any write."""
    chosen = Photos.of(samples)
    dataset = chosen.dataset
    fields = Fields.of(dataset, label_field)
    photos = chosen.matching(fields.has_cues)
    free = {} if overwrite_edits else {"$expr": {"$not": fields.is_edited}}
    grouped = photos.aggregate({"$match": free}, {"$group": {"_id": f"${fields.record}.detector"}})
    if len(detectors := {group["_id"] for group in grouped}) > 1:
        raise MainCharacterError(
            f"{label_field} mixes the detectors {' and '.join(sorted(detectors))}: "
            "compute it again, with overwrite"
        )
    for detector in detectors:
        profile.check_detector(detector)
    if get_method(profile.method).needs:
        for part in photos.matching(free).chunks(MAX_PREVIEWED):
            check_cues(_cue_table(part, fields), profile)
    fields.declare(dataset, profile.method)
    writer = Writer(photos, fields, overwrite_edits)

    def rewrite(part: Photos) -> int:
        writer.rewrite(part, partial(rescore, profile=profile))
        return len(part)

    def steps() -> Iterator[int]:
        # While one part waits for the database, the next is scored.
        yield from ordered_map(rewrite, photos.chunks(PHOTOS_PER_WRITE), workers=3)
        if chosen.ids is None and (settings := Settings.load(dataset, label_field)):
            replace(settings, profile=profile, profile_label=None).save(dataset, label_field)

    return Job(len(photos), views.refreshing(steps(), dataset, fields), writer.summary)


def fit_main_characters(
    samples: Samples,
    gt_field: str,
    label_field: str = DEFAULT_FIELD,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    main_label: str | None = None,
) -> Fit:
    """Fit a profile to the labels in `gt_field`. Nothing is written: rescore with `.profile`.

    It starts from `method` or `profile`, and without either from the field's own profile.
    """
    photos = Photos.of(samples)
    fields = Fields.of(photos.dataset, label_field)
    labels = read_label_fields(photos, [gt_field], main_label)
    if not (method or profile) and (settings := Settings.load(photos.dataset, label_field)):
        profile = settings.profile
    people = _cue_table(photos.matching({gt_field: {"$ne": None}}), fields)
    return fit(rescore(people, profile, method=method), labels)


@dataclass(frozen=True)
class Preview:
    """What rescoring would do to the `photos` previewed, of `total` that nobody edited."""

    photos: int
    total: int
    to_main: int
    to_side: int

    changed_photos: list[str]


def preview(photos: Photos, fields: Fields, profile: Profile, hurry: bool = False) -> Preview:
    """In a `hurry`, it takes a few of the photos rather than wait for `prepare_preview`."""
    most, memories = (MAX_GLANCED, _GLANCED) if hurry and _loading else (MAX_PREVIEWED, _ALL)
    stored = _stored(photos, fields, {"$expr": {"$not": fields.is_edited}}, most, *memories)
    if stored.cues is None:
        return Preview(stored.photos, stored.total, 0, 0, [])
    main = stored.decide(profile).main
    return Preview(
        stored.photos,
        stored.total,
        int((main & ~stored.is_main).sum()),
        int((stored.is_main & ~main).sum()),
        stored.cues.table["photo"].filter(main != stored.is_main).unique().sort().to_list(),
    )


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
    stored = _stored(photos, fields, {gt_field: {"$ne": None}}, MAX_PREVIEWED, *_LABELLED)
    if stored.cues is None:
        raise MainCharacterError(
            f"no sample with labels in {gt_field} has people in {fields.label}"
        )
    if main_label not in stored.truths:
        labels = read_label_fields(stored.chosen, [gt_field], main_label)
        stored.truths[main_label] = truth_for(stored.frames, labels)[0]
    truth, decision = stored.truths[main_label], stored.decide(profile)
    people = stored.cues.table.select("photo", *MATCHED_ON).with_columns(
        **dict(zip(CORNERS, decision.box.round(2).T, strict=True)),
        role=pl.Series([SIDE, MAIN]).gather(decision.main.astype(np.int64)),
    )
    counts = confusion(outcomes(people.filter(decision.shown), truth), truth.photos.height)
    return float(f1_score(counts.sum(axis=0))) if counts.any() else math.nan, len(counts)


class _Stored:
    """The cues of some photos in memory, and who is main now."""

    def __init__(
        self, photos: Photos, fields: Fields, condition: Document, most: int, cues: Memory
    ) -> None:
        mains = {"input": f"${fields.detections}", "cond": {"$eq": ["$$this.label", MAIN]}}
        projection = {
            "digest": f"${fields.record}.digest",
            "main": {"$map": {"input": {"$filter": mains}, "in": "$$this.person"}},
        }
        ids = photos.matching(fields.has_cues | condition).ids or ()
        self.total, self._lock = len(ids), cues.lock
        self.chosen = photos.only(ids[:: math.ceil(self.total / most) or 1])
        found = list(self.chosen.find(projection, fields.has_cues))
        self.photos = len(found)
        self.truths: dict[str | None, Truth] = {}
        self.cues: Cues | None = None
        if not found:
            return
        # Applying changes roles but not cues, so these outlive it, with all that methods remember.
        key = tuple((photo["_id"].binary, photo["digest"]) for photo in found)
        self.frames, self.cues = cues.once(key, partial(_load, self.chosen, fields))
        if self.cues is not None:
            leads = pl.DataFrame(
                [(str(photo["_id"]), person) for photo in found for person in photo["main"] or ()],
                {"photo": pl.String, "person": pl.Int64},
                orient="row",
            )
            rows = self.cues.table.select("photo", "person").with_row_index()
            self.is_main = np.zeros(len(self.cues), bool)
            self.is_main[rows.join(leads, ["photo", "person"], "semi")["index"]] = True

    def decide(self, profile: Profile) -> Decision:
        assert self.cues is not None
        check_cues(self.cues.table, profile)
        with self._lock:
            return get_method(profile.method).decide(self.cues, profile.parameters)


def _stored(
    photos: Photos, fields: Fields, condition: Document, most: int, cues: Memory, roles: Memory
) -> _Stored:
    key = (photos.revision(), fields, repr(condition))
    return roles.once(key, partial(_Stored, photos, fields, condition, most, cues))


def _load(photos: Photos, fields: Fields) -> tuple[pl.DataFrame, Cues | None]:
    """A row for each photo as evaluation needs it, and the candidates if there are any."""
    table = _cue_table(photos, fields)
    frames = table.select("photo", "width", "height").unique("photo", maintain_order=True)
    candidates = candidates_of(table).rechunk()
    blank = {"role": pl.lit(None, pl.String), **dict.fromkeys(CORNERS, pl.lit(None, pl.Float64))}
    return frames.with_columns(**blank), Cues(candidates) if candidates.height else None


def _cue_table(photos: Photos, fields: Fields) -> pl.DataFrame:
    parts = {part: f"${fields.record}.{part}" for part in ("format", "columns", "cues")}
    # In parts, since one long parse would hold polars' threads while a hurried preview waits.
    tables = [
        record.unpack((str(found["_id"]), found) for found in some.find(parts))
        for some in photos.matching(fields.has_cues).chunks(MAX_GLANCED)
    ]
    if not tables:
        raise MainCharacterError(f"none of these samples has results in {fields.label}")
    return pl.concat(tables, how="diagonal")
