"""Checked arguments, and the few operations that must take dense and sparse X alike."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model import arrays, labels
from lasso_cvx.model.arrays import Indices, Matrix, Names, Vector


def as_support(support: Any, p: int, names: Names) -> Indices:
    """Sorted positions, from positions, column names or a mask."""
    table = labels.labelled(support, "support")
    listed = support if table is None else labels.as_vector(table, names).values
    entries = [listed] if isinstance(listed, str) or not np.iterable(listed) else list(listed)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        return np.flatnonzero(arrays.per_column(table or entries, p, names, "support", default=False))
    positions = [_position(entry, p, names) for entry in entries]
    if len(set(positions)) < len(positions):
        raise InputError("support lists a column twice. Pass each column once, or a mask of True and False.")
    return np.array(sorted(positions), dtype=np.intp)


def _position(entry: Any, p: int, names: Names) -> int:
    if isinstance(entry, Integral) and names is not None and entry in names and names.index(entry) != entry:
        raise InputError(
            f"support holds {entry}, which is ambiguous: X has a column of that name in another position. "
            "For names, pass the mask X.columns.isin(support). For positions, pass X.to_numpy()."
        )
    if isinstance(entry, Integral) and 0 <= int(entry) < p:
        return int(entry)
    if isinstance(entry, str | tuple) and names is not None and names.count(entry) == 1:
        return names.index(entry)
    raise InputError(
        f"support holds {entry!r}, which is not one column of X. Pass positions from 0 to {p - 1}, "
        "column names or a mask; for coefficients, pass coef != 0."
    )


def as_coefficients(coef: Any, p: int, names: Names) -> Vector:
    vector = arrays.per_column(coef, p, names, "true_coef")
    if not np.isfinite(vector).all():
        raise InputError("true_coef holds inf. Pass finite coefficients.")
    return vector


def as_delta(delta: Any) -> float:
    if not arrays.as_number(delta, "delta", positive=True) < 1:
        raise InputError(f"delta is {delta!r}, but it is the chance of failure. Pass a number below 1.")
    return float(delta)


def dense(X: Matrix) -> Vector:
    return X.toarray() if sp.issparse(X) else X


def column_norms(X: Matrix) -> Vector:
    return np.sqrt(X.power(2).sum(0) if sp.issparse(X) else np.einsum("ij,ij->j", X, X))


def compressed(columns: Vector) -> Vector:
    """A matrix with the same Gram matrix, and no more rows than columns."""
    return np.asarray(np.linalg.qr(columns, mode="r")) if len(columns) > columns.shape[1] else columns
