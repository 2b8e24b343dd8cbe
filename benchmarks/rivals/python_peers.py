"""scikit-learn, celer and skglm, each through its leanest public entry.

Their path functions fit no intercept, so dense data is centred for them, on the clock, as their own
estimators do it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from benchmarks.rivals.job import Job

MANY = 1_000_000  # iterations, so that only the tolerance stops a solver


def centring(solver: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Give an intercept to a solver of (X, y, lams, tol, variant) that returns a column for each lam."""

    @wraps(solver)
    def solve(job: Job, tol: float, variant: str) -> np.ndarray:
        if not job.intercept:
            return _answer(solver(job.X, job.y, job.lams, tol, variant).T, np.zeros(len(job.lams)))
        centre, level = job.X.mean(0), job.y.mean()
        coefs = solver(job.X - centre, job.y - level, job.lams, tol, variant).T
        return _answer(coefs, level - coefs @ centre)

    return solve


def _answer(coefs: Any, intercepts: Any) -> np.ndarray:
    return np.column_stack([coefs, intercepts])


def _refitting(estimator: Any, job: Job, name: str, values: np.ndarray) -> np.ndarray:
    rows = []
    for value in values:
        setattr(estimator, name, value)
        estimator.fit(job.X, job.y)
        rows.append(np.append(estimator.coef_, estimator.intercept_))
    return np.array(rows)


@centring
def _sklearn_path(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
    from sklearn.linear_model import lasso_path

    options = {"precompute": variant == "gram", "copy_X": False, "tol": tol, "max_iter": MANY}
    return lasso_path(X, y, alphas=lams, **options)[1]


def sklearn_descent(job: Job, tol: float, variant: str) -> np.ndarray:
    from sklearn.linear_model import Lasso, LogisticRegression

    options = {"fit_intercept": job.intercept, "tol": tol, "max_iter": MANY, "warm_start": True}
    if job.logistic:  # liblinear is the faster, but it penalises an intercept
        model = LogisticRegression(l1_ratio=1, solver="saga" if job.intercept else "liblinear", **options)
        return _refitting(model, job, "C", 1 / (len(job.y) * job.lams))
    if job.sparse:
        return _refitting(Lasso(**options), job, "alpha", job.lams)
    return _sklearn_path(job, tol, variant)


@centring
def sklearn_lars(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
    from sklearn.linear_model import lars_path

    gram = "auto" if variant == "gram" else None
    knots, _, coefs = lars_path(X, y, Gram=gram, alpha_min=lams[-1], method="lasso", max_iter=10 * len(y))
    place = np.interp(-lams, -knots, np.arange(len(knots)))
    left, right = np.floor(place).astype(int), np.ceil(place).astype(int)
    return coefs[:, left] + (place - left) * (coefs[:, right] - coefs[:, left])


@centring
def _celer_path(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
    from celer import celer_path

    return celer_path(X, y, "lasso", alphas=lams, tol=tol, max_iter=200, prune=True)[1]


def celer(job: Job, tol: float, variant: str) -> np.ndarray:
    from celer import Lasso, celer_path

    if job.logistic:
        alphas, signs = len(job.y) * job.lams, 2 * job.y - 1
        coefs = celer_path(job.X, signs, "logreg", alphas=alphas, tol=tol, max_iter=200, use_PN=True)[1]
        return _answer(coefs.T, np.zeros(len(alphas)))
    if job.sparse:
        model = Lasso(fit_intercept=job.intercept, tol=tol, max_iter=200, warm_start=True)
        return _refitting(model, job, "alpha", job.lams)
    return _celer_path(job, tol, variant)


def skglm(job: Job, tol: float, variant: str) -> np.ndarray:
    from skglm import datafits, penalties, solvers

    options = {"tol": tol * job.lams[-1], "fit_intercept": job.intercept, "max_iter": 200}
    solver = solvers.ProxNewton(**options) if job.logistic else solvers.AndersonCD(**options)
    datafit, y = (datafits.Logistic(), 2 * job.y - 1) if job.logistic else (datafits.Quadratic(), job.y)
    return skglm_path(job, y, solver, datafit, penalties.L1)


def skglm_path(
    job: Job, y: np.ndarray, solver: Any, datafit: Any, penalty: Callable[[float], Any]
) -> np.ndarray:
    """Warm starts along the lams. `penalty` makes skglm's penalty for a lam."""
    p, rows = job.X.shape[1], []
    w, fit = np.zeros(p + job.intercept), np.zeros(len(y))
    for lam in job.lams:  # the solver updates w and the fit in place
        w = solver.solve(job.X, y, datafit, penalty(lam), w, fit)[0]
        rows.append(np.append(w[:p], w[p:].sum()))
    return np.array(rows)
