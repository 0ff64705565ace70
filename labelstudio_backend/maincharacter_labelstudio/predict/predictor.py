"""Predictions for tasks: what `serve`, `push`, `pull` and refits share."""

import hashlib
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
import polars as pl
from tqdm import tqdm

from maincharacter.base.parallel import core_count, ordered_map, timed_batches
from maincharacter.cues import CUE_VERSION
from maincharacter.engine import Engine, Measurement
from maincharacter.errors import UnreadablePhoto
from maincharacter.labels.label_studio import Json
from maincharacter.methods.profile import Profile
from maincharacter.photos import Source
from maincharacter.photos.pixels import open_photo
from maincharacter.table.scoring import rescore
from maincharacter.version import __version__
from maincharacter_labelstudio.client.config import Layout
from maincharacter_labelstudio.client.images import UPLOADS, Images
from maincharacter_labelstudio.client.studio import Studio
from maincharacter_labelstudio.predict.cache import MeasurementCache
from maincharacter_labelstudio.predict.history import History
from maincharacter_labelstudio.predict.regions import predictions
from maincharacter_labelstudio.review.reviews import stated_hash
from maincharacter_labelstudio.settings import STATE_VARIABLE

# An upload never changes, but the file behind any other reference may.
_UPLOAD_SECONDS, _OTHER_SECONDS = 30 * 24 * 3600, 3600
_FETCHES_PER_CORE = 3
_BATCH_PHOTOS = 1000


@dataclass(frozen=True)
class Model:
    profile: Profile
    version: str


class Predictor:
    """One loaded engine, and each project's active profile. It may serve many threads.

    Args:
        state: the folder for refits and cached measurements.
        images: by default from Label Studio and public servers.
    """

    def __init__(
        self,
        studio: Studio,
        engine: Engine,
        state: Path | None = None,
        images: Images | None = None,
    ) -> None:
        self.studio, self.engine = studio, engine
        self.state = state or default_state()
        self.base = self.model(engine.profile)
        self._images = images or Images(studio)
        columns = sorted(engine.tabulate([Measurement("sample")]).columns)
        scope = f"{__version__} {self.base.version} {studio.url} {columns}"
        self._cache = MeasurementCache(self.state, scope)
        self._workers = engine.workers or core_count()
        self._cores = threading.Semaphore(self._workers)

    def model(self, profile: Profile) -> Model:
        detector = self.engine.detector
        parts = f"{detector.name} {detector.weights} {CUE_VERSION} {profile.label}"
        digest = hashlib.sha256(parts.encode()).hexdigest()[:8]
        return Model(profile, f"maincharacter-{profile.method}-{digest}")

    def history(self, uid: str) -> History:
        return History(self.state, uid)

    def active(self, uid: str) -> Model:
        refitted = self.history(uid).active(self.base.version)
        return self.model(refitted) if refitted else self.base

    def measure(
        self, tasks: Iterable[Json], layout: Layout, deadline: float = math.inf
    ) -> Iterator[Measurement]:
        """A measurement per task, in order, named by the task's id. Bad images get an `error`.

        After `deadline`, by `time.monotonic`, only what is cached is given.
        """
        return ordered_map(
            lambda task: self._measure(task, layout, deadline),
            tasks,
            self._workers * _FETCHES_PER_CORE,
        )

    def predict(
        self, measured: Sequence[Measurement], layout: Layout, model: Model
    ) -> dict[int, Json]:
        """The predictions of the readable photos, by task id."""
        if not measured:
            return {}
        people = rescore(self.engine.tabulate(measured), model.profile)
        found = predictions(people, layout, model.version)
        return {int(name): prediction for name, prediction in found.items()}

    def measure_reviewed(
        self, tasks: Mapping[str, Json], layout: Layout, progress: bool = False
    ) -> pl.DataFrame:
        """The starting profile's people table, for tasks by photo name."""
        found = tqdm(
            self.measure(tasks.values(), layout),
            "Measuring",
            len(tasks),
            unit="photo",
            delay=1,
            disable=not progress,
        )
        # An upload may be a JPEG copy, while the labels carry the hash of the original.
        named = (
            replace(m, photo=name, content_hash=stated_hash(task) or m.content_hash)
            for (name, task), m in zip(tasks.items(), found, strict=True)
        )
        return pl.concat(map(self.engine.score, timed_batches(named, _BATCH_PHOTOS, math.inf)))

    def _measure(self, task: Json, layout: Layout, deadline: float) -> Measurement:
        name, reference = str(task["id"]), task["data"].get(layout.data_key)
        if not isinstance(reference, str):
            return Measurement(name, error=f"its data has no image under {layout.data_key!r}")
        if cached := self._cache.get(reference, name):
            return cached
        if time.monotonic() > deadline:
            return Measurement(name, error="left for the next request, since time ran out")
        try:
            source = Source(name, self._images.fetch(reference, task["id"]))
            _refuse_turned_webp(source)
        except UnreadablePhoto as error:
            return Measurement(name, error=str(error))
        with self._cores:
            found = self.engine.measure(source)
        if not found.error:
            lasting = reference.startswith(UPLOADS)
            self._cache.put(reference, found, _UPLOAD_SECONDS if lasting else _OTHER_SECONDS)
        return found


def default_state() -> Path:
    given = os.environ.get(STATE_VARIABLE)
    return Path(given) if given else platformdirs.user_data_path("maincharacter") / "label-studio"


def _refuse_turned_webp(source: Source) -> None:
    with open_photo(source) as photo:
        if photo.format == "WEBP" and photo.orientation > 1:
            raise UnreadablePhoto(
                "a WebP with EXIF rotation, which the editor shows unrotated, so boxes would be "
                "misplaced; import a JPEG copy, as setup does"
            )
