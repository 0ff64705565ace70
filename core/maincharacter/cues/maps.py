"""Reading a coarse map of the photo, such as saliency or attention, inside boxes."""

import numpy as np

from maincharacter.base.arrays import Floats, ratio


def mean_within(maps: Floats, regions: Floats, size: Floats) -> Floats:
    """`(n, k)` means of `(k, rows, columns)` maps, which span a photo of `size`, in `(n, 4)` boxes.

    A cell counts as far as a box covers it, so a box may be smaller than a cell.
    """
    across, down = (
        _covered(regions[:, axis] / size[axis], regions[:, axis + 2] / size[axis], cells)
        for axis, cells in enumerate(maps.shape[:0:-1])
    )
    cover = (down[:, :, None] * across[:, None]).reshape(len(regions), -1)
    return cover.astype(maps.dtype) @ maps.reshape(len(maps), -1).T


def _covered(low: Floats, high: Floats, cells: int) -> Floats:
    """`(n, cells)`: the share of each interval that lies in each equal cell of 0 to 1."""
    lengths = np.diff(np.clip(np.linspace(0, 1, cells + 1), low[:, None], high[:, None]))
    return ratio(lengths, lengths.sum(axis=1, keepdims=True))
