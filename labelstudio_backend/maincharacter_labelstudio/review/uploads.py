"""Creating a project and adding photos to it: what `setup` and the FiftyOne plugin share."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from PIL import Image

from maincharacter.base.parallel import ordered_map
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.labels.label_studio import Json
from maincharacter.photos import Source
from maincharacter.photos.identity import current_hash
from maincharacter.photos.pixels import Photo, content_hash, opened
from maincharacter_labelstudio.client.config import INSTRUCTIONS, LABEL_CONFIG, Layout
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.review.routes import is_blind
from maincharacter_labelstudio.tally import Tally

DESCRIPTION = "Main and side characters. Set up by maincharacter."
MAX_ORIGINAL_BYTES = 20 << 20
COPY_SIDE = 4096
_SHOWN_AS_IS = {"JPEG": ".jpg", "MPO": ".jpg", "PNG": ".png", "WEBP": ".webp"}
_BATCH_FILES, _BATCH_BYTES = 50, 20 << 20  # Label Studio takes 100 files and 250 MB at a time
_TITLE_LENGTHS = range(3, 51)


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


def open_project(studio: Studio, title: str) -> Project:
    """Our project of that title, which is created if there is none.

    Tasks are served in the order of import, so that the route written on each stays true.
    """
    if len(title.strip()) not in _TITLE_LENGTHS:
        raise MainCharacterError(f"expected a title of 3 to 50 characters, got {title!r}")
    namesakes = [project for project in studio.projects() if project.title == title.strip()]
    if len(namesakes) > 1 or any(DESCRIPTION not in p.description for p in namesakes):
        raise MainCharacterError(f"another project has the title {title!r}; choose a new one")
    if namesakes:
        return namesakes[0]
    with studio.api("create the project") as api:
        created = api.projects.create(
            title=title,
            description=DESCRIPTION,
            label_config=LABEL_CONFIG,
            expert_instruction=INSTRUCTIONS,
            sampling="Sequential sampling",
        )
        return Project.of(created)


def set_annotators(studio: Studio, project: Project, count: int | None) -> None:
    """Have each photo served to `count` annotators. None leaves the setting as it is."""
    if count is None:
        return
    if count < 1:
        raise MainCharacterError(f"expected at least 1 annotator per photo, got {count}")
    with studio.api("set the annotators per photo") as api:
        api.projects.update(project.id, maximum_annotations=count)


def adding_tasks(
    studio: Studio,
    project: Project,
    entries: Sequence[Entry],
    tally: Tally,
    known_by: str = "photo",
) -> Iterator[int]:
    """Upload the entries that the project lacks, in order, so that a rerun continues.

    It yields how many entries each step dealt with.

    Args:
        known_by: the key of the task data that tells whether an entry is there.
    """
    layout, to_do = project.layout, []
    present = {task["data"].get(known_by): task["data"] for task in studio.tasks(project)}
    for entry in entries:
        if (stored := present.get(_data(entry)[known_by])) is None:
            to_do.append(entry)
        elif current_hash(entry.source) in (None, stored.get("content_hash")):
            tally.counts["there before"] += 1
        else:
            raise MainCharacterError(
                f"project {project.id} has another photo named {entry.source.name}, or the photo "
                "has changed since; choose a new title"
            )
    batch: list[_Upload] = []
    if len(to_do) < len(entries):
        yield len(entries) - len(to_do)
    for number, (entry, upload) in enumerate(
        zip(to_do, ordered_map(_prepare, to_do), strict=True), 1
    ):
        if isinstance(upload, UnreadablePhoto):
            tally.failed[entry.source.name] = str(upload)
        else:
            batch.append(upload)
        is_full = len(batch) == _BATCH_FILES or sum(len(u.content) for u in batch) > _BATCH_BYTES
        if batch and (is_full or number == len(to_do)):
            _import(studio, project, layout, batch)
            tally.counts.update(upload.entry.route for upload in batch)
            batch = []
        yield 1


def _data(entry: Entry) -> Json:
    return {"photo": entry.source.name, "route": entry.route, **entry.data}


def _prepare(entry: Entry) -> _Upload | UnreadablePhoto:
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
                    return _Upload(entry, digest, suffix, data.read())
            pixels = photo.view(min(COPY_SIDE, max(photo.width, photo.height)))
    except UnreadablePhoto as error:
        return error
    copy = io.BytesIO()
    Image.fromarray(pixels).save(copy, "JPEG", quality=92)
    return _Upload(entry, digest, ".jpg", copy.getvalue())


def _import(studio: Studio, project: Project, layout: Layout, batch: list[_Upload]) -> None:
    """Files first, then their tasks in one call: a crash leaves no task half made."""
    files = {
        str(number): (_file_name(number, upload), upload.content)
        for number, upload in enumerate(batch)
    }
    path = f"/api/projects/{project.id}/import?commit_to_project=false"
    response = studio.post(path, "upload the photos", files=files)
    if not response.is_success:
        raise MainCharacterError(f"Label Studio refuses the photos: {response.text[:300]}")
    with studio.api("create the tasks") as api:
        ids = str(response.json()["file_upload_ids"])
        stored = {
            PurePosixPath(upload.file).name.partition("-")[2]: f"/data/{upload.file}"
            for upload in api.files.list(project.id, ids=ids)
        }
        tasks = []
        for (name, _), upload in zip(files.values(), batch, strict=True):
            about = {layout.data_key: stored[name], "content_hash": upload.content_hash}
            task: Json = {"data": about | _data(upload.entry)}
            if upload.entry.prediction and not is_blind(task):
                task["predictions"] = [upload.entry.prediction]
            tasks.append(task)
        api.projects.import_tasks(project.id, request=tasks)  # type: ignore[arg-type]


def _file_name(number: int, upload: _Upload) -> str:
    """Unique in its batch, and plain and short enough for Label Studio to keep it as it is."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(upload.entry.source.name).stem)
    return f"{number}-{stem[:40]}{upload.suffix}"
