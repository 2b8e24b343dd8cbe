"""`lc.reference`: formulas, baselines, historical and textbook algorithms, and the adapters of peers."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import linear_model as sk

import lasso_cvx as lc
from benchmarks.entries.entry import GRID, Entry
from benchmarks.rivals.job import Job


def references(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    """The times include the certificate. A function that limits the columns gets as many as it takes."""
    n, R, labels = len(y), lc.reference, y > 0
    lam, logistic = 0.2 * Job(X, y, GRID).lam_max, lc.losses.Logistic()
    problem, Q = lc.lasso(X, y, lam), np.sqrt(n) * np.linalg.qr(X - X.mean(0))[0]
    yield Entry(
        "least_squares", partial(R.least_squares, X, y), {"sklearn": partial(sk.LinearRegression().fit, X, y)}
    )
    yield Entry("ridge", partial(R.ridge, X, y, lam), {"sklearn": partial(sk.Ridge(n * lam).fit, X, y)})
    calls = {
        "best_subset, 25 columns at most": partial(R.best_subset, X[:, :25], y),
        "best_subset, logistic, 10 at most": partial(R.best_subset, X[:, -10:], labels, loss=logistic),
        "backward_stepwise, 300 at most": partial(R.backward_stepwise, X[:, :300], y),
        "laplace_prior": partial(R.laplace_prior, problem),
        "soft_threshold": partial(R.soft_threshold, lc.lasso(Q, y, lam)),
        "hard_threshold": partial(R.hard_threshold, Q, y, lam),
        "orthogonal_ridge": partial(R.orthogonal_ridge, lc.bridge(Q, y, 2, lam=lam)),
        "orthogonal_garotte": partial(R.orthogonal_garotte, lc.garotte(Q, y, t=2.0)),
        "two_predictors": partial(
            R.two_predictors, lc.constrained_lasso(X[:, :2], y, s=0.5, standardize=True)
        ),
        "coordinate_descent": partial(R.coordinate_descent, X, y, lam),
        "fista": partial(R.fista, X, y, lam),
        "iterated_ridge": partial(R.iterated_ridge, problem),
        "sign_constraints, 40 at most": partial(
            R.sign_constraints, lc.constrained_lasso(X[:, :40], y, s=0.5)
        ),
        "irls, 40 at most": partial(R.irls, lc.logistic_lasso(X[:, :40], labels, t=1.0)),
        "cvxpy: OSQP": partial(R.cvxpy, problem, "OSQP"),
        "run: ACTIVE_SET": partial(R.run, problem, "ACTIVE_SET"),
        "names": partial(R.names, problem),
        "convert_strength": partial(R.convert_strength, lam, n, target="rss"),
    }
    calls |= {peer.__name__: partial(peer, problem) for peer in (R.sklearn, R.sklearn_lars, R.skglm, R.celer)}
    if n < 100:  # its time is that of starting R
        calls["glmnet"] = partial(R.glmnet, problem)
    yield from (Entry(name, call) for name, call in calls.items())
