"""Whether weights count rows is the user's to say, wherever a result depends on it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lasso_cvx as lc

X, Y = lc.datasets.prostate()
RESULTS = {
    "residuals": lambda problem: lc.standard_errors(lc.solve(problem), draws=10).se,
    "pairs": lambda problem: lc.standard_errors(lc.solve(problem), draws=10, resample="pairs").se,
    "ridge": lambda problem: lc.standard_errors(lc.solve(problem), "ridge").se,
    "ridge, given sigma": lambda problem: lc.standard_errors(lc.solve(problem), "ridge", sigma=1).se,
    **{
        name: lambda problem, name=name: lc.select(problem, name).scores
        for name in ("gcv", "aic", "bic", "stein")
    },
}


def weighted(weight, **options):
    return lc.lasso(X, Y, 0.05, standardize=True, sample_weight=np.full(len(Y), weight), **options)


@pytest.mark.parametrize("name", RESULTS)
def test_whole_weights_are_asked_about_and_relative_ones_have_no_scale(name):
    result = RESULTS[name]
    with pytest.raises(lc.InputError, match="frequency_weights"):
        result(weighted(100))
    expected = result(weighted(1))
    assert_allclose(result(weighted(100, frequency_weights=False)), expected, rtol=1e-7, atol=1e-12)
    assert_allclose(result(weighted(100.5)), expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", ["residuals", "pairs", "ridge"])
def test_a_hundred_copies_of_each_row_give_a_tenth_of_the_error(name):
    counted, single = (RESULTS[name](weighted(count, frequency_weights=True)) for count in (100, 1))
    assert counted.iloc[0] == pytest.approx(single.iloc[0] / 10, rel=0.6)


def test_cross_validation_does_not_ask():
    assert_allclose(lc.select(weighted(100)).scores, lc.select(weighted(100.5)).scores)


def test_resampled_counts_can_choose_their_strength_again():
    choice = lc.select(weighted(3, frequency_weights=True), "bic", lams=5)
    assert lc.standard_errors(choice, draws=4, resample="pairs").se.iloc[0] > 0


def test_a_resample_that_drops_the_only_fraction_keeps_the_weights_relative():
    problem = lc.lasso(X, Y, sample_weight=np.append(np.full(len(Y) - 1, 2.0), 2.5))
    assert lc.bootstrap(lc.select(problem, "bic", lams=5), draws=10, resample="pairs").redrawn == 0
