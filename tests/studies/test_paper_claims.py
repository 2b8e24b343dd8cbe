"""What the 1996 paper says of ridge, soft thresholding and the cost of its algorithm."""

import numpy as np
import pytest
from scipy.stats import norm

import lasso_cvx as lc
from lasso_cvx import reference
from lasso_cvx.model.regulariser import soft


@pytest.mark.parametrize("rho", [0, 0.45, 0.55, 0.9])
def test_ridge_raises_the_smaller_coefficient_past_a_correlation_of_a_half(rho):
    X = np.linalg.cholesky([[1, rho], [rho, 1]]).T
    fits = reference.ridge(X, X @ [6, 3], np.logspace(-4, 1, 30), fit_intercept=False)
    assert (max(fit.coef[1] for fit in fits) > 3) == (rho > 0.5)


@pytest.mark.parametrize("p", [8, 100])
@pytest.mark.parametrize("size", [0, 0.5, 1, 3, 100])
def test_soft_thresholding_is_within_a_logarithm_of_the_oracles_risk(p, size):
    noise = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    risk = p * np.mean((soft(size + noise, np.sqrt(2 * np.log(p))) - size) ** 2)
    assert risk <= (2 * np.log(p) + 1) * (1 + p * min(size**2, 1))


@pytest.mark.parametrize(("s", "solves_per_column"), [(0.5, 0.62), (0.1, 3.7)])
def test_the_sign_constraints_that_example_four_needs(s, solves_per_column):
    problems = (lc.constrained_lasso(*lc.studies.example(4).draw(seed), s=s) for seed in range(10))
    solves = np.mean([reference.sign_constraints(problem).iterations for problem in problems])
    assert solves / 40 == pytest.approx(solves_per_column, rel=0.1)
