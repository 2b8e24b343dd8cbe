"""Cox's loss against its definition, written out with a risk set for each event."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from lasso_cvx.losses import Cox
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import lasso_cvx as lc

RNG = np.random.default_rng(0)
N = 50
Z = RNG.normal(size=(N, 6))
X = Z * [1, 1e3, 1e-3, 1, 1, 1] + [0, 1e5, 0, 0, 2000, 0]
TIME = np.round(RNG.exponential(np.exp(-Z[:, 0] + Z[:, 2])), 1)
Y = np.column_stack([TIME, RNG.uniform(size=N) < 0.7])
STRATA, WEIGHTS = RNG.choice(["a", "b"], N), np.append(1, RNG.uniform(1, 3, N - 1))


def terms(ties, y=Y, strata=None, weights=None):
    """For each event: its weight, the rows at risk, and the logarithms of their weights."""
    (time, event), n = y.T, len(y)
    strata, weights = np.zeros(n) if strata is None else strata, np.ones(n) if weights is None else weights
    for i in np.flatnonzero(event):
        at_risk = (time >= time[i]) & (strata == strata[i])
        tied = at_risk & (time == time[i]) & (event == 1)
        gone = tied[:i].sum() / tied.sum() if ties == "efron" else 0
        yield weights[tied].mean(), at_risk, np.log(weights * (1 - gone * tied))[at_risk]


def summed_loss(eta, ties, y=Y, strata=None, weights=None, log_sum_exp=logsumexp):
    sums = sum(mass * log_sum_exp(eta[rows] + logs) for mass, rows, logs in terms(ties, y, strata, weights))
    return sums - (y[:, 1] * (1 if weights is None else weights)) @ eta


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("solver", ["ACTIVE_SET", "CLARABEL"])
def test_the_fit_is_that_of_cvxpy_by_hand(ties, solver):
    offset = np.linspace(-1, 1, N)
    options = {"sample_weight": WEIGHTS, "row_data": {"strata": STRATA}, "offset": offset}
    problem = lc.Problem(X, Y, loss=Cox(ties), lam=0.08, standardize=True, **options)
    fit = lc.solve(problem, solver)
    mean = WEIGHTS @ X / WEIGHTS.sum()
    sd, b = np.sqrt(WEIGHTS @ (X - mean) ** 2 / WEIGHTS.sum()), cp.Variable(6)
    loss = summed_loss((X - mean) / sd @ b + offset, ties, Y, STRATA, WEIGHTS, cp.log_sum_exp)
    by_hand = cp.Problem(cp.Minimize(loss / WEIGHTS.sum() + 0.08 * cp.norm1(b)))
    assert fit.objective == pytest.approx(by_hand.solve("CLARABEL"), rel=1e-7)
    assert_allclose(fit.coef * sd, b.value, atol=1e-4)
    assert fit.certificate.relative_gap <= 1e-10 and fit.intercept == 0 and (fit.coef == 0).any()
    assert lc.certify(problem, fit.coef) and not lc.certify(problem, 1.02 * fit.coef)
    form = lc.to_cvxpy(problem)
    form.coef.value = fit.coef
    assert form.problem.is_dcp() and form.problem.objective.value == pytest.approx(fit.objective, rel=1e-10)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("size", [0.0, 1.0, 30.0, 2000.0])
def test_the_numeric_methods_agree_with_the_definition(ties, size):
    w, rng = WEIGHTS / WEIGHTS.sum(), np.random.default_rng(1)
    loss, y = Cox(ties).for_rows(Y, w, {"strata": STRATA})
    eta, direction = size * rng.normal(size=N), rng.normal(size=N)
    value, gradient = loss.value(eta, y, w), loss.gradient(eta, y, w)
    assert value == pytest.approx(summed_loss(eta, ties, Y, STRATA, WEIGHTS) / WEIGHTS.sum(), rel=1e-12)
    ahead, behind = eta + 1e-5 * direction, eta - 1e-5 * direction
    assert gradient @ direction == pytest.approx(
        (loss.value(ahead, y, w) - loss.value(behind, y, w)) / 2e-5, abs=1e-6
    )
    change = (loss.gradient(ahead, y, w) - loss.gradient(behind, y, w)) / 2e-5
    assert_allclose(loss.hessian_product(eta, y, w, direction[None])[0], change, atol=1e-8)
    # Fenchel's inequality is tight at the gradient, and holds at any shrunken one.
    assert loss.conjugate(gradient, y, w) == pytest.approx(gradient @ eta - value, abs=1e-11 * (1 + size))
    for share in (0, 0.5):
        assert share * gradient @ eta - value <= loss.conjugate(share * gradient, y, w) < np.inf
    assert loss.conjugate(gradient + 1e-6, y, w) == np.inf


def test_cross_validation_uses_the_cross_validated_partial_likelihood():
    train, test = np.arange(35), np.arange(35, N)
    choice = lc.select(lc.Problem(Z, Y, loss=Cox()), cv=[(train, test)], lams=[0.1], progress=False)
    eta = Z @ lc.solve(lc.Problem(Z[train], Y[train], loss=Cox(), lam=0.1)).coef
    added = summed_loss(eta, "efron") - summed_loss(eta[train], "efron", Y[train])
    assert choice.scores[0] == pytest.approx(2 * added / len(test))


def test_paths_budgets_groups_and_draws():
    problem = lc.Problem(Z, Y, loss=Cox(), penalty=lc.penalties.Group([0, 0, 1, 1, 2, 2]))
    path = lc.solve_path(problem, lams=6)
    assert not path.coefs[0].any() and path.coefs[1].any() and path.relative_gaps.max() <= 1e-10
    assert_allclose(lc.solve(problem.at(t=path.ts[1]), "ACTIVE_SET").coef, path.coefs[1], atol=1e-8)
    assert lc.bootstrap(path[1], draws=4, progress=False).draws.std(0).any()


def test_y_and_x_may_be_held_in_any_usual_way():
    structured = np.array(list(zip(Y[:, 1], Y[:, 0])), dtype=[("status", bool), ("days", float)])
    frame = pd.DataFrame({"time": Y[:, 0], "event": Y[:, 1] > 0})
    expected = lc.solve(lc.Problem(X, Y, loss=Cox(), lam=0.05), "ACTIVE_SET").coef
    for data in ((X, structured), (pd.DataFrame(X), frame), (sp.csr_array(X), Y.tolist())):
        assert_allclose(
            lc.solve(lc.Problem(*data, loss=Cox(), lam=0.05), "ACTIVE_SET").coef, expected, rtol=1e-6
        )


def test_memory_is_linear_in_the_rows():
    rng = np.random.default_rng(2)
    tall = rng.normal(size=(20_000, 3))
    y = np.column_stack([rng.exponential(np.exp(-tall[:, 0])), np.ones(len(tall))])
    lc.solve(lc.Problem(Z, Y, loss=Cox(), lam=0.01), "ACTIVE_SET")  # compiles
    tracemalloc.start()
    fit = lc.solve(lc.Problem(tall, y, loss=Cox(), lam=0.01))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.certificate.relative_gap <= 1e-10 and peak < 2000 * len(tall)


def test_a_column_that_orders_the_events_has_no_unpenalised_fit():
    order = np.arange(N, dtype=float)
    problem = lc.Problem(np.c_[Z, order < 5], np.c_[order, np.ones(N)], loss=Cox())
    assert lc.solve(problem.at(lam=0.01), "ACTIVE_SET").certificate
    with pytest.raises(lc.InputError, match="no finite solution"):
        lc.solve(problem.at(lam=0), "ACTIVE_SET")


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (TIME, {}, "two columns"),
        (Y * [1, 0], {}, "no events"),
        (Y, {"sample_weight": 1 - Y[:, 1]}, "no events"),
        (Y - [0.05, 0], {}, "time is negative"),
        (Y[:, ::-1], {}, "Pass the time first"),
        (Y * [np.nan, 1], {}, "NaN"),
        (Y, {"row_data": {"stratum": STRATA}}, "takes only"),
    ],
)
def test_bad_input_is_refused(y, options, words):
    with pytest.raises(lc.InputError, match=words):
        lc.Problem(X, y, loss=Cox(), **options)


def test_newtons_method_alone_solves_a_path():
    path = lc.solve_path(lc.Problem(Z, Y, loss=Cox()), lams=8, ratio=0.05)
    assert {engine for fit in path for engine in fit.steps.engine} == {"JOINT_NEWTON"}
    assert path.relative_gaps.max() <= 1e-10
