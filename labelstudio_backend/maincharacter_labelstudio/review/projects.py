"""Finding the project that photos belong in, and making it or bringing its settings up to date."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from maincharacter.errors import MainCharacterError
from maincharacter.photos.finding import Source, printable
from maincharacter.photos.identity import current_hash
from maincharacter_labelstudio.client.config import read_layout
from maincharacter_labelstudio.client.screen import INSTRUCTIONS, LABEL_CONFIG
from maincharacter_labelstudio.client.studio import Project, Studio
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.routes import is_blind

_MARK = "Set up by maincharacter."
DESCRIPTION = f"To label, choose Label All Tasks. {_MARK}"
# By their checksums, the texts of earlier releases. One that nobody edited gives way to today's.
_OUTDATED = {2352772851: LABEL_CONFIG, 3004699037: INSTRUCTIONS}
_TITLE_LENGTHS = range(3, 51)
_TITLES_KEPT, _TASKS_PROBED = 50, 20


@dataclass(frozen=True)
class Destination:
    """A project with the settings that it is to have. Nothing changes until it is opened.

    Attributes:
        existing: None if the project is yet to be made.
        annotators: how many each photo is served to; None leaves that as it is.
    """

    studio: Studio
    title: str
    existing: Project | None
    memory: Memory
    annotators: int | None = None

    def open(self) -> Project:
        wanted: dict[str, Any] = {"maximum_annotations": self.annotators} if self.annotators else {}
        if self.existing is None:
            with self.studio.api("create the project") as api:
                made = api.projects.create(
                    title=self.title,
                    description=DESCRIPTION,
                    label_config=self.memory.written_into(LABEL_CONFIG),
                    expert_instruction=INSTRUCTIONS,
                    show_instruction=True,
                    sampling="Sequential sampling",  # so that the route on each task stays true
                    **wanted,
                )
            return Project.of(made)
        project, config = self.existing, _current(self.existing.label_config)
        if config != project.label_config or self.memory != Memory.of(config):
            wanted["label_config"] = self.memory.written_into(config)
        if (instructions := _current(project.expert_instruction)) != project.expert_instruction:
            wanted |= {"expert_instruction": instructions, "show_instruction": True}
        if not wanted:
            return project
        with self.studio.api("store the project's settings") as api:
            api.projects.update(project.id, **wanted)
        return self.studio.project(project.id)


def destination(
    studio: Studio,
    title: str | None = None,
    project_id: int | None = None,
    paths: Sequence[str] = (),
    sources: Sequence[Source] = (),
    annotators: int | None = None,
    **options: Any,
) -> Destination:
    """The project of that id, or ours of that title, or else ours that holds these photos.

    Args:
        paths: where the `sources` were found.
        options: those of `Memory`. The project's own stand for any that are None.
    """
    if annotators is not None and annotators < 1:
        raise MainCharacterError(f"expected at least 1 annotator per photo, got {annotators}")
    if title is not None and len(title := title.strip()) not in _TITLE_LENGTHS:
        raise MainCharacterError(f"expected a title of 3 to 50 characters, got {title!r}")
    places = [Path(path).resolve() for path in paths]
    folders = [_title_of(place) for place in places if place == places[0] or place.is_dir()]
    if project_id is not None:
        existing: Project | None = studio.project(project_id)
    else:
        existing = _find(studio, [title] if title else folders, () if title else sources)
    memory = _remembered(studio, existing) if existing else Memory()
    titles = list(dict.fromkeys([*memory.titles, *filter(None, [title]), *folders]))
    memory = memory.updated(titles=titles[:_TITLES_KEPT], **options)
    read_layout(memory.written_into(existing.label_config if existing else LABEL_CONFIG))
    return Destination(
        studio, existing.title if existing else titles[0], existing, memory, annotators
    )


def _title_of(folder: Path) -> str:
    """Two folders named `photos` must not continue each other's project."""
    return f"{printable(folder.name)[:39]} ({zlib.crc32(bytes(folder)):08x})"


def _find(studio: Studio, titles: list[str], sources: Sequence[Source]) -> Project | None:
    projects = studio.projects()
    known = {project: _titles(project) for project in projects}
    ours = [project for project in projects if known[project] or _MARK in project.description]
    if any(project.title == titles[0] and project not in ours for project in projects):
        raise MainCharacterError(f"another project has the title {titles[0]!r}; choose a new one")
    fits = (
        [project for project in ours if project.title in titles]
        or [project for project in ours if not known[project].isdisjoint(titles)]
        or [project for project in ours if sources and _began_with(studio, project, sources)]
    )
    if len(fits) > 1:
        listed = " and ".join(f"{project.id} ({project.title})" for project in fits[:3])
        raise MainCharacterError(
            f"this could continue the projects {listed}; name one with --project, or give a new "
            "--title"
        )
    return fits[0] if fits else None


def _titles(project: Project) -> set[str]:
    try:
        return set(Memory.of(project.label_config).titles)
    except MainCharacterError:  # it must not block the other projects
        return set()


def _began_with(studio: Studio, project: Project, sources: Sequence[Source]) -> bool:
    """Whether most of its first photos are among these, as after a folder was renamed."""
    first = [task["data"] for task in islice(studio.tasks(project), _TASKS_PROBED)]
    names = {PurePosixPath(str(data.get("photo"))).name for data in first}
    found = {current_hash(s) for s in sources if PurePosixPath(s.name).name in names} - {None}
    return sum(str(data.get("content_hash")) in found for data in first) > len(first) / 2


def _remembered(studio: Studio, project: Project) -> Memory:
    """A project from before they had a memory shows its blind share in its tasks."""
    memory = Memory.of(project.label_config)
    if memory.titles or memory.blind is not None or _MARK not in project.description:
        return memory
    blind = [is_blind(task) for task in studio.tasks(project)]
    return memory.updated(blind=round(sum(blind) / len(blind), 2)) if any(blind) else memory


def _current(text: str) -> str:
    return _OUTDATED.get(zlib.crc32(text.strip().encode()), text)
