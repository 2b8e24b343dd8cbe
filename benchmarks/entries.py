"""What the survey times: each public function on given data, and the peers that do the same job."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn import linear_model as sk
from sklearn.preprocessing import StandardScaler

import lasso_cvx as lc
from benchmarks.rivals.job import Job

TIGHT = {"tol": 5e-9, "max_iter": 1_000_000}  # at which scikit-learn's gap is 1e-8 of the null objective
GRID = np.geomspace(1, 1e-2, 100)
HAND = "CVXPY by hand"


class Entry(NamedTuple):
    """`peers` maps names to calls. If it is a `Job`, every peer of `benchmarks.peers` races on it."""

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] | Job | None = None


def _squared(eta: Any, y: np.ndarray) -> Any:
    return cp.sum_squares(y - eta) / 2


def _logistic(eta: Any, y: np.ndarray) -> Any:
    return cp.sum(cp.logistic(eta)) - y @ eta


def by_hand(X: Any, y: Any, strengths: Any, loss: Any = _squared, penalty: Any = cp.norm1, **how: Any) -> Any:
    """CVXPY's default solver at each strength. `how` may set budget=True or constraints, a function of b."""
    b, strength = cp.Variable(X.shape[1]), cp.Parameter(nonneg=True)
    fit, constraints = loss(X @ b + cp.Variable(), y) / len(y), how.get("constraints", lambda b: [])(b)
    if how.get("budget"):
        problem = cp.Problem(cp.Minimize(fit), [penalty(b) <= strength, *constraints])
    else:
        problem = cp.Problem(cp.Minimize(fit + strength * penalty(b)), constraints)
    for strength.value in np.atleast_1d(strengths):
        problem.solve()
    return problem


def _solved(build: Callable[[], lc.Problem], solver: str | None) -> lc.Solution:
    return lc.solve(build(), solver)


def _lars(X: np.ndarray, y: np.ndarray, lam: float) -> Any:
    """LARS meets a budget by stopping at its knot. It is told the matching lam, which favours it."""
    return sk.lars_path(
        X - X.mean(0), y - y.mean(), Gram="auto", method="lasso", alpha_min=lam, max_iter=9999
    )


def _garotte(X: np.ndarray, y: np.ndarray, lams: Any) -> Any:
    X, y = X - X.mean(0), y - y.mean()
    pilot = np.linalg.solve(X.T @ X, X.T @ y)
    return sk.lasso_path(X * pilot, y, alphas=np.atleast_1d(lams), positive=True, **TIGHT)


def forms(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    """The default `solve` goes through CVXPY, so its peer is CVXPY; ACTIVE_SET faces the fastest peer."""
    labels = (y > np.median(y)).astype(float)
    squared, logistic = (Job(np.asfortranarray(X), r, GRID, r is labels) for r in (y, labels))
    lam, pilot = 0.07 * squared.lam_max, np.linalg.lstsq(X - X.mean(0), y)[0]
    t, shrunk = lc.solve(lc.lasso(X, y, lam)).t, 0.02 * lc.lam_max(lc.garotte(X, y))
    lams, garotte_lams = squared.lam_max * GRID, 50 * shrunk * GRID
    budgets = lc.solve_path(lc.lasso(X, y), lams=lams).ts
    power = partial(by_hand, X, y, penalty=lambda b: cp.sum(cp.abs(b) ** 1.5))
    by_lars = {"LARS": partial(_lars, X, y, lam)}, {"ts": budgets}, {"LARS": partial(_lars, X, y, lams[-1])}
    table = {  # how to build it, CVXPY by hand, the peers for one fit, the grid, and the peers for a path
        "lasso": (
            partial(lc.lasso, X, y, lam),
            partial(by_hand, X, y, lam),
            *(squared.at(0.07), {"lams": lams}, squared.at(GRID)),
        ),
        "constrained": (
            partial(lc.constrained_lasso, X, y, t),
            partial(by_hand, X, y, t, budget=True),
            *by_lars,
        ),
        "split": (partial(lc.split_lasso, X, y, t), partial(by_hand, X, y, t, budget=True), *by_lars),
        "garotte": (
            partial(lc.garotte, X, y, lam=shrunk),
            partial(by_hand, X * pilot, y, shrunk, penalty=cp.sum, constraints=lambda c: [c >= 0]),
            {"sklearn": partial(_garotte, X, y, shrunk)},
            *({"lams": garotte_lams}, {"sklearn": partial(_garotte, X, y, garotte_lams)}),
        ),
        "bridge": (
            partial(lc.bridge, X, y, 1.5, lam=lam),
            partial(power, lam),
            *({HAND: partial(power, lam)}, {"lams": lams}, {HAND: partial(power, lams)}),
        ),
        "logistic": (
            partial(lc.logistic_lasso, X, labels, 0.07 * logistic.lam_max),
            partial(by_hand, X, labels, 0.07 * logistic.lam_max, _logistic),
            *(logistic.at(0.07), {"lams": logistic.lam_max * GRID}, logistic.at(GRID)),
        ),
    }
    for form, (build, hand, fit_peers, grid, path_peers) in table.items():
        problem, fit = build(), _solved(build, "ACTIVE_SET")
        yield Entry(f"{form}: solve", partial(_solved, build, None), {HAND: hand})
        yield Entry(f"{form}: ACTIVE_SET", partial(_solved, build, "ACTIVE_SET"), fit_peers)
        yield Entry(f"{form}: solve_path", partial(lc.solve_path, problem, **grid), path_peers)
        yield Entry(f"{form}: certify", partial(lc.certify, problem, 0.99 * fit.coef), {HAND: hand})
        yield Entry(f"{form}: unique", partial(lc.Solution.unique.func, fit))
        yield Entry(f"{form}: to_cvxpy", partial(lc.to_cvxpy, problem))
    yield Entry(
        "knots", lambda: lc.solve_path(lc.lasso(X, y), lams="knots"), {"LARS": partial(_lars, X, y, 0)}
    )
    yield Entry("bridge q = 0.5: solve", lambda: lc.solve(lc.bridge(X, y, 0.5, lam=lam)))
    yield Entry("lam_max", lambda: lc.lam_max(lc.lasso(X, y)))


def variants(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    p, y = X.shape[1], y / y.std()
    lam, counts = 0.07 * Job(X, y, GRID).lam_max, np.round(np.exp(y / 2))
    groups, total = np.arange(p) // 3, lc.constraints.Linear(np.ones((1, p)), lower=0, upper=0)
    table = {  # our terms, the same by hand, and scikit-learn's estimator if it has one
        "elastic net": (
            {"penalty": lc.penalties.ElasticNet(0.5)},
            {"penalty": lambda b: cp.norm1(b) / 2 + cp.sum_squares(b) / 4},
            sk.ElasticNet(lam, l1_ratio=0.5, **TIGHT),
        ),
        "group": (
            {"penalty": lc.penalties.Group(groups)},
            {"penalty": lambda b: 3**0.5 * cp.sum(cp.norm(cp.reshape(b, (3, p // 3), order="F"), axis=0))},
            None,
        ),
        "fused": ({"penalty": lc.penalties.Fused()}, {"penalty": cp.tv}, None),
        "Huber": (
            {"loss": lc.losses.Huber(1.0)},
            {"loss": lambda eta, y: cp.sum(cp.huber(y - eta)) / 2},
            None,
        ),
        "quantile": (
            {"loss": lc.losses.Quantile(0.5)},
            {"loss": lambda eta, y: cp.norm1(y - eta) / 2},
            sk.QuantileRegressor(alpha=lam),
        ),
        "Poisson": (
            {"loss": lc.losses.Poisson()},
            {"loss": lambda eta, y: cp.sum(cp.exp(eta)) - y @ eta},
            None,
        ),
        "non-negative": (
            {"constraints": [lc.constraints.Bounds(lower=0)]},
            {"constraints": lambda b: [b >= 0]},
            sk.Lasso(lam, positive=True, **TIGHT),
        ),
        "zero-sum": ({"constraints": [total]}, {"constraints": lambda b: [cp.sum(b) == 0]}, None),
        "user's penalty": ({"penalty": lambda b: cp.tv(b)}, {"penalty": cp.tv}, None),
    }
    for name, (terms, written, estimator) in table.items():
        response = counts if name == "Poisson" else y
        build = partial(lc.Problem, X, response, lam=lam, **terms)
        hand = partial(by_hand, X, response, **written)
        yield Entry(f"{name}: solve", partial(_solved, build, None), {HAND: partial(hand, lam)})
        if name != "user's penalty":
            peers = {"sklearn": partial(estimator.fit, X, y)} if estimator else {HAND: partial(hand, lam)}
            yield Entry(f"{name}: ACTIVE_SET", partial(_solved, build, "ACTIVE_SET"), peers)
        lams = lam * np.geomspace(10, 1, 10)
        yield Entry(
            f"{name}: 10-point path", partial(lc.solve_path, build(), lams=lams), {HAND: partial(hand, lams)}
        )
    yield Entry("adaptive_lasso: solve", lambda: lc.solve(lc.adaptive_lasso(X, y, lam=lam / 10)))


def layouts(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    """With an intercept, sample weights and standardisation, which scikit-learn does by a scaler."""
    weights, thinned = np.random.default_rng(0).uniform(0.5, 2, len(y)), X * (np.abs(X) > 1.96)
    held = {
        "C": X,
        "Fortran": np.asfortranarray(X),
        "float32": X.astype(np.float32),
        "frame": pd.DataFrame(X),
    }
    held |= {"CSC": sp.csc_matrix(thinned), "CSR": sp.csr_matrix(thinned)}

    def scikit_learn(A: Any, lams: np.ndarray) -> None:
        scaled = StandardScaler(with_mean=False).fit_transform(A, sample_weight=weights)
        model = sk.Lasso(warm_start=True, **TIGHT)
        model.tol = max(model.tol, 10 * np.finfo(scaled.dtype).eps)  # float32 can do no better
        for model.alpha in lams:
            model.fit(scaled, y, sample_weight=weights)

    def path(build: Callable[[], lc.Problem], lams: np.ndarray) -> lc.Path:
        return lc.solve_path(build(), lams=lams)

    for layout, A in held.items():
        build = partial(lc.lasso, A, y, sample_weight=weights, standardize=True)
        lams = lc.lam_max(build()) * np.geomspace(1, 0.1, 20)
        one, many = ({"sklearn": partial(scikit_learn, A, grid)} for grid in (lams[-1:], lams))
        yield Entry(
            f"{layout}: ACTIVE_SET", partial(_solved, partial(build, lam=lams[-1]), "ACTIVE_SET"), one
        )
        yield Entry(f"{layout}: 20-point path", partial(path, build, lams), many)


def tools(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    labels, n = y > np.median(y), len(y)
    lam, small = 0.07 * Job(X, y, GRID).lam_max, 0.07 * Job(X, 1.0 * labels, GRID).lam_max
    problem, alphas = lc.lasso(X, y, lam), small * np.geomspace(10, 1, 10)
    fit, E = lc.solve(problem), lc.estimators
    cross = {
        "LassoCV": partial(sk.LassoCV(**TIGHT).fit, X, y),
        "LassoLarsCV": partial(sk.LassoLarsCV().fit, X, y),
    }
    liblinear = {"l1_ratios": [1], "solver": "liblinear", "scoring": "neg_log_loss", "tol": 1e-8}

    def resampled() -> None:
        rng, model = np.random.default_rng(0), sk.Lasso(lam, precompute=True, warm_start=True, **TIGHT)
        fitted = sk.LinearRegression().fit(X, y).predict(X)
        model.fit(X, fitted[:, None] + rng.choice(y - fitted, (n, 200)))

    yield Entry("select: cv", partial(lc.select, problem, progress=False), cross)
    for criterion in ("aic", "bic", "gcv", "stein"):
        peers = {"LassoLarsIC": partial(sk.LassoLarsIC(criterion).fit, X, y)} if "ic" in criterion else None
        yield Entry(f"select: {criterion}", partial(lc.select, problem, criterion, progress=False), peers)
    for form, other in {"garotte": lc.garotte(X, y), "bridge": lc.bridge(X, y, 1.5)}.items():
        yield Entry(f"select: cv, {form}", partial(lc.select, other, lams=20, progress=False))
    yield Entry("select: cv over s", partial(lc.select, problem, ss=15, progress=False), cross)
    bootstrap = partial(lc.standard_errors, fit, "bootstrap", draws=200, progress=False)
    yield Entry("standard_errors: bootstrap", bootstrap, {"sklearn": resampled})
    yield Entry("standard_errors: ridge", partial(lc.standard_errors, fit, "ridge"))
    single = sk.LogisticRegression(C=1 / (n * small), l1_ratio=1, solver="liblinear", tol=1e-8)
    tuned = sk.LogisticRegressionCV(Cs=1 / (n * alphas), **liblinear)
    for ours, peer, target in [
        (E.LassoRegressor(lam), sk.Lasso(lam, **TIGHT), y),
        (E.LassoClassifier(small), single, labels),
        (E.LassoClassifierCV(alphas), tuned, labels),
    ]:
        yield Entry(
            type(ours).__name__, partial(ours.fit, X, target), {"sklearn": partial(peer.fit, X, target)}
        )
    yield Entry("LassoRegressorCV", partial(E.LassoRegressorCV().fit, X, y), cross)
    yield Entry("predict", partial(fit.predict, X), {"sklearn": partial(sk.Lasso(lam).fit(X, y).predict, X)})
    yield Entry("compare", partial(lc.compare, problem, ["ACTIVE_SET", "sklearn"]))
    yield Entry("testing.assert_optimal", partial(lc.testing.assert_optimal, problem, fit.coef))
    form = lc.to_cvxpy(problem)
    values = {form.coef: fit.coef, form.intercept: fit.intercept}
    yield Entry(
        "certify_cvxpy", partial(lc.certify_cvxpy, form.problem, values), {HAND: partial(by_hand, X, y, lam)}
    )


def others(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    """Functions that no peer offers: theory, reference algorithms, studies and plots."""
    from matplotlib.figure import Figure

    (n, p), T, support = X.shape, lc.theory, [0, 1, 2]
    fit = lc.solve(lc.lasso(X, y, 0.2 * Job(X, y, GRID).lam_max, fit_intercept=False))
    truth = np.where(np.abs(fit.coef) >= np.sort(np.abs(fit.coef))[-3], fit.coef, 0)
    choice = cache(partial(lc.select, fit.problem, "bic", progress=False))
    scenario = lc.studies.Scenario(n, truth, 1.0)
    calls = {
        "theory.noise_level": partial(T.noise_level, X, sigma=1.0),
        "theory.slow_rate": partial(T.slow_rate, X, sigma=1.0, l1_norm=3.0),
        "theory.fast_rate": partial(T.fast_rate, X, support, sigma=1.0),
        "theory.oracle": partial(T.oracle, X, support, sigma=1.0),
        "theory.compatibility": partial(T.compatibility, X, support),
        "theory.restricted_eigenvalue": partial(T.restricted_eigenvalue, X, support),
        "theory.irrepresentable": partial(T.irrepresentable, X, truth),
        "theory.explain": partial(T.explain, fit, truth),
        "reference.coordinate_descent": partial(lc.reference.coordinate_descent, X, y, fit.lam),
        "reference.fista": partial(lc.reference.fista, X, y, fit.lam),
        "reference.iterated_ridge": partial(lc.reference.iterated_ridge, fit.problem),
        "reference.sign_constraints": partial(lc.reference.sign_constraints, fit.problem.at(s=0.8)),
        "reference.irls": partial(lc.reference.irls, lc.logistic_lasso(X, y > 0, t=1.0)),
        "testing.planted": partial(lc.testing.planted, n, p),
        "studies.run": lambda: lc.studies.run(scenario, {"lasso": _study_lasso}, 10, progress=False),
        "studies.error_bounds": partial(lc.studies.error_bounds, [(n, p, 3)], 5, progress=False),
        "plots.path": lambda: lc.plots.path(choice().path, Figure().subplots()),
        "plots.selection": lambda: lc.plots.selection(choice(), Figure().subplots()),
        "plots.kkt": lambda: lc.plots.kkt(fit, Figure().subplots()),
    }
    if n < 100:  # these choose their own data, or take only two columns
        calls["audit"] = partial(
            lc.audit, lambda X, y, lam: sk.Lasso(lam, fit_intercept=False).fit(X, y).coef_
        )
        calls["plots.geometry"] = lambda: lc.plots.geometry(
            lc.constrained_lasso(X[:, :2], y, s=0.5), Figure().subplots()
        )
        calls["plots.shrinkage"] = lambda: lc.plots.shrinkage(Figure().subplots())
    yield from (Entry(name, call) for name, call in calls.items())


def _study_lasso(X: np.ndarray, y: np.ndarray, *_: Any) -> np.ndarray:
    return lc.solve(lc.lasso(X, y, 0.1), "ACTIVE_SET").coef
