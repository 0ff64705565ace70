"""Finding the main characters of a dataset or view, continuing where an earlier run stopped."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.methods import get_method, method_names
from maincharacter.methods.profile import ProfileLike, choose_profile
from maincharacter.photos.finding import Source
from maincharacter.table.framing import FACE, check_box
from maincharacter_fiftyone.actions.jobs import Job, Progress, prepare, writing
from maincharacter_fiftyone.actions.tuning import rescoring
from maincharacter_fiftyone.store.collection import PHOTOS_PER_WRITE, Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields, result_fields
from maincharacter_fiftyone.store.files import File, checked_files
from maincharacter_fiftyone.store.following import opened
from maincharacter_fiftyone.store.keypoints import KeypointsField
from maincharacter_fiftyone.store.previews import add_previews
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.summary import Summary
from maincharacter_fiftyone.store.writing import Writer


class OtherSettings(MainCharacterError):
    """The field's results were made in another way than the new ones would be."""


def compute_main_characters(
    samples: Samples,
    label_field: str = DEFAULT_FIELD,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    detector: str | os.PathLike[str] | None = None,
    size: int | None = None,
    keypoints_field: str | None = None,
    cues_for: str | Sequence[str] = (),
    keypoints: bool = False,
    box: str | None = None,
    detections_field: str | None = None,
    overwrite: bool = False,
    overwrite_edits: bool = False,
    num_workers: int | None = None,
    skip_failures: bool = True,
    progress: Progress = None,
) -> Summary:
    """Mark everyone in the photos as main or side. Only new, changed and failed samples are done.

    Settings that are left out are those that the field was computed with. Corrections are kept.

    Args:
        samples: a dataset or view. Of a grouped one, all image slices are done.
        keypoints_field: a `Keypoints` field to score, in place of a detector.
        keypoints: also write the skeletons, to `<label_field>_keypoints`.
        box: what the boxes are around: `face`, which is the default, `head` or `body`.
        detections_field: your own boxes of people, which get `role` and `main_score`.
        overwrite: do finished samples again, as another detector or method requires.
        overwrite_edits: discard people's corrections.
        skip_failures: whether to go on after a photo that cannot be read.

    The other arguments are those of `maincharacter.Engine`.
    """
    job = computing(
        samples,
        label_field,
        method=method,
        profile=profile,
        detector=detector,
        size=size,
        keypoints_field=keypoints_field,
        cues_for=cues_for,
        keypoints=keypoints,
        box=box,
        detections_field=detections_field,
        overwrite=overwrite,
        overwrite_edits=overwrite_edits,
        num_workers=num_workers,
        skip_failures=skip_failures,
    )
    return job.run(progress)


def computing(
    samples: Samples,
    label_field: str,
    *,
    overwrite: bool = False,
    overwrite_edits: bool = False,
    skip_failures: bool = True,
    **options: Any,
) -> Job[Summary]:
    """`compute_main_characters` as a job, for operators to report its progress."""
    photos, fields, earlier = continued(samples, label_field)
    engine, settings = _engine(photos, earlier, **options)
    record = fields.record
    is_due = [{"$not": f"${record}.rows"}, f"${record}.stale"]
    if overwrite_edits:
        is_due.append(fields.is_corrected)
    again, difference = overwrite, earlier and settings.difference(earlier)
    if earlier and not overwrite:
        if earlier.has_fallen_back and settings.detector_name != earlier.detector_name:
            again = True
        elif difference:
            raise OtherSettings(
                f"{label_field} was computed with the {difference}. Choose overwrite or another "
                "label field; to change only the profile, rescore."
            )
        else:  # the cues of further methods are added
            again = not _needs(settings) <= _needs(earlier)
    # The roles of an earlier release's model stay until they would be mixed with this one's.
    is_outdated = earlier and not difference and earlier.label != settings.label
    kept: Document = {"profile_label": earlier.label} if earlier and is_outdated else {}
    fields = prepare(photos.dataset, fields, replace(settings, **kept))
    if again:  # marked first, so that a plain run finishes an interrupted one
        stale = {f"{record}.stale": True}
        for part in photos.matching(fields.has_cues).chunks(PHOTOS_PER_WRITE):
            part.update({}, lambda found: {sample["_id"]: stale for sample in found})
    writer = Writer(photos, fields, settings.box, overwrite_edits)
    to_do: dict[str, File] = {}
    for file in checked_files(photos, fields, {"due": {"$or": is_due}}):
        if file.is_gone:
            writer.summary.gone.append(str(file.path))
        elif file.sample["due"] or file.has_changed:
            to_do[file.name] = file
        else:
            writer.summary.done_before += 1

    def steps() -> Iterator[int]:
        if to_do and is_outdated:
            writer.summary.renewed = rescoring(photos.dataset, label_field).run(False).written
        for table in engine.run(Source(name, file.path) for name, file in to_do.items()):
            hashes = table.select("photo", "content_hash").unique("photo").rows()
            writer.write(
                table, {n: {"stamp": to_do[n].stamp, "content_hash": h} for n, h in hashes}
            )
            if writer.summary.failures and not skip_failures:
                raise UnreadablePhoto(writer.summary.failures[0])
            yield len(hashes)
        complete(photos, fields, settings)

    return writing(len(to_do), steps(), photos, fields, writer.summary)


def continued(samples: Samples, label_field: str) -> tuple[Photos, Fields, Settings | None]:
    """The settings are None until a photo has results, so that a failed first try binds nobody."""
    photos, fields = Photos.of(samples), Fields(label_field)
    fields.check(photos.dataset)
    if label_field in result_fields(photos.dataset):
        photos, fields = opened(samples, label_field)
    has_results = Photos(photos.dataset).has(fields.has_cues)
    return photos, fields, Settings.load(photos.dataset, label_field) if has_results else None


def complete(photos: Photos, fields: Fields, settings: Settings) -> None:
    """Add what needs no detector: boxes of another kind, labels that were cleared, and previews."""
    lacking: list[Any] = [{fields.label: None}]
    lacking += [{"$expr": {"$ne": [{"$ifNull": [f"${fields.record}.box", FACE]}, settings.box]}}]
    lacking += [{fields["keypoints"]: None}] if settings.keypoints else []
    writer = Writer(photos, fields, settings.box)
    for part in photos.matching(fields.has_cues | {"$or": lacking}).chunks(PHOTOS_PER_WRITE):
        writer.rewrite(part)
    add_previews(photos, fields)


def _needs(settings: Settings) -> set[str]:
    return {
        n
        for method in (settings.profile.method, *settings.cues_for)
        for n in get_method(method).needs
    }


def _engine(
    photos: Photos,
    earlier: Settings | None,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    detector: str | os.PathLike[str] | None = None,
    size: int | None = None,
    keypoints_field: str | None = None,
    cues_for: str | Sequence[str] = (),
    num_workers: int | None = None,
    **shown: Any,
) -> tuple[Engine, Settings]:
    """`shown` are the settings that change only how results are shown."""
    cues_for = method_names(cues_for)
    if earlier:
        if profile is None and method in (None, earlier.profile.method):
            profile = earlier.profile
        if detector is None and keypoints_field is None:
            detector, keypoints_field = earlier.detector, earlier.keypoints_field
            size = size or earlier.size
        cues_for = tuple(dict.fromkeys((*earlier.cues_for, *cues_for)))
    if keypoints_field and detector:
        raise MainCharacterError("a keypoints field takes the place of a detector: give only one")
    check_box(shown.get("box") or FACE)
    chosen = choose_profile(method, profile)
    source = KeypointsField(photos, keypoints_field) if keypoints_field else detector
    engine = Engine(None, chosen, source, size=size, cues_for=cues_for, workers=num_workers)
    name, weights = engine.detector.name, engine.detector.weights
    return engine, replace(
        earlier or Settings(chosen, name, weights),
        profile=chosen,
        profile_label=None,
        detector_name=name,
        weights=weights,
        detector=None if detector is None else os.fspath(detector),
        size=size,
        keypoints_field=keypoints_field,
        cues_for=cues_for,
        **{setting: value for setting, value in shown.items() if value},
    )
