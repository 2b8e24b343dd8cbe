"""The values of CVXPY expressions, found without giving their variables values."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import Vector

Point = Mapping[int, Any]  # a value for each variable's id
COMPILING = threading.RLock()  # held to build or compile, since CVXPY numbers its variables in a global


def value_at(node: cp.Expression, point: Point) -> Any:
    """The expression's value. It may be NaN, or wrong, outside the expression's domain."""
    with np.errstate(all="ignore"):
        return _value_at(node, point)


def apply(atom: cp.Expression, values: Sequence[Any]) -> Any:
    """An atom's value, from those of its arguments."""
    with np.errstate(all="ignore"):
        return _apply(atom, list(values))


def _value_at(node: cp.Expression, point: Point) -> Any:
    if not node.args:
        return point[node.id] if isinstance(node, cp.Variable) else node.value
    return _apply(node, [_value_at(arg, point) for arg in node.args])


def _apply(atom: cp.Expression, values: list[Any]) -> Any:
    shape = atom.shape
    try:
        value = np.zeros(shape) if 0 in shape else atom.numeric(values)
    except (ValueError, np.linalg.LinAlgError):  # matrix atoms refuse what is outside their domain
        return np.full(shape, np.nan)
    if isinstance(value, np.ndarray | np.generic):
        return value.reshape(shape)
    return value if sp.issparse(value) else np.reshape(value, shape)


def dense(value: Any) -> Vector:
    return value.toarray() if sp.issparse(value) else np.asarray(value, float)


def number_at(node: cp.Expression, point: Point) -> float:
    """The value of a convex scalar; inf where it has none."""
    value = float(dense(value_at(node, point)).item())
    return value if np.isfinite(value) else np.inf


def typical(values: Sequence[Any]) -> Vector:
    """The size of each entry over several probes. Entries of about the common size all get that one."""
    sizes = np.abs([dense(value) for value in values])
    sizes = np.where(np.isfinite(sizes), sizes, 0).max(0)
    if not sizes.any():
        return np.ones(())
    common = np.median(sizes[sizes > 0])
    apart = (sizes > 16 * common) | ((sizes < common / 64) & (sizes > 0))
    return np.where(apart, sizes, common) if apart.any() else np.asarray(common)
