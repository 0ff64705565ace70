"""What a worker does with a job, and what it needs to have the driver's engine."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import polars as pl

from maincharacter.base.parallel import ordered_map
from maincharacter.detectors.face import FaceDetector
from maincharacter.detectors.pose import PoseDetector
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import MainCharacterError
from maincharacter.jobs.backlog import Backlog, Entry, Job
from maincharacter.jobs.batch import current_hash
from maincharacter.jobs.resumable import OTHER_COLUMNS, other_settings
from maincharacter.models.weights import cached_graph, default_checkpoint, graphs_in_use
from maincharacter.photos.archive import Archive

_LOCAL_JOB_PHOTOS = 64

Task: TypeAlias = "Callable[[Worker, Job], Any]"
# Gives each job's result, in any order, and the bare entry of a photo that ends its worker.
Runner: TypeAlias = Callable[[Task, Backlog], Iterator[Any]]


class Worker:
    """The engine is loaded once, by the first job that needs it."""

    def __init__(self, archive: Archive, load: Callable[[], Engine], threads: int | None) -> None:
        self._archive, self._load, self._threads = archive, load, threads
        archive.check()

    @cached_property
    def _engine(self) -> Engine:
        engine = self._load()
        engine.workers = self._threads
        return engine

    def detect(self, job: Job) -> pl.DataFrame:
        sources = (self._archive.source(entry.name, entry.key) for entry in job)
        return pl.concat(self._engine.run(sources))

    def hashes(self, job: Job) -> list[tuple[Entry, str | None]]:
        sources = (self._archive.source(entry.name, entry.key) for entry in job)
        return list(zip(job, ordered_map(current_hash, sources, self._threads), strict=True))

    def run(self, task: Task, backlog: Backlog) -> Iterator[Any]:
        """The `Runner` of a single machine."""
        return (task(self, job) for job in backlog.jobs(_LOCAL_JOB_PHOTOS))


def sample_of(engine: Engine) -> pl.DataFrame:
    return engine.score([Measurement("sample")])


@dataclass(frozen=True, repr=False)
class PortableEngine:
    """An engine with its model files, so that a worker neither chooses nor downloads anything."""

    settings: dict[str, Any]
    files: dict[str, bytes]
    sample: pl.DataFrame

    @classmethod
    def of(cls, engine: Engine, settings: Mapping[str, Any]) -> Self:
        """`settings` are the arguments that made `engine`."""
        files = {name: cached_graph(name, build) for name, build in list(graphs_in_use.items())}
        if isinstance(engine.detector, PoseDetector):
            named = settings.get("detector")
            model = default_checkpoint() if named in (None, "yolo") else Path(str(named))
            detector, files[model.name] = model.name, model.read_bytes()
        elif isinstance(engine.detector, FaceDetector):
            detector = "face"
        else:
            raise MainCharacterError("--ray works with pose models and the face detector only")
        resolved = {"detector": detector, "profile": engine.profile}
        return cls({**settings, **resolved}, files, sample_of(engine))

    def load(self) -> Engine:
        """For a worker's own process, since it changes the models folder."""
        with tempfile.TemporaryDirectory(prefix="maincharacter-") as folder:
            os.environ["MAINCHARACTER_MODELS"] = folder
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            detector = self.settings["detector"]
            model = Path(folder, detector) if detector in self.files else detector
            settings: dict[str, Any] = self.settings | {"detector": model}
            engine = Engine(**settings)
        own = sample_of(engine)
        if not own.equals(self.sample):
            reason = other_settings(own.row(0, named=True), self.sample, "version")
            raise MainCharacterError(
                f"its result would differ: {reason or OTHER_COLUMNS}. Install the same release of "
                "maincharacter on every machine."
            )
        return engine
