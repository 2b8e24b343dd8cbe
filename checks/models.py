"""Duality gaps of the Cox, hinge, multi-task and multinomial lassos, sharing no code with the library.

Each takes raw arrays and an answer, scales a dual point until it is feasible, and returns the gap over the
objective. They form every risk set, so they are for small problems.
"""

import numpy as np
from scipy.special import entr, log_softmax, logsumexp, softmax


def _shrink(correlations, lam):
    return min(1.0, lam / correlations.max())


def cox(X, time, event, b, lam):
    """With Breslow's ties. Each event's dual point lies between its softmax and the event itself."""
    X, n, events = X - X.mean(0), len(X), np.flatnonzero(event)
    scores, own = np.where(time >= time[events, None], X @ b, -np.inf), np.eye(n)[events]
    objective = (logsumexp(scores, axis=1) - X[events] @ b).sum() / n + lam * np.abs(b).sum()
    away = softmax(scores, axis=1) - own
    theta = _shrink(np.abs(away.sum(0) @ X) / n, lam)
    return 1 - entr(own + theta * away).sum() / n / objective


def hinge(X, signs, b, b0, slopes, lam):
    """`slopes` is a guess at the dual point, which is moved into the feasible set here."""
    objective = np.maximum(1 - signs * (X @ b + b0), 0).mean() + lam * np.abs(b).sum()
    shares = np.clip(-signs * slopes, 0, 1)
    totals = np.array([shares[signs < 0].sum(), shares[signs > 0].sum()])
    shares *= (totals.min() / totals)[(signs > 0).astype(int)]  # the intercept balances the classes
    theta = _shrink(np.abs((signs * shares) @ (X - X.mean(0))) / len(X), lam)
    return 1 - theta * shares.mean() / objective


def multi_task(X, Y, B, lam):
    """With the best intercepts."""
    X, Y, n = X - X.mean(0), Y - Y.mean(0), len(X)
    residuals = Y - X @ B
    objective = (residuals**2).sum() / (2 * n) + lam * np.linalg.norm(B, axis=1).sum()
    residuals *= _shrink(np.linalg.norm(X.T @ residuals, axis=1) / n, lam)
    return 1 - (residuals * (Y - residuals / 2)).sum() / n / objective


def multinomial(X, Y, B, b0, lam):
    """Y holds indicators. Any imbalance that the intercepts leave is charged in full."""
    n, logs = len(X), log_softmax(X @ B + b0, axis=1)
    objective = -(Y * logs).sum() / n + lam * np.abs(B).sum()
    away = np.exp(logs) - Y
    theta = _shrink(np.abs((X - X.mean(0)).T @ away) / n, lam)
    imbalance = np.abs(away.mean(0)) @ (1 + np.abs(b0 + X.mean(0) @ B))
    return 1 - (entr(Y + theta * away).sum() / n - imbalance) / objective
