"""The report's figures: for the collection and for each group, corrected where the labels can."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from maincharacter.base.arrays import Bools, Floats, Ints
from maincharacter.evaluation.estimation import (
    ALPHA,
    MIN_PHOTOS,
    Correction,
    Estimates,
    Kinds,
    Sums,
    counted,
    difference_limits,
    members,
)
from maincharacter.evaluation.intervals import Estimate
from maincharacter.report.design import Design
from maincharacter.report.groups import Grouping
from maincharacter.report.measures import F1, SIDES, Measure


@dataclass(frozen=True)
class Figure:
    """`raw` is as counted in the table, of `count` units. Uncorrected, `estimate` is the same.

    Attributes:
        labelled: the labelled photos that correct it; None if it is not corrected.
        difference: from the group's peers together.
        is_marked: whether the difference stands after allowing for all comparisons.
        labels_to_halve: further labels for an interval half as wide; None if all would not do.
    """

    measure: Measure
    raw: float | None
    count: int
    estimate: Estimate
    labelled: int | None
    difference: Estimate | None = None
    is_marked: bool = False
    labels_to_halve: int | None = None


@dataclass(frozen=True)
class Comparison:
    """`figures`: by a measure's key, a figure for each of the grouping's labels."""

    grouping: Grouping
    figures: dict[str, list[Figure]]


@dataclass(frozen=True)
class Evidence:
    """Everything that figures are estimated from. Each `Sums` has a column for each measure.

    Attributes:
        table, model, labels: the sums of all readable photos, as each has them.
        is_corrected: `(measures,)`, whether the design's labels can correct it.
    """

    measures: list[Measure]
    kinds: Kinds
    table: Sums
    model: Sums
    labels: Sums
    is_corrected: Bools
    design: Design


def estimate(
    evidence: Evidence, groupings: list[Grouping]
) -> tuple[dict[str, Figure], list[Comparison], int]:
    """The whole collection's figures, the groups', and how many differences were tested."""
    everyone = np.zeros(len(evidence.table.top), np.int64)
    whole, _ = _sides(evidence, everyone, np.zeros(1, np.int64))
    sides = [_sides(evidence, each.number, each.peers) for each in groupings]
    tests, is_compared = 0.0, [measure.unit != SIDES for measure in evidence.measures]
    for grouping, (own, rest) in zip(groupings, sides, strict=True):
        is_tested = np.minimum(own.best.photos, rest.best.photos)[:, is_compared] >= MIN_PHOTOS
        # The differences of two groups from each other are one comparison.
        is_pair = np.bincount(grouping.peers)[grouping.peers] == 2
        tests += is_tested.sum(axis=1) @ np.where(is_pair, 0.5, 1)
    comparisons = [
        Comparison(grouping, _figures(evidence, *pair, ALPHA / max(tests, 1)))
        for grouping, pair in zip(groupings, sides, strict=True)
    ]
    return {key: row[0] for key, row in _figures(evidence, whole).items()}, comparisons, ceil(tests)


@dataclass(frozen=True)
class _Side:
    """`(groups, measures)`: as counted, the best that can be said, and the units counted."""

    raw: Estimates
    best: Estimates
    counts: Floats


def _sides(evidence: Evidence, group: Ints, peers: Ints) -> tuple[_Side, _Side]:
    """Each group, and each group's peers together."""
    kinds, design = evidence.kinds, evidence.design
    photos = members(group, len(peers))
    counts = np.array([evidence.table.bottom[some].sum(axis=0) for some in photos])
    raw = counted(evidence.table, kinds, group, peers)
    if not design or not len(peers):
        return _Side(raw[0], raw[0], counts), _Side(raw[1], raw[1], counts)

    sample = design.photos
    correction = Correction(
        evidence.labels[sample], evidence.model[sample], design.chance[sample], kinds
    )
    sizes, of_sample = np.array([len(some) for some in photos]), group[sample]
    is_own = np.eye(len(peers), dtype=bool)
    is_peer = (peers[:, None] == peers) & ~is_own
    predicted = counted(evidence.model, kinds, group, peers)
    sides = []
    for counted_side, model, takes in zip(raw, predicted, (is_own, is_peer), strict=True):
        corrected = Estimates.stacked(
            [
                correction.of(
                    np.flatnonzero(taken[of_sample] & (of_sample >= 0)), sizes @ taken, value
                )
                for taken, value in zip(takes, model.value, strict=True)
            ]
        )
        sides.append(
            _Side(counted_side, corrected.where(evidence.is_corrected, counted_side), counts)
        )
    return sides[0], sides[1]


def _figures(
    evidence: Evidence, own: _Side, rest: _Side | None = None, alpha: float = ALPHA
) -> dict[str, list[Figure]]:
    kinds, best = evidence.kinds, own.best

    def values(side: Estimates) -> Floats:
        return np.where(evidence.is_corrected & (side.photos < MIN_PHOTOS), np.nan, side.value)

    estimates = np.stack([values(best), *best.limits(kinds)], axis=-1)
    differences, is_marked = np.full_like(estimates, np.nan), np.zeros(best.value.shape, bool)
    if rest is not None:
        limits = difference_limits(best, rest.best, kinds)
        differences = np.stack([values(best) - values(rest.best), *limits], axis=-1)
        low, high = difference_limits(best, rest.best, kinds, alpha, strict=True)
        is_marked = (low > 0) | (high < 0)
    more = _labels_to_halve(best, evidence.design, len(evidence.table.top))
    return {
        measure.key: [
            Figure(
                measure,
                None if measure is F1 else _plain(own.raw.value[at, k]),
                round(own.raw.photos[at, k] if measure is F1 else own.counts[at, k]),
                Estimate(*map(_plain, estimates[at, k])),
                round(best.photos[at, k]) if evidence.is_corrected[k] else None,
                None if rest is None else Estimate(*map(_plain, differences[at, k])),
                bool(is_marked[at, k]),
                ceil(more[at, k]) if rest is None and more[at, k] > 0 else None,
            )
            for at in range(len(estimates))
        ]
        for k, measure in enumerate(evidence.measures)
        if rest is None or measure.unit != SIDES
    }


@np.errstate(all="ignore")
def _labels_to_halve(found: Estimates, design: Design, photos: int) -> Floats:
    """The labels' part of the variance goes with 1/n - 1/N. NaN where the rest is too much."""
    now = len(design.photos)
    if not now:
        return np.full(found.value.shape, np.nan)
    # Where the labels saw no error, the interval is the rule of three's, which goes with 1/n.
    is_unanimous = (found.from_labels < 1e-20) & (found.variance < 1e-20)
    left = 1 - 0.75 * found.variance / found.from_labels
    needed = np.where(is_unanimous, 2 * now, 1 / (1 / photos + left * (1 / now - 1 / photos)))
    return np.where((is_unanimous | (left >= 0)) & (needed <= photos), needed - now, np.nan)


def _plain(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
