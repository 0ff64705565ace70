"""Which boxes are the same person, whether each was drawn around a face, a head or a body.

The rule is stated for users in docs/evaluation.md. It does not change when an axis is stretched,
so it holds for boxes in pixels and in shares of the photo alike.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from maincharacter.base import boxes
from maincharacter.base.arrays import Bools, Floats, Groups, Ints, ratio
from maincharacter.base.columns import box_names

_ALIKE_AREAS = 9  # up to this ratio, two boxes can both be of the head
_SURE_BODY_IOU, _FAIR_BODY_IOU, _POOR_BODY_IOU = 0.5, 0.3, 0.2
_USUAL_BODY_TO_FACE, _MAX_BODY_TO_FACE = 64, 300  # a standing adult's box is about 50 faces
_PAIRS_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class Figures:
    """People as `(n,)` photo numbers, `(n, 4)` boxes, and `(n, 4)` body boxes or NaN."""

    photo: Ints
    box: Floats
    body: Floats

    @classmethod
    def of(cls, table: pl.DataFrame) -> Self:
        """From rows with a `photo_number`. The head rectangle stands in for a sliver of a face."""

        def matrix(prefix: str) -> Floats:
            if box_names(prefix)[0] not in table:
                return np.full((table.height, 4), np.nan)
            return table.select(box_names(prefix)).to_numpy(order="c").astype(np.float64)

        head = matrix("head")
        box = np.where(np.isnan(head), matrix(""), head)
        return cls(table["photo_number"].to_numpy().astype(np.int64), box, matrix("body"))


def match(people: Figures, labelled: Figures, priority: Floats | None = None) -> Ints:
    """For each of `people` the row of `labelled` that is the same person, or -1.

    The best-fitting pair is matched first, one to one, whatever the roles. `priority` is added to
    the fit of each person's pairs.
    """
    found = []
    for left, right in _pairs(people.photo, labelled.photo):
        box, body, other = people.box[left], people.body[left], labelled.box[right]
        near = _touch(box, other) | _touch(body, other)
        quality = fit(box[near], body[near], other[near])
        found.append((left[near][quality > 0], right[near][quality > 0], quality[quality > 0]))
    left, right, quality = (np.concatenate(parts) for parts in zip(*found, strict=True))
    order = np.argsort(-(quality if priority is None else quality + priority[left]), kind="stable")

    partner, taken = [-1] * len(people.photo), [False] * len(labelled.photo)
    for person, label in zip(left[order].tolist(), right[order].tolist(), strict=True):
        if partner[person] < 0 and not taken[label]:
            partner[person], taken[label] = label, True
    return np.array(partner, dtype=np.int64)


def fit(box: Floats, body: Floats, other: Floats) -> Floats:
    """How well a person's box and body fit another box, pair by pair; 0 if it is someone else's."""
    is_smaller = (boxes.area(box) <= boxes.area(other))[:, None]
    small, large = np.where(is_smaller, box, other), np.where(is_smaller, other, box)
    across, down = ratio(boxes.centre(small) - large[:, :2], boxes.extent(large)).T
    inside = (across > 0) & (across < 1) & (down > 0) & (down < 1)
    share = ratio(boxes.area(small), boxes.area(large))
    alike = inside & (share >= 1 / _ALIKE_AREAS)
    as_heads = np.where(alike | (box == other).all(axis=1), 0.1 + boxes.iou(box, other), 0.0)

    # The other box is around the body. Then the smaller must be where a face would be.
    is_placed = inside & (np.abs(across - 0.5) < 0.42) & (down < np.where(share > 0.02, 0.7, 0.45))

    # With the person's own body at hand, the two must overlap. A detected body may be cut short or
    # take in a neighbour, so the better the face suits the box, the less overlap is asked for.
    has_body = ~np.isnan(body[:, 0]) & is_smaller[:, 0]
    overlap = np.nan_to_num(boxes.iou(body, other))
    suits = is_placed & (share >= 1 / _USUAL_BODY_TO_FACE)
    needed = np.select([suits, inside], [_POOR_BODY_IOU, _FAIR_BODY_IOU], _SURE_BODY_IOU)
    within_body = inside & (boxes.overlap(body, other) >= 0.8 * boxes.area(other))
    as_bodies = np.where(has_body & ((overlap >= needed) | within_body), 0.1 + overlap, 0.0)

    # Without it, the face must also be of a size to belong.
    plausible = ~has_body & is_placed & (share >= 1 / _MAX_BODY_TO_FACE)
    placed = (1 - 2 * np.abs(across - 0.5)) * (1 - down) * np.minimum(1, share * 40)
    as_part = np.where(plausible, 0.01 + 0.3 * placed, 0.0)
    return np.maximum.reduce([as_heads, as_bodies, as_part])


def _touch(first: Floats, second: Floats) -> Bools:
    across = (first[:, 0] <= second[:, 2]) & (second[:, 0] <= first[:, 2])
    return across & (first[:, 1] <= second[:, 3]) & (second[:, 1] <= first[:, 3])


def _pairs(left: Ints, right: Ints) -> Iterator[tuple[Ints, Ints]]:
    """All pairs of rows that share a photo, a bounded number at a time."""
    order = np.argsort(right, kind="stable")
    starts = np.searchsorted(right[order], left, "left")
    counts = np.searchsorted(right[order], left, "right") - starts
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_A_TIME)) + 1
    for rows in np.split(np.arange(len(left)), cuts):
        groups = Groups(counts[rows])
        within = np.arange(len(groups.photo)) - groups.starts[groups.photo]
        yield rows[groups.photo], order[starts[rows][groups.photo] + within]
