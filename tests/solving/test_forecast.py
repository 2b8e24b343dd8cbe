"""The default route leaves CVXPY where that would be slow, and says so."""

import pytest

import lasso_cvx as lc
from tests.cases import CONE_SOLVER, SIX, Case, data, each


@each(SIX)
@pytest.mark.parametrize("name", ["prostate", "diabetes", "kyphosis"])
def test_the_six_forms_go_through_cvxpy_on_the_bundled_data(form, name):
    X, y = (part.to_numpy(float) for part in getattr(lc.datasets, name)())
    y = (y > y.mean()).astype(float) if form == "logistic" else y
    assert Case(form, X, y).solve(None).solver in ("OSQP", CONE_SOLVER)


def test_a_wide_lasso_with_a_modest_support_goes_through_osqp():
    assert Case("lasso", *data(n=200, p=5000), share=0.05).solve(None).solver == "OSQP"


def test_cvxpy_is_not_started_on_many_exponential_cones():
    fit = Case("logistic", *data("logistic", n=3000)).solve(None)
    assert fit.solver == "ACTIVE_SET" and CONE_SOLVER not in set(fit.steps.engine)


def test_a_solver_that_is_left_early_is_shown_but_earns_no_credit():
    fit = Case("lasso", *data(n=500, p=1000), share=0.002).solve(None)
    assert fit.solver == "ACTIVE_SET"
    assert 0 < fit.steps["columns"][fit.steps.engine == "OSQP"].max() < len(fit.support)


def test_a_named_solver_is_never_left():
    assert Case("logistic", *data("logistic", n=1500)).solve(CONE_SOLVER).solver == CONE_SOLVER
