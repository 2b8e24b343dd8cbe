"""`to_cvxpy` gives the user's own problem, to solve or to build on."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import BUDGETED, QUADRATIC, Case, base_fit, data, each

OPTIONS = {
    "plain": {},
    "no intercept": {"fit_intercept": False, "standardize": True},
    "weights": {
        "sample_weight": np.arange(60) % 7,
        "penalty_weights": np.r_[0, np.inf, np.arange(1, 19) / 9],
    },
}


@each()
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_solving_the_plain_problem_gives_the_certified_fit(form, options):
    X, y = data(form)
    case = Case(form, X * np.geomspace(0.3, 3, 20) + 1, y, **options)
    fit, plain = case.solve(), lc.to_cvxpy(case.problem)
    assert type(plain.problem) is cp.Problem and plain.problem.is_dcp(dpp=True)
    assert plain.problem.is_qp() == (form in QUADRATIC)
    assert plain.problem.solve("CLARABEL") == pytest.approx(fit.objective, rel=1e-6)
    np.testing.assert_allclose(plain.coef.value, fit.coef, atol=2e-3 * abs(fit.coef).max())
    assert plain.intercept.value == pytest.approx(fit.intercept, abs=1e-2)
    assert plain.penalty.value == pytest.approx(fit.t, rel=1e-3)
    assert plain.loss.value == pytest.approx(
        fit.objective - (form not in BUDGETED) * fit.lam * fit.t, rel=1e-3
    )
    assert form not in BUDGETED or plain.budget.dual_value == pytest.approx(fit.lam, rel=1e-3)


@each(["split", "split-lam"])
def test_the_split_has_2p_non_negative_variables(form):
    case = Case(form, fit_intercept=False)
    plain = lc.to_cvxpy(case.problem)
    assert {v.id for v in plain.problem.variables()} == {plain.positive.id, plain.negative.id}
    assert all(v.shape == (20,) and v.is_nonneg() for v in (plain.positive, plain.negative))
    assert len(plain.problem.constraints) == (form == "split") and cp.abs not in plain.problem.atoms()
    plain.problem.solve("CLARABEL")
    assert lc.certify(case.problem, (plain.positive.value, plain.negative.value))


def test_the_garottes_variable_is_its_shrinkage():
    plain = lc.to_cvxpy(Case("garotte-t").problem)
    plain.problem.solve("CLARABEL")
    np.testing.assert_allclose(plain.shrinkage.value, base_fit("garotte-t").shrinkage, atol=1e-3)


@each()
def test_the_strength_is_a_parameter_in_the_users_units(form):
    case = Case(form)
    plain, half = lc.to_cvxpy(case.problem), case.strength[case.over] / 2
    assert [p.id for p in plain.problem.parameters()] == [plain.strength.id]
    plain.strength.value = half
    expected = Case(form, **{case.over: half}).solve().objective
    assert plain.problem.solve("CLARABEL") == pytest.approx(expected, rel=1e-6)


def test_s_becomes_a_budget_and_no_strength_an_empty_lam():
    problem = Case("constrained").problem
    assert lc.to_cvxpy(problem.at(s=0.5)).strength.value == pytest.approx(problem.t)
    assert lc.to_cvxpy(problem.at()).strength.value is None


def test_the_expressions_can_be_built_on():
    problem = Case("lasso").problem
    plain = lc.to_cvxpy(problem)
    cp.Problem(cp.Minimize(plain.loss + problem.lam * plain.penalty), [plain.coef >= 0]).solve("CLARABEL")
    expected = lc.solve(problem.replace(constraints=[lc.constraints.Bounds(lower=0)]))
    np.testing.assert_allclose(plain.coef.value, expected.coef, atol=1e-4)


@pytest.mark.parametrize("layout", [pd.DataFrame, sp.csr_matrix])
def test_frames_sparse_matrices_and_a_column_of_y_are_formulated_rightly(layout):
    case = Case("lasso")
    plain = lc.to_cvxpy(case.posed(layout(case.X), case.y[:, None]))
    assert plain.problem.solve("CLARABEL") == pytest.approx(base_fit("lasso").objective, rel=1e-6)


@pytest.mark.parametrize("q", [1.0001, np.pi / 2, 4])
def test_the_bridges_penalty_has_the_true_q_and_both_signs(q):
    plain, b = lc.to_cvxpy(Case("bridge", q=q).problem), np.linspace(-3, 3, 20)
    plain.coef.value = b
    assert plain.penalty.value == pytest.approx((abs(b) ** q).sum(), rel=1e-12)
