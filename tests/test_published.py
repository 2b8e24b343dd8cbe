"""Fits from Tibshirani (1996) and Efron et al. (2004), recomputed to six or more digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lasso_cvx as lc
from tests.cases import Case, pairs


def prostate():
    X, y = lc.datasets.prostate()
    return (X - X.mean()) / X.std(), y


def kyphosis():
    X, y = lc.datasets.kyphosis()
    X = X - X.mean()
    X = X.join((X**2).add_suffix("²"))
    return (X - X.mean()) / X.std(), y


def diabetes():
    X, y = lc.datasets.diabetes()
    return (X - X.mean()) / np.linalg.norm(X - X.mean(), axis=0), y


def test_prostate_least_squares():
    fit = lc.solve(lc.constrained_lasso(*prostate(), s=1))
    assert_allclose(fit.coef, [0.6919, 0.2257, -0.1462, 0.1553, 0.3172, -0.1475, 0.0326, 0.1276], atol=5e-5)
    assert (fit.t, fit.intercept) == pytest.approx((1.843985, 2.478387), abs=5e-7)


@pairs(["constrained", "split"])
def test_prostate_lasso(form, solver):
    case = Case(form, *prostate())
    fit = case.confirm(lc.solve(case.problem.at(s=0.44), solver))
    assert list(case.X.columns[fit.support]) == ["lcavol", "lweight", "svi"]
    assert_allclose(fit.coef[fit.support], [0.558766, 0.097000, 0.155587], atol=5e-7, rtol=0)
    assert (fit.t, 97 * fit.lam, fit.intercept) == pytest.approx((0.811353, 17.891984, 2.478387), abs=5e-7)


def test_prostate_entry_points():
    path = lc.solve_path(lc.lasso(*prostate()), lams="knots")
    events = path.events
    assert list(events["column"]) == ["lcavol", "svi", "lweight", "lbph", "pgg45", "age", "gleason", "lcp"]
    assert set(events["event"]) == {"enters"}
    expected = [0, 0.2284, 0.3158, 0.4761, 0.4845, 0.6135, 0.7066, 0.7460]
    assert_allclose(path.ss[events["point"]], expected, atol=5e-5, rtol=0)


@pairs(["logistic-t"])
def test_kyphosis_full_fit_and_lasso(form, solver):
    full = Case(form, *kyphosis(), lam=0).solve(solver)
    expected = [-2.642253, 0.832081, 0.771974, -2.282606, -1.549975, 0.032340, -1.165293]
    assert_allclose([full.intercept, *full.coef], expected, atol=5e-7, rtol=0)
    fit = Case(form, *kyphosis(), t=1.10).solve(solver)
    assert list(fit.support) == [1, 2, 3]
    expected = [-1.445621, 0, 0.282240, -0.576938, -0.240822, 0, 0]
    assert_allclose([fit.intercept, *fit.coef], expected, atol=5e-7, rtol=0)
    assert 2 * 83 * fit.objective == pytest.approx(66.26, abs=5e-3)


def test_the_published_kyphosis_fit_is_not_optimal():
    verdict = lc.certify(lc.logistic_lasso(*kyphosis(), t=1.10), [0.03, 0.31, -0.48, -0.28, 0, 0], -1.42)
    assert verdict.verdict == "suboptimal"
    assert 2 * 83 * verdict.objective == pytest.approx(66.49, abs=5e-3)


@pairs(["constrained", "split"])
def test_diabetes_lasso(form, solver):
    case = Case(form, *diabetes(), t=1000)
    fit = case.solve(solver)
    assert list(case.X.columns[fit.support]) == ["bmi", "bp", "s3", "s5"]
    assert_allclose(fit.coef[fit.support], [456.5322, 113.6348, -35.0357, 394.7973], atol=5e-5, rtol=0)
    assert fit.t / fit.s == pytest.approx(3459.9776, abs=5e-5)


def test_diabetes_path_has_twelve_steps_and_one_return():
    X, y = diabetes()
    path = lc.solve_path(lc.lasso(X, y), lams="knots")
    steps = [(X.columns.get_loc(row.column) + 1, row.event) for row in path.events.itertuples()]
    assert len(path) == 13
    assert steps == [(j, "enters") for j in (3, 9, 4, 7, 2, 10, 5, 8, 6, 1)] + [(7, "leaves"), (7, "enters")]
    assert path.ts[-1] == pytest.approx(3459.9776, abs=5e-5)
