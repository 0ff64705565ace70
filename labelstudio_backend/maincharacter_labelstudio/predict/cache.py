"""Measurements of fetched images, kept on disk so that retries and refits need no pixels."""

import hashlib
import json
import logging
import sqlite3
import threading
import time
from pathlib import Path

import numpy as np

from maincharacter.base.files import naming_failures
from maincharacter.engine import Measurement
from maincharacter.errors import MainCharacterError

FORMAT_VERSION = 1
_log = logging.getLogger(__name__)


class MeasurementCache:
    """Threads and processes may share it. `scope` names all that a measurement depends on."""

    def __init__(self, folder: Path, scope: str) -> None:
        self._path, self._scope = folder / f"measurements-{FORMAT_VERSION}.sqlite3", scope
        self._lock = threading.Lock()
        with naming_failures(folder):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            self._database = sqlite3.connect(
                self._path, timeout=30, isolation_level=None, check_same_thread=False
            )
            self._database.executescript(
                """
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS found (key BLOB PRIMARY KEY, expires REAL, body TEXT);
                CREATE INDEX IF NOT EXISTS by_expiry ON found (expires);
                """
            )
        except sqlite3.Error as error:
            raise MainCharacterError(f"{self._path}: {error}; it is safe to delete") from error

    def get(self, reference: str, name: str) -> Measurement | None:
        rows = self._run(
            "SELECT body FROM found WHERE key = ? AND expires > ?",
            self._key(reference),
            time.time(),
        )
        if not rows:
            return None
        stored = json.loads(rows[0][0])
        cues = {cue: np.array(values) for cue, values in stored["cues"].items()}
        return Measurement(**stored | {"photo": name, "cues": cues})

    def put(self, reference: str, found: Measurement, seconds: float) -> None:
        body, now = json.dumps(vars(found), default=np.ndarray.tolist), time.time()
        self._run("DELETE FROM found WHERE expires <= ?", now)
        self._run("REPLACE INTO found VALUES (?, ?, ?)", self._key(reference), now + seconds, body)

    def _key(self, reference: str) -> bytes:
        return hashlib.sha256(json.dumps([self._scope, reference]).encode()).digest()

    def _run(self, statement: str, *values: object) -> list[tuple[str]]:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:  # a full disk costs speed, not predictions
            _log.warning("%s: %s", self._path, error)
            return []
