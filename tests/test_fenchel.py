"""The checker of variants accepts what is optimal, and no hint makes it accept anything else."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import xlogy

import lasso_cvx as lc
from checks import fenchel, last_digit, precision, textbook
from checks.case import constraint_terms, penalty_term
from checks.fenchel_search import dual_points
from checks.stress_cases import constraint_choices, penalty_choices

RNG = np.random.default_rng(0)
N, P = 30, 6
X = RNG.normal(size=(N, P)) * [1, 2, 1, 0.5, 1, 1] + 1
SIGNAL = (X - 1) @ [1.5, 0.5, 0, 0, -1, 0]
REAL = SIGNAL + RNG.normal(size=N) / 2
LOSSES = {  # the library's term, y, and the loss of each row by hand
    "squared": (lc.losses.Squared(), REAL, lambda y, e: (y - e) ** 2 / 2),
    "huber": (lc.losses.Huber(0.5), REAL, lambda y, e: ((y - e) ** 2 - (abs(y - e) - 0.5).clip(0) ** 2) / 2),
    "quantile": (lc.losses.Quantile(0.3), REAL, lambda y, e: (y - e) * (0.3 - (y < e))),
    "logistic": (lc.losses.Logistic(), 1.0 * (REAL > 0), lambda y, e: np.log1p(np.exp(e)) - y * e),
    "poisson": (
        lc.losses.Poisson(),
        RNG.poisson(np.exp(SIGNAL / 2)),
        lambda y, e: np.exp(e) - y * e - y + xlogy(y, y),
    ),
}
PENALTIES, CONSTRAINTS = penalty_choices(P, RNG), constraint_choices(np.ones(P), RNG)
OPTIONS = (
    {},
    {"standardize": True, "sample_weight": np.arange(N) % 3},
    {"fit_intercept": False, "penalty_weights": np.array([1, 0, 2, np.inf, 0.5, 1])},
)
# Every loss meets every penalty, and each of them meets every constraint.
MIXES = [
    (loss, penalty, list(CONSTRAINTS)[(i + j) % 5], (i + 2 * j) % 3)
    for (i, loss), (j, penalty) in product(enumerate(LOSSES), enumerate(PENALTIES))
]


def solved(loss, penalty, constraint="none", options=0):
    term, y, _ = LOSSES[loss]
    first, second = PENALTIES[penalty], CONSTRAINTS[constraint]
    penalty, constraints = penalty_term(penalty, first), constraint_terms(second)
    problem = lc.Problem(
        X, y, loss=term, penalty=penalty, constraints=constraints, lam=0.02, **OPTIONS[options]
    )
    model = fenchel.Model(X, y, loss=loss, delta=0.5, tau=0.3, **first, **second, **OPTIONS[options])
    return model, lc.solve(problem, "ACTIVE_SET")


def hints(model, fit):
    """None, the optimal dual point, and corruptions of it."""
    terms, beta = model.terms(fit.lam), model.beta(fit.coef, fit.intercept)
    z, rng = next(dual_points(model, terms, beta, fit.objective, {})), np.random.default_rng(1)
    yield from (None, z)
    for factor in (1.5, 1e30, np.nan):
        yield {name: factor * (part + 0.01 * rng.normal(size=len(part))) for name, part in z.items()}


@pytest.mark.parametrize(("loss", "penalty", "constraint", "options"), MIXES)
def test_optima_pass_and_the_gap_covers_any_step_away_whatever_the_hint(loss, penalty, constraint, options):
    model, fit = solved(loss, penalty, constraint, options)
    for strength in ({"lam": fit.lam}, {"t": fit.t, "multiplier": fit.lam}):
        best = model.check(fit.coef, fit.intercept, **strength)
        assert best.error <= 1e-9
        assert best.penalty == pytest.approx(fit.t, rel=1e-12)
        for hint in hints(model, fit):
            report = model.check(0.97 * fit.coef, fit.intercept, **strength, hint=hint)
            assert report.infeasibility <= 1e-12 and report.error > 1e-6
            assert report.gap >= report.objective - best.objective - 1e-12


@pytest.mark.parametrize("loss", LOSSES)
def test_losses_are_the_textbook_ones(loss):
    _, y, by_hand = LOSSES[loss]
    b, w = np.linspace(-0.5, 0.5, P), np.arange(N) % 3
    model = fenchel.Model(sp.csr_array(X), y, loss=loss, delta=0.5, tau=0.3, sample_weight=w)
    assert model.check(b, 0.2, lam=0).objective == pytest.approx(
        np.average(by_hand(y, X @ b + 0.2), weights=w)
    )


def test_penalties_are_the_textbook_ones():
    b, c, D = np.linspace(-1, 2, P), np.array([1, 0, 2, 3, 0.5, 1]), np.diff(np.eye(P), 2, axis=0)
    terms = {"l1": 0.5, "power": 0.25, "q": 3, "groups": [0, 0, 0, 0, 1, 1], "D": D}
    a = X.std(0) * b
    norms = 2 * np.linalg.norm((c * a)[:4]) + 2**0.5 * np.linalg.norm((c * a)[4:])
    by_hand = 0.5 * c @ abs(a) + 0.25 * c @ abs(a) ** 3 + norms + abs(D[2:] @ (c * a)).sum()  # b[1] is free
    report = fenchel.Model(X, REAL, standardize=True, penalty_weights=c, **terms).check(b, lam=1)
    assert report.penalty == pytest.approx(by_hand, rel=1e-14)


@pytest.mark.parametrize("multiplier", [-1, 0, 1e-3, 10, np.inf, np.nan])
def test_no_multiplier_passes_an_answer_for_a_larger_budget(multiplier):
    model, fit = solved("huber", "sparse group")
    assert model.check(fit.coef, fit.intercept, t=1.05 * fit.t, multiplier=multiplier).error > 1e-3


@pytest.mark.parametrize("constraint", [name for name in CONSTRAINTS if name != "none"])
def test_the_free_optimum_is_infeasible_and_the_constrained_one_is_not_free(constraint):
    (free, loose), (held, tight) = solved("squared", "net"), solved("squared", "net", constraint)
    assert held.check(loose.coef, loose.intercept, lam=0.02).infeasibility > 1e-3
    assert free.check(tight.coef, tight.intercept, lam=0.02).error > 1e-4


@pytest.mark.parametrize("penalty", PENALTIES)
def test_budgets_and_exclusions_bind(penalty):
    model, fit = solved("squared", penalty)
    assert model.check(fit.coef, fit.intercept, t=fit.t / 1.1).infeasibility == pytest.approx(0.1)
    assert model.check(fit.coef, fit.intercept, t=0).infeasibility > 0.1
    nothing = lc.solve(fit.problem.at(t=0), "ACTIVE_SET")
    assert model.check(nothing.coef, nothing.intercept, t=0).error <= 1e-10
    assert model.check(nothing.coef, nothing.intercept + 0.01, t=0).error > 1e-6
    assert solved("squared", penalty, options=2)[0].check(np.ones(P), lam=1).infeasibility > 0.1


def test_huge_multipliers_that_cancel_hide_no_pull():
    model = fenchel.Model(X, REAL, linear=(np.ones(P), 0, 0))
    hint = {"linear lower": np.array([-1e30]), "linear upper": np.array([1e30])}
    assert model.check(np.zeros(P), REAL.mean(), lam=0.02, hint=hint).error > 0.1


@pytest.mark.parametrize("mix", MIXES[::9])
def test_pairs_of_floats_prove_the_same(mix, monkeypatch):
    """As on a machine whose long double is only a float."""
    model, fit = solved(*mix)
    expected = model.check(fit.coef, fit.intercept, lam=fit.lam)
    monkeypatch.setattr(precision, "NATIVE", False)
    report = solved(*mix)[0].check(fit.coef, fit.intercept, lam=fit.lam)
    assert report.error <= 1e-9
    assert report.objective == pytest.approx(expected.objective, rel=1e-15)


def twins(apart):
    """A fit that ignores a copy of its first column, this many units in the last place from it."""
    data = X + 1e6
    twin = data[:, 0] + apart * np.spacing(data[:, 0]) * np.sign(REAL - SIGNAL)
    coef = np.linalg.lstsq(data - data.mean(0), REAL - REAL.mean())[0]
    return np.column_stack([data, twin]), np.append(coef, 0), REAL.mean() - data.mean(0) @ coef


def test_a_column_one_digit_from_its_twin_is_explained_by_data_that_is_exhibited():
    data, coef, intercept = twins(1)
    assert fenchel.Model(data, REAL).check(coef, intercept, lam=0).error > 0.1
    assert textbook.check(data, REAL, coef, intercept, lam=0).relative_gap > 0.1
    report, dX, dy = last_digit.explain(data, REAL, coef, intercept, lam=0)
    assert report.error <= 1e-10
    assert (abs(dX) <= np.spacing(data)).all() and (abs(dy) <= np.spacing(abs(REAL))).all()
    # Once centred, the exhibited columns have room for the digits that were added.
    moved = data - data[0] + dX
    residual = REAL + dy - moved @ coef
    assert abs(moved.T @ (residual - residual.mean())).max() < 1e-7
    assert abs((moved[:, 0] - moved[:, -1]) @ (residual - residual.mean())) < 1e-14


def test_the_last_digit_explains_neither_a_wider_difference_nor_a_wrong_answer():
    data, coef, intercept = twins(4)
    assert last_digit.explain(data, REAL, coef, intercept, lam=0).report.error > 0.1
    data, coef, intercept = twins(1)
    assert last_digit.explain(data, REAL, coef, intercept + 0.01, lam=0).report.error > 1e-5
