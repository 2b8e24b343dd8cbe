"""A loss that holds a value for each row cannot follow its rows into folds and resamples."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lasso_cvx as lc

RNG = np.random.default_rng(0)
X, EXPOSURE = RNG.normal(size=(40, 3)), RNG.uniform(1, 50, 40)
Y, OFFSET = RNG.poisson(EXPOSURE * np.exp(0.3 * X[:, 0])).astype(float), np.log(EXPOSURE)


def with_offset(eta, y):
    return cp.exp(eta + OFFSET) - cp.multiply(y, eta)


def with_offset_of_any_length(eta, y):
    return cp.sum(cp.exp(eta + OFFSET[: len(y)]) - cp.multiply(y, eta)) / len(y)


class Shifted(lc.losses.Loss):
    def expression(self, eta, y):
        return cp.square(eta + OFFSET - y) / 2

    def value(self, eta, y):
        return (eta + OFFSET - y) ** 2 / 2

    def derivative(self, eta, y):
        return eta + OFFSET - y

    def curvature(self, eta, y):
        return np.ones_like(eta)

    def conjugate(self, u, y):
        return u * (u / 2 + y - OFFSET)


@pytest.mark.parametrize("loss", [with_offset, with_offset_of_any_length, Shifted()])
def test_it_is_solved_but_not_resampled(loss):
    fit = lc.solve(lc.Problem(X, Y, loss=loss, lam=0.1))
    for resample in (lambda: lc.select(fit.problem), lambda: lc.standard_errors(fit)):
        with pytest.raises(lc.InputError, match="pass that as offset"):
            resample()


def test_both_remedies_give_the_same_fit():
    expected = lc.solve(lc.Problem(X, Y, loss=with_offset, lam=0.1)).coef
    fixed = lc.constraints.Bounds([-np.inf] * 3 + [1], [np.inf] * 3 + [1])
    options = {"penalty_weights": [1, 1, 1, 0], "constraints": fixed}
    column = lc.Problem(np.column_stack([X, OFFSET]), Y, loss=lc.losses.Poisson(), lam=0.1, **options)
    rates = lc.Problem(X, Y / EXPOSURE, loss=column.loss, sample_weight=EXPOSURE, lam=0.1 / EXPOSURE.mean())
    for problem in (column, rates):
        fit = lc.solve(problem)
        assert_allclose(fit.coef[:3], expected, atol=1e-4)
        assert 0.01 < lc.standard_errors(fit, draws=20).se.iloc[0] < 0.1


@pytest.mark.parametrize(
    "loss",
    [
        lambda eta, y: cp.norm2(y - eta) / np.sqrt(len(y)),
        lambda eta, y: cp.abs(y - eta) / y.std(),
        lambda eta, y: eta + cp.multiply(y + 1, cp.inv_pos(eta - 2)),
    ],
)
def test_a_loss_of_eta_and_y_alone_is_resampled(loss):
    assert np.isfinite(lc.select(lc.Problem(X, Y, loss=loss), cv=2, lams=[1.0]).scores).all()
