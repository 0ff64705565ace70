"""The file that keeps vectors, so that each is computed once for all tables and datasets."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from maincharacter.base.arrays import Bools, Floats
from maincharacter.errors import MainCharacterError
from maincharacter.models.siglip import DIMENSIONS

_TABLE = "vectors_1"  # another model, or another way to cut, gets another table
_KEYS_PER_QUERY = 900
_NUMBER = np.dtype("<f4")


class VectorFile:
    """An SQLite file of vectors by their keys. Several programs may use it at once."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        default = platformdirs.user_cache_path("maincharacter") / "vectors.sqlite"
        self.path = Path(path or default)

    def has(self, keys: Sequence[str]) -> Bools:
        found = np.zeros(len(keys), bool)
        found[[row for row, _ in self._select("NULL", keys)]] = True
        return found

    def read(self, keys: Sequence[str]) -> tuple[Floats, Bools]:
        """`(n, 768)` vectors, and which of them are there. The others are zero."""
        vectors, found = np.zeros((len(keys), DIMENSIONS), np.float32), np.zeros(len(keys), bool)
        for row, stored in self._select("vector", keys):
            vectors[row], found[row] = np.frombuffer(stored, _NUMBER), True
        return vectors, found

    def write(self, vectors: Iterable[tuple[str, Floats]]) -> None:
        rows = [(key, vector.astype(_NUMBER).tobytes()) for key, vector in vectors]
        with self._opened() as file:
            file.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?)", rows)

    def _select(self, column: str, keys: Sequence[str]) -> Iterator[tuple[int, bytes]]:
        with self._opened() as file:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                query = (
                    f"SELECT key, {column} FROM {_TABLE} WHERE key IN ({','.join('?' * len(some))})"
                )
                found = dict(file.execute(query, some))
                yield from (
                    (row, found[key]) for row, key in enumerate(some, start) if key in found
                )

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=60)) as file, file:
                file.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (key TEXT PRIMARY KEY, vector)")
                yield file
        except (OSError, sqlite3.Error) as error:
            raise MainCharacterError(f"{self.path}: cannot keep vectors there: {error}") from error
