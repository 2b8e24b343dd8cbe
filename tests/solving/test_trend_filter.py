"""Fused signals and trend filters are exact, however they are written and however ill-conditioned."""

import pickle
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.band import Band, Pair
from lasso_cvx.model.strength import Budget, Lam
from lasso_cvx.optimality.banded_gap import banded_evidence
from lasso_cvx.solving.engines.banded.solver import BandedSolver
from lasso_cvx.solving.preparation import prepare

L1, Fused, Generalized = lc.penalties.L1, lc.penalties.Fused, lc.penalties.Generalized
N = 60


def series(n, seed=0):
    return np.sin(np.linspace(0, 12, n)) + 0.3 * np.random.default_rng(seed).normal(size=n)


def differences(order, x):
    """Tibshirani's recursion, for rising x."""
    D = np.diff(np.eye(len(x)), axis=0)
    for k in range(1, order + 1):
        D = np.diff(k / (x[k:] - x[:-k])[:, None] * D, axis=0)
    return D


def by_hand(X, y, w, D, lam, l1=0.0, intercept=False):
    b, b0 = cp.Variable(X.shape[1]), cp.Variable() if intercept else 0
    loss = w @ cp.square(y - X @ b - b0) / (2 * w.sum())
    problem = cp.Problem(cp.Minimize(loss + lam * (cp.norm1(D @ b) + l1 * cp.norm1(b))))
    return problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11)


def direct(problem, strength):
    """The engine's own evidence, with no fallback behind it."""
    evidence = BandedSolver(prepare(problem).banded).certified(strength, lone=True)
    assert evidence.errors[0] <= 1e-10
    return evidence


@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize("uneven", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_trend_matches_cvxpy_and_its_dual_point_proves_it(order, uneven, weighted):
    rng, y, lam = np.random.default_rng(order), series(N), 0.01
    x = rng.permutation(np.cumsum(rng.uniform(0.3, 2, N))) if uneven else np.arange(1.0, N + 1)
    w = rng.exponential(size=N) * (rng.random(N) < 0.8) if weighted else np.ones(N)
    D = differences(order, np.sort(x))[:, np.argsort(np.argsort(x))]
    problem = lc.trend_filter(y, order, x if uneven else None, lam, sample_weight=w if weighted else None)
    evidence, fit = direct(problem, Lam(lam)), lc.solve(problem)
    assert fit.objective == pytest.approx(by_hand(np.eye(N), y, w, D, lam), rel=1e-7)
    assert fit.objective == pytest.approx(problem.objective(fit.coef), rel=1e-10)
    assert evidence.knots[0] == np.count_nonzero(np.abs(D @ fit.coef) > 1e-11)

    u, nu, w = fit.certificate.dual, fit.certificate.multipliers, w / w.sum()
    assert np.abs(nu).max() <= lam
    np.testing.assert_allclose(w * u + D.T @ nu, 0, atol=1e-13)
    assert -w @ (u * u / 2 + u * y) == pytest.approx(fit.objective, rel=1e-10)

    assert direct(problem, Budget(fit.t)).lam[0] == pytest.approx(lam, rel=1e-8)
    assert lc.certify(problem, fit.coef) and lc.certify(problem, 1.01 * fit.coef).verdict == "suboptimal"
    top = lc.lam_max(problem)
    assert direct(problem, Lam(top)).knots[0] == 0 < direct(problem, Lam(0.999999 * top)).knots[0]


EYE = np.eye(N)
DESIGNS = {"dense": EYE, "frame": pd.DataFrame(EYE), "coo": sp.coo_matrix(EYE), "permuted": 3 * EYE[::-1]}


@pytest.mark.parametrize("X", DESIGNS.values(), ids=DESIGNS)
@pytest.mark.parametrize("l1", [0.0, 0.3])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_fused_signal_matches_cvxpy(X, l1, intercept):
    y = series(N) + 0.5
    problem = lc.Problem(X, y, penalty=Fused() + l1 * L1(), lam=0.01, fit_intercept=intercept)
    evidence, X = direct(problem, Lam(0.01)), X.toarray() if sp.issparse(X) else np.asarray(X)
    best = by_hand(X, y, np.ones(N), np.diff(EYE, axis=0), 0.01, l1, intercept)
    assert evidence.objective[0] == pytest.approx(best, rel=1e-7)
    assert problem.objective(evidence.coef[0], evidence.intercept[0]) == pytest.approx(best, rel=1e-7)
    assert direct(problem, Budget(evidence.penalty[0])).lam[0] == pytest.approx(0.01, rel=1e-8)
    path = lc.solve_path(problem, lams=5)
    assert path.ts[0] == 0 < path.ts[1] and lc.solve(problem.at(t=0)).t == 0


@pytest.mark.parametrize("row", [[1, -2.5, 0.7], [-3, 9, -9, 3], [2, 1], [1, -5, 10, -10, 5, -1]])
def test_any_band_matches_cvxpy(row):
    y, w = series(N), np.random.default_rng(0).exponential(size=N)
    D = sp.diags_array(np.array(row, float), offsets=range(len(row)), shape=(N - len(row) + 1, N))
    problem = lc.Problem(EYE, y, penalty=Generalized(D), fit_intercept=False, sample_weight=w)
    evidence = direct(problem, Lam(0.003))
    assert evidence.objective[0] == pytest.approx(by_hand(EYE, y, w, D, 0.003), rel=1e-7)
    np.testing.assert_allclose(w / w.sum() * evidence.duals[0] + D.T @ evidence.duals[1], 0, atol=1e-13)


@pytest.mark.parametrize(
    ("n", "order", "lam"), [(2000, 2, 5.0), (20_000, 1, 5.0), (3177, 3, 16.0), (50_000, 3, 1e9)]
)
@pytest.mark.parametrize("unit", [1.0, 1e-9])
def test_long_smooth_fits_are_certified(n, order, lam, unit):
    D = Band.of_differences(n, order + 1).matrix()
    problem = lc.Problem(sp.eye_array(n), unit * series(n), penalty=Generalized(D), lam=unit * lam)
    assert 0 < direct(problem, Lam(unit * lam)).knots[0] < 100
    assert lc.solve(problem).certificate.relative_gap <= 1e-10


@pytest.mark.parametrize("order", [0, 2])
def test_the_bound_holds_for_wrong_proposals(order):
    rng, w = np.random.default_rng(0), (np.arange(N) != 7) * 1.0
    for weights in (None, w):
        banded = prepare(lc.trend_filter(series(N), order, sample_weight=weights)).banded
        best = BandedSolver(banded).engine.solve(0.01)
        least = banded_evidence(banded, best, Lam(0.01), False).objective[0]
        for size in (1e-6, 1e-3, 1.0):
            b, nu = (Pair(part.high * (1 + size * rng.normal(size=len(part.high)))) for part in best[:2])
            for wrong in (best._replace(b=b), best._replace(nu=nu), best._replace(b=b, nu=nu)):
                evidence = banded_evidence(banded, wrong, Lam(0.01), False)
                assert evidence.bound[0] <= least <= evidence.objective[0]


def test_pairs_keep_the_digits_that_differences_cancel():
    b = np.sin(1 + 1e-4 * np.arange(5.0))
    low = 1e-17 * np.cos(np.arange(5.0))
    exact = sum(c * (Fraction(h) + Fraction(r)) for c, h, r in zip([1, -4, 6, -4, 1], b, low))
    assert Band.of_differences(5, 4).times(Pair(b, low))[0] == pytest.approx(float(exact), rel=1e-14, abs=0)


def test_budgets_paths_and_other_solvers_agree():
    problem = lc.trend_filter(pd.Series(series(N), index=np.arange(N)[::-1]), 2)
    path = pickle.loads(pickle.dumps(lc.solve_path(problem, ss=6)))
    assert path.relative_gaps.max() <= 1e-10 and path.lams[-1] < 1e-12
    for fit in list(path)[:-1]:
        np.testing.assert_allclose(lc.solve(problem.at(lam=fit.lam), "CLARABEL").coef, fit.coef, atol=1e-7)
    assert path[2].certificate.dual.shape == (N,) and path[2].unique


@pytest.mark.parametrize("criterion", ["bic", "gcv", "cv"])
def test_selection_recovers_a_trend(criterion):
    n = 3100
    choice = lc.select(lc.trend_filter(series(n), 1), criterion, lams=12, progress=False)
    assert np.std(choice.solution.coef - np.sin(np.linspace(0, 12, n))) < 0.05
    if criterion != "cv":
        knots = (np.abs(np.diff(choice.path.coefs, 2)) > 1e-13).sum(1)
        np.testing.assert_array_equal(choice.df, knots + 2)


def test_a_graphs_degrees_of_freedom_are_its_nonzero_pieces():
    y = np.array([2.0, 2.1, 0.01, -3, 1.9, -3.1])
    penalty = Fused([(0, 1), (1, 4), (3, 5), (2, 3)]) + 2 * L1()
    problem = lc.Problem(np.eye(6), y, penalty=penalty, fit_intercept=False)
    assert lc.select(problem, "bic", lams=[10, 0.05], sigma=1).df.tolist() == [0, 2]


def test_a_missing_value_is_interpolated():
    line, w = np.arange(20.0), np.arange(20) % 3 > 0
    fit = lc.solve(lc.trend_filter(np.where(w, line, 99), 1, lam=0.1, sample_weight=w))
    np.testing.assert_allclose(fit.coef, line, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": 4}, "0, 1, 2 or 3"),
        ({"order": 1.0}, "0, 1, 2 or 3"),
        ({"x": [1, 2, 2, 3]}, "holds 2 more than once"),
        ({"x": [1, 2, 3]}, "x has 3 values"),
        ({"x": [1, 2, 3, np.inf]}, "NaN or inf"),
        ({"order": 3}, "at least 5 points"),
        ({"y": np.eye(4)}, "one series"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(lc.InputError, match=message):
        lc.trend_filter(**{"y": [1.0, 3, 2, 5]} | arguments)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_very_uneven_places_and_held_out_points_are_certified(order):
    rng, n = np.random.default_rng(order), 5000
    x, kept = np.cumsum(rng.lognormal(0, 2, n)), rng.random(n) < 0.8
    problem = lc.trend_filter(np.cumsum(rng.normal(size=n)), order, x, sample_weight=kept)
    top = lc.lam_max(problem)
    counts = [direct(problem, Lam(top * 0.05 ** (k * (order + 1)))).knots[0] for k in (1, 2, 3)]
    assert 0 < counts[0] < counts[1] < counts[2]


def test_a_limit_on_the_loss_gives_the_fit_with_that_loss():
    fit = lc.solve(lc.trend_filter(series(N), 2, lam=0.01))
    limited = lc.solve(lc.trend_filter(series(N), 2, max_loss=fit.objective - fit.lam * fit.t))
    np.testing.assert_allclose(limited.coef, fit.coef, atol=1e-7)
