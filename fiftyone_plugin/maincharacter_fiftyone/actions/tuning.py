"""Other roles from the stored cues, and fitting a profile to labels."""

from collections.abc import Iterator
from dataclasses import replace

from maincharacter.base.parallel import ordered_map
from maincharacter.evaluation.fitting import Fit, fit
from maincharacter.methods import get_method
from maincharacter.methods.profile import Profile, ProfileLike, choose_profile
from maincharacter.table.framing import FACE, check_box
from maincharacter.table.scoring import check_cues
from maincharacter_fiftyone.actions.jobs import Job, Progress, writing
from maincharacter_fiftyone.store import looks
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.reading import labelled_rows, stored_cues
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.summary import Summary
from maincharacter_fiftyone.store.writing import Writer


def rescore_main_characters(
    samples: Samples,
    label_field: str = DEFAULT_FIELD,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    box: str | None = None,
    overwrite_edits: bool = False,
    progress: Progress = None,
) -> Summary:
    """Give the samples the roles of another method or profile. No photo is opened.

    Without either, or with only its method, the field keeps its profile. Detections keep their
    ids, tags, attributes of yours and, unless you choose `overwrite_edits`, their corrections.
    """
    return rescoring(samples, label_field, method, profile, box, overwrite_edits).run(progress)


def rescoring(
    samples: Samples,
    label_field: str,
    method: str | None = None,
    profile: ProfileLike = None,
    box: str | None = None,
    overwrite_edits: bool = False,
) -> Job[Summary]:
    """`rescore_main_characters` as a job. What cannot be scored is refused before any write."""
    everything, fields = opened(samples, label_field)
    dataset, photos = everything.dataset, everything.matching(fields.has_cues)
    settings = Settings.load(dataset, label_field)
    chosen = _profile(settings, method, profile)
    check_box(box := box or (settings.box if settings else FACE))
    for found in photos.aggregate({"$group": {"_id": f"${fields.record}.detector"}}):
        chosen.check_detector(found["_id"])
    if get_method(chosen.method).needs:
        for part in photos.chunks(25 * PHOTOS_PER_WRITE):
            check_cues(stored_cues(part, fields), chosen)
    fields = fields.declare(dataset, chosen.method)
    looks.offer(dataset, fields)
    writer = Writer(photos, fields, box, overwrite_edits)

    def rewrite(part: Photos) -> int:
        writer.rescore(part, chosen)
        return len(part)

    def steps() -> Iterator[int]:
        # While one part waits for the database, the next is scored.
        yield from ordered_map(rewrite, photos.chunks(4 * PHOTOS_PER_WRITE), workers=3)
        if settings:
            whole = {"profile": chosen, "profile_label": None} if everything.ids is None else {}
            replace(settings, box=box, **whole).save(dataset, label_field)  # type: ignore[arg-type]

    return writing(len(photos), steps(), photos, fields, writer.summary)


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
    photos, fields = opened(samples, label_field)
    people, labels, _ = labelled_rows(photos, fields, [gt_field], main_label)
    start = _profile(Settings.load(photos.dataset, label_field), method, profile)
    return fit(people, labels, profile=start)


def _profile(settings: Settings | None, method: str | None, profile: ProfileLike) -> Profile:
    if settings and profile is None and method in (None, settings.profile.method):
        return settings.profile
    return choose_profile(method, profile)
