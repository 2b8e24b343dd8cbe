"""The compiled search for a bridge with q < 1 ends on stationary points, and on good ones."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving import plan
from lasso_cvx.solving.drivers.concave_search import NAME, ConcaveSearch
from lasso_cvx.solving.drivers.local_linear_approximation import stationarity
from lasso_cvx.solving.steps import Log
from tests.cases import Case, data

OPTIONS = [
    {},
    {"fit_intercept": False, "sample_weight": np.resize([1.0, 3.0, 0.0], 80)},
    {"standardize": True, "penalty_weights": np.r_[np.inf, 1, 3, np.ones(696), 0]},
]


@pytest.mark.parametrize("hold", [np.asarray, sp.csc_array])
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_the_search_alone_reaches_stationary_points(q, options, hold):
    X, y = data(n=80, p=700, correlation=0.3)
    X[:, 9], X[:, 10] = 0, X[:, 1]
    scaled = Scaled.of(lc.bridge(hold(1e3 * X + 50), y, q=q, **options))
    search = ConcaveSearch(scaled, Log())
    for lam in 1e3**q * np.array([0.5, 0.2]) / scaled.unit:
        point = search.point(lam)
        assert point.x.any() and stationarity(scaled, point).errors[0] < 1e-10


def test_it_is_no_worse_on_average_than_reweighting_from_lassos(monkeypatch):
    cases = [Case("bridge", *data(p=100, seed=seed, correlation=0.5), q=0.5, lam=0.08) for seed in range(6)]
    fits = [lc.solve(case.problem) for case in cases]
    for case, fit in zip(cases, fits):
        report = case.report(fit.coef, fit.intercept)
        assert set(fit.steps.engine) == {NAME} and fit.solver == "ACTIVE_SET"
        assert report.kkt <= 1e-9 and fit.objective == pytest.approx(report.objective)
    monkeypatch.setattr(plan, "searches_concave", lambda scaled: False)
    ratios = [fit.objective / lc.solve(fit.problem, "ACTIVE_SET").objective for fit in fits]
    assert np.mean(ratios) <= 1 + 1e-12
