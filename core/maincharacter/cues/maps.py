"""Reading a coarse map of the photo, such as saliency or attention, inside boxes."""

import numpy as np

from maincharacter.base.arrays import Floats


def mean_within(maps: Floats, regions: Floats, size: Floats) -> Floats:
    """`(n, k)` means of `(k, rows, columns)` maps, which span a photo of `size`, in `(n, 4)` boxes.

    A cell counts as far as a box covers it, so a box may be smaller than a cell.
    """
    _, rows, columns = maps.shape
    in_cells = (regions.reshape(-1, 2, 2) * ((columns, rows) / size)).astype(maps.dtype)
    across, down = _covered(in_cells[..., 0], columns), _covered(in_cells[..., 1], rows)
    cover = (down[:, :, None] * across[:, None]).reshape(len(regions), -1)
    return cover @ maps.reshape(len(maps), -1).T


def _covered(intervals: Floats, cells: int) -> Floats:
    """`(n, cells)`: the share of each of the `(n, 2)` intervals that lies in each cell."""
    starts = np.arange(cells, dtype=intervals.dtype)
    lengths = np.minimum(starts + 1, intervals[:, 1:]) - np.maximum(starts, intervals[:, :1])
    lengths = np.maximum(lengths, 0)
    return lengths / (lengths.sum(axis=1, keepdims=True) + 1e-12)
