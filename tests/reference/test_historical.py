"""The 1996 algorithms reach the optimum in the known number of steps."""

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx import reference


def scaled(X):
    return (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)


@pytest.mark.parametrize("seed", range(10))
def test_sign_constraints_take_seven_solves_on_prostate(seed):
    """In any order of the rows, each of which rounds differently."""
    X, y = lc.datasets.prostate()
    order = np.random.default_rng(seed).permutation(len(y))
    found = reference.sign_constraints(lc.constrained_lasso(scaled(X).iloc[order], y.iloc[order], s=0.44))
    assert found.iterations == 7 and found.certificate
    np.testing.assert_allclose(found.coef, [0.558766, 0.097, 0, 0, 0.155587, 0, 0, 0], atol=1e-6)


def test_irls_takes_four_rounds_on_kyphosis():
    X, y = lc.datasets.kyphosis()
    X = (X - X.mean()).to_numpy()
    problem = lc.logistic_lasso(scaled(np.column_stack([X, X**2])), y, t=1.1)
    found = reference.irls(problem)
    assert found.iterations == 4 and found.certificate
    np.testing.assert_allclose(found.coef, [0, 0.28224, -0.576938, -0.240822, 0, 0], atol=1e-6)
    assert reference.irls(problem.at(lam=0.02)).certificate


def test_the_algorithms_find_a_planted_optimum():
    problem, coef, _, t = lc.testing.planted(60, 25, fit_intercept=True, correlation=0.5)
    for found in (reference.iterated_ridge(problem), reference.sign_constraints(problem.at(t=t))):
        np.testing.assert_allclose(found.coef, coef, atol=1e-8)
        assert found.iterations > 1


def test_an_unfinished_reference_is_not_certified():
    found = reference.iterated_ridge(lc.testing.planted(30, 8).problem, max_iterations=2)
    assert (found.iterations, found.certificate.verdict) == (2, "suboptimal")


@pytest.mark.parametrize(("p", "message"), [(30, "unique"), (101, "100 columns")])
def test_sign_constraints_refuse_wide_data(p, message):
    with pytest.raises(reference.Unsupported, match=message):
        reference.sign_constraints(lc.testing.planted(20, p).problem.at(t=1))
