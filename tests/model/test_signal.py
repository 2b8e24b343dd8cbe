"""A signal is recognised however its X was written, and the chain's prox is exact."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.total_variation import total_variation_prox

EYE = np.eye(6)
SIGNALS = [EYE, pd.DataFrame(EYE), sp.eye(6), sp.lil_array(EYE), EYE[::-1], EYE * np.arange(6)]


@pytest.mark.parametrize("X", [*SIGNALS, EYE[[0, 0, 2, 5, 5, 3]]])
@pytest.mark.parametrize("weights", [None, [0.5, 0, 1, 2, 3, 1]])
def test_a_signal_has_the_problems_loss(X, weights):
    y, b = np.random.default_rng(0).normal(size=(2, 6))
    problem = lc.lasso(X, y, 0.0, fit_intercept=False, sample_weight=weights)
    signal = Scaled.of(problem).signal
    assert signal.weights @ (b - signal.target) ** 2 / 2 + signal.floor == pytest.approx(problem.objective(b))


def test_a_row_with_two_entries_is_no_signal():
    X = EYE.copy()
    X[3], X[4, 3] = 0, 1
    assert Scaled.of(lc.lasso(X, np.arange(6.0))).signal is None


@pytest.mark.parametrize("n", [1, 2, 300])
@pytest.mark.parametrize("lam", [0, 0.1, 3, 1e4])
def test_the_prox_meets_the_taut_strings_conditions(n, lam):
    rng = np.random.default_rng(n)
    y, weights, b = rng.normal(size=n), rng.lognormal(size=n), np.empty(n)
    costs = rng.exponential(size=n - 1) * (rng.random(n - 1) < 0.95)
    total_variation_prox(y, weights, costs, float(lam), b)
    sums, jumps = np.cumsum(weights * (b - y)), np.sign(np.diff(b))
    assert abs(sums[-1]) < 1e-9 and (np.abs(sums[:-1]) <= lam * costs + 1e-9).all()
    np.testing.assert_allclose(sums[:-1][jumps != 0], (lam * costs * jumps)[jumps != 0], atol=1e-9)
