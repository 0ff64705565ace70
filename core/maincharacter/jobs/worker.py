"""What a worker does with a job, and what it needs to have the driver's engine."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import polars as pl

from maincharacter.base.parallel import Result, ordered_map, timed_batches
from maincharacter.detectors.face import FaceDetector
from maincharacter.detectors.pose import PoseDetector
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import MainCharacterError
from maincharacter.jobs.backlog import Backlog, Entry
from maincharacter.models.weights import cached_graph, default_checkpoint, graphs_in_use
from maincharacter.photos.archive import Archive
from maincharacter.photos.identity import current_hash

_BATCH_PHOTOS, _BATCH_SECONDS = 4096, 1.0

Task: TypeAlias = "Callable[[Worker, Iterable[Entry]], Iterable[pl.DataFrame]]"
# Gives a task's tables, in any order, and the bare entry of a photo that ends its worker.
Runner: TypeAlias = Callable[[Task, Backlog], Iterator[pl.DataFrame | Entry]]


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

    def detect(self, entries: Iterable[Entry]) -> Iterator[pl.DataFrame]:
        return self._engine.run(self._archive.source(*entry) for entry in entries)

    def measure(self, entries: Iterable[Entry], stored: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The rows of the `stored` detections, with all cues measured anew."""
        runs = stored["photo"].rle().struct.unnest().with_columns(end=pl.col("len").cum_sum())
        rows = {name: slice(end - size, end) for size, name, end in runs.iter_rows()}

        def measure(entry: Entry) -> Measurement:
            return self._engine.measure(self._archive.source(*entry), stored[rows[entry.name]])

        return map(self._engine.score, self._batches(measure, entries))

    def hashes(self, entries: Iterable[Entry]) -> Iterator[pl.DataFrame]:
        def hashed(entry: Entry) -> tuple[str, str | None]:
            return entry.name, current_hash(self._archive.source(*entry))

        for rows in self._batches(hashed, entries):
            yield pl.DataFrame(rows, {"photo": pl.String, "content_hash": pl.String}, orient="row")

    def run(self, task: Task, backlog: Backlog) -> Iterator[pl.DataFrame]:
        """The `Runner` of a single machine."""
        return iter(task(self, backlog))

    def _batches(
        self, work: Callable[[Entry], Result], entries: Iterable[Entry]
    ) -> Iterator[list[Result]]:
        return timed_batches(
            ordered_map(work, entries, self._threads), _BATCH_PHOTOS, _BATCH_SECONDS
        )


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
            theirs, ours = self.sample.row(0, named=True), own.row(0, named=True)
            name = next(n for n in theirs | ours if theirs.get(n, "none") != ours.get(n, "none"))
            raise MainCharacterError(
                f"its result would differ: {name} {ours.get(name)}, not {theirs.get(name)}. "
                "Install the same release of maincharacter on every machine."
            )
        return engine
