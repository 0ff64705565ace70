"""Which photos a project holds already, wherever they are now and whatever they are called."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import polars as pl
from tqdm import tqdm

from maincharacter.base.arrays import Floats
from maincharacter.base.parallel import ordered_map
from maincharacter.errors import UnreadablePhoto
from maincharacter.labels.label_studio import Json
from maincharacter.photos.finding import Source, printable
from maincharacter.photos.identity import compare, current_hash
from maincharacter.photos.pixels import open_photo
from maincharacter_labelstudio.client.images import UPLOADS, Images
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.review.reviews import stated_hash
from maincharacter_labelstudio.tally import Tally

_SKETCH_SIDE = 64
_SAME_SHAPE, _SAME_SKETCH = 0.01, 0.12  # the largest differences, in shares and in spreads


@dataclass
class Holdings:
    """The photos that were found, set against a project's tasks.

    Attributes:
        routes: of the photos that it holds, by their names now.
        names: for a new photo whose name another task has, a longer one.
        edits: by task id, the data of each task that must follow its photo.
    """

    routes: dict[str, str] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    edits: dict[int, Json] = field(default_factory=dict)

    def follow(self, studio: Studio, progress: bool = False) -> None:
        shown = tqdm(self.edits.items(), "Updating", unit="task", delay=1, disable=not progress)
        for task, data in shown:
            studio.call("PATCH", f"/api/tasks/{task}/", f"update task {task}", json={"data": data})


def holdings(images: Images, project: Project, sources: Sequence[Source], tally: Tally) -> Holdings:
    """A task stays with its photo when that is moved or saved anew. Nothing is changed yet."""
    studio, key, result = images.studio, project.layout.data_key, Holdings()
    tasks: dict[str, Json] = {}
    for task in filter(stated_hash, studio.tasks(project)):
        name = str(task["data"].get("photo"))
        tasks[f"{name} (task {task['id']})" if name in tasks else name] = task
    stored = {name: stated_hash(task) for name, task in tasks.items()}
    by_name = {source.name: source for source in sources}
    found = hashes([source for source in sources if source.name in stored])
    found = {name: digest or stored[name] for name, digest in found.items()}
    if found != stored:  # only then can any of the others be a photo that has moved
        found |= hashes([source for source in sources if source.name not in stored])
    changes = compare(as_table(stored), as_table(found))
    gone, present = set(changes.gone), {digest: name for name, digest in found.items()}

    for old, task in tasks.items():
        data, name = dict(task["data"]), changes.moved.get(old) or changes.changed.get(old, old)
        try:
            is_other = old in changes.changed and not _shows(images, task, key, by_name[name])
        except UnreadablePhoto as error:  # adding it might double it
            result.routes[name] = str(data.get("route"))
            tally.failed[name] = f"has changed, and cannot be compared with its task: {error}"
            continue
        if is_other:
            result.names[name] = _with_folder(by_name[name])
            tally.remarks[name] = f"task {task['id']} has another picture of this name, and stays"
        elif old not in gone:
            result.routes[name] = str(data.get("route"))
            tally.counts["there before"] += 1
            if old in changes.changed:
                data["content_hash"] = found[name]
                tally.remarks[name] = "saved anew; its task and reviews stay"
            if not f"/{data.get('photo')}".endswith(f"/{name}"):
                data["photo"] = name
        elif twin := present.get(stored[old]):
            tally.remarks[twin] = f"task {task['id']} shows it too, under the name {old}"
        if str(data.get(key)).startswith(UPLOADS):  # the editor cannot load it from a sub-path
            data[key] = studio.prefix + data[key]
        if data != task["data"]:
            result.edits[task["id"]] = data
    return result


def hashes(sources: Sequence[Source]) -> dict[str, str | None]:
    return dict(zip((s.name for s in sources), ordered_map(current_hash, sources), strict=True))


def as_table(hashed: dict[str, str | None]) -> pl.DataFrame:
    schema = {"photo": pl.String, "content_hash": pl.String}
    return pl.DataFrame(list(hashed.items()), schema, orient="row")


def _with_folder(source: Source) -> str:
    if not isinstance(source.content, Path):
        return source.name
    depth = len(PurePosixPath(source.name).parts)
    return printable("/".join(source.content.parts[1:][-depth - 1 :]))


def _shows(images: Images, task: Json, key: str, source: Source) -> bool:
    """Whether a task's boxes fit this file. Cameras reuse names, so the name cannot tell."""
    (shape, sketch), (new_shape, new_sketch) = _sketch(images.of_task(task, key)), _sketch(source)
    difference = np.abs(sketch - new_sketch).mean()
    return abs(shape / new_shape - 1) < _SAME_SHAPE and bool(difference < _SAME_SKETCH)


def _sketch(source: Source) -> tuple[float, Floats]:
    """A photo's proportions, and a small grey copy without its brightness and contrast."""
    with open_photo(source) as photo:
        pixels, size = photo.view(8 * _SKETCH_SIDE), (_SKETCH_SIDE, _SKETCH_SIDE)
        grey = np.mean(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), axis=2)
        return photo.width / photo.height, (grey - grey.mean()) / (grey.std() + 1)
