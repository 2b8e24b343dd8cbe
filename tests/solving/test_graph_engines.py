"""The engines for total variation on a graph reach the optimum by themselves, with exact ties."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.edges import incidence_matrix
from lasso_cvx.model.graph import Graph, graph_of
from lasso_cvx.model.penalties import L1, Fused, Generalized
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.engines.cut_pursuit import CutPursuit
from lasso_cvx.solving.engines.graph_prox import graph_prox
from lasso_cvx.solving.engines.parametric_flow import ParametricFlow
from lasso_cvx.solving.engines.working_set import WorkingSet


def grid(side):
    nodes = np.arange(side * side).reshape(side, side)
    across, down = (np.column_stack([a[:, :-1].ravel(), a[:, 1:].ravel()]) for a in (nodes, nodes.T))
    return np.vstack([across, down])


def random_edges(rng, p, m):
    first = rng.integers(p, size=m)
    return np.column_stack([first, (first + rng.integers(1, p, m)) % p])


def image(side, seed=0):
    rows, columns = np.mgrid[:side, :side] / side
    disc = (rows - 0.4) ** 2 + (columns - 0.4) ** 2 < 0.08
    return (disc + 0.5 * np.random.default_rng(seed).normal(size=disc.shape)).ravel()


def engines(solution):
    return set(solution.steps["engine"])


@pytest.mark.parametrize("seed", range(60))
def test_the_prox_meets_its_optimality_conditions(seed):
    """Small whole numbers make many cuts tie. Some masses are zero, and some costs infinite."""
    rng = np.random.default_rng(seed)
    p = rng.integers(2, 120)
    m = rng.integers(1, 3 * p)
    tails, heads = np.ascontiguousarray(random_edges(rng, p, m).T)
    graph = Graph(np.ones(p), np.arange(m), tails, heads, np.ones(m), m)
    mass = rng.choice([0.0, 1, 1, 3], p)
    supply = mass * (rng.integers(-4, 5, p) if seed % 2 else 3 * rng.normal(size=p))
    up, down = rng.choice([0, 0, 0.5, 1, np.inf], (2, p)) if seed % 3 else np.zeros((2, p))
    limit = rng.choice([0, 0.5, 1, 2, np.inf], m, p=[0.1, 0.4, 0.3, 0.15, 0.05])
    z, flows = graph_prox(graph, mass, supply, up, down, limit, rng.normal(size=m) * (seed % 5 == 0))

    jumps, held = z[tails] - z[heads], supply - mass * z - graph.outflow(flows)
    assert (np.abs(flows) <= limit).all()
    apart = np.abs(jumps) > 1e-12
    assert (flows[apart] == np.sign(jumps[apart]) * limit[apart]).all()
    assert (held <= np.where(z < -1e-12, -down, up) + 1e-12).all()
    assert (held >= np.where(z > 1e-12, up, -down) - 1e-12).all()


def by_hand(problem, D, l1, nonnegative):
    X, y, weights = sp.csc_array(problem.X).toarray(), problem.y, problem.penalty_weights
    w = problem.sample_weight / problem.sample_weight.sum()
    sd = np.sqrt(w @ (X - w @ X) ** 2) if problem.standardize else np.ones(X.shape[1])
    sd[sd == 0] = 1
    c = cp.Variable(X.shape[1])  # the coefficients of columns of like size
    size = np.maximum(np.abs(X).max(0), 1e-3)
    eta = X / size @ c + problem.fit_intercept * cp.Variable()
    loss = cp.square(y - eta) / 2 if problem.loss.quadratic else cp.logistic(eta) - cp.multiply(y, eta)
    z = cp.multiply(np.where(np.isinf(weights), 1, weights) * sd / size, c)
    kept = np.flatnonzero(abs(D) @ (weights == 0) == 0)
    objective = w @ loss + problem.lam * (cp.norm1(D[kept] @ z) + l1 * cp.norm1(z))
    constraints = [c[np.isinf(weights)] == 0] + [c >= 0] * nonnegative
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


def awkward_problem(seed, signal):
    rng, (n, p) = np.random.default_rng(seed), (25, 30) if seed % 2 else (45, 20)
    D = incidence_matrix(random_edges(rng, p, 2 * p), p)
    D = sp.csr_array(sp.diags_array(rng.uniform(0.5, 2, 2 * p)) @ D)
    if signal:
        X = sp.eye_array(p, format="csr")[rng.integers(p, size=n)].toarray()
    else:
        X = rng.normal(1, 1, (n, p)) * (rng.random((n, p)) < 0.6)
    y, logistic = X @ rng.integers(-1, 3, p) + rng.normal(size=n), not signal and seed % 4 == 3
    X, weights = X * 10 ** rng.uniform(-1.5, 1.5, p), rng.uniform(0.5, 2, p)
    weights[:2] = np.inf, 1 if logistic else 0
    l1, nonnegative = rng.choice([0, 0.5]), bool(rng.random() < 0.3)
    problem = lc.Problem(
        sp.csc_array(X) if seed % 3 == 0 else X,
        1.0 * (y > np.median(y)) if logistic else y,
        loss=lc.losses.Logistic() if logistic else lc.losses.Squared(),
        penalty=Generalized(D) + l1 * L1(),
        constraints=[lc.constraints.Bounds(lower=0)] * nonnegative,
        lam=10 ** rng.uniform(-3, -1.5),
        fit_intercept=seed % 5 > 1,
        standardize=bool(rng.random() < 0.5),
        sample_weight=rng.choice([0, 0.5, 1.3, 2], n),
        penalty_weights=weights,
    )
    return problem, by_hand(problem, D, l1, nonnegative)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", [ParametricFlow, CutPursuit])
def test_each_engine_alone_agrees_with_cvxpy_by_hand(kind, seed):
    problem, least = awkward_problem(seed, signal=kind is ParametricFlow)
    scaled = Scaled.of(problem)
    working, lams = WorkingSet.of_all(scaled), np.array([problem.lam / scaled.unit])
    points = kind(graph_of(scaled), scaled).solve(working, lams, working.last, False).points
    assert working.objective(points, lams)[0] * scaled.unit == pytest.approx(least, rel=1e-6)
    solution = lc.solve(problem)
    assert engines(solution) == {kind.name} and solution.certificate.relative_gap <= 1e-10


def denoising(side=12, **options):
    options = {"penalty": Fused(grid(side)), "fit_intercept": False} | options
    return lc.Problem(sp.eye_array(side * side), image(side), **options)


def regression(**options):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 169))
    return lc.Problem(X, X @ (image(13) > 0.8) + rng.normal(size=40), penalty=Fused(grid(13)), **options)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("strength", [1e-6, 0.5, 1e6])
def test_an_image_is_certified_with_exact_ties(strength, intercept):
    solution = lc.solve(denoising(40, lam=strength / 1600, fit_intercept=intercept))
    jumps = np.abs(np.diff(solution.coef[grid(40)]))
    assert engines(solution) == {"PARAMETRIC_FLOW"} and solution.certificate.relative_gap <= 1e-10
    assert not ((jumps > 0) & (jumps < 1e-9)).any()


@pytest.mark.parametrize(("make", "name"), [(denoising, "PARAMETRIC_FLOW"), (regression, "CUT_PURSUIT")])
def test_lam_max_paths_and_budgets_agree_with_fits(make, name):
    lam_max = lc.lam_max(make())
    path = lc.solve_path(make(), lams=lam_max * np.array([1.0001, 0.999, 0.3, 0.1, 0.01]))
    assert np.ptp(path[0].coef) == 0 < np.ptp(path[1].coef)
    for point in (path[2], path[4]):
        assert engines(point) == {name}
        assert lc.solve(make(lam=point.lam)).objective == pytest.approx(point.objective, rel=1e-10)
        assert lc.solve(make(t=point.t)).lam == pytest.approx(point.lam, rel=1e-6)


def test_a_wrong_image_is_not_certified():
    problem = denoising(lam=0.5 / 144)
    coef = lc.solve(problem).coef
    assert lc.certify(problem, coef).verdict == "optimal"
    assert lc.certify(problem, coef + 0.05 * (np.arange(144) == 70)).verdict == "suboptimal"


def test_rows_that_are_not_differences_are_not_a_graph():
    for D in ([[1, -1, 0], [0, 1, 1]], [[1, -1, 0], [0, 1, -1.000001]], [[1, -2, 1]]):
        assert graph_of(Scaled.of(lc.Problem(np.eye(3), [1, 2, 4], penalty=Generalized(D)))) is None
