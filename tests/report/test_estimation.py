"""The estimator, against ppi-python, textbook intervals and simulations."""

import numpy as np
import pytest
from scipy import stats

from maincharacter.evaluation.estimation import Correction, Kinds, Sums, counted, difference_limits

SHARE = Kinds(np.array([True]), np.ones(1), np.zeros(1, int))
MEAN = Kinds(np.array([False]), np.ones(1), np.zeros(1, int))


def sums(values):
    return Sums(np.array(values, float)[:, None], np.ones((len(values), 1)))


def corrected(truth, model, sample, kinds=SHARE, chance=None):
    chance = np.full(len(sample), len(sample) / len(truth)) if chance is None else chance
    correction = Correction(sums(truth[sample]), sums(model[sample]), chance, kinds)
    return correction.of(np.arange(len(sample)), len(truth), np.array([model.mean()]))


def two_groups(first, second, kinds=SHARE):
    group = np.repeat([0, 1], [len(first), len(second)])
    return counted(sums([*first, *second]), kinds, group, np.zeros(2, int))


@pytest.mark.parametrize("kinds", [SHARE, MEAN])
def test_the_correction_is_ppi_pythons(kinds):
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    random = np.random.default_rng(0)
    truth, other = (
        random.poisson(2, (2, 20_000)) if kinds is MEAN else random.random((2, 20_000)) < 0.3
    )
    model = np.where(random.random(20_000) < 0.75, truth, other + (kinds is MEAN)) * 1.0
    found = corrected(truth, model, np.arange(2000), kinds)
    parts = truth[:2000] * 1.0, model[:2000], model[2000:]
    low, high = np.ravel(ppi_mean_ci(*parts, alpha=0.05))
    assert found.value == pytest.approx(ppi_mean_pointestimate(*parts), abs=0.03 * (high - low))
    assert found.limits(kinds).ravel() == pytest.approx([low, high], abs=0.03 * (high - low))


def test_a_difference_has_newcombes_published_interval():
    own, rest = two_groups([1] * 56 + [0] * 14, [1] * 48 + [0] * 32)
    limits = difference_limits(own, rest, SHARE)[:, 0, 0]
    assert limits == pytest.approx([0.0524, 0.3339], abs=0.004)


def test_a_unanimous_group_has_an_interval():
    own, rest = two_groups([1] * 60, [1] * 490 + [0] * 10)
    wilson = stats.binomtest(60, 60).proportion_ci(method="wilson")
    assert own.limits(SHARE)[:, 0, 0] == pytest.approx(list(wilson))
    assert difference_limits(own, rest, SHARE)[0, 0, 0] < 0
    own, rest = two_groups([1] * 6, [1] * 400 + [3] * 100, MEAN)
    assert difference_limits(own, rest, MEAN)[1, 0, 0] > 0


@pytest.mark.parametrize(("share", "missed"), [(0.3, 0.3), (0.3, 0.1), (0.04, 0.5), (0.97, 0.03)])
def test_intervals_hold_in_a_large_archive_also_when_errors_are_too_rare_to_see(share, missed):
    random = np.random.default_rng(0)
    truth = random.random(20_000) < share
    model = truth & (random.random(20_000) > missed)
    limits = [corrected(truth, model, random.choice(20_000, 50)).limits(SHARE) for _ in range(400)]
    assert np.mean([low <= truth.mean() <= high for low, high in limits]) >= 0.93


def test_unequal_chances_are_weighted_and_a_census_gives_the_labels():
    truth, model = np.repeat([1, 0], [100, 900]), np.zeros(1000)
    chance = np.repeat([0.5, 50 / 900], 50)
    assert corrected(truth, model, np.r_[:50, 100:150], chance=chance).value == pytest.approx(0.1)
    census = corrected(truth, model, np.arange(1000))
    assert (census.value, census.from_labels) == pytest.approx((0.1, 0))
