"""A few costly results, kept between the App's requests."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Result = TypeVar("Result")


class Memory:
    """The latest `size` results. A request that comes twice at once computes only once."""

    def __init__(self, size: int) -> None:
        self.lock = threading.RLock()
        self._size = size
        self._results: OrderedDict[Hashable, Any] = OrderedDict()

    def once(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        with self.lock:
            result = self._results.pop(key) if key in self._results else compute()
            self._results[key] = result
            if len(self._results) > self._size:
                self._results.popitem(last=False)
            return result
