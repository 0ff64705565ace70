"""Counting the attempts that never finished, to find a photo that kills its worker."""

from collections.abc import Hashable


class Attempts:
    """Runs as a Ray actor, which outlives the workers. This module keeps its process small."""

    def __init__(self) -> None:
        self._unfinished: dict[Hashable, int] = {}

    def begin(self, work: Hashable) -> int:
        """How many workers have died at this work before."""
        before = self._unfinished.get(work, 0)
        self._unfinished[work] = before + 1
        return before

    def finish(self, work: Hashable) -> None:
        self._unfinished.pop(work, None)
