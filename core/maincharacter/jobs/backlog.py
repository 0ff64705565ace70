"""Photos that wait for a worker, compressed, so that millions fit into little memory."""

import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, compress
from typing import NamedTuple

MAX_JOB_PHOTOS = 1024


class Entry(NamedTuple):
    """A photo's name, and its key in the archive."""

    name: str
    key: str


Job = list[Entry]


def pack(job: Job) -> bytes:
    return zlib.compress(json.dumps(job).encode(), level=1)


def unpack(packed: bytes) -> Job:
    return [Entry(*entry) for entry in json.loads(zlib.decompress(packed))]


class Backlog:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._packed: list[bytes] = []
        self._open: Job = []
        for entry in entries:
            self.add(entry)

    def __len__(self) -> int:
        return len(self._packed) * MAX_JOB_PHOTOS + len(self._open)

    def __iter__(self) -> Iterator[Entry]:
        return chain.from_iterable(self.jobs())

    def select(self, wanted: Iterable[bool]) -> "Backlog":
        return Backlog(compress(self, wanted))

    def add(self, entry: Entry) -> None:
        self._open.append(entry)
        if len(self._open) == MAX_JOB_PHOTOS:
            self._packed.append(pack(self._open))
            self._open = []

    def jobs(self, most: int = MAX_JOB_PHOTOS) -> Iterator[Job]:
        """All entries in order, as lists of up to `most`."""
        for entries in chain(map(unpack, self._packed), [self._open]):
            for start in range(0, len(entries), most):
                yield entries[start : start + most]
