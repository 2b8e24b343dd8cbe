"""`fit.unique` is False exactly when another optimum exists."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog

import lasso_cvx as lc
from tests.cases import FORMS, KINKED, Case, base_fit, data, each, pairs

LASSOS = [form for form in KINKED if not form.startswith("garotte")]


def with_copy(form, column, scale=1.0):
    """The base problem, with one more column that is a multiple of another."""
    base = Case(form)
    pilot = {"pilot": np.append(base.model.pilot, base.model.pilot[column])} if "garotte" in form else {}
    return Case(form, np.column_stack([base.X, scale * base.X[:, column]]), base.y, **base.strength, **pilot)


@each()
def test_generic_data_has_one_optimum_even_if_wide(form):
    assert base_fit(form).unique is True
    X, y = data(form, 30, 80)
    options = {"pilot": X.T @ y / 30} if "garotte" in form else {}
    assert Case(form, X, y, **options, **Case(form).strength).solve().unique is True


@pairs(KINKED)
def test_a_copy_matters_only_if_its_column_is_in_use(form, solver):
    coef = base_fit(form).coef
    assert with_copy(form, abs(coef).argmax()).solve(solver).unique is False
    assert with_copy(form, abs(coef).argmin()).solve(solver).unique is True


@each(LASSOS)
def test_a_copy_in_other_units_ties_only_if_standardised(form):
    case = with_copy(form, 0, -2.0)
    assert case.solve().unique is True
    assert Case(form, case.X, case.y, standardize=True).solve().unique is False


@each(["bridge", "bridge-t"])
def test_a_strictly_convex_penalty_shares_between_copies(form):
    fit = with_copy(form, 0).solve()
    assert fit.unique is True and fit.coef[0] == pytest.approx(fit.coef[-1])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("levels", "unique"), [(2, False), (3, True), (4, False), (5, True)])
def test_full_dummies_are_unique_when_their_effects_have_one_median(levels, unique, layout):
    X, y = data(p=5)
    dummies = np.eye(levels)[np.arange(60) % levels]
    case = Case("lasso", layout(np.hstack([X, dummies])), y + dummies @ (5.0 * np.arange(levels)), lam=0.05)
    assert case.solve(None).unique is unique


def test_copies_that_are_tied_at_zero_are_unique():
    case = with_copy("lasso", 0)
    for strength in ({"lam": case.model.lam_max()}, {"t": 0}):
        assert lc.solve(case.problem.at(**strength)).unique is True


@each()
def test_without_a_penalty_the_rank_decides(form):
    slack = {"lam": 0} if FORMS[form][2] == "lam" else {"t": 1e4}
    assert Case(form, **slack).solve().unique is True
    assert lc.solve(with_copy(form, 0).problem.at(**slack)).unique is False


def test_a_constant_column_is_free_to_move_only_if_unpenalised():
    X, y = data()
    problem = lc.lasso(np.column_stack([X, np.ones(60)]), y, lam=0.1)
    assert lc.solve(problem).unique is True
    assert lc.solve(problem.replace(penalty_weights=np.arange(21) < 20)).unique is False


def test_the_flag_agrees_with_linear_programs_over_the_optimal_set():
    """All optima share their fitted values and penalty, so a random direction's range over them tells."""
    outcomes = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y = rng.integers(0, 2, (6, 9)).astype(float), rng.integers(0, 4, 6).astype(float)
        fit = Case("lasso", X, y, lam=rng.choice([0.01, 0.1, 0.25])).solve()
        centred, direction = X - X.mean(0), rng.normal(size=9)
        A = np.vstack([np.hstack([centred, -centred]), np.ones(18)])
        ends = [
            linprog(np.r_[c, -c], A_eq=A, b_eq=np.append(centred @ fit.coef, fit.t)).fun
            for c in (direction, -direction)
        ]
        outcomes.append(fit.unique)
        assert fit.unique == (-sum(ends) < 1e-7), seed
    assert 10 < sum(outcomes) < 50
