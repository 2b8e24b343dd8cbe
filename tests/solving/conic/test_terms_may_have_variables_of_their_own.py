"""Terms with variables of their own agree with their built-in equivalents, and with CVXPY by hand."""

import pickle

import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc

rng = np.random.default_rng(3)
X = rng.normal(size=(30, 5))
y = X @ [2, -1, 0, 0, 0.5] + 0.5 * rng.normal(size=30) + 3
UNITS = np.array([1e3, 1, 1e-3, 30, 1e-2])
WEIGHTS = np.append(0, rng.uniform(0.5, 2, 29))
GROUPS = [[0, 1], [1, 2, 3], [3, 4]]


def epigraph(b):
    u = cp.Variable(b.size, name="u")
    return cp.sum(u), [cp.abs(b) <= u]


def latent(b):
    parts = [cp.Variable(len(group), name=f"v{k}") for k, group in enumerate(GROUPS)]
    total = sum(np.eye(5)[:, group] @ part for group, part in zip(GROUPS, parts))
    return sum(np.sqrt(part.size) * cp.norm2(part) for part in parts), [b == total]


def convolution(eta, y):
    outliers = cp.Variable(len(y), name="outliers")
    return cp.square(y - eta - outliers) / 2 + 0.5 * cp.abs(outliers)


def assert_same(fit, built_in):
    assert fit.certificate.verdict == "optimal"
    assert fit.objective == pytest.approx(built_in.objective, rel=1e-6)
    # The exact support, but for effects so far below a cone solver's precision that they are rounded away.
    effects = np.abs(built_in.coef) * built_in.problem.X.std(0) / built_in.problem.y.std()
    assert set(np.flatnonzero(effects > 1e-9)) <= set(fit.support) <= set(built_in.support)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("strength", [{"lam": 2e3}, {"t": 1e4}, {"max_loss": 1e8}])
def test_an_epigraph_is_the_lasso_in_awkward_units(strength, standardize):
    lasso = lc.Problem(X * UNITS, 1e4 * y, sample_weight=WEIGHTS, standardize=standardize, **strength)
    fit = lc.solve(lasso.replace(penalty=epigraph))
    assert_same(fit, lc.solve(lasso))
    assert fit.variables["u"].sum() == pytest.approx(fit.t, rel=1e-6)


def test_lam_max_of_an_epigraph_gives_exact_zeros():
    problem = lc.Problem(X * UNITS, y, penalty=epigraph)
    assert lc.lam_max(problem) == pytest.approx(lc.lam_max(problem.replace(penalty=None)), rel=1e-3)
    fit = lc.solve(problem.at(lam=1e4))
    assert not fit.coef.any() and not fit.variables["u"].any()


def test_the_bootstrap_and_the_estimators_take_such_terms():
    ours, theirs = (
        lc.bootstrap(lc.solve(lc.Problem(X, y, penalty=penalty, lam=0.1)), draws=3, progress=False)
        for penalty in (epigraph, None)
    )
    assert np.allclose(ours.draws, theirs.draws, atol=1e-5)
    ours, theirs = (lc.estimators.LassoRegressor(0.1, penalty=one).fit(X, y) for one in (epigraph, None))
    assert np.allclose(ours.coef_, theirs.coef_, atol=1e-5)


def test_latent_parts_are_the_overlapping_group_lasso():
    built_in = lc.Problem(X * UNITS, y, penalty=lc.penalties.OverlappingGroup(GROUPS, latent=True), lam=0.2)
    problem = built_in.replace(penalty=latent)
    fit = lc.solve(problem)
    assert_same(fit, lc.solve(built_in))
    assert fit.variables["v0"][0] == pytest.approx(fit.coef[0])
    assert lc.lam_max(problem) == pytest.approx(lc.lam_max(built_in), rel=1e-3)
    assert problem.objective(np.ones(5)) == pytest.approx(built_in.objective(np.ones(5)))
    assert lc.certify(problem, fit.coef)
    assert lc.certify(problem, 1.02 * fit.coef).verdict == "suboptimal"
    assert lc.to_cvxpy(problem).problem.solve("CLARABEL") == pytest.approx(fit.objective, rel=1e-5)
    assert np.array_equal(pickle.loads(pickle.dumps(fit)).variables["v1"], fit.variables["v1"])


def test_an_infimal_convolution_is_hubers_loss():
    built_in = lc.Problem(X * UNITS, y, loss=lc.losses.Huber(0.5), lam=0.05, sample_weight=WEIGHTS)
    problem = built_in.replace(loss=convolution)
    fit = lc.solve(problem)
    assert_same(fit, lc.solve(built_in))
    residuals = (y - fit.predict(X * UNITS))[1:]
    assert np.allclose(fit.variables["outliers"], residuals - np.clip(residuals, -0.5, 0.5), atol=1e-4)
    assert lc.certify(problem, fit.coef) and not lc.certify(problem, 1.05 * fit.coef)
    assert lc.lam_max(problem) == pytest.approx(lc.lam_max(built_in), rel=1e-3)


def test_a_shared_variable_keeps_its_value_and_its_constraint_counts():
    u = cp.Variable(5, nonneg=True, value=np.full(5, 7.0))
    problem = lc.Problem(
        X, y, penalty=lambda b: cp.sum(u), constraints=lambda b: [cp.abs(b) <= u, u <= 1], lam=0.1
    )
    fit = lc.solve(problem)
    assert_same(fit, lc.solve(lc.Problem(X, y, constraints=lc.constraints.Bounds(-1, 1), lam=0.1)))
    assert np.allclose(fit.variables[u], np.abs(fit.coef), atol=1e-7) and (u.value == 7).all()
    assert lc.certify(problem, fit.coef)
    assert lc.certify(problem, 1.01 * fit.coef).verdict == "infeasible"


def test_a_constraint_alone_may_have_variables():
    def ball(b):
        u = cp.Variable(5)
        return [b <= u, -b <= u, cp.sum(u) <= 1.5]

    problem = lc.Problem(X, y, constraints=ball, lam=0.0)
    assert_same(fit := lc.solve(problem), lc.solve(lc.Problem(X, y, t=1.5)))
    assert lc.certify(problem, 1.01 * fit.coef).verdict == "infeasible"


def test_a_semidefinite_matrix_gives_the_euclidean_norm():
    def lifted(b):
        M = cp.Variable((6, 6), PSD=True, name="M")
        return cp.trace(M) / 2, [M[0, 1:] == b]

    fit = lc.solve(lc.Problem(X, 1e3 * y, penalty=lifted, lam=300))
    assert_same(fit, lc.solve(lc.Problem(X, 1e3 * y, penalty=cp.norm2, lam=300)))
    assert np.allclose(fit.variables["M"][0, 1:], fit.coef)


@pytest.mark.parametrize("term", ["penalty", "loss"])
def test_paths_and_selection_match_the_built_in_term(term):
    built_in = lc.Problem(X, y, **({"loss": lc.losses.Huber(0.5)} if term == "loss" else {}))
    problem, lams = built_in.replace(**{term: convolution if term == "loss" else epigraph}), [0.3, 0.03]
    path = lc.solve_path(problem, lams=lams)
    assert np.allclose(path.coefs, lc.solve_path(built_in, lams=lams).coefs, atol=1e-4)
    assert len(path[1].variables) == 1
    ours, theirs = (lc.select(one, lams=lams, cv=2).scores for one in (problem, built_in))
    assert np.allclose(ours, theirs, rtol=1e-4)


def test_what_cannot_be_judged_is_refused():
    z = cp.Variable(name="z")
    with pytest.raises(lc.InputError, match="shares the variable z"):
        lc.Problem(X, y, loss=lambda eta, y: cp.square(y - eta - z), penalty=lambda b: cp.norm1(b - z))
    with pytest.raises(lc.InputError, match="integer"):
        lc.Problem(X, y, penalty=lambda b: cp.norm1(b - cp.Variable(integer=True)))
    with pytest.raises(lc.InputError, match="without bound"):
        lc.solve(lc.Problem(X, y, penalty=lambda b: cp.norm1(b) + z, lam=0.1))


def test_several_responses_have_matrix_variables():
    def by_rows(b):
        radii = cp.Variable(5, name="radii")
        return cp.sum(radii), [cp.norm(b, 2, axis=1) <= radii]

    Y = np.column_stack([y, X[:, 0] - y])
    built_in = lc.Problem(X * UNITS, Y, penalty=lc.penalties.MultiTask(), lam=0.2)
    problem = built_in.replace(penalty=by_rows)
    fit = lc.solve(problem)
    assert fit.certificate and fit.objective == pytest.approx(lc.solve(built_in).objective, rel=1e-6)
    assert np.allclose(fit.variables["radii"], np.linalg.norm(fit.coef, axis=1), atol=1e-8)
    assert problem.objective(fit.coef, fit.intercept) == pytest.approx(fit.objective)
    assert lc.certify(problem, fit.coef) and not lc.certify(problem, 1.05 * fit.coef)
    assert lc.to_cvxpy(problem).problem.solve("CLARABEL") == pytest.approx(fit.objective, rel=1e-5)


def test_a_loss_of_several_responses_may_have_variables():
    built_in = lc.Problem(
        X, np.column_stack([y, X[:, 0] - y]), loss=lambda e, y: cp.huber(y - e, 0.5) / 2, lam=0.1
    )
    fit = lc.solve(built_in.replace(loss=convolution))
    assert fit.certificate and fit.objective == pytest.approx(lc.solve(built_in).objective, rel=1e-6)
    residuals = np.ravel(built_in.y - fit.predict(X), "F")
    assert np.allclose(fit.variables["outliers"], residuals - np.clip(residuals, -0.5, 0.5), atol=1e-4)
