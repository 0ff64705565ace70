"""Streaming work over the cores with bounded memory."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from maincharacter.errors import MainCharacterError

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_WORKER = 16  # so that one slow photo does not leave the other cores idle


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise MainCharacterError(f"expected at least 1 worker, got {workers}")


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None = None
) -> Iterator[Result]:
    """`map` on threads, which takes items only a little ahead of the results."""
    workers = workers or core_count()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= workers * _QUEUED_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class _OneBlasThread:
    """While any thread is inside, numpy multiplies on one thread; more would only spin.

    threadpoolctl heeds only the thread that last set a limit, until that leaves a `with` block of
    its own. One thread may set our limit and another lift it, so each gives way at once.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit = self._libraries.limit(limits=1)
                with self._libraries.limit():
                    pass
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                with self._limit:  # leaving it restores the original limits
                    pass


one_blas_thread = _OneBlasThread()


def timed_batches(items: Iterable[Item], most: int, seconds: float) -> Iterator[list[Item]]:
    """Lists of up to `most` items, each cut short once it has taken `seconds` to fill."""
    batch: list[Item] = []
    deadline = time.monotonic() + seconds
    for item in items:
        batch.append(item)
        if len(batch) >= most or time.monotonic() >= deadline:
            yield batch
            batch, deadline = [], time.monotonic() + seconds
    if batch:
        yield batch
