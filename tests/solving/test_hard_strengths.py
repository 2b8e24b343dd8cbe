"""The ends of each strength's range, and the bridge's exponents."""

import numpy as np
import pytest

import lasso_cvx as lc
from checks.textbook import Model
from tests.cases import BUDGETED, FORMS, KINKED, PENALISED, Case, assert_same, base_fit, data, each, pairs


@pairs(form for form in PENALISED if form in KINKED)
def test_all_is_exactly_zero_from_lam_max_up(form, solver):
    case = Case(form, share=1)
    top = lc.lam_max(case.problem)
    assert top == pytest.approx(case.strength["lam"], rel=1e-13)
    for lam in (top, case.strength["lam"], 1e6 * top):
        fit = Case(form, lam=lam).solve(solver)
        assert not fit.coef.any() and fit.t == 0


@pairs(["bridge"])
def test_a_bridge_is_never_all_zero(form, solver):
    case = Case(form, share=1e6)
    assert case.solve(solver).coef.any()
    with pytest.raises(lc.InputError, match="q > 1"):
        lc.lam_max(case.problem)


@pairs(BUDGETED)
def test_all_is_exactly_zero_with_no_budget(form, solver):
    case = Case(form, t=0)
    fit = case.solve(solver)
    assert not fit.coef.any() and not lc.solve(case.problem.at(s=0), solver).coef.any()
    assert form not in KINKED or fit.lam == pytest.approx(case.model.lam_max())


@pairs()
def test_no_penalty_and_slack_budgets_give_the_unpenalised_fit(form, solver):
    full = Case(form, lam=0).solve()
    strengths = [{"t": full.t * over} for over in (1.001, 10, 1e8)] if form in BUDGETED else [{"lam": 0}]
    for strength in strengths:
        case = Case(form, **strength)
        fit = case.solve(solver)
        assert fit.lam == 0
        assert_same(fit.coef, full.coef if case.logistic else case.model.least_squares())


@each(["lasso", "garotte", "logistic"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_lam_max_is_the_least_lam_that_zeroes_the_penalised_columns(form, fit_intercept):
    options = {"penalty_weights": np.r_[0, np.inf, 0, np.linspace(0.5, 2, 17)], "standardize": True}
    options |= {"sample_weight": np.linspace(0, 1, 60), "fit_intercept": fit_intercept}
    top = lc.lam_max(Case(form, **options).problem)
    assert not Case(form, lam=top, **options).solve().coef[3:].any()
    assert Case(form, lam=top * (1 - 1e-7), **options).solve().coef[3:].any()


@each(PENALISED)
def test_lam_t_and_s_name_the_same_fit(form):
    case, fit = Case(form), base_fit(form)
    assert fit.s == pytest.approx(fit.t / Case(form, lam=0).solve().t)
    for strength in ({"t": fit.t}, {"s": fit.s}):
        other = case.confirm(lc.solve(case.problem.at(**strength)))
        assert_same(other.coef, fit.coef)
        assert (other.lam, other.t, other.s) == pytest.approx((fit.lam, fit.t, fit.s), rel=1e-8)


def test_on_wide_data_s_is_a_share_of_the_smallest_interpolating_penalty():
    from scipy.optimize import linprog

    X, y = data(n=30, p=80)
    centred = X - X.mean(0)
    least = linprog(np.ones(160), A_eq=np.hstack([centred, -centred]), b_eq=y - y.mean()).fun
    for s in (0.5, 1):
        fit = Case("constrained", X, y).confirm(lc.solve(lc.constrained_lasso(X, y, s=s)))
        assert fit.t == pytest.approx(s * least, rel=1e-8)


def test_s_is_none_where_it_is_undefined():
    X, _ = data()
    assert lc.solve(lc.logistic_lasso(X, X[:, 0] > 0, lam=0.05)).s is None
    assert lc.solve(lc.lasso(X, np.ones(60), lam=0.1)).s is None


@pairs(["bridge", "bridge-t"])
@pytest.mark.parametrize("q", [1, 1.0001, 1.01, np.pi / 2, 2, 4])
def test_a_bridge_is_optimal_for_the_true_q(form, solver, q):
    case = Case(form, q=q)
    fit = case.solve(solver)
    nearby = Model(case.X, case.y, q=q + 1e-4).check(fit.coef, fit.intercept, **case.strength)
    assert not nearby.exact()


@each(["bridge", "bridge-t"])
@pytest.mark.parametrize("q", [1.0001, 1.01, np.pi / 2, 2, 4])
def test_a_wide_bridge_is_optimal_for_the_true_q(form, q):
    Case(form, *data(n=30, p=200), q=q).solve(None)


@pytest.mark.parametrize("solver", [None, "OSQP", "CLARABEL", "ACTIVE_SET"])
@pytest.mark.parametrize("q", [0.1, 0.5, 0.99])
def test_a_concave_bridge_is_stationary_and_beats_its_starts(q, solver):
    case = Case("bridge", q=q, share=0.03)
    fit = lc.solve(case.problem, solver)
    report = case.report(fit.coef, fit.intercept)
    assert fit.certificate.verdict == "stationary" and not fit.certificate
    assert report.kkt <= 1e-9 and fit.objective == pytest.approx(report.objective)
    assert 0 < len(fit.support) < 20 and fit.solver == (solver or "OSQP")
    for start in (np.zeros(20), case.model.least_squares(), base_fit("lasso").coef):
        assert report.objective < case.report(start, (case.y - case.X @ start).mean()).objective


def test_a_concave_bridge_finds_the_global_minimum_on_orthogonal_columns():
    X = np.linalg.qr(data(p=6)[0])[0] * np.sqrt(60)
    full, grid = np.array([3, -2, 1.3, -1.05, 0.6, 0.1]), np.linspace(-4, 4, 80_001)
    best = grid[np.argmin((grid - full[:, None]) ** 2 / 2 + 0.7 * np.sqrt(abs(grid)), axis=1)]
    fit = lc.solve(lc.bridge(X, X @ full, q=0.5, lam=0.7, fit_intercept=False))
    np.testing.assert_allclose(fit.coef, best, atol=1e-4)


@each(form for form in FORMS if form.startswith("garotte"))
def test_the_garotte_reports_its_pilot_and_shrinkage(form):
    case, fit = Case(form), base_fit(form)
    assert_same(fit.pilot, case.model.least_squares())
    np.testing.assert_allclose(fit.shrinkage * fit.pilot, fit.coef, rtol=1e-14)
    assert fit.shrinkage.min() == 0 and fit.shrinkage.sum() == pytest.approx(fit.t)
    assert list(fit.to_frame()) == ["coef", "pilot", "shrinkage"]
    assert_same(base_fit(form, True).coef, fit.coef)


def test_the_garotte_keeps_a_given_pilots_signs_and_zeros():
    pilot = np.r_[-3, -2, 0, -1, np.ones(16)]
    fit = Case("garotte", pilot=pilot, share=0.01).solve(None)
    assert fit.coef[0] == fit.coef[2] == 0 and fit.coef[1] < 0 and np.isfinite(fit.shrinkage).all()


@pytest.mark.parametrize("shape", [(60, 20), (30, 80)])
def test_the_ridge_pilot_is_a_ridge_fit_on_standardised_columns(shape):
    X, y = data("garotte", *shape)
    X = X * np.geomspace(0.01, 100, shape[1])
    fit = lc.solve(lc.garotte(X, y, pilot="ridge", t=3.0))
    Case("garotte-t", X, y, pilot=fit.pilot).confirm(fit)
    centred = X - X.mean(0)
    strengths = centred.T @ (y - centred @ fit.pilot) / (fit.pilot * X.var(0))
    assert strengths.min() > 0 and np.ptp(strengths) < 1e-6 * strengths.min()
