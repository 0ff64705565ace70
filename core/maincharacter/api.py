"""`recognize`: the one call that most Python users need."""

import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from maincharacter.detectors import Detector, load_detector
from maincharacter.engine import Engine
from maincharacter.errors import MainCharacterError
from maincharacter.jobs.job import run_columns
from maincharacter.methods.profile import ProfileLike
from maincharacter.models.downloads import models_folder
from maincharacter.photos import Source, find_photos

PhotoLike = str | os.PathLike[str] | NDArray[np.uint8] | Image.Image | bytes


def recognize(
    photos: PhotoLike | Iterable[PhotoLike],
    *,
    method: str | None = None,
    profile: ProfileLike = None,
    detector: str | os.PathLike[str] | None = None,
    keypoints: str | os.PathLike[str] | None = None,
    size: int | None = None,
    cues_for: str | Sequence[str] = (),
    workers: int | None = None,
    progress: bool = False,
) -> pl.DataFrame:
    """Find the main characters, and return the table that `maincharacter detect` writes.

    Args:
        photos: a file or folder, `(height, width, 3)` uint8 RGB pixels, a PIL image, encoded
            bytes, or several of these. Photos in memory are named `#0`, `#1`... by their position.
        progress: show a progress bar.

    The other arguments are those of `Engine`. A detector stays loaded between calls.
    """
    single = isinstance(photos, str | os.PathLike | bytes | Image.Image) or (
        isinstance(photos, np.ndarray) and photos.ndim < 4
    )
    given: list[Any] = [photos] if single else list(photos)  # type: ignore[arg-type]
    is_path = [isinstance(photo, str | os.PathLike) for photo in given]
    paths = [photo for photo, path in zip(given, is_path, strict=True) if path]
    sources = list(find_photos(paths))
    if paths and not sources:
        raise MainCharacterError(f"{paths[0]}: no photos found")
    sources += [
        Source(f"#{index}", given[index]) for index in np.flatnonzero(np.logical_not(is_path))
    ]

    chosen: str | os.PathLike[str] | Detector | None = detector
    if keypoints is None:
        file = Path(detector) if detector else None
        changed = file.stat().st_mtime_ns if file and file.is_file() else None
        chosen = _loaded(
            os.fspath(detector) if detector else None, size, (models_folder(), Path.cwd(), changed)
        )
    engine = Engine(method, profile, chosen, keypoints, size, cues_for, workers)
    engine.expect(sources)
    tables = []
    with tqdm(total=len(sources), unit="photo", disable=not progress) as bar:
        for table in engine.run(sources):
            tables.append(table)
            bar.update(table["photo"].n_unique())
    stamps = run_columns(engine, {"detector": detector}, len(sources))
    return (pl.concat(tables) if tables else engine.score([])).with_columns(stamps)


@lru_cache(maxsize=2)
def _loaded(detector: str | None, size: int | None, _origin: object) -> Detector:
    """`_origin` is only part of the cache's key: other files must load anew."""
    return load_detector(detector, size=size)
