"""Streaming work over the cores with bounded memory."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_WORKER = 16  # so that one slow photo does not leave the other cores idle


def core_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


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
