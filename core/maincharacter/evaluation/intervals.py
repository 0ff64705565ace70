"""95% percentile intervals from resampling photos, whose people are not independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maincharacter.base.arrays import Floats

_SEED = 0
_RESAMPLES, _RESAMPLES_WHEN_LARGE, _LARGE = 2000, 200, 10_000


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval; None where there is nothing to compute it from."""

    value: float | None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "n/a"
        # Where all photos agree, resampling shows no spread, which is not certainty.
        if self.low is None or self.high is None or self.low == self.high:
            return f"{self.value:.3f}"
        return f"{self.value:.3f} [{self.low:.3f}, {self.high:.3f}]"


def bootstrap(
    photos: int, statistics: Callable[[Floats], Floats], intervals: bool = True
) -> list[Estimate]:
    """Estimates of `statistics`, which maps `(resamples, photos)` counts to `(resamples, k)`."""
    with np.errstate(invalid="ignore", divide="ignore"):
        values = statistics(np.ones((1, photos)))[0]
        if not intervals or photos < 2:
            return [Estimate(_plain(value)) for value in values]
        random = np.random.default_rng(_SEED)
        total = _RESAMPLES if photos <= _LARGE else _RESAMPLES_WHEN_LARGE
        step = int(np.clip(200_000 // photos, 1, 200))
        samples = np.concatenate(
            [statistics(_counts(random, photos, step)) for _ in range(0, total, step)]
        )
    estimates = []
    for value, column in zip(values, samples.T, strict=True):
        defined = column[np.isfinite(column)]
        bounds = np.percentile(defined, [2.5, 97.5]) if len(defined) else ()
        estimates.append(Estimate(_plain(value), *map(_plain, bounds)))
    return estimates


def _counts(random: np.random.Generator, photos: int, resamples: int) -> Floats:
    draws = (
        random.integers(photos, size=(resamples, photos)) + photos * np.arange(resamples)[:, None]
    )
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(np.float64)


def _plain(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
