"""Three weighted sums of each column in one pass, where NumPy would read X from memory three times."""

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Matrix, Vector
from lasso_cvx.model.compiled import compiled


def moments(X: Matrix, w: Vector, u: Vector) -> Vector:
    """The rows X'w, (X * X)'w and X'u."""
    out = np.zeros((3, X.shape[1]))
    if not isinstance(X, np.ndarray):
        _sparse(X.indptr, X.indices, X.data, w, u, out)
        return out
    by_column = X.flags.f_contiguous
    view = np.ascontiguousarray(X.T if by_column else X).view()
    view.flags.writeable = False  # so that one compiled version serves read-only arrays and all others
    _dense(view, by_column, w, u, out)
    return out


@compiled
def _dense(X: Vector, by_column: bool, w: Vector, u: Vector, out: Vector) -> None:
    means, squares, products = out[0], out[1], out[2]
    for k in range(len(X)):
        line = X[k]
        if by_column:
            mean = square = product = 0.0
            for i in range(len(line)):
                mean += w[i] * line[i]
                square += w[i] * line[i] * line[i]
                product += u[i] * line[i]
            means[k], squares[k], products[k] = mean, square, product
        else:
            weight, slope = w[k], u[k]
            for j in range(len(line)):
                entry = line[j]
                means[j] += weight * entry
                squares[j] += weight * entry * entry
                products[j] += slope * entry


@compiled
def _sparse(starts: Any, rows: Any, values: Vector, w: Vector, u: Vector, out: Vector) -> None:
    for j in range(len(starts) - 1):
        mean = square = product = 0.0
        for e in range(starts[j], starts[j + 1]):
            mean += w[rows[e]] * values[e]
            square += w[rows[e]] * values[e] * values[e]
            product += u[rows[e]] * values[e]
        out[0, j], out[1, j], out[2, j] = mean, square, product
