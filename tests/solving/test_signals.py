"""Fused penalties on more columns than a Gram matrix is used for."""

import numpy as np
import scipy.sparse as sp

import lasso_cvx as lc


def test_a_smoothed_signal_meets_the_taut_strings_conditions():
    n, lam = 1600, 0.003
    y = np.repeat([0.0, 2, -1, 1], n // 4) + 0.3 * np.random.default_rng(0).normal(size=n)
    fit = lc.solve(lc.Problem(sp.eye_array(n), y, penalty=lc.penalties.Fused(), lam=lam, fit_intercept=False))
    slack, jumps = np.cumsum(fit.coef - y)[:-1] / n, np.sign(np.diff(fit.coef))
    assert fit.solver == "ACTIVE_SET" and 3 <= np.count_nonzero(jumps) < 40
    assert np.abs(slack).max() <= lam * (1 + 1e-9)
    np.testing.assert_allclose(slack[jumps != 0], lam * jumps[jumps != 0], rtol=1e-9)


def test_stiff_rows_on_wide_data_do_not_make_the_newton_system_singular():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10, 900)) + 1
    problem = lc.Problem(X, rng.normal(size=10), penalty=lc.penalties.Fused(), lam=0.3, fit_intercept=False)
    assert lc.solve(problem, "ACTIVE_SET").certificate.relative_gap < 1e-9
