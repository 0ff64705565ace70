"""Finding the main characters of a dataset or view, continuing where an earlier run stopped."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import fiftyone as fo
import polars as pl

from maincharacter.base.parallel import ordered_map
from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.formats.people import read_people
from maincharacter.methods.profile import Profile, ProfileLike, choose_profile
from maincharacter.photos.finding import Source, printable
from maincharacter.photos.identity import current_hash
from maincharacter.table.columns import only_value
from maincharacter.table.scoring import check_cues, rescore
from maincharacter_fiftyone.store import views
from maincharacter_fiftyone.store.collection import Document, Photos, Samples
from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, Fields
from maincharacter_fiftyone.store.keypoints import KeypointsField
from maincharacter_fiftyone.store.runs import Settings
from maincharacter_fiftyone.store.writing import Summary, Writer

Progress = bool | Callable[[Any], None] | None
PHOTOS_PER_WRITE = 1000


@dataclass
class Job:
    """Work that was checked but not begun. `steps` does it, and yields how many photos each did."""

    total: int
    steps: Iterable[int]
    summary: Summary

    def run(self, progress: Progress = None) -> Summary:
        with fo.ProgressBar(total=self.total, progress=progress) as bar:
            for count in self.steps:
                bar.update(count)
        return self.summary


def compute_main_characters(
    samples: Samples,
    label_field: str = DEFAULT_FIELD,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    detector: str | os.PathLike[str] | None = None,
    size: int | None = None,
    keypoints_field: str | None = None,
    cues_for: Sequence[str] = (),
    keypoints: bool = False,
    overwrite: bool = False,
    overwrite_edits: bool = False,
    num_workers: int | None = None,
    skip_failures: bool = True,
    progress: Progress = None,
) -> Summary:
    """Mark everyone in the photos as main or side. Only new and failed samples are done.

    Settings that are left out are those that the field was computed with.

    Args:
        samples: a dataset or view. Of a grouped one, all image slices are done.
        keypoints_field: a `Keypoints` field to score, in place of a detector.
        keypoints: also write the skeletons, to `<label_field>_keypoints`.
        overwrite: do finished samples again, as other settings require.
        overwrite_edits: also replace labels that a person edited.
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
) -> Job:
    """`compute_main_characters` as a job, for operators to report its progress."""
    photos, fields = Photos.of(samples), Fields(label_field)
    fields.check(photos.dataset)
    earlier = _earlier_settings(photos.dataset, fields)
    engine, settings = _engine(photos, earlier, **options)
    if earlier and not overwrite and (difference := settings.difference(earlier)):
        raise MainCharacterError(
            f"{label_field} was computed with the {difference}. Choose overwrite or another "
            "label field; to change only the profile, rescore."
        )
    if overwrite:  # marked first, so that a plain run finishes an interrupted one
        stale = {f"{fields.record}.stale": True}
        for part in photos.matching(fields.has_cues).chunks(PHOTOS_PER_WRITE):
            part.update({}, lambda found: {document["_id"]: stale for document in found})
    _prepare(photos.dataset, fields, settings)
    writer = Writer(photos, fields, overwrite_edits)
    sources = [
        Source(str(found["_id"]), Path(found["filepath"]))
        for found in _to_do(photos, fields, writer.summary, overwrite_edits)
    ]
    steps = _written(engine.run(sources), writer, skip_failures)
    return Job(len(sources), views.refreshing(steps, photos.dataset, fields), writer.summary)


def load_main_characters(
    samples: Samples,
    people: pl.DataFrame | str | os.PathLike[str],
    folder: str | os.PathLike[str],
    label_field: str = DEFAULT_FIELD,
    *,
    progress: Progress = None,
) -> Summary:
    """Fill the samples that lack results from a table that `detect` made of `folder`.

    A photo that the table lacks, or that has changed since, stays unprocessed. If the field has
    been tuned, the new photos get its profile.
    """
    photos, fields = Photos.of(samples), Fields(label_field)
    fields.check(photos.dataset)
    table = people if isinstance(people, pl.DataFrame) else read_people(people)
    if "profile" not in table or not table.height:
        raise MainCharacterError("expected a table with all the columns that detect writes")
    label, detector, weights = (only_value(table, n) for n in ("profile", "detector", "weights"))
    profile = Profile.from_label(label)
    check_cues(table, profile)
    settings = Settings(profile, detector, weights, profile_label=label)
    if earlier := _earlier_settings(photos.dataset, fields):
        found = replace(earlier, detector_name=detector, weights=weights)
        if difference := found.difference(earlier):
            raise MainCharacterError(
                f"{label_field} was computed with the {difference}. Choose another label field."
            )
        settings = earlier
    _prepare(photos.dataset, fields, settings)
    writer = Writer(photos, fields)
    pairs = _paired(_to_do(photos, fields, writer.summary), table, Path(folder))
    parts = (
        part.join(table, on="photo", maintain_order="left_right")
        .drop("photo")
        .rename({"_id": "photo"})
        for part in pairs.iter_slices(PHOTOS_PER_WRITE)
    )
    tables = (
        parts if settings.label == label else map(partial(rescore, profile=settings.profile), parts)
    )
    steps = views.refreshing(_written(tables, writer), photos.dataset, fields)
    return Job(pairs.height, steps, writer.summary).run(progress)


def _earlier_settings(dataset: Any, fields: Fields) -> Settings | None:
    """None until a photo has results, so that a failed first try binds nobody."""
    settings = Settings.load(dataset, fields.label)
    return settings if Photos(dataset).has(fields.has_cues) else None


def _engine(
    photos: Photos,
    earlier: Settings | None,
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    detector: str | os.PathLike[str] | None = None,
    size: int | None = None,
    keypoints_field: str | None = None,
    cues_for: Sequence[str] = (),
    keypoints: bool = False,
    num_workers: int | None = None,
) -> tuple[Engine, Settings]:
    if earlier:
        if profile is None and method in (None, earlier.profile.method):
            profile = earlier.profile
        if detector is None and keypoints_field is None:
            detector, keypoints_field = earlier.detector, earlier.keypoints_field
            size = size or earlier.size
        cues_for, keypoints = cues_for or earlier.cues_for, keypoints or earlier.keypoints
    if keypoints_field and detector:
        raise MainCharacterError("a keypoints field takes the place of a detector: give only one")
    chosen = choose_profile(method, profile)
    source = KeypointsField(photos, keypoints_field) if keypoints_field else detector
    engine = Engine(None, chosen, source, size=size, cues_for=cues_for, workers=num_workers)
    named = None if detector is None else os.fspath(detector)
    loaded = engine.detector
    return engine, Settings(
        chosen,
        loaded.name,
        loaded.weights,
        named,
        size,
        keypoints_field,
        tuple(cues_for),
        keypoints,
    )


def _prepare(dataset: Any, fields: Fields, settings: Settings) -> None:
    if not dataset.media_type:
        raise MainCharacterError(f"{dataset.name} has no samples")
    is_first = Settings.load(dataset, fields.label) is None
    fields.declare(
        dataset, settings.profile.method, *settings.cues_for, keypoints=settings.keypoints
    )
    if is_first:
        fields.style(dataset)
        views.save_views(dataset, fields)
    settings.save(dataset, fields.label)


def _to_do(
    photos: Photos, fields: Fields, summary: Summary, overwrite_edits: bool = False
) -> list[Document]:
    """The id and file of each photo that needs results. The others are counted in `summary`."""
    is_due = {"$or": [{"$not": f"${fields.record}"}, f"${fields.record}.stale"]}
    to_do = []
    for found in photos.find({"filepath": True, "due": is_due, "edited": fields.is_edited}):
        if found["edited"] and not overwrite_edits:
            summary.edited += 1
        elif found["due"] or found["edited"]:
            to_do.append(found)
        else:
            summary.done_before += 1
    return to_do


def _paired(to_do: list[Document], table: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """The `_id` of each sample whose file the table has, and its `photo` there."""
    root = Path(os.path.abspath(folder))  # noqa: PTH100 - links stay, as in a sample's path
    hashes = dict(table.select("photo", "content_hash").unique("photo").iter_rows())

    def pair(found: Document) -> tuple[str, str] | None:
        path = Path(found["filepath"])
        name = printable(path.relative_to(root).as_posix()) if path.is_relative_to(root) else ""
        is_same = name in hashes and hashes[name] == current_hash(Source(name, path))
        return (str(found["_id"]), name) if is_same else None

    pairs = list(filter(None, ordered_map(pair, to_do)))
    return pl.DataFrame(pairs, {"_id": pl.String, "photo": pl.String}, orient="row")


def _written(
    tables: Iterable[pl.DataFrame], writer: Writer, skip_failures: bool = True
) -> Iterator[int]:
    for table in tables:
        writer.write(table)
        if writer.summary.failures and not skip_failures:
            raise UnreadablePhoto(writer.summary.failures[0])
        yield table["photo"].n_unique()
