"""An offset and other data for each row enter the loss, and follow their rows."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from lasso_cvx.losses import Hinge, Huber, Logistic, Loss, Poisson, Quantile, Squared, SquareRoot
from numpy.testing import assert_allclose

import lasso_cvx as lc

RNG = np.random.default_rng(0)
N = 60
X = RNG.normal(size=(N, 5)) * [1, 1e3, 1e-3, 1, 1] + [0, 1e4, 0, 0, 5]
OFFSET = RNG.normal(size=N) + 8
SIGNAL = X[:, 0] + 500 * X[:, 2] + OFFSET
WEIGHTS = np.where(np.arange(N) % 10 == 0, 0, RNG.uniform(0.5, 2, N))
REAL, COUNTS = SIGNAL + RNG.normal(size=N), RNG.poisson(np.exp(0.5 * SIGNAL - 3))
CLASSES = 1.0 * (REAL > 8)
LOSSES = {
    "squared": (Squared(), REAL),
    "huber": (Huber(0.5), REAL),
    "quantile": (Quantile(0.3), REAL),
    "square root": (SquareRoot(), REAL),
    "logistic": (Logistic(), CLASSES),
    "hinge": (Hinge(), CLASSES),
    "poisson": (Poisson(), COUNTS),
    "function": (lambda eta, y: cp.abs(y - eta) ** 1.5, REAL),
}


def as_a_column(loss, y, **options):
    """The same problem, with the offset as a free column whose coefficient is held at 1."""
    fixed = lc.constraints.Bounds([-np.inf] * 5 + [1], [np.inf] * 5 + [1])
    weights = [1] * 5 + [0]
    return lc.Problem(np.c_[X, OFFSET], y, loss=loss, penalty_weights=weights, constraints=fixed, **options)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("strength", [{"lam": 0.03}, {"t": 0.7}])
def test_an_offset_is_a_column_with_coefficient_one(name, strength):
    loss, y = LOSSES[name]
    options = {"standardize": True, "sample_weight": WEIGHTS, **strength}
    problem = lc.Problem(X, y, loss=loss, offset=OFFSET, **options)
    fit, expected = lc.solve(problem), lc.solve(as_a_column(loss, y, **options))
    assert fit.certificate.relative_gap <= (1e-6 if name == "function" else 1e-10)
    assert fit.objective == pytest.approx(expected.objective, rel=1e-6 if name == "function" else 1e-9)
    assert problem.objective(fit.coef) == pytest.approx(fit.objective, rel=1e-7)
    assert lc.certify(problem, expected.coef[:5], expected.intercept, tol=1e-5)
    assert not lc.certify(problem, lc.solve(problem.replace(offset=None)).coef)
    form = lc.to_cvxpy(problem)
    form.coef.value, form.intercept.value = fit.coef, fit.intercept
    assert form.problem.objective.value == pytest.approx(fit.objective, rel=1e-9)


@pytest.mark.parametrize("name", ["squared", "huber", "logistic", "poisson"])
def test_an_offset_follows_its_rows_through_folds_and_draws(name):
    loss, y = LOSSES[name]
    ours, other = lc.Problem(X, y, loss=loss, offset=OFFSET), as_a_column(loss, y)
    chosen = [lc.select(problem, lams=[0.1, 0.01], progress=False) for problem in (ours, other)]
    assert_allclose(chosen[0].fold_scores, chosen[1].fold_scores, rtol=1e-7)
    draws = [lc.bootstrap(each.solution, draws=3, resample="pairs", progress=False).draws for each in chosen]
    assert_allclose(draws[0], draws[1][:, :5], rtol=1e-6, atol=1e-9)


def test_squared_loss_takes_an_offset_from_y_everywhere():
    rng = np.random.default_rng(1)
    tall, offset = rng.normal(size=(5000, 50)), 10 * rng.normal(size=5000)
    y = tall[:, 0] + rng.normal(size=5000)
    problems = lc.lasso(tall, y + offset, 0.05, offset=offset), lc.lasso(tall, y, 0.05)
    for result in (
        lambda problem: lc.select(problem, lams=5, progress=False).scores,
        lambda problem: lc.select(problem, "bic", lams=5).scores,
        lambda problem: lc.bootstrap(lc.solve(problem, "ACTIVE_SET"), draws=3, progress=False).draws,
        lambda problem: lc.solve_path(problem, lams="knots").lams,
    ):
        assert_allclose(*map(result, problems), rtol=1e-7, atol=1e-10)


def test_predictions_need_the_offset():
    problem = lc.Problem(X, COUNTS, loss=Poisson(), offset=OFFSET, lam=0.1)
    fit, path = lc.solve(problem), lc.solve_path(problem, lams=[0.1])
    assert fit.predict(X, offset=OFFSET).sum() == pytest.approx(COUNTS.sum())
    assert_allclose(path.predict(X, OFFSET)[:, 0], fit.predict(X, offset=0) * np.exp(OFFSET))
    for result in (fit, path):
        with pytest.raises(lc.InputError, match="predictions need one too"):
            result.predict(X)
        with pytest.raises(lc.InputError, match="one value per row"):
            result.predict(X, offset=OFFSET[1:])


def exposed(eta, y, exposure):
    return cp.multiply(exposure, cp.exp(eta)) - cp.multiply(y, eta)


class Scaled(Loss):
    """Squared loss, divided by each row's known variance."""

    def expression(self, eta, y, variance):
        return cp.multiply(0.5 / variance, cp.square(eta - y))

    def value(self, eta, y, variance):
        return (eta - y) ** 2 / (2 * variance)

    def derivative(self, eta, y, variance):
        return (eta - y) / variance

    def curvature(self, eta, y, variance):
        return 1 / variance + 0 * eta

    def conjugate(self, u, y, variance):
        return u * y + variance * u**2 / 2


def test_a_function_gets_row_data_by_keyword():
    exposure, options = np.exp(OFFSET - 8), {"standardize": True, "sample_weight": WEIGHTS}
    problems = (
        lc.Problem(X, COUNTS, loss=exposed, row_data={"exposure": exposure}, **options),
        lc.Problem(X, COUNTS, loss=Poisson(), offset=np.log(exposure), **options),
    )
    own, built_in = (lc.select(problem, lams=[0.3, 0.1], progress=False) for problem in problems)
    assert_allclose(own.path.coefs * X.std(0), built_in.path.coefs * X.std(0), atol=1e-4)
    assert_allclose(2 * np.diff(own.fold_scores), np.diff(built_in.fold_scores), atol=1e-3)


def test_numeric_methods_get_row_data_too():
    variance = np.linspace(0.5, 3, N)
    problem = lc.Problem(X, REAL, loss=Scaled(), row_data={"variance": variance}, lam=0.1)
    fit = lc.solve(pickle.loads(pickle.dumps(problem)))
    expected = lc.solve(lc.lasso(X, REAL, 0.1 / np.mean(1 / variance), sample_weight=1 / variance))
    assert fit.certificate.basis == "duality gap"
    assert_allclose(fit.coef, expected.coef, rtol=1e-8)
    assert_allclose(problem.take([5, 2, 2]).row_data["variance"], variance[[5, 2, 2]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"offset": OFFSET[1:]}, "offset has shape"),
        ({"offset": np.where(WEIGHTS > 0, 0, -np.inf)}, "offset has a NaN or inf"),
        ({"offset": pd.Series(OFFSET)[::-1]}, "different indexes"),
        ({"row_data": {"exposure": OFFSET}}, "takes no such keyword"),
        ({"row_data": OFFSET}, "must name its arrays"),
        ({"row_data": {"exposure": OFFSET[1:]}, "loss": exposed}, "one value per row"),
        ({"row_data": {"exposure": pd.Series(OFFSET)[::-1]}, "loss": exposed}, "different indexes"),
    ],
)
def test_bad_row_data_is_refused(options, words):
    with pytest.raises(lc.InputError, match=words):
        lc.Problem(pd.DataFrame(X), COUNTS, **options)
