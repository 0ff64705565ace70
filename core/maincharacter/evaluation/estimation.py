"""Figures that are ratios of two sums over photos, as counted and as corrected by labels.

The correction is prediction-powered inference with a tuned weight (PPI++): the labels' figure on
the sample, plus a weight times how far the model's figure on all photos lies from its figure on
the sample. docs/study.md states the method for readers, and benchmarks/intervals.py checks it.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import special

from maincharacter.base.arrays import Bools, Floats, Ints

ALPHA = 0.05
MIN_PHOTOS = 5  # fewer give no interval
_PRIOR_PHOTOS = 30  # how much the whole collection counts in a group's weight and spread


@dataclass(frozen=True)
class Sums:
    """`(photos, figures)`. A figure is the sum of its `top` over that of its `bottom`."""

    top: Floats
    bottom: Floats

    def __getitem__(self, photos: Ints | Bools) -> Self:
        return type(self)(self.top[photos], self.bottom[photos])


@dataclass(frozen=True)
class Kinds:
    """`(figures,)`.

    Attributes:
        is_share: a share of photos or people; the others are means of positive numbers.
        step: what one photo can change unseen: 1 for a count, 0 for a measurement.
        family: figures with the same number get the same weight, so that shares add up.
    """

    is_share: Bools
    step: Floats
    family: Ints


@dataclass(frozen=True)
class Estimates:
    """`(..., figures)`; NaN where nothing counts.

    Attributes:
        from_labels: the part of the variance that more labels would remove.
        freedom: the variance's degrees of freedom.
        photos: how many photos count, among the labelled ones if it is corrected.
        trials: how many independent cases it rests on without the model's help.
        unlabelled: the share of photos in which errors can hide; 0 if it is not corrected.
    """

    value: Floats
    variance: Floats
    from_labels: Floats
    freedom: Floats
    photos: Floats
    trials: Floats
    unlabelled: Floats

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        return cls(*(np.stack([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def where(self, condition: Bools, other: Self) -> Self:
        """These estimates where the condition holds, and else the other's."""
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return type(self)(*(np.where(condition, *pair) for pair in pairs))

    @np.errstate(all="ignore")
    def limits(self, kinds: Kinds, alpha: float = ALPHA, strict: bool = False) -> Floats:
        """`(2, ..., figures)`: Wilson's limits for shares, and Student's for means.

        Args:
            strict: use Clopper and Pearson's instead of Wilson's, which fail in the far tails.
        """
        value, z = self.value, special.ndtri(1 - alpha / 2)
        t = special.stdtrit(self.freedom, 1 - alpha / 2)
        spread = value * (1 - value)
        is_mixed = (spread > 0) & (self.variance > 1e-20)
        trials = np.where(is_mixed, spread / self.variance, self.trials)
        # Wilson's limits allow for rare values already, so doubt only what the model adds.
        trials = np.maximum(trials * (z / t) ** 2, np.minimum(trials, self.trials))
        shares = _exact(value, trials, alpha) if strict else _wilson(value, trials, z)

        margin = t * np.sqrt(self.variance)
        # Counts and sizes have a long upper tail, which a symmetric interval would miss.
        upper = np.where(value > 0, value * np.expm1(np.minimum(margin / value, 1)), 0)
        means = np.stack([value - margin, value + np.maximum(margin, upper)])

        # The rule of three: what no photo showed may yet be so in a few of them. But a share can
        # be no less sure than the labelled photos alone would make it.
        least = kinds.step * z**2 / (self.trials + z**2)
        alone = np.abs(_wilson(value, self.trials, z) - value)
        below, above = np.where(kinds.is_share, np.minimum(least, alone) * self.unlabelled, least)
        low, high = np.where(kinds.is_share, shares, means)
        low, high = np.minimum(low, value - below), np.maximum(high, value + above)
        limits = np.clip([low, high], 0, np.where(kinds.is_share, 1, np.inf))
        return np.where(self.photos >= MIN_PHOTOS, limits, np.nan)


def difference_limits(
    first: Estimates, second: Estimates, kinds: Kinds, alpha: float = ALPHA, strict: bool = False
) -> Floats:
    """Newcombe's limits for the first less the second, which share no photo."""
    one, two = (part.limits(kinds, alpha, strict) - part.value for part in (first, second))
    below, above = np.hypot(one, two[::-1])
    return first.value - second.value + np.stack([-below, above])


def counted(sums: Sums, kinds: Kinds, group: Ints, peers: Ints) -> tuple[Estimates, Estimates]:
    """`(groups, figures)` without correction: of each group, and of its peers together.

    Args:
        group: each photo's, or -1 for none.
        peers: `(groups,)`; groups with the same number are compared with each other.
    """
    top, bottom = sums.top, sums.bottom
    own = np.zeros((6, len(peers), top.shape[1]))
    for number, photos in enumerate(members(group, len(peers))):
        t, b = top[photos], bottom[photos]
        products = (np.einsum("ij,ij->j", *pair) for pair in ((t, t), (t, b), (b, b)))
        own[:, number] = [t.sum(0), b.sum(0), *products, np.count_nonzero(b, axis=0)]
    together = np.zeros_like(own)
    np.add.at(together.swapaxes(0, 1), peers, own.swapaxes(0, 1))
    whole = together[:, peers]
    return _of_moments(own, whole, kinds), _of_moments(whole - own, whole, kinds)


def members(group: Ints, groups: int) -> list[Ints]:
    order = np.argsort(group, kind="stable")
    return [*np.split(order, np.searchsorted(group[order], np.arange(groups)))[1:]]


@np.errstate(all="ignore")
def _of_moments(moments: Floats, whole: Floats, kinds: Kinds) -> Estimates:
    def scatter(
        top: Floats, bottom: Floats, tt: Floats, tb: Floats, bb: Floats, n: Floats
    ) -> Floats:
        value = top / bottom
        return np.maximum(tt - 2 * value * tb + value**2 * bb, 0) / np.maximum(n - 1, 1)

    top, bottom, _, _, squares, photos = moments
    photos = np.round(photos)
    value = np.where(photos > 0, top / bottom, np.nan)
    spread = _steadied(scatter(*moments), scatter(*whole), photos, kinds)
    # A few photos hide how alike the people of one photo are, so a share borrows that too.
    overall = whole[0] / whole[1]
    likeness = np.fmax(scatter(*whole) * whole[5] / (whole[0] * (1 - overall)), 1)
    likeness = 1 + np.nan_to_num(likeness - 1, posinf=0) * _PRIOR_PHOTOS / (photos + _PRIOR_PHOTOS)
    least = np.where(kinds.is_share, likeness * value * (1 - value) / bottom, 0)
    none = np.zeros_like(value)
    return Estimates(
        np.where(kinds.is_share, value.clip(0, 1), value),
        np.maximum(spread * photos / bottom**2, least),
        none,
        photos - 1 + _PRIOR_PHOTOS,
        photos,
        bottom**2 / squares,
        none,
    )


def _steadied(own: Floats, whole: Floats, photos: Floats, kinds: Kinds) -> Floats:
    """A few photos usually lack the rare large values, so a mean borrows the whole's spread."""
    blend = (photos * own + _PRIOR_PHOTOS * whole) / (photos + _PRIOR_PHOTOS)
    return np.where(kinds.is_share, own, np.fmax(own, blend))


class Correction:
    """A labelled random sample, ready to correct the figures of any part of the collection.

    Args:
        labels, model: the sampled photos' sums, by the labels and by the model.
        chance: `(photos,)`, the probability with which each was sampled.
    """

    def __init__(self, labels: Sums, model: Sums, chance: Floats, kinds: Kinds) -> None:
        self.labels, self.model, self.chance, self.kinds = labels, model, chance, kinds
        _, truth = _deviations(labels, 1 / chance)
        _, guess = _deviations(model, 1 / chance)
        self._whole = self._moments(truth, guess, 1 / chance)

    @np.errstate(all="ignore")
    def of(self, photos: Ints, size: int, predicted: Floats) -> Estimates:
        """For the part that has `size` photos, these sampled ones, and the model's `predicted`."""
        labels, kinds = self.labels[photos], self.kinds
        weight = 1 / self.chance[photos]
        weight = np.maximum(weight * size / weight.sum(), 1)
        labelled, truth = _deviations(labels, weight)
        guessed, guess = _deviations(self.model[photos], weight)
        count = np.count_nonzero(labels.bottom, axis=0).astype(np.float64)

        own = self._moments(truth, guess, weight)
        together, alone = (len(photos) * own + _PRIOR_PHOTOS * self._whole)[1:]
        pooled = [np.bincount(kinds.family, part)[kinds.family] for part in (together, alone)]
        trust = np.nan_to_num(np.divide(*pooled)).clip(0, 1) * np.isfinite(predicted - guessed)
        value = labelled + trust * np.nan_to_num(predicted - guessed)

        # Which photos the collection happens to hold, and which of them happen to be labelled.
        w, scale = weight[:, None], count / np.maximum(count - 1, 1) / weight.sum() ** 2
        of_collection = w * truth**2 * scale
        of_sample = w * (w - 1) * (truth - trust * guess) ** 2 * scale
        variance = of_collection.sum(0) + of_sample.sum(0)
        steady = _steadied(own[0], self._whole[0], count, kinds)
        extra = (steady - own[0]) * (weight**2).sum() / weight.sum() ** 2
        # Satterthwaite's degrees of freedom: few, where the variance rests on a few errors.
        unsteady = (of_sample**2).sum(0) - of_sample.sum(0) ** 2 / max(len(photos), 1)
        freedom = np.fmin(2 * variance**2 / np.maximum(unsteady, 0), count - 1 + _PRIOR_PHOTOS)
        counting = w * labels.bottom
        trials = counting.sum(0) ** 2 / (counting**2).sum(0)
        # A share of people may rest on more cases than photos, though on no more than people.
        implied = labelled * (1 - labelled) / (w**2 * truth**2 * scale).sum(0)
        implied = np.minimum(implied, trials * labels.bottom.sum(0) / count)
        return Estimates(
            np.clip(value, 0, np.where(kinds.is_share, 1, np.inf)),
            variance + extra,
            of_sample.sum(0) + extra,
            freedom,
            count,
            np.where(kinds.is_share, np.fmax(trials, implied), trials),
            np.full(len(value), 1 - len(photos) / max(size, 1)),
        )

    @staticmethod
    def _moments(truth: Floats, guess: Floats, weight: Floats) -> Floats:
        shares = weight**2 / (weight**2).sum()
        return np.stack([shares @ truth**2, shares @ (truth * guess), shares @ guess**2])


@np.errstate(all="ignore")
def _deviations(sums: Sums, weight: Floats) -> tuple[Floats, Floats]:
    """The weighted figures, and each photo's pull on them; 0 where a figure is undefined."""
    bottom = weight @ sums.bottom
    value = weight @ sums.top / bottom
    return value, np.nan_to_num((sums.top - value * sums.bottom) * weight.sum() / bottom)


def _wilson(share: Floats, trials: Floats, z: float) -> Floats:
    pull = z**2 / trials
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 + np.stack([-margin, margin])) / (1 + pull)


def _exact(share: Floats, trials: Floats, alpha: float) -> Floats:
    yes, no = share * trials, (1 - share) * trials
    low = np.where(yes > 0, special.betaincinv(yes, no + 1, alpha / 2), 0)
    return np.stack([low, np.where(no > 0, special.betaincinv(yes + 1, no, 1 - alpha / 2), 1)])
