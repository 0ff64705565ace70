"""Timing one call."""

import time
from collections.abc import Callable


def time_call(work: Callable[..., object], *arguments: object, **options: object) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start
