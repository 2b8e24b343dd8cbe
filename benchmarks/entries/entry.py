"""A row of the survey, and the peer that most rows share: CVXPY by hand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from benchmarks.rivals.job import Job

TIGHT = {"tol": 5e-9, "max_iter": 1_000_000}  # at which scikit-learn's gap is 1e-8 of the null objective
GRID = np.geomspace(1, 1e-2, 100)
HAND = "CVXPY by hand"


class Entry(NamedTuple):
    """`peers` maps names to calls. If it is a `Job`, every peer of `benchmarks.peers` races on it."""

    name: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] | Job | None = None


def squared_loss(eta: Any, y: np.ndarray) -> Any:
    return cp.sum_squares(y - eta) / 2


def logistic_loss(eta: Any, y: np.ndarray) -> Any:
    return cp.sum(cp.logistic(eta)) - y @ eta


def by_hand(
    X: Any, y: Any, strengths: Any, loss: Any = squared_loss, penalty: Any = cp.norm1, **how: Any
) -> Any:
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
