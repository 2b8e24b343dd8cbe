"""A term is treated by what it declares, so a renamed copy behaves as the original does."""

from functools import cache

import numpy as np
import pytest

import lasso_cvx as lc
from tests import renamed_terms as renamed

L, P, C = lc.losses, lc.penalties, lc.constraints
GROUPS, BENDS = np.arange(9) // 3, np.diff(np.eye(9), 2, axis=0)
PAIRS = {
    "squared": ("loss", L.Squared(), renamed.Gaussian()),
    "logistic": ("loss", L.Logistic(), renamed.Bernoulli()),
    "poisson": ("loss", L.Poisson(), renamed.Counts()),
    "huber": ("loss", L.Huber(0.8), renamed.Clipped(0.8)),
    "quantile": ("loss", L.Quantile(0.31), renamed.Pinball(0.31)),
    "l1": ("penalty", P.L1(), renamed.Absolute()),
    "elastic net": ("penalty", P.ElasticNet(0.6), renamed.Blend(0.6)),
    "convex bridge": ("penalty", P.Bridge(1.5), renamed.Exponent(1.5)),
    "concave bridge": ("penalty", P.Bridge(0.5), renamed.Exponent(0.5)),
    "group": ("penalty", P.Group(GROUPS), renamed.Bundles(GROUPS)),
    "fused": ("penalty", P.Fused(), renamed.Jumps()),
    "generalized": ("penalty", P.Generalized(BENDS), renamed.Rows(BENDS)),
    "adaptive": ("penalty", P.Adaptive(), renamed.Reweighted()),
    "garotte": ("penalty", P.Garotte(), renamed.Shrunken()),
    "bounds": ("constraints", C.Bounds(-0.2, 0.7), renamed.Box(-0.2, 0.7)),
    "linear": ("constraints", C.Linear(np.ones(9), 0, 0), renamed.SumsToZero()),
}
each_pair = pytest.mark.parametrize("name", PAIRS)


@cache
def problems(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 9))
    eta = X[:, :3] @ [1, -0.6, 0.4]
    y = 5 + 2 * eta + rng.normal(size=50)
    y = {
        "logistic": np.where(y > 5 + rng.normal(size=50), "yes", "no"),
        "poisson": rng.poisson(np.exp(eta)),
    }.get(name, y)
    argument, *terms = PAIRS[name]
    return [lc.Problem(X * np.linspace(0.5, 2, 9), y, lam=0.08, **{argument: term}) for term in terms]


def outcomes(function, name):
    """For the original and the copy. None where both are refused."""
    original, copy = problems(name)
    try:
        expected = function(original)
    except lc.InputError:
        with pytest.raises(lc.InputError):
            function(copy)
        return None
    return expected, function(copy)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


def assert_same_fit(expected, found):
    for figure in ("coef", "intercept", "lam", "t", "objective"):
        assert_close(getattr(found, figure), getattr(expected, figure))
    assert np.array_equal(found.support, expected.support)
    ours, theirs = found.certificate, expected.certificate
    assert (ours.verdict, ours.basis) == (theirs.verdict, theirs.basis)
    assert ours.basis == "stationarity" or ours.relative_gap <= 1e-10


@each_pair
def test_fits_are_the_same(name):
    expected, found = outcomes(lambda problem: lc.solve(problem, "ACTIVE_SET"), name)
    assert_same_fit(expected, found)
    assert_close(found.predict(found.problem.X), expected.predict(found.problem.X))
    assert found.s == pytest.approx(expected.s) and (found.shrinkage is None) == (expected.shrinkage is None)
    assert found.unique == expected.unique or name == "group"  # whose copy declares no `rays`
    assert_same_fit(*outcomes(lc.solve, name))
    if budgets := outcomes(lambda problem: lc.solve(problem.at(t=expected.t / 2), "ACTIVE_SET"), name):
        assert_same_fit(*budgets)


@pytest.mark.parametrize("name", [name for name in PAIRS if name != "group"])
def test_the_same_engines_run(name):
    expected, found = outcomes(lambda problem: lc.solve(problem, "ACTIVE_SET").steps.engine, name)
    assert set(found) == set(expected)


@each_pair
def test_paths_are_the_same(name):
    for lams in (4, "knots"):
        if paths := outcomes(lambda problem: lc.solve_path(problem, lams=lams), name):  # noqa: B023
            expected, found = paths
            assert_close(found.lams, expected.lams)
            assert_close(found.objectives, expected.objectives)
            assert_same_fit(expected[-1], found[-1])


@each_pair
def test_certificates_are_the_same(name):
    fit = lc.solve(problems(name)[0], "ACTIVE_SET")
    expected, found = outcomes(lambda problem: lc.certify(problem, fit.coef), name)
    assert found.verdict == expected.verdict == fit.certificate.verdict
    assert np.array_equal(found.proved_zeros, expected.proved_zeros)
    expected, found = outcomes(lambda problem: lc.certify(problem, 0.9 * fit.coef), name)
    assert not found and (found.verdict, found.cause) == (expected.verdict, expected.cause)
    assert found.suboptimality == pytest.approx(expected.suboptimality)


@each_pair
@pytest.mark.parametrize("criterion", ["cv", "gcv", "stein", "bic"])
def test_selections_are_the_same(name, criterion):
    if choices := outcomes(lambda problem: lc.select(problem, criterion, lams=[0.2, 0.03], cv=3), name):
        expected, found = choices
        assert_close(found.scores, expected.scores)
        assert_same_fit(expected.solution, found.solution)
    else:
        assert criterion != "cv"
