"""Paths on a grid, and the exact path of knots."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import KINKED, SIX, Case, assert_same, data, each, pairs


def awkward(kind):
    X, y = data()
    if kind == "exact ties":  # orthogonal columns, in pairs that enter together
        from scipy.linalg import hadamard

        X = hadamard(16)[:, 1:9].astype(float)
        return X, X @ [2, -2, 2, 1, 1, -0.5, 0.5, 0]
    if kind == "small integers":
        rng = np.random.default_rng(3)
        return rng.integers(0, 2, (12, 40)).astype(float), rng.integers(0, 3, 12).astype(float)
    return {
        "tall": (X, y),
        "duplicates": (np.column_stack([X, X[:, :4], -X[:, :2]]), y),
        "averaged columns": (np.column_stack([X, (X[:, 0] - X[:, 1]) / 2, (X[:, 0] + X[:, 2]) / 2]), y),
        "wide": data(n=30, p=300),
        "low rank": (X[:, :5] @ data(n=5, p=100, seed=1)[0], y),
        "correlated": data(correlation=0.999),
        "tiny units": (X * 1e-6, y * 1e-6),
        "sparse": (sp.csc_array(X * (X > 0.7)), y),
    }[kind]


KINDS = ["tall", "exact ties", "small integers", "duplicates", "averaged columns", "wide", "low rank"]
KINDS += ["correlated", "tiny units", "sparse"]


@pairs(SIX)
@pytest.mark.parametrize("over", ["lam", "t", "s"])
def test_every_point_is_exact_and_in_the_order_given(form, solver, over):
    case = Case(form)
    top = {"lam": case.model.lam_max(), "t": Case(form, lam=0).solve().t, "s": 1}[over]
    grid = top * np.array([0.3, 1.5, 0, 0.7, 0.3, 0.01])
    path = lc.solve_path(case.problem, solver=solver, **{f"{over}s": grid})
    np.testing.assert_array_equal(getattr(path, f"{over}s"), grid)
    assert path.coefs.shape == (6, 20) and len(path) == 6
    for k, fit in enumerate(path):
        case.confirm(fit)
        assert fit.problem.strength == (over, grid[k]) and fit.solver == (solver or "ACTIVE_SET")
        np.testing.assert_array_equal(fit.coef, path.coefs[k])
        assert (fit.intercept, fit.lam, fit.t) == (path.intercepts[k], path.lams[k], path.ts[k])


@each(SIX)
@pytest.mark.parametrize("shape", [(60, 20), (30, 200)])
def test_the_default_path_has_100_falling_lams_from_an_empty_fit(form, shape):
    X, y = data(form, *shape)
    case = Case(form, X, y, **{"pilot": X.T @ y} if form == "garotte" else {})
    path = lc.solve_path(case.problem)
    assert len(path) == 100 and (np.diff(path.lams) < 0).all() and (np.diff(path.ts) > 0).all()
    if form in KINKED:
        assert path.lams[0] == pytest.approx(case.model.lam_max()) and not path.coefs[0].any()
    assert abs(path.coefs[0]).max() < 0.01 * abs(path.coefs[-1]).max()
    assert path.relative_gaps.max() <= 1e-10
    for k in (*range(0, 100, 9), -1):
        case.confirm(path[k])


@each(SIX)
def test_counted_budgets_run_from_nothing_to_the_unpenalised_fit(form):
    case = Case(form)
    by_t, by_s = lc.solve_path(case.problem, ts=5), lc.solve_path(case.problem, ss=5)
    np.testing.assert_allclose([by_t.ss, by_s.ss], [np.linspace(0, 1, 5)] * 2)
    assert_same(by_t.coefs, by_s.coefs)
    assert_same(case.confirm(by_s[-1]).coef, Case(form, lam=0).solve().coef, 1e-7)


@each(SIX)
@pytest.mark.parametrize("rows", [18, 80])
def test_integer_weights_give_the_grid_and_path_of_repeated_rows(form, rows):
    (X, y), counts = data(form, n=rows), np.arange(rows) % 4
    options = {"standardize": True} | ({"pilot": "ridge"} if form == "garotte" else {})
    build = Case(form).build
    options |= {"q": 1.5} if form == "bridge" else {}
    weighted = lc.solve_path(build(X, y, sample_weight=counts, frequency_weights=True, **options), lams=10)
    repeated = lc.solve_path(build(X.repeat(counts, 0), y.repeat(counts), **options), lams=10)
    np.testing.assert_allclose(weighted.lams, repeated.lams, rtol=1e-10)
    assert_same(weighted.coefs, repeated.coefs)


@pytest.mark.parametrize("kind", KINDS)
@each(["lasso", "logistic"])
def test_coarse_grids_and_tiny_lams_end_exactly(form, kind):
    X, y = awkward(kind)
    case = Case(form, X, y if form == "lasso" else (y > np.median(y)).astype(float))
    for shares in ([1, 1e-6], np.geomspace(1, 1e-8, 9)):
        for fit in lc.solve_path(case.problem, lams=case.model.lam_max() * np.array(shares)):
            case.confirm(fit)


@pytest.mark.parametrize("kind", KINDS)
def test_budgets_up_to_the_rank_of_x_end_exactly(kind):
    case = Case("constrained", *awkward(kind))
    for fit in lc.solve_path(case.problem, ss=[0.1, 0.5, 0.9, 0.999, 1, 2]):
        case.confirm(fit)


def assert_piecewise_linear(case):
    """The knots are exact, so is the line between each two, and each inner knot has an event."""
    path = lc.solve_path(case.problem, lams="knots")
    assert (np.diff(path.lams) < 0).all() and path.lams[-1] == 0 and path.ts[0] == 0
    for fit in path:
        case.confirm(fit)
    coefs, intercepts, lams = ((a[1:] + a[:-1]) / 2 for a in (path.coefs, path.intercepts, path.lams))
    for coef, intercept, lam in zip(coefs, intercepts, lams):
        assert case.model.check(coef, intercept, lam=lam).exact()
    return path


@pytest.mark.parametrize("kind", KINDS)
@each(["lasso", "garotte"])
def test_the_path_between_knots_is_linear(form, kind):
    X, y = awkward(kind)
    case = Case(form, X, y, **{"pilot": X.T @ (y - y.mean())} if form == "garotte" else {})
    assert assert_piecewise_linear(case).lams[0] == pytest.approx(case.model.lam_max())


@each(["lasso", "split", "garotte"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_knots_follow_weights_and_standardisation(form, fit_intercept):
    weights = {"sample_weight": np.arange(60) % 5, "penalty_weights": np.r_[0, np.inf, np.arange(1, 19)]}
    X, y = data(correlation=0.8)
    path = assert_piecewise_linear(
        Case(form, X + 1, y, standardize=True, fit_intercept=fit_intercept, **weights)
    )
    assert set(path.events["point"]) >= set(range(len(path) - 1))


def test_tied_columns_enter_at_one_knot():
    path = lc.solve_path(lc.lasso(*awkward("exact ties")), lams="knots")
    np.testing.assert_allclose(path.lams, [2, 1, 0.5, 0], atol=1e-14)
    assert list(path.events["point"]) == [0, 0, 0, 1, 1, 2, 2]


def test_knots_can_go_through_a_named_solver():
    problem = Case("lasso").problem
    path = lc.solve_path(problem, lams="knots", solver="OSQP")
    assert {fit.solver for fit in path} == {"OSQP"}
    assert_same(path.coefs, lc.solve_path(problem, lams="knots").coefs)


def test_a_concave_bridges_path_is_stationary_throughout():
    case = Case("bridge", q=0.5)
    path = lc.solve_path(case.problem, lams=8)
    assert not path.coefs[0].any() and len(path[-1].support) >= 5
    for fit in path:
        assert fit.certificate.verdict == "stationary"
        assert case.model.check(fit.coef, fit.intercept, lam=fit.lam).kkt <= 1e-9


@each(["lasso", "logistic"])
def test_a_path_predicts_and_tabulates_each_point(form):
    case = Case(form)
    path = lc.solve_path(case.problem, lams=4)
    np.testing.assert_allclose(path.predict(case.X).T, [fit.predict(case.X) for fit in path], atol=1e-12)
    np.testing.assert_array_equal(path.to_frame().reset_index(), np.column_stack([path.lams, path.coefs]))


def test_a_constant_y_has_a_path_of_zeros():
    problem = lc.lasso(data()[0], np.full(60, 2.0))
    for grid in ({}, {"ss": 3}, {"ts": 3}, {"lams": "knots"}):
        path = lc.solve_path(problem, **grid)
        assert not path.coefs.any() and (path.intercepts == 2).all() and all(fit.certificate for fit in path)
