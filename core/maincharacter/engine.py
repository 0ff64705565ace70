"""The engine: photos in, people tables out, one photo per core at a time."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import polars as pl

from maincharacter.base import columns
from maincharacter.base.parallel import check_workers, one_blas_thread, ordered_map, timed_batches
from maincharacter.cues import CUE_SETS, CUE_VERSION, cue_columns, get_cue_set
from maincharacter.cues.base import Cues, Values
from maincharacter.cues.geometry import as_stored
from maincharacter.detectors import Detector, load_detector
from maincharacter.detectors.base import Look
from maincharacter.detectors.looks import best_look
from maincharacter.detectors.openpose import KeypointFiles
from maincharacter.errors import MainCharacterError, UnreadablePhoto
from maincharacter.methods import get_method, method_names
from maincharacter.methods.profile import ProfileLike, choose_profile
from maincharacter.photos import Source
from maincharacter.photos.picture import Frame, framed
from maincharacter.photos.pixels import Photo, content_hash, opened
from maincharacter.table.columns import measured_columns, to_table
from maincharacter.table.scoring import rescore

_BATCH_PHOTOS, _BATCH_SECONDS = 256, 1.0
# How OpenCV, ONNX Runtime and its GPU providers say it.
_OUT_OF_MEMORY = re.compile("insufficient memory|failed to allocate|bad.alloc|out of memory", re.I)


@dataclass
class Measurement:
    """What the pixels of one photo gave: an `(candidates,)` array per cue, or an error."""

    photo: str
    content_hash: str | None = None
    error: str | None = None
    width: int | None = None
    height: int | None = None
    candidates: int | None = None
    cues: Values = field(default_factory=dict)


class Engine:
    """A loaded detector and a profile. One engine may serve many threads.

    Args:
        method: a name from `maincharacter.methods.METHODS`.
        profile: a `Profile`, or the path of one.
        detector: `yolo`, `face`, `openpose`, a `.pt` or `.onnx` file, or a loaded `Detector`.
        keypoints: a folder of OpenPose JSON files, in place of a detector.
        size: the longer side of the detector's input.
        cues_for: other methods whose costly cues to compute too, for later rescoring.
        workers: photos at a time; by default one per core.
    """

    def __init__(
        self,
        method: str | None = None,
        profile: ProfileLike = None,
        detector: str | os.PathLike[str] | Detector | None = None,
        keypoints: str | os.PathLike[str] | None = None,
        size: int | None = None,
        cues_for: str | Sequence[str] = (),
        workers: int | None = None,
    ) -> None:
        check_workers(workers)
        self.profile = choose_profile(method, profile)
        self.needed = {name for name in CUE_SETS if not get_cue_set(name).costly}
        for name in (self.profile.method, *method_names(cues_for)):
            self.needed.update(get_method(name).needs)
        if detector is None or isinstance(detector, str | os.PathLike):
            detector = load_detector(detector, keypoints, size)
        self.detector = detector
        self.profile.check_detector(detector.name)
        self.workers = workers
        self._cue_sets = [
            cue_set
            for cue_set in map(get_cue_set, CUE_SETS)
            if cue_set.is_free or cue_set.name in self.needed
        ]
        for cue_set in self._cue_sets:
            if cue_set.prepare:
                cue_set.prepare()
        cv2.setNumThreads(1)

    def run(self, sources: Iterable[Source]) -> Iterator[pl.DataFrame]:
        """Tables of whole photos, in the order given, about one a second. Names must be unique."""
        measurements = ordered_map(self.measure, sources, self.workers)
        return map(self.score, timed_batches(measurements, _BATCH_PHOTOS, _BATCH_SECONDS))

    def expect(self, sources: Iterable[Source]) -> None:
        """Announce all photos of a run, which keypoint files need to tell equal stems apart."""
        if isinstance(self.detector, KeypointFiles):
            self.detector.expect([source.name for source in sources])

    def measure(self, source: Source, candidates: pl.DataFrame | None = None) -> Measurement:
        """Detect and measure one photo. A bad photo gives a measurement with an `error`.

        Given all of the photo's stored `candidates`, it measures those and detects nothing.
        """
        found = Measurement(source.name)
        try:
            with opened(source) as data, one_blas_thread:
                found.content_hash = content_hash(data)
                photo = Photo(source.name, data)
                cues = self._cues(photo, None if candidates is None else Cues(candidates))
        except UnreadablePhoto as error:
            found.error = " ".join(str(error).split())
        except MainCharacterError:
            raise
        except Exception as error:  # the errors of the runtime and of OpenCV share no base class
            found.error = _cause(error)
        else:
            found.width, found.height, found.cues = photo.width, photo.height, cues
            found.candidates = len(cues.get("confidence", ()))
        return found

    def score(self, measurements: Sequence[Measurement]) -> pl.DataFrame:
        """The people table of measured photos. Its columns depend only on the engine's settings."""
        return rescore(self.tabulate(measurements), self.profile)

    def tabulate(self, measurements: Sequence[Measurement]) -> pl.DataFrame:
        """The measured columns alone, which `rescore` takes."""
        described = columns.RESULT | measured_columns(cue_set.name for cue_set in self._cue_sets)
        about = ("photo", "error", *columns.PHOTO)
        photos = pl.DataFrame(
            {name: [getattr(found, name) for found in measurements] for name in about},
            {name: described[name].dtype for name in about},
        )
        sizes = np.array([found.candidates or 1 for found in measurements], dtype=np.int64)
        ends = np.cumsum(sizes)
        cues = [name for cue_set in self._cue_sets for name in cue_columns(cue_set)]
        values: Values = {
            name: np.full(sizes.sum(), "", object)
            if described[name].dtype == pl.String
            else np.full(sizes.sum(), np.nan)
            for name in ("person", *cues)
        }
        for found, start, end in zip(measurements, ends - sizes, ends, strict=True):
            for name, array in found.cues.items():
                values[name][start:end] = array
        return (
            photos[np.repeat(np.arange(len(sizes)), sizes)]
            .hstack(to_table(values, described))
            .with_columns(
                detector=pl.lit(self.detector.name),
                detector_kind=pl.lit(self.detector.kind),
                weights=pl.lit(self.detector.weights),
                cue_version=pl.lit(CUE_VERSION, pl.Int64),
            )
        )

    def _cues(self, photo: Photo, stored: Cues | None) -> Values:
        look = _stored_look(photo, stored) if stored else best_look(self.detector, photo)
        look = replace(look, people=as_stored(look.people))
        if not (count := len(look.people)):
            photo.at_least(1)  # keypoint files read no pixels, yet a broken photo must show as one
            return {}
        values: Values = {"person": np.arange(1, count + 1)}
        # Costly sets come last, since they may decode the photo again at a larger size.
        for cue_set in sorted(self._cue_sets, key=lambda cue_set: cue_set.costly):
            if cue_set.name in self.needed or (cue_set.is_free and cue_set.is_free(look)):
                stamp = cue_set.stamp(self.profile.parameters)
                values[cue_set.stamp_column] = np.full(count, stamp, object)
                values |= cue_set.measure(look, self.profile.parameters)
            elif stored and cue_set.stamp_column in stored.table:
                values |= {name: stored.table[name].to_numpy() for name in cue_columns(cue_set)}
        return values


def _stored_look(photo: Photo, stored: Cues) -> Look:
    frame = Frame(stored.frame.rectangle[0], stored.frame.turned[0])  # type: ignore[index]
    return Look(framed(photo, frame), stored.upright.people)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return "memory ran out while processing it: try fewer --workers, or a smaller --size"
    return "cannot process: " + " ".join(f"{type(error).__name__}: {error}".split())
