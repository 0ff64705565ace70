"""Measurements of fetched images, kept on disk so that retries and refits need no pixels."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import diskcache
import numpy as np

from maincharacter.engine import Measurement
from maincharacter.errors import MainCharacterError

MAX_BYTES = 4 << 30
_FAILURES = (OSError, sqlite3.Error, diskcache.Timeout)
_log = logging.getLogger(__name__)


class MeasurementCache:
    """Threads and processes may share it. Keys and values are text, so nothing is pickled."""

    def __init__(self, state: Path) -> None:
        self._folder = state / "measurements"
        try:
            self._cache = diskcache.Cache(self._folder, size_limit=MAX_BYTES)
        except _FAILURES as error:
            raise MainCharacterError(f"{self._folder}: {error}; it is safe to delete") from error

    def get(self, key: str, name: str) -> Measurement | None:
        body = None
        with self._forgiving():
            body = self._cache.get(key)
        if body is None:
            return None
        stored = json.loads(body)
        cues = {cue: np.array(values) for cue, values in stored["cues"].items()}
        return Measurement(**stored | {"photo": name, "cues": cues})

    def put(self, key: str, found: Measurement, seconds: float) -> None:
        with self._forgiving():
            self._cache.set(key, json.dumps(vars(found), default=np.ndarray.tolist), seconds)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """A full disk costs speed, not predictions."""
        try:
            yield
        except _FAILURES as error:
            _log.warning("%s: %s", self._folder, error)
