"""Rounded totals count as dependent or as independent by one rule, and either way are solved."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.solving.drivers import nearby
from lasso_cvx.solving.engines.interior import InteriorPoint

DEPENDENT = [7, 8, 10, 12, "float32"]
INDEPENDENT = [2, 4, 6]
LOSSES = {
    "logistic": (lc.losses.Logistic(), lambda y: 1.0 * (y > 0)),
    "poisson": (lc.losses.Poisson(), lambda y: np.floor(np.exp(y / 2))),
    "huber": (lc.losses.Huber(1.0), lambda y: y),
    "quantile": (lc.losses.Quantile(0.5), lambda y: y),
}


def tables(decimals, mean=0.0, several=False):
    """A table with a rounded total, the same with the total exact, and a response."""
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(100, 5))
    y = parts[:, :4] @ [0.7, 0.5, 0.3, -0.4] + rng.normal(size=100)
    parts += mean
    derived = [parts[:, :3].sum(1)]
    if several:
        derived += [parts[:, :3].mean(1), 1.8 * parts[:, 3] + 32]
    exact = np.column_stack([parts, *derived])
    if decimals == "float32":
        return exact.astype(np.float32).astype(float), exact, y
    return np.column_stack([parts, np.round(derived, decimals).T]), exact, y


def least_squares(X, y):
    """The fitted values, by a singular value decomposition."""
    Z = (X - X.mean(0)) / X.std(0)
    return y.mean() + Z @ np.linalg.lstsq(Z, y - y.mean(), rcond=1e-11)[0]


@pytest.mark.parametrize("solver", [None, "ACTIVE_SET"])
@pytest.mark.parametrize("decimals", DEPENDENT)
def test_an_unpenalised_fit_ignores_rounding_and_says_so(decimals, solver):
    X, exact, y = tables(decimals)
    fit = lc.solve(lc.lasso(X, y, lam=0), solver)
    np.testing.assert_allclose(fit.predict(X), least_squares(exact, y), atol=1e-6)
    assert np.abs(fit.coef).max() < 2 and fit.unique is False
    assert 0 < fit.certificate.data_distance <= 1e-7 and "dependent columns" in repr(fit.certificate)
    assert lc.certify(fit.problem, fit.coef, fit.intercept).data_distance > 0
    with pytest.raises(lc.InputError, match="rank 5, 6 columns"):
        lc.solve(lc.garotte(X, y, lam=0.1))


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("mean, several", [(0, False), (3, True), (1e4, True)])
def test_budgets_and_knots_are_those_of_the_exact_total(mean, several, form):
    X, exact, y = tables(8, mean, several)
    for grid in ({"ts": 5}, {"ss": [0.5, 1]}, {"ts": [1e3]}, {"lams": [1e-3, 1e-11]}, {"lams": "knots"}):
        path, expected = (lc.solve_path(lc.lasso(data, y), **grid) for data in (form(X), exact))
        ends = [0, -1] if grid == {"lams": "knots"} else slice(None)  # rounding may part knots that tie
        np.testing.assert_allclose(path.ts[ends], expected.ts[ends], rtol=1e-6)
        np.testing.assert_allclose(path.predict(X)[:, ends], expected.predict(exact)[:, ends], atol=1e-5)
        assert np.abs(path.coefs).max() < 2


@pytest.mark.parametrize("constraints", [(), [lc.constraints.Bounds(lower=0)]])
def test_s_is_relative_to_an_ordinary_fit(constraints):
    X, exact, y = tables(8, several=True)
    problem, expected = (lc.lasso(data, y, constraints=constraints) for data in (X, exact))
    assert lc.solve(problem.at(s=0.5)).t == pytest.approx(lc.solve(expected.at(s=0.5)).t, rel=1e-6)
    assert lc.solve(problem.at(lam=0.1)).s == pytest.approx(lc.solve(expected.at(lam=0.1)).s, rel=1e-6)


def test_a_dependency_among_free_columns_does_not_free_the_others():
    X, exact, y = tables(8)
    options = {"penalty_weights": [0, 0, 0, 1, 1, 0], "lam": 0.1}
    fit, expected = (lc.solve(lc.lasso(data, y, **options)) for data in (X, exact))
    np.testing.assert_allclose(fit.predict(X), expected.predict(exact), atol=1e-6)
    assert fit.coef[3] == pytest.approx(expected.coef[3]) and fit.certificate.data_distance > 0


@pytest.mark.parametrize("name", LOSSES)
def test_other_losses_follow_the_rule_on_both_sides(name):
    loss, response = LOSSES[name]
    X, exact, y = tables(8)
    fit, expected = (lc.solve(lc.Problem(data, response(y), loss=loss, lam=0)) for data in (X, exact[:, :5]))
    assert fit.objective == pytest.approx(expected.objective) and np.abs(fit.coef).max() < 3

    X = tables(6)[0]
    errors = np.column_stack([X[:, :5], 1e6 * (X[:, 5] - exact[:, 5])])  # the same span, well conditioned
    fit, expected = (lc.solve(lc.Problem(data, response(y), loss=loss, lam=0)) for data in (X, errors))
    assert fit.objective == pytest.approx(expected.objective) and fit.certificate.data_distance == 0


@pytest.mark.parametrize("decimals", INDEPENDENT)
def test_coarser_rounding_gets_the_true_least_squares_fit(decimals):
    X, _, y = tables(decimals)
    for fit in (lc.solve(lc.lasso(X, y, lam=0)), lc.solve_path(lc.lasso(X, y), lams="knots")[-1]):
        np.testing.assert_allclose(fit.predict(X), least_squares(X, y), atol=1e-5)
        assert fit.certificate.data_distance == 0 and fit.unique


@pytest.mark.parametrize("own_intercept", [False, True])
def test_a_cubic_in_years_keeps_its_cube(own_intercept):
    year = np.arange(1990.0, 2021)
    y = 1e-3 * (year - 2005) ** 3 + np.random.default_rng(0).normal(size=31)
    X = year[:, None] ** np.arange(0 if own_intercept else 1, 4)
    fit = lc.solve(lc.lasso(X, y, lam=0, fit_intercept=not own_intercept))
    assert fit.coef[-1] == pytest.approx(np.polyfit(year - 2005, y, 3)[0], rel=1e-4)
    assert fit.certificate.data_distance == 0


def test_the_rule_excuses_no_wrong_answer():
    X, _, y = tables(8)
    fit = lc.solve(lc.lasso(X, y, lam=0))
    assert lc.certify(fit.problem, 1.01 * fit.coef).verdict == "suboptimal"
    # This is optimal for the exact total, but on the user's data it predicts badly.
    assert not lc.certify(fit.problem, fit.coef + 1e7 * np.array([1, 1, 1, 0, 0, -1]))


def test_ordinary_fits_make_no_search(monkeypatch):
    monkeypatch.setattr(nearby, "dependencies", lambda *_: pytest.fail("searched"))
    X, _, y = tables(8)
    assert lc.solve(lc.lasso(X, y, lam=0.01)).certificate.data_distance == 0
    for strength in ({"lam": 0}, {"s": 0.5}, {"t": 1e3}):
        assert lc.solve(lc.lasso(X[:, :5], y, **strength)).certificate.data_distance == 0


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("decimals", [0, 2, 4])
def test_a_deep_path_on_amounts_and_their_total_needs_no_interior_point(decimals, standardize, monkeypatch):
    monkeypatch.setattr(InteriorPoint, "solve", lambda *_: pytest.fail("took the slow route"))
    rng = np.random.default_rng(0)
    unit, amounts = rng.integers(0, 40, 600), rng.lognormal(np.log(1e4), 0.5, (600, 3))
    X = np.column_stack([np.eye(40)[unit], amounts, amounts.sum(1).round(decimals)])
    y = rng.normal(size=40)[unit] + amounts @ [1e-4, 2e-4, 0] + rng.normal(size=600)
    path = lc.solve_path(lc.lasso(X, y, standardize=standardize), ratio=1e-12)
    assert path.relative_gaps.max() < 1e-7
