import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.testing.conformance import check_term
from tests.own_terms import HuberPenalty, PseudoHuber

L, P, C = lc.losses, lc.penalties, lc.constraints
BUILT_IN = [
    *(L.Squared(), L.Logistic(), L.Poisson(), L.Huber(0.7), L.Quantile(0.3)),
    *(P.L1(), P.ElasticNet(0.3), P.ElasticNet(0), P.Fused(), P.Adaptive(), P.Garotte()),
    *(P.Bridge(q) for q in (0.5, 1, 1.5, np.pi / 2, 2, 4)),
    P.Group(list("aabbbcd")),
    P.Generalized(np.diff(np.eye(8), 2, axis=0)),
    P.Fused() + 0.5 * P.L1(),
    P.Group([0, 0, 1, 1]) + P.L1(),
    C.Bounds(lower=[0, -1, -1], upper=0.1),
    C.Linear(np.ones(5), 1, 1),
]


@pytest.mark.parametrize(
    "term", [*BUILT_IN, PseudoHuber(), HuberPenalty(), HuberPenalty() + P.L1()], ids=repr
)
def test_right_terms_conform(term):
    assert check_term(term) is None


def broken(base, method, change):
    def wrong(self, *arguments):
        return change(getattr(base, method)(self, *arguments))

    return type("Broken", (base,), {method: wrong})()


@pytest.mark.parametrize(
    ("base", "method"),
    [(PseudoHuber, name) for name in ("expression", "value", "derivative", "curvature", "conjugate")]
    + [(HuberPenalty, name) for name in ("expression", "value", "prox", "conjugate")],
)
def test_a_method_that_is_one_percent_off_is_named(base, method):
    with pytest.raises(AssertionError, match=f"`{method}`"):
        check_term(broken(base, method, lambda result: 0.99 * result))


def test_a_bounded_derivative_must_be_declared():
    with pytest.raises(AssertionError, match="`slopes` must say so"):
        check_term(broken(L.Huber, "slopes", lambda _: (-np.inf, np.inf)))


def test_a_conjugate_that_forgets_its_domain_is_caught():
    class Finite(HuberPenalty):
        def conjugate(self, u):
            return u**2 / 2

    with pytest.raises(AssertionError, match="inf where that is unbounded"):
        check_term(Finite())


def test_a_loss_whose_perfect_fit_is_not_zero_is_caught():
    with pytest.raises(AssertionError, match="perfect fit"):
        check_term(broken(PseudoHuber, "conjugate", lambda result: result - 1))


def test_missing_methods_are_reported():
    class Bare(L.Loss):
        def expression(self, eta, y):
            return cp.abs(y - eta)

    with pytest.raises(AssertionError, match="all its numeric methods"):
        check_term(Bare())
    with pytest.raises(lc.InputError, match="no numeric methods"):
        check_term(lambda b: cp.norm1(b))
