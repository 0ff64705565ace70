"""Predictions for tasks: what `serve`, `push`, `pull` and refits share."""

import hashlib
import json
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import platformdirs
import polars as pl
from tqdm import tqdm

from maincharacter.base.parallel import core_count, ordered_map, timed_batches
from maincharacter.cues import CUE_VERSION, get_cue_set
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import UnreadablePhoto
from maincharacter.labels.label_studio import Json, own_path
from maincharacter.methods.profile import Profile
from maincharacter.photos import Source
from maincharacter.version import __version__
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.images import UPLOADS, Images
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.cache import MeasurementCache
from maincharacter_labelstudio.predict.history import History, lineage
from maincharacter_labelstudio.predict.regions import predictions
from maincharacter_labelstudio.review.memory import Memory
from maincharacter_labelstudio.review.reviews import stated_hash
from maincharacter_labelstudio.settings import STATE_VARIABLE

# An upload never changes, but the file behind any other reference may.
_UPLOAD_SECONDS, _OTHER_SECONDS = 30 * 24 * 3600, 3600
_FETCHES_PER_CORE = 3
_BATCH_PHOTOS = 250


@dataclass(frozen=True)
class Model:
    """`lineage` names its detector and settings, but not the release, so refits outlast one."""

    profile: Profile
    version: str
    lineage: str

    @property
    def caveat(self) -> str | None:
        if self.profile.model in (None, self.profile.fitted_on(None).model):
            return None
        return f"Its profile was fitted on an earlier model of {self.profile.method}: fit it again."


@dataclass(frozen=True)
class _Meter:
    """An engine, and all that its measurements depend on. Most parameters are not among that."""

    engine: Engine
    scope: str

    def key(self, reference: str) -> str:
        return hashlib.sha256(json.dumps([self.scope, own_path(reference)]).encode()).hexdigest()


class Predictor:
    """One loaded detector, and each project's active profile. It may serve many threads.

    Args:
        state: the folder for refits and cached measurements.
        images: by default from Label Studio and public servers.
        follows_projects: whether a profile that a project remembers goes before the engine's.
    """

    def __init__(
        self,
        studio: Studio,
        engine: Engine,
        state: Path | None = None,
        images: Images | None = None,
        follows_projects: bool = False,
    ) -> None:
        self.studio, self.engine, self.follows_projects = studio, engine, follows_projects
        self.state, self.images = state or default_state(), images or Images(studio)
        self.base = self.model(engine.profile)
        self._cache = MeasurementCache(self.state)
        self._meter = lru_cache(maxsize=16)(self._new_meter)
        self._workers = engine.workers or core_count()
        self._cores = threading.Semaphore(self._workers)

    def model(self, profile: Profile) -> Model:
        detector = self.engine.detector
        profile.check_detector(detector.name)
        parts = f"{detector.name} {detector.weights} {CUE_VERSION} {profile.label}"
        digest = hashlib.sha256(parts.encode()).hexdigest()[:8]
        return Model(
            profile, f"maincharacter-{profile.method}-{digest}", lineage(detector, profile)
        )

    def history(self, uid: str) -> History:
        return History(self.state, uid)

    def start(self, config: str = "") -> Model:
        """The model of the project with this labelling config, before any refit."""
        memory = Memory.of(config) if self.follows_projects else Memory()
        return self.model(memory.chosen_profile()) if memory.method else self.base

    def active(self, uid: str, config: str = "") -> Model:
        refitted = self.history(uid).active((start := self.start(config)).lineage)
        return self.model(refitted) if refitted else start

    def measure(
        self, tasks: Iterable[Json], layout: Layout, model: Model, deadline: float = math.inf
    ) -> Iterator[Measurement]:
        """A measurement per task, in order, named by the task's id. Bad images get an `error`.

        After `deadline`, by `time.monotonic`, only what is cached is given.
        """
        meter = self._meter(model.profile.label)
        return ordered_map(
            lambda task: self._measure(task, layout, meter, deadline),
            tasks,
            self._workers * _FETCHES_PER_CORE,
        )

    def remember(self, files: Mapping[str, bytes], model: Model) -> None:
        """Measure the files of these image references, so that they need never be fetched."""
        meter = self._meter(model.profile.label)
        sources = [Source(reference, content) for reference, content in files.items()]
        list(ordered_map(lambda s: self._measure_anew(s, s.name, meter), sources, self._workers))

    def predict(
        self, measured: Sequence[Measurement], layout: Layout, model: Model
    ) -> dict[int, Json]:
        """The predictions of the readable photos, by task id."""
        if not measured:
            return {}
        people = self._meter(model.profile.label).engine.score(measured)
        found = predictions(people, layout, model.profile, model.version)
        return {int(name): prediction for name, prediction in found.items()}

    def measure_reviewed(
        self, tasks: Mapping[str, Json], layout: Layout, model: Model, progress: bool = False
    ) -> Iterator[pl.DataFrame]:
        """The people table of tasks by photo name, in parts."""
        found = tqdm(
            self.measure(tasks.values(), layout, model),
            "Measuring",
            len(tasks),
            unit="photo",
            delay=1,
            disable=not progress,
        )
        # An upload is a copy, while the labels carry the hash of the original.
        named = (
            replace(m, photo=name, content_hash=stated_hash(task) or m.content_hash)
            for (name, task), m in zip(tasks.items(), found, strict=True)
        )
        score = self._meter(model.profile.label).engine.score
        return map(score, timed_batches(named, _BATCH_PHOTOS, math.inf))

    def _new_meter(self, label: str) -> _Meter:
        engine, detector = self.engine, self.engine.detector
        if label != engine.profile.label:
            engine = Engine(profile=Profile.from_label(label), detector=detector)
        stamps = sorted(
            get_cue_set(name).stamp(engine.profile.parameters) for name in engine.needed
        )
        columns = sorted(engine.tabulate([Measurement("sample")]).columns)
        scope = (__version__, detector.name, detector.weights, stamps, columns, self.studio.url)
        return _Meter(engine, hashlib.sha256(repr(scope).encode()).hexdigest())

    def _measure(self, task: Json, layout: Layout, meter: _Meter, deadline: float) -> Measurement:
        name, reference = str(task["id"]), str(task["data"].get(layout.data_key))
        if cached := self._cache.get(meter.key(reference), name):
            return cached
        if time.monotonic() > deadline:
            return Measurement(name, error="left for the next request, since time ran out")
        try:
            return self._measure_anew(self.images.of_task(task, layout.data_key), reference, meter)
        except UnreadablePhoto as error:
            return Measurement(name, error=str(error))

    def _measure_anew(self, source: Source, reference: str, meter: _Meter) -> Measurement:
        with self._cores:
            found = meter.engine.measure(source)
        if not found.error:
            lasting = own_path(reference).startswith(UPLOADS)
            self._cache.put(
                meter.key(reference), found, _UPLOAD_SECONDS if lasting else _OTHER_SECONDS
            )
        return found


def default_state() -> Path:
    given = os.environ.get(STATE_VARIABLE)
    return Path(given) if given else platformdirs.user_data_path("maincharacter") / "label-studio"
