"""Array type names, and reductions over the people of each photo."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


class Groups:
    """Consecutive runs of rows, one run per photo.

    Reductions take `(rows, ...)` values and give every row the result of its own photo.
    """

    def __init__(self, sizes: Ints) -> None:
        self.sizes = np.asarray(sizes, dtype=np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.photo = np.repeat(np.arange(len(self.sizes)), self.sizes)

    def max(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)[self.photo]

    def sum(self, values: Floats | Bools) -> Floats:
        return np.add.reduceat(values, self.starts, dtype=np.float64)[self.photo]

    def any(self, values: Bools) -> Bools:
        return self.max(values)

    def relative(self, values: Floats) -> Floats:
        """Non-negative values over their photo's maximum; 0 where all are 0."""
        return ratio(values, self.max(values))

    def rank(self, values: Floats) -> Ints:
        """0 for a photo's highest value, 1 for the next; ties go to the earlier row."""
        rank = np.empty(len(values), dtype=np.int64)
        rank[np.lexsort((-values, self.photo))] = np.arange(len(values)) - self.starts[self.photo]
        return rank

    def blocks(self, cells: int = 1 << 20) -> list[Ints]:
        """Row numbers as `(photos, size)` blocks of photos with equally many rows.

        Pairwise work on a block is dense, and `cells` bounds its `photos * size * size`.
        """
        blocks = []
        for size in np.unique(self.sizes):
            rows = self.starts[self.sizes == size, None] + np.arange(size)
            step = max(1, cells // int(size * size))
            blocks += [rows[start : start + step] for start in range(0, len(rows), step)]
        return blocks


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where `bottom` is not positive."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)
