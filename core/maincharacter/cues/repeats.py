"""People who were detected twice. A pose model can give one head two bodies that differ much."""

import numpy as np

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, Groups, Ints

_SAME_HEAD_IOU = 0.4


class Repeats:
    """The detections that share a head, among the `(n, 4)` heads of some photos."""

    def __init__(self, heads: Floats, photos: Groups, iou: float = _SAME_HEAD_IOU) -> None:
        pairs: list[Ints] = []
        for rows in photos.blocks(1 << 16):
            one, other = (rows[:, index].ravel() for index in np.triu_indices(rows.shape[1], 1))
            is_same = boxes.iou(heads[one], heads[other]) > iou
            pairs.append(np.stack([one, other])[:, is_same])
        self._first, self._second = np.hstack(pairs)

    def best(self, merit: Floats) -> Bools:
        """`(n,)`: whether no other detection of the same head has more merit."""
        first, second, is_best = self._first, self._second, np.ones(len(merit), bool)
        is_best[np.where(merit[first] >= merit[second], second, first)] = False
        return is_best
