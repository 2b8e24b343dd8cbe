"""Users' norms and losses, and sums of penalties, get exact structure and a duality gap."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc
from tests import own_terms as own

P, L = lc.penalties, lc.losses
SHAPES = {"tall": (50, 12), "wide": (30, 48)}


def groups(b, labels):
    return sum(np.sqrt(np.sum(labels == g)) * cp.norm2(b[labels == g]) for g in np.unique(labels))


def terms(p):
    """The library's arguments, and the same loss or penalty written by hand."""
    first, second = np.arange(p) // 4, (np.arange(p) + 2) // 6
    return {
        "l2": (own.Euclidean(), cp.norm2),
        "max": (own.Largest(), cp.norm_inf),
        "sorted": (own.Ranked(), lambda b: cp.dotsort(cp.abs(b), np.linspace(2, 1, p))),
        "blocks": (own.Triples(p), lambda b: groups(b, np.arange(p) // 3) / np.sqrt(3)),
        "max + l1": (own.Largest() + P.L1(), lambda b: cp.norm_inf(b) + cp.norm1(b)),
        "group + group": (P.Group(first) + P.Group(second), lambda b: groups(b, first) + groups(b, second)),
        "group + bridge": (
            P.Group(first) + P.Bridge(1.5),
            lambda b: groups(b, first) + cp.sum(cp.abs(b) ** 1.5),
        ),
        "bridge + bridge": (P.Bridge(1.5) + P.Bridge(3), lambda b: cp.sum(cp.abs(b) ** 1.5 + cp.abs(b) ** 3)),
        "insensitive": (own.Insensitive(), lambda r, w: w @ cp.pos(cp.abs(r) - 0.5)),
        "root": (own.RootMeanSquare(), lambda r, w: cp.norm2(cp.multiply(np.sqrt(w), r))),
        "worst": (own.WorstResidual(), lambda r, w: cp.norm_inf(r)),
    }


@cache
def posed(name, shape):
    (n, p), rng = SHAPES[shape], np.random.default_rng(1)
    X = rng.normal(size=(n, p))
    y = 10 + X[:, :4] @ [3, 3, -2, 1] + rng.normal(size=n)
    term = terms(p)[name][0]
    options = {"penalty" if isinstance(term, P.Penalty) else "loss": term}
    problem = lc.Problem(1 + X * rng.uniform(0.5, 2, p), y, sample_weight=rng.uniform(0.5, 2, n), **options)
    return problem.at(lam=0.5 if name == "bridge + bridge" else 0.4 * lc.lam_max(problem))


def by_hand(name, problem):
    w, b, b0 = (
        problem.sample_weight / problem.sample_weight.sum(),
        cp.Variable(problem.shape[1]),
        cp.Variable(),
    )
    (term, written), r = terms(b.size)[name], problem.y - problem.X @ b - b0
    loss, penalty = (
        (w @ r**2 / 2, written(b)) if isinstance(term, P.Penalty) else (written(r, w), cp.norm1(b))
    )
    program = cp.Problem(cp.Minimize(loss + problem.lam * penalty))
    return program.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9), b.value


def assert_exact(fit):
    certificate = fit.certificate
    assert certificate and certificate.basis == "duality gap" and certificate.relative_gap <= 1e-10


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", terms(12))
def test_the_fit_is_cvxpys_with_exact_structure(name, shape):
    problem = posed(name, shape)
    fit, (least, coef) = lc.solve(problem, "ACTIVE_SET"), by_hand(name, problem)
    assert_exact(fit)
    assert fit.objective == pytest.approx(least, rel=1e-7)
    np.testing.assert_allclose(fit.coef, coef, atol=1e-3)
    if name != "bridge + bridge":
        assert np.array_equal(fit.coef == 0, np.abs(coef) < 1e-6)
    if name in ("max", "sorted"):
        distinct = 1 + np.count_nonzero(np.diff(np.sort(np.abs(coef))) > 1e-6)
        assert len(np.unique(np.abs(fit.coef))) == distinct < len(coef)
    assert lc.certify(problem, fit.coef) and lc.certify(problem, 0.97 * fit.coef).verdict == "suboptimal"


@pytest.mark.parametrize("name", terms(12))
def test_budgets_and_paths_agree_with_the_fit(name):
    problem = posed(name, "tall")
    fit = lc.solve(problem, "ACTIVE_SET")
    path = lc.solve_path(problem, lams=problem.lam * np.array([2.51, 2.49, 1]), solver="ACTIVE_SET")
    for other in (lc.solve(problem.at(t=fit.t), "ACTIVE_SET"), path[-1]):
        assert_exact(other)
        np.testing.assert_allclose(other.coef, fit.coef, atol=1e-6)
    if name != "bridge + bridge":  # the first two lams lie on either side of lam_max
        assert not path.coefs[0].any() and path.coefs[1].any()
