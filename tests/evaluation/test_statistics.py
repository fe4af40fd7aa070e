import numpy as np
import pytest
from scipy import sparse, stats

from newcomer.evaluation.statistics import (
    Estimate,
    Mean,
    estimate_means,
    estimate_variety,
    holm,
    paired_p,
)
from newcomer.training.metrics import coverage


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(0).exponential(size=300)
    theirs = stats.bootstrap([values], np.mean, method="percentile", random_state=0)
    (ours,) = estimate_means([Mean.of(values)], seed=0)
    assert ours.value == pytest.approx(values.mean())
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.25 * theirs.standard_error)


def test_rmse_pools_the_ratings_and_not_the_people():
    (ours,) = estimate_means([Mean(np.array([9.0, 3.0]), np.array([1.0, 3.0]), 0.5)], seed=0)
    assert ours == pytest.approx((3**0.5, 1, 3))


def test_nobody_gives_no_value_and_one_person_no_interval():
    assert estimate_means([Mean.of(np.zeros(0))], seed=0) == [Estimate(None, None, None)]
    assert estimate_means([Mean.of(np.array([0.5]))], seed=0) == [Estimate(0.5, None, None)]


def test_the_interval_of_coverage_lies_on_both_sides_of_it():
    listed = sparse.csr_array((np.random.default_rng(0).random((100, 500)) < 0.01) * 1.0)
    value, low, high = estimate_variety(coverage, listed, seed=0)
    assert low < value == len(set(listed.indices)) / 500 < high


def test_the_paired_test_agrees_with_scipy():
    first, noise = np.random.default_rng(0).normal(size=(2, 40))
    second = first + 0.3 + noise
    assert paired_p(first, second) == pytest.approx(stats.ttest_rel(first, second).pvalue)


def test_equal_models_or_a_few_equal_wins_prove_nothing():
    assert paired_p(np.ones(50), np.ones(50)) == 1
    assert paired_p(np.ones(2), np.zeros(2)) == stats.binomtest(2, 2).pvalue
    assert paired_p(np.ones(50), np.zeros(50)) < 1e-9


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.7, 0.8]) == [1, 1]
    assert holm([]) == []
