"""Arguments kept so that nothing their owner does later changes them.

Everything is copied and made read-only, except a large X. That is shared, and guarded by a checksum.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Matrix, Names, require_finite
from lasso_cvx.model.labels import Labelled, as_array, labelled
from lasso_cvx.model.moments import checksum
from lasso_cvx.model.pickling import State, Versioned

MAX_COPIED = 1 << 17  # entries of X: a megabyte, which takes under 0.1 ms to copy


def read_only(array: Any) -> Any:
    """The same dense or compressed sparse array, which must be nobody else's, locked against writing."""
    for part in (array,) if isinstance(array, np.ndarray) else (array.data, array.indices, array.indptr):
        part.setflags(write=False)
    return array


def owned(argument: Any, what: str) -> Any:
    """A read-only copy of an argument, with its labels if it has any."""
    if argument is None or np.isscalar(argument):
        return argument
    if sp.issparse(argument):
        matrix = sp.csr_array(argument, copy=True)
        matrix.sum_duplicates()
        return read_only(matrix)
    if (table := labelled(argument, what)) is not None:
        return replace(table, values=owned(table.values, what))
    return read_only(as_array(argument, what).copy())


class OwnsFields(Versioned):
    """A dataclass that keeps read-only copies of its arguments."""

    def __post_init__(self) -> None:
        for name in self.__dataclass_fields__:  # type: ignore[attr-defined]
            vars(self)[name] = owned(getattr(self, name), name)

    def __getstate__(self) -> State:
        state = super().__getstate__()
        tables = {name: vars(value) for name, value in state.items() if isinstance(value, Labelled)}
        return {name: value for name, value in state.items() if name not in tables} | {"_labelled": tables}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        for name, table in vars(self).pop("_labelled", {}).items():
            vars(self)[name] = Labelled(**table)
        OwnsFields.__post_init__(self)


def held_matrix(X: Matrix, names: Names) -> tuple[Matrix, int | None]:
    """A finite X for a problem to keep: a copy and None, or a read-only view and its checksum."""
    if X.size <= MAX_COPIED:
        require_finite(X, names, "X")
        return read_only(X.copy() if sp.issparse(X) else X.copy(order="K")), None
    if sp.issparse(X):
        X = sp.csc_array(X)
        X.data, X.indices, X.indptr = X.data.view(), X.indices.view(), X.indptr.view()
    else:
        X = X.view()
    total, suspect = checksum(X)
    if suspect:
        require_finite(X, names, "X")
    return read_only(X), total


def private_matrix(X: Matrix) -> Matrix:
    """A matrix that nobody else refers to, locked against writing."""
    if sp.issparse(X):
        X.sort_indices()  # which SciPy would otherwise do in place, when it needs to
    return read_only(X)


def require_checksum(found: int | None, expected: int | None) -> None:
    """Refuse a shared X that is not what it was."""
    if found != expected:
        raise InputError(
            "X has changed since the problem was built. An X this large is shared, not copied. "
            "Build the problem again, from X.copy() if you mean to change X later."
        )
