"""How far a point is from a cone, as a backward error: the least relative change that puts it inside.

CVXPY's `residual` is a Euclidean distance, in which a large entry hides a small one. For the exponential and
power cones it also runs a solver, in the caller's units.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import rel_entr

from lasso_cvx.model.arrays import Vector

_CHANGES = np.append(0, np.logspace(-16, 0, 256))  # which gives the error to within 16%


def backward_error(cone: cp.Constraint, values: Sequence[Vector], sizes: Sequence[Vector]) -> float:
    """The least multiple of `sizes`, up to 1, by which the arguments' entries must move to be in the cone."""

    def suffices(change: float) -> bool:
        return bool(np.all(_within(cone, values, [change * size for size in sizes])))

    if suffices(0):
        return 0.0
    return float(_CHANGES[bisect_left(_CHANGES, True, hi=len(_CHANGES) - 1, key=suffices)])


def is_tight(cone: cp.Constraint, values: Sequence[Vector], share: float) -> bool:
    """Whether the values are outside the cone, or would be if they moved by this share of themselves."""
    margins = [-share * np.abs(value) for value in values]
    if isinstance(cone, cp.ExpCone | cp.RelEntrConeQuad):  # moving all three may only slide along the cone
        margins[:2] = [0 * margin for margin in margins[:2]]
    return not np.all(_within(cone, values, margins))


def _within(cone: cp.Constraint, values: Sequence[Vector], margins: Sequence[Vector]) -> Any:
    """For each cone of a batch, whether the values are inside once each entry has moved by its margin."""
    low = [value - margin for value, margin in zip(values, margins)]
    high = [value + margin for value, margin in zip(values, margins)]
    least = np.maximum(np.abs(values[-1]) - margins[-1], 0)  # the last argument, as small as it may be
    if isinstance(cone, cp.PSD):
        return _semidefinite(values[0], margins[0])
    if isinstance(cone, cp.ExpCone):  # x + y log(y / z) <= 0, whose left side is least at y = z / e
        return low[0] + rel_entr(np.clip(high[2] / math.e, low[1], high[1]), high[2]) <= 0
    if isinstance(cone, cp.RelEntrConeQuad):  # x log(x / y) <= z
        return rel_entr(np.clip(high[1] / math.e, low[0], high[0]), high[1]) <= high[2]
    if isinstance(cone, cp.PowCone3D):
        alpha = np.ravel(cone.alpha.value)
        return _under_mean(least.ravel(), np.array([high[0].ravel(), high[1].ravel()]), [alpha, 1 - alpha], 0)
    if isinstance(cone, cp.PowConeND):
        return _under_mean(least, high[0], cone.alpha.value, cone.axis)
    length = np.linalg.norm(np.atleast_1d(least), axis=cone.axis)
    if isinstance(cone, cp.SOC):
        return length <= high[0]
    return (high[0] >= 0) & (high[1] >= 0) & (length**2 <= 2 * high[0] * high[1])  # the rotated cone


def _under_mean(z: Vector, bases: Vector, exponents: Sequence[Vector], axis: int) -> Any:
    """Whether |z| is at most the weighted geometric mean of bases that are not negative."""
    mean = np.prod(np.maximum(bases, 0) ** np.asarray(exponents), axis)
    return (bases >= 0).all(axis) & (np.abs(z) <= mean)


def _semidefinite(matrix: Vector, margins: Vector) -> Any:
    """Raise the diagonal by its margins, then scale it to one, so that no row's size hides another's."""
    identity = np.eye(matrix.shape[-1])
    raised = (matrix + np.swapaxes(matrix, -1, -2)) / 2 + margins * identity
    roots = np.sqrt(np.abs(np.diagonal(raised, axis1=-2, axis2=-1)))
    roots = np.where(roots > 0, roots, 1)
    return np.linalg.eigvalsh(raised / roots[..., :, None] / roots[..., None, :]) >= 0
