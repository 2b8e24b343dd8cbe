"""What the checks of every kind of term share."""

from collections.abc import Callable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.expressions import value_at

Claims = Iterator[tuple[str, Any]]  # what must be true, and whether it is
SIZES = np.array([1e-3, 0.1, 0.5, 1, 2, 5, 20])[:, None]
MODERATE = slice(5)  # the sizes at which an exponential keeps its digits
INSIDE = 1 - 1e-9  # rounding may put a slope just outside a conjugate's domain

ENTRYWISE = "the methods must work entry by entry, and broadcast over leading axes"
UNCHANGED = "the methods must not change their arguments"


def random_points(rng: np.random.Generator, length: int) -> Vector:
    """A row of each size."""
    return SIZES * rng.normal(size=(len(SIZES), length))


def close(first: Any, second: Any, rtol: float = 1e-8) -> Any:
    return at_most(first, second, rtol) & at_most(second, first, rtol)


def at_most(first: Any, second: Any, rtol: float = 1e-8) -> Any:
    return first <= second + rtol * (1e-3 + np.minimum(np.abs(first), np.abs(second)))


def between(claimed: Any, left: Any, right: Any) -> Any:
    """Whether a slope lies between two one-sided differences."""
    return at_most(np.minimum(left, right), claimed, 1e-4) & at_most(claimed, np.maximum(left, right), 1e-4)


def is_subgradient(function: Callable[[Vector], Any], slope: Vector, z: Vector, moves: Vector) -> bool:
    """Whether a function of a vector stays above its tangent at z, along z itself and along these moves."""
    moves = np.vstack([moves, 1e-3 * moves, z, 1e-3 * z])
    base = function(z)
    return all(at_most(base + slope @ move, function(z + move), 1e-7) for move in np.vstack([moves, -moves]))


def written_values(expression: Any, points: Vector) -> tuple[bool, Vector]:
    """Whether a CVXPY expression is convex, and its value at each row of points."""
    variable = cp.Variable(points.shape[1])
    made = expression(variable)
    return made.is_convex(), np.array([value_at(made, {variable.id: point}) for point in points])
