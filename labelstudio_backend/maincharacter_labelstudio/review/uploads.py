"""Adding photos to a project: what `setup` and the FiftyOne plugin share."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from PIL import Image

from maincharacter.base.parallel import ordered_map
from maincharacter.errors import UnreadablePhoto
from maincharacter.labels.label_studio import Json
from maincharacter.labels.sampling import BLIND, PRE_ANNOTATED
from maincharacter.photos import Source
from maincharacter.photos.identity import current_hash
from maincharacter.photos.pixels import Photo, content_hash, opened
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.metadata import stripped
from maincharacter_labelstudio.review.reviews import stated_hash
from maincharacter_labelstudio.review.routes import is_blind, selection_of
from maincharacter_labelstudio.tally import Tally

MAX_ORIGINAL_BYTES = 20 << 20
COPY_SIDE = 4096
_SHOWN_AS_IS = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp"}
_BATCH_FILES, _BATCH_BYTES = 50, 20 << 20  # Label Studio takes 100 files and 250 MB at a time


@dataclass(frozen=True)
class Entry:
    """A task to be. `data` is stored with it, and `prediction` too unless its route is blind."""

    source: Source
    route: str
    data: Json = field(default_factory=dict)
    prediction: Json | None = None


@dataclass(frozen=True)
class _Upload:
    entry: Entry
    content_hash: str
    suffix: str
    content: bytes


def adding_tasks(
    studio: Studio,
    project: Project,
    entries: Sequence[Entry],
    tally: Tally,
    known_by: str | None = None,
    uploaded: Callable[[dict[str, bytes]], None] | None = None,
) -> Iterator[int]:
    """Upload the entries in order, and yield how many each step dealt with.

    Args:
        known_by: the key of the task data that tells whether an entry is there already.
        uploaded: gets the files of each batch, by the references that their tasks have.
    """
    tasks = list(studio.tasks(project))
    to_do = _lacking(tasks, entries, known_by, tally) if known_by else entries
    if len(to_do) < len(entries):
        yield len(entries) - len(to_do)
    blind = {stated_hash(task): is_blind(task) for task in tasks}
    prepare = partial(_prepare, keep_metadata=Memory.of(project.label_config).keep_metadata)
    batch: list[_Upload] = []
    for number, (entry, upload) in enumerate(
        zip(to_do, ordered_map(prepare, to_do), strict=True), 1
    ):
        if isinstance(upload, UnreadablePhoto):
            tally.failed[entry.source.name] = str(upload)
        else:
            batch.append(_shown_like_its_copies(upload, blind))
        is_full = len(batch) == _BATCH_FILES or sum(len(u.content) for u in batch) > _BATCH_BYTES
        if batch and (is_full or number == len(to_do)):
            files = _import(studio, project, batch)
            tally.counts.update(upload.entry.route for upload in batch)
            batch = []
            if uploaded:
                uploaded(files)
        yield 1


def _lacking(tasks: list[Json], entries: Sequence[Entry], key: str, tally: Tally) -> list[Entry]:
    present, lacking = {str(task["data"].get(key)): stated_hash(task) for task in tasks}, []
    for entry in entries:
        if (known := _data(entry)[key]) not in present:
            lacking.append(entry)
            continue
        tally.counts["there before"] += 1
        if current_hash(entry.source) not in (None, present[known]):
            tally.remarks[entry.source.name] = "has changed; its task keeps the earlier picture"
    return lacking


def _shown_like_its_copies(upload: _Upload, blind: dict[str | None, bool]) -> _Upload:
    """Nobody is blind to a photo whose copy they have seen with its boxes."""
    is_withheld = blind.setdefault(upload.content_hash, is_blind({"data": _data(upload.entry)}))
    route = f"{selection_of(upload.entry.route)} {BLIND if is_withheld else PRE_ANNOTATED}"
    return replace(upload, entry=replace(upload.entry, route=route))


def _data(entry: Entry) -> Json:
    return {"photo": entry.source.name, "route": entry.route, **entry.data}


def _prepare(entry: Entry, keep_metadata: bool) -> _Upload | UnreadablePhoto:
    """The photo's own file if every browser shows it as we see it, and else an upright JPEG."""
    try:
        with opened(entry.source) as data:
            digest, photo = content_hash(data), Photo(entry.source.name, data)
            suffix = _SHOWN_AS_IS.get(photo.format or "")
            if suffix and not isinstance(data, Image.Image):
                is_upright = photo.orientation == 1 or suffix == ".jpg"
                if is_upright and data.seek(0, io.SEEK_END) <= MAX_ORIGINAL_BYTES:
                    photo.at_least(1)  # a damaged file fails here, not in front of an annotator
                    data.seek(0)
                    content = data.read()
                    if not keep_metadata:
                        content = stripped(content, suffix, photo.orientation)
                    return _Upload(entry, digest, suffix, content)
            pixels = photo.view(min(COPY_SIDE, max(photo.width, photo.height)))
    except UnreadablePhoto as error:
        return error
    copy = io.BytesIO()
    Image.fromarray(pixels).save(copy, "JPEG", quality=92)
    return _Upload(entry, digest, ".jpg", copy.getvalue())


def _import(studio: Studio, project: Project, batch: list[_Upload]) -> dict[str, bytes]:
    """Files first, then their tasks in one call: a crash leaves no task half made."""
    uploads = {_file_name(number, upload): upload for number, upload in enumerate(batch)}
    files = {name: (name, upload.content) for name, upload in uploads.items()}
    ids = studio.imported(project, "upload the photos", False, files=files)["file_upload_ids"]
    with studio.api("find the uploads") as api:
        # This path serves an upload from cloud storage too.
        references = {
            PurePosixPath(stored.file).name.partition("-")[2]: f"{studio.prefix}/data/{stored.file}"
            for stored in api.files.list(project.id, ids=str(ids))
        }
    tasks = []
    for name, upload in uploads.items():
        about = {project.layout.data_key: references[name], "content_hash": upload.content_hash}
        task: Json = {"data": about | _data(upload.entry)}
        if upload.entry.prediction and not is_blind(task):
            task["predictions"] = [upload.entry.prediction]
        tasks.append(task)
    studio.imported(project, "create the tasks", True, json=tasks)
    return {references[name]: upload.content for name, upload in uploads.items()}


def _file_name(number: int, upload: _Upload) -> str:
    """Unique in its batch, and plain and short enough for Label Studio to keep it as it is."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(upload.entry.source.name).stem)
    return f"{number}-{stem[:40]}{upload.suffix}"
