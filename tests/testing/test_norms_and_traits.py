"""`check_term` passes right norms and losses, and names each false method or trait."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.model.penalties.slope import Slope
from lasso_cvx.testing import check_term
from tests import own_terms as own

L, P = lc.losses, lc.penalties


def changed(base, **attributes):
    return type("Changed", (base,), attributes)()


def scaled_by(base, method, factor):
    return changed(base, **{method: lambda self, *given: factor * getattr(base, method)(base(), *given)})


@pytest.mark.parametrize(
    "term",
    [
        own.Euclidean(),
        own.Largest(),
        own.Triples(),
        own.Insensitive(),
        own.RootMeanSquare(),
        own.WorstResidual(),
        L.SquareRoot(),
        Slope(np.linspace(2, 1, 45)),
        P.Fused([(0, 1), (1, 2), (0, 2)]) + P.L1(),
    ],
    ids=repr,
)
def test_right_terms_conform(term):
    assert check_term(term) is None


def test_a_sorted_norm_conforms_on_wide_data_too():
    assert check_term(own.Ranked(), p=42) is None


@pytest.mark.parametrize("factor", [0.99, 1.01])
@pytest.mark.parametrize(
    ("base", "method"),
    [
        (norm, name)
        for norm in (own.Largest, own.Triples)
        for name in ("expression", "value", "prox", "dual_norm")
    ]
    + [(own.Triples, "jacobian"), (own.WorstResidual, "prox"), (own.Insensitive, "prox")]
    + [(own.RootMeanSquare, name) for name in ("expression", "value", "gradient", "conjugate")]
    + [(L.Squared, "average"), (L.Squared, "best_shift"), (L.Poisson, "best_constant")],
)
def test_a_method_that_is_one_percent_off_is_named(base, method, factor):
    with pytest.raises(AssertionError, match=f"`{method}`"):
        check_term(scaled_by(base, method, factor), **{"y": np.arange(40.0)} if "best" in method else {})


def uses_self(self, eta, y):
    return self.scale * (eta - y)


FAULTY = {
    "must be a norm": changed(
        own.Euclidean, value=lambda _, b: b @ b, expression=lambda _, b: cp.sum_squares(b)
    ),
    "`blocks`": changed(own.Euclidean, blocks=np.arange(60) // 3),
    "`dual_norm` must be at least": changed(own.Ranked, dual_norm=lambda _, v: np.abs(v).max() / 2),
    "not change their arguments": changed(own.Euclidean, prox=lambda _, v, step: np.multiply(v, 0.5, out=v)),
    "all its numeric methods": changed(P.Norm, expression=lambda _, b: cp.norm2(b)),
    "`quadratic`": changed(own.PseudoHuber, quadratic=True),
    "`smooth`": changed(own.Insensitive, smooth=True),
    "`max_curvature` must bound": changed(own.PseudoHuber, max_curvature=0.9),
    "no `max_curvature`": changed(own.Insensitive, max_curvature=0.0),
    "`kink`": changed(own.Insensitive, kink=lambda _, y: L.Kink(y)),
    "`compilable`": changed(L.Squared, compilable=True, scale=1.0, derivative=uses_self),
    "at a corner too": changed(
        L.Quantile, derivative=lambda _, eta, y: np.sign(eta - y) / 2 + 3 * (eta == y)
    ),
    "inf where that is unbounded": changed(own.RootMeanSquare, conjugate=lambda _, g, y, w: g @ y),
    "`root_mean_square`": changed(own.WorstResidual, root_mean_square=True),
    "`hessian_product`": changed(own.RootMeanSquare, hessian_product=lambda _, eta, y, w, rows: 0 * rows),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_false_claim_is_named(fault):
    with pytest.raises(AssertionError, match=fault):
        check_term(FAULTY[fault])


@dataclass(frozen=True, eq=False)
class Length(P.ProxTerm):
    """|a * x|_2, whose prox is in the metric of a²."""

    a: np.ndarray

    homogeneous = True
    covered = property(lambda self: self.a != 0)
    metric = property(lambda self: self.a**2)

    def value(self, x):
        return np.linalg.norm(self.a * x, axis=-1)

    def expression(self, x, exact):
        return cp.norm2(cp.multiply(self.a, x))

    def gradient(self, x):
        return self.a**2 * x / np.maximum(self.value(x), 1e-300)[..., None]

    def prox(self, v, lam, rho):
        shrink = min(1, lam / rho / (self.value(v) or 1e-300))
        return P.Proximal(v * (1 - shrink), rho * self.metric * v * shrink, rho * self.metric * shrink)

    def conjugate(self, v, lam):
        return lam / max(lam, np.linalg.norm(v / self.a)), 0.0

    def inverse_scale(self, lam):
        return lam * self.a

    def scaled(self, factor):
        return replace(self, a=self.a * factor)

    def times(self, weight):
        return replace(self, a=self.a * weight)

    def take(self, columns):
        return replace(self, a=self.a[columns])


def length(**traits):
    term = type("Claimed", (Length,), traits)
    return changed(
        P.Penalty, regulariser=lambda _, c: P.Regulariser(0 * c.weights, prox_terms=(term(c.weights),))
    )


BY_COLUMN = property(lambda self: np.arange(len(self.a)))
FALSE_TRAITS = {
    "entrywise": True,
    "blocks": BY_COLUMN,
    "cones": property(lambda self: (self.a, np.arange(len(self.a)) // 2)),
    "power": property(lambda self: (self.a, 2.0)),
    "ranks": property(lambda self: (self.a, np.ones(len(self.a)))),
    "take": lambda self, columns: replace(self, a=self.a[: len(columns)] + 1),
    "conjugate": lambda self, v, lam: (1.0, 0.0),
}


@pytest.mark.parametrize("trait", FALSE_TRAITS)
def test_a_prox_terms_false_trait_is_named(trait):
    with pytest.raises(AssertionError, match=f"`{trait}`"):
        check_term(length(**{trait: FALSE_TRAITS[trait]}))


def test_a_term_that_sees_signs_may_not_call_itself_absolute():
    def value(self, x):
        return np.linalg.norm(np.maximum(self.a * x, 0), axis=-1)

    with pytest.raises(AssertionError, match="`absolute`"):
        check_term(length(absolute=True, value=value))


@pytest.mark.parametrize(
    "penalty",
    [length(entrywise=True), length(blocks=BY_COLUMN), changed(own.Euclidean, blocks=np.arange(300))],
    ids=["entrywise", "blocks", "norm"],
)
def test_a_term_that_only_claims_to_separate_is_refused_and_never_falsely_optimal(penalty):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    y = X[:, :5] @ [3, 3, -2, 1, 1] + rng.normal(size=100)
    lam = 0.5 * np.linalg.norm(X.T @ (y - y.mean())) / 100
    problem = lc.Problem(X, y, penalty=penalty, lam=lam)
    with pytest.raises(AssertionError, match="must be a sum over"):
        check_term(penalty)

    least = lc.solve(problem.replace(penalty=P.Group(np.zeros(300), [1])), "ACTIVE_SET").objective
    some = lc.solve(lc.Problem(X[:, :40], y, penalty=own.Euclidean(), lam=lam), "ACTIVE_SET")
    assert some.objective > 1.01 * least
    assert not lc.certify(problem, np.append(some.coef, np.zeros(260)), some.intercept)
    try:
        fit = lc.solve(problem, "ACTIVE_SET")
    except lc.SolveError as error:
        assert "could be certified" in str(error)
    else:
        assert np.mean((y - fit.predict(X)) ** 2) / 2 + lam * np.linalg.norm(fit.coef) <= least * (1 + 1e-6)
