"""Coordinate descent reaches the optimum by itself, with no other engine behind it."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.engines.coordinate_descent import CoordinateDescent
from lasso_cvx.solving.engines.working_set import WorkingSet
from tests.cases import Case, assert_same, data

LOSSES = [lc.losses.Squared(), lc.losses.Logistic(), lc.losses.Huber(2.0), lc.losses.Poisson()]
OPTIONS = [
    {},
    {"fit_intercept": False},
    {"sample_weight": np.resize([1.0, 3.0, 0.5], 300), "standardize": True},
    {"penalty": lc.penalties.ElasticNet(0.5), "penalty_weights": np.resize([1.0, 0.0, 2.0, 1.0], 30)},
    {"constraints": [lc.constraints.Bounds(-0.05, 0.3)]},
]


def descend(problem, lams):
    scaled = Scaled.of(problem)
    working = WorkingSet.of_all(scaled)
    points, _, converged = CoordinateDescent().solve(working, lams / scaled.unit, working.last, False)
    assert converged.all()
    return scaled.to_user(points.x, points.x0)[0]


@pytest.mark.parametrize("hold", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_it_agrees_with_the_engines_that_factorise(loss, options, hold):
    X, y = data("logistic", n=300, p=30)
    X = np.where(abs(X) > 0.7, X + 0.3, 0)
    y = y if isinstance(loss, lc.losses.Logistic | lc.losses.Poisson) else 3 * y + X[:, 0]
    lams = np.array([0.03, 0.02, 0.01])
    expected = lc.solve_path(lc.Problem(X, y, loss=loss, **options), lams=lams)
    for coef, fit in zip(descend(lc.Problem(hold(X), y, loss=loss, **options), lams), expected):
        assert_same(coef, fit.coef)


def test_it_crosses_the_flat_directions_of_factors_with_every_level_kept():
    rng = np.random.default_rng(0)
    X = sp.hstack([sp.eye_array(k, format="csr")[rng.integers(k, size=3000)] for k in (2, 3, 5, 9, 40)])
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=3000)
    problem = lc.lasso(X, y, lam=1e-4)
    coef = descend(problem, np.array([1e-4]))
    assert lc.certify(problem, coef[0], np.mean(y - X @ coef[0])).relative_gap < 1e-9


@pytest.mark.parametrize("form", ["lasso", "logistic", "constrained"])
def test_a_large_sparse_fit_is_exact(form):
    X, y = data(form, n=500, p=900)
    case = Case(form, np.where(abs(X) > 2, X, 0), y, **{"t": 150.0} if form == "constrained" else {})
    fit = case.confirm(lc.solve(case.posed(sp.csc_array(case.X), y), "ACTIVE_SET"))
    assert "COORDINATE_DESCENT" in set(fit.steps.engine)
