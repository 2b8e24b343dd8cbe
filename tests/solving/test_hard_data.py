"""Data that defeats hand-written CVXPY, on every form and solver. `Case.solve` asserts exactness."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import FORMS, KINKED, QUADRATIC, SQUARED, Case, assert_same, base_fit, data, each, pairs


def given_pilot(form, X, y):
    """The garotte needs a pilot of ours where least squares is not unique."""
    return {"pilot": Case("lasso", X, y).model.least_squares()} if form.startswith("garotte") else {}


@pairs()
def test_every_solver_gives_the_same_exact_zeros(form, solver):
    fit = Case(form).solve(solver)
    assert_same(fit.coef, base_fit(form).coef)
    assert not np.signbit(fit.coef[fit.coef == 0]).any()
    assert (0 < len(fit.support) < 20 and abs(fit.coef[fit.support]).min() > 1e-6) or form not in KINKED


@pairs(["lasso", "constrained", "split", "garotte", "logistic"])
def test_a_truly_small_coefficient_is_kept(form, solver):
    case = Case(form, share=1 - 1e-9) if FORMS[form][2] == "lam" else Case(form, t=1e-9)
    fit = case.solve(solver)
    assert len(fit.support) == 1 and abs(fit.coef).max() < 1e-8


@pairs()
def test_new_units_give_the_same_fit(form, solver):
    X, y = data(form)
    for factor in (1e-6, 1e-3, 1e3, 1e6):
        assert_same(Case(form, X * factor, y).solve(solver).coef * factor, base_fit(form).coef)
        if form in SQUARED:
            assert_same(Case(form, X, y * factor).solve(solver).coef / factor, base_fit(form).coef)


@pairs()
def test_columns_of_mixed_scale(form, solver):
    (X, y), scales = data(form), np.logspace(-6, 6, 20)
    for order in (scales, scales[::-1]):
        Case(form, X * order, y).solve(solver)
    fit = Case(form, X * scales, y, standardize=True).solve(solver)
    assert_same(fit.coef * scales, base_fit(form, True).coef)


@pairs()
def test_large_means_act_as_if_centred(form, solver):
    X, y = data(form)
    assert_same(Case(form, X + 1e6, y).solve(solver).coef, base_fit(form).coef)
    areas = 2e3 + X * np.geomspace(500, 1, 20)
    prices = 1e5 + 2e4 * y if form in SQUARED else y
    centred = Case(form, areas - areas.mean(0), prices).solve()
    assert_same(Case(form, areas, prices).solve(solver).coef, centred.coef)


@pairs()
def test_correlation_of_0_999(form, solver):
    X, y = data(form, correlation=0.999)
    for share in (0.1, 1e-4) if FORMS[form][2] == "lam" else (0.1,):
        case = Case(form, X, y, share=share)
        assert_same(case.solve(solver).coef, case.solve().coef, 1e-7)


@pairs()
def test_duplicate_columns_and_full_dummies(form, solver):
    X, y = data(form)
    dummies = np.eye(4)[np.arange(60) % 4]
    shifted = y + dummies @ [6, 3, -3, -6] if form in SQUARED else y
    for A, b in [(np.column_stack([X, X[:, :3], -X[:, 0]]), y), (np.column_stack([X, dummies]), shifted)]:
        Case(form, A, b, **given_pilot(form, A, b)).solve(solver)


@pairs()
def test_constant_and_zero_columns_get_zero_beside_an_intercept(form, solver):
    X, y = data(form)
    padded = np.column_stack([np.full(60, 0.1), X, np.zeros(60), np.full(60, 1e6 / 3)])
    for standardize in (False, True):
        fit = Case(form, padded, y, standardize=standardize).solve(solver)
        assert_same(fit.coef, np.r_[0, base_fit(form, standardize).coef, 0, 0])


@pairs()
def test_a_constant_column_is_ordinary_without_an_intercept(form, solver):
    X, y = data(form)
    y = y + 10 if form in SQUARED else np.maximum(y, np.arange(60) % 3 > 0)
    fit = Case(form, np.column_stack([X, np.zeros(60), np.full(60, 2.0)]), y, fit_intercept=False).solve(
        solver
    )
    assert fit.coef[-1] > 0 and fit.coef[-2] == 0 and fit.intercept == 0


@each()
def test_a_constant_column_serves_a_constraint_that_needs_it(form):
    X, y = data(form)
    pilot = {"pilot": np.append(np.sign(base_fit("bridge").coef), 1)} if form.startswith("garotte") else {}
    case = Case(form, np.column_stack([X, np.ones(60)]), y, **pilot)
    bounds = lc.constraints.Bounds(lower=np.append(np.full(20, -np.inf), 0.25))
    fit = lc.solve(case.problem.replace(constraints=[bounds]))
    assert fit.certificate and fit.coef[-1] == 0.25


@pairs()
def test_more_columns_than_rows(form, solver):
    X, y = data(form, 30, 80)
    Case(form, X, y, **given_pilot(form, X, y)).solve(solver)


@pairs(SQUARED)
def test_wide_data_with_no_penalty_is_interpolated_and_flagged(form, solver):
    X, y = data(form, 30, 80)
    free = {"lam": 0} if FORMS[form][2] == "lam" else {"t": 1e4}
    fit = Case(form, X, y, **given_pilot(form, X, y), **free).solve(solver)
    np.testing.assert_allclose(fit.predict(X), y, atol=1e-8)
    assert fit.lam == 0 and fit.unique is False


@pairs()
def test_one_column(form, solver):
    assert Case(form, *data(form, p=1)).solve(solver).coef[0] > 0


@pairs(SQUARED)
def test_one_row_and_constant_y(form, solver):
    (X, y), strength = data(form), {FORMS[form][2]: 0.1}
    pilot = {"pilot": np.ones(20)} if form.startswith("garotte") else {}
    for A, b, options in [(X[:1], y[:1], pilot), (X, np.full(60, 0.3), {}), (X, np.zeros(60), {})]:
        fit = Case(form, A, b, **options, **strength).solve(solver)
        assert not fit.coef.any() and fit.intercept == pytest.approx(b[0], rel=1e-15)
    assert Case(form, X[:1], y[:1], fit_intercept=False, **pilot, **strength).solve(solver).coef.any()


@pairs(["logistic", "logistic-t"])
def test_separable_and_rare_classes(form, solver):
    X, _ = data()
    for share in (0.1, 1e-4):
        Case(form, X, (X[:, 0] > X[:, 1]).astype(float), share=share).solve(solver)
    Case(form, data(n=200)[0], (np.arange(200) < 2).astype(float)).solve(solver)


@pairs()
def test_integer_weights_are_repeated_rows(form, solver):
    (X, y), counts = data(form, n=100), np.random.default_rng(1).integers(0, 4, 100)
    for standardize in (False, True):
        weighted = Case(form, X, y, sample_weight=counts, standardize=standardize).solve(solver)
        repeated = Case(form, X.repeat(counts, 0), y.repeat(counts), standardize=standardize).solve()
        assert_same(weighted.coef, repeated.coef)
        assert (weighted.intercept, weighted.lam) == pytest.approx((repeated.intercept, repeated.lam))


@pairs()
def test_penalty_weights_free_and_exclude_columns(form, solver):
    weights = np.r_[np.inf, 1, 0.5, 2, np.ones(13), 0, 0, np.inf]
    fit = Case(form, penalty_weights=weights).solve(solver)
    assert not fit.coef[[0, 19]].any() and (fit.coef[[17, 18]].all() or form.startswith("garotte"))
    assert np.isfinite(fit.certificate.gap)


@pairs(solvers=[None, "ACTIVE_SET"])
def test_every_column_free_or_excluded(form, solver):
    strength = {FORMS[form][2]: 0.1}
    free = Case(form, penalty_weights=np.zeros(20), **strength).solve(solver)
    assert_same(free.coef, Case(form, lam=0).solve().coef)
    assert not Case(form, penalty_weights=np.full(20, np.inf), **strength).solve(solver).coef.any()


@pairs()
def test_sparse_columns_with_every_option(form, solver):
    (X, y), rng = data(form, n=150), np.random.default_rng(2)
    X = np.column_stack([(X + 3) * (abs(X) > 0.8), np.zeros(150), np.ones(150)])
    options = {"sample_weight": rng.uniform(size=150), "penalty_weights": rng.uniform(size=22) * (X[0] < 4)}
    fit = Case(form, sp.csr_array(X), y, standardize=True, **options).solve(solver)
    assert_same(fit.coef, Case(form, X, y, standardize=True, **options).solve().coef)


@pairs(QUADRATIC[:2], [None, "ACTIVE_SET"])
def test_sparse_columns_with_large_means(form, solver):
    X, y = data(form)
    assert_same(
        Case(form, X + 1e6, y).confirm(lc.solve(Case(form).posed(sp.csc_array(X + 1e6), y), solver)).coef,
        base_fit(form).coef,
    )


@pytest.mark.parametrize("kind", ["far from zero", "shuffled"])
def test_a_large_sparse_support_is_solved_for_the_data_as_given(kind):
    """Both kinds leave the sparse matrix's indices unsorted."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 320)) * (rng.random((400, 320)) < 0.1)
    X[:, 0] += 1000 * (kind == "far from zero")
    problem = lc.lasso(sp.csr_array(X), rng.normal(size=400), lam=1e-4)
    problem = problem.take(rng.permutation(400)) if kind == "shuffled" else problem
    dense = problem.replace(X=problem.X.toarray())
    fit, expected = lc.solve(problem, "ACTIVE_SET"), lc.solve(dense, "ACTIVE_SET")
    np.testing.assert_allclose(fit.coef, expected.coef, atol=1e-8)
