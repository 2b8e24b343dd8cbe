"""The certificate of any answer to the six forms, against the textbook checker."""

import numpy as np
import pytest

import lasso_cvx as lc
from tests.cases import BUDGETED, PENALISED, SQUARED, Case, base_fit, data, each


@each()
def test_an_exact_answer_passes_with_or_without_its_intercept(form):
    fit = base_fit(form)
    for intercept in (fit.intercept, None):
        certificate = lc.certify(fit.problem, fit.coef, intercept, tol=1e-10)
        assert certificate and certificate.verdict == "optimal" and certificate.kkt_residual <= 1e-9
        assert certificate.implied_lam == pytest.approx(fit.lam, rel=1e-8)
    assert lc.certify(fit.problem, fit.coef, fit.intercept + 0.1).verdict == "suboptimal"


@each(PENALISED)
def test_each_coordinates_residual_is_the_textbooks(form):
    case, fit = Case(form), base_fit(form)
    coef = 0.9 * fit.coef
    certificate, report = lc.certify(case.problem, coef, fit.intercept), case.report(coef, fit.intercept)
    assert certificate.objective == pytest.approx(report.objective, rel=1e-12)
    ratio = certificate.to_frame()["kkt_residual"].max() / report.residuals.max()
    assert 0.2 < ratio < 5  # a proximal residual and a distance to the subdifferential differ by a step size
    assert (certificate.residuals[report.residuals == 0] == 0).all()


@each(BUDGETED)
def test_an_overspent_budget_is_infeasible_and_an_unspent_one_suboptimal(form):
    case, fit = Case(form), base_fit(form)
    over, under = (lc.certify(case.problem, fit.coef * factor) for factor in (1.001, 0.9))
    assert over.verdict == "infeasible" and not over and over.objective < fit.objective
    assert under.verdict == "suboptimal" and under.slackness > 1e-6


@each()
def test_using_an_excluded_column_is_infeasible(form):
    problem = Case(form).problem.replace(penalty_weights=np.r_[np.inf, np.ones(19)])
    assert lc.certify(problem, base_fit(form).coef).verdict == "infeasible"


@each(["garotte", "garotte-t"])
def test_opposing_the_pilot_is_infeasible(form):
    assert lc.certify(Case(form).problem, -base_fit(form).coef).verdict == "infeasible"


@each(["split", "split-lam"])
def test_the_splits_parts_must_be_non_negative_and_not_overlap(form):
    problem, coef = Case(form).problem, base_fit(form).coef
    parts = np.array([np.maximum(coef, 0), np.maximum(-coef, 0)])
    assert lc.certify(problem, tuple(parts))
    assert lc.certify(problem, tuple(parts - 0.01)).verdict == "infeasible"
    assert lc.certify(problem, tuple(parts + 0.01)).verdict == (
        "infeasible" if form == "split" else "suboptimal"
    )


@each()
def test_the_verdict_and_relative_figures_are_free_of_units(form):
    (X, y), fit = data(form), base_fit(form)
    expected = lc.certify(fit.problem, 0.99 * fit.coef)
    for of_x, of_y in [(1e-6, 1), (1e6, 1), *[(1, 1e-6), (1e-3, 1e6)] * (form in SQUARED)]:
        problem, coef = Case(form, X * of_x, y * of_y).problem, fit.coef * of_y / of_x
        certificate = lc.certify(problem, 0.99 * coef)
        assert lc.certify(problem, coef) and certificate.verdict == expected.verdict == "suboptimal"
        assert certificate.relative_gap == pytest.approx(expected.relative_gap, rel=1e-6)
        assert certificate.kkt_residual == pytest.approx(expected.kkt_residual, rel=1e-6)


def test_a_concave_bridge_is_never_called_optimal():
    problem = Case("bridge", q=0.5).problem
    coef = lc.solve(problem).coef
    verdicts = [lc.certify(problem, b).verdict for b in (coef, 0 * coef, 1.1 * coef)]
    assert verdicts == ["stationary", "stationary", "suboptimal"]


@each()
def test_wild_coefficients_are_never_optimal(form):
    for size in (1e10, 1e100, -1e149):
        assert lc.certify(Case(form).problem, np.full(20, size)).verdict in ("suboptimal", "infeasible")
