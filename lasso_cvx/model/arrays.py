"""Data as users hold it, turned into checked float64 arrays. The caller's data is never changed."""

from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lasso_cvx.errors import InputError
from lasso_cvx.model import frames, labels
from lasso_cvx.model.frames import Names as Names
from lasso_cvx.model.frames import column_names as column_names
from lasso_cvx.model.frames import is_pandas as is_pandas
from lasso_cvx.model.labels import labels_of as labels_of
from lasso_cvx.model.labels import name_order as name_order
from lasso_cvx.model.labels import require_same_index as require_same_index

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a float64 ndarray, or a SciPy sparse array

EPS = float(np.finfo(float).eps)
SHRINK_FACTORS = 1 - EPS * np.append(0, 4.0 ** np.arange(1, 27))  # from 1 down to 0, to find a domain's edge


class Named(NamedTuple):
    """A matrix that `as_matrix` has already returned, with its column names."""

    matrix: Matrix
    names: Names


def as_matrix(X: Any, what: str = "X") -> Named:
    """X as a finite float64 array (CSC if it is sparse), and its column names if it has any."""
    if isinstance(X, Named):
        return X
    named = read_matrix(X, what)
    require_finite(*named, what)
    return named


def read_matrix(X: Any, what: str = "X") -> Named:
    """`as_matrix` without the pass that looks for NaN and inf, which a `Problem` makes for itself."""
    if isinstance(X, Named):
        return X
    X = frames.from_rows(X, what)
    names = None if isinstance(X, np.ndarray) else column_names(X, what)
    if names is not None:
        X = frames.numbers(X, what)
    if not sp.issparse(X):
        X = as_floats(X, what)
    if X.ndim != 2:
        raise InputError(
            f"{what} must have rows and columns, but its shape is {X.shape}. "
            "Use reshape(-1, 1) for one column, or reshape(1, -1) for one row."
        )
    if 0 in X.shape:
        raise InputError(f"{what} is empty (shape {X.shape}). Pass at least one row and one column.")
    if sp.issparse(X):
        X = sp.csc_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()  # in X's own type, as toarray() does: True + True is True
        X.data = as_floats(X.data, what)
    elif not (X.flags.forc and X.flags.aligned):
        X = X.copy(order="K")  # BLAS cannot read strided arrays
    return Named(X, names)


def as_floats(values: Any, what: str) -> Vector:
    """A float64 array of any shape; missing values become NaN."""
    array = values if type(values) is np.ndarray else labels.as_array(values, what)
    if array.dtype.kind == "O" and not any(isinstance(value, str | bytes) for value in array.flat):
        try:
            array = (frames.entries(values, what) if is_pandas(values) else array).astype(float)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} is not an array of numbers ({error}). Pass numbers.") from None
    if array.dtype.kind == "c":
        raise InputError(f"{what} is complex. Pass real numbers, such as its real and imaginary parts.")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} holds text or other values that are not numbers. Encode them as numbers.")
    return array.astype(float, copy=False)


def require_finite(data: Matrix, names: Names, what: str) -> None:
    """Refuse NaN and inf, naming the first place that holds one."""
    flat = data.data if sp.issparse(data) else data.ravel(order="K")
    if np.vdot(flat, flat) < np.inf:  # one BLAS pass, and no temporary the size of the data
        return
    bad = ~np.isfinite(flat)
    if not bad.any():
        raise InputError(f"{what} holds values too large to square (above 1e150). Rescale it.")
    if data.ndim == 1:
        place = f"row {bad.argmax()}"
    else:
        if sp.issparse(data):
            rows, columns = data.indices[bad], data.tocoo().col[bad]
        else:
            rows, columns = np.nonzero(~np.isfinite(data))
        first = rows.argmin()
        place = f"column {column_label(names, columns[first])}, row {rows[first]}"
    raise InputError(f"{what} has a NaN or inf in {place} (rows count from 0). Drop or impute such values.")


def column_label(names: Names, j: Any) -> str:
    """How messages refer to column j."""
    return repr(names[j]) if names else str(j)


def flattened(values: NDArray[Any], length: int, what: str, per: str) -> NDArray[Any]:
    """A vector of the given length, from one that may be held as a single row or column."""
    if values.ndim == 2 and 1 in values.shape:
        values = values.ravel()
    if values.shape != (length,):
        raise InputError(
            f"{what} has shape {values.shape}, but X has {length} {per}s. Pass one value per {per}."
        )
    return values


def per_row(values: Any, n: int, what: str) -> Vector:
    """A finite vector with an entry for each row of X."""
    vector = flattened(as_floats(values, what), n, what, "row")
    require_finite(vector, None, what)
    return vector


def as_offset(offset: Any, n: int, responses: int) -> Vector:
    """A finite offset for each of n rows. For several responses it has a column for each."""
    if responses == 1:
        return per_row(offset, n, "offset")
    values = as_floats(offset, "offset")
    if values.shape != (n, responses):
        return np.broadcast_to(per_row(values, n, "offset")[:, None], (n, responses))
    require_finite(values, None, "offset")
    return values


def new_offset(offset: Any, X: Any, shape: tuple[int, ...], needed: bool) -> Any:
    """The offset of predictions of this shape for the rows of X. None is 0 unless one is `needed`."""
    if offset is None and needed:
        raise InputError(
            "the fit has an offset, so its predictions need one too. Pass offset= with a value for each new "
            "row, or offset=0 to leave it out."
        )
    if offset is None:
        return np.zeros(1)
    labels.require_same_index(X, offset, "offset")
    offset = np.full(shape[0], offset) if np.isscalar(offset) else offset
    return as_offset(offset, shape[0], int(np.prod(shape[1:])))


def per_column(values: Any, p: int, names: Names, what: str, default: float | None = None) -> Vector:
    """A vector with an entry for each column of X, free of NaN. Labelled values are matched by name.

    A dict may leave columns out if there is a `default` for them.
    """
    vector = flattened(as_floats(labels.in_order(values, p, names, what, default), what), p, what, "column")
    if np.isnan(vector).any():
        label = column_label(names, np.isnan(vector).argmax())
        raise InputError(f"{what} has a NaN for column {label}. Pass a number for every column.")
    return vector


def categories(values: Any, length: int, what: str, per: str) -> NDArray[Any]:
    """A class or group label, of any type, for each row or column. A missing one is refused."""
    array = flattened(labels.as_array(values, what), length, what, per)
    if array.dtype.kind in "OT":
        import pandas as pd

        missing = pd.isna(array.astype(object))
    else:
        missing = array != array
    if missing.any():
        raise InputError(
            f"{what} has a missing label (NaN) in {per} {missing.argmax()}. "
            f"Give every {per} a label, or drop such {per}s."
        )
    return array


def matching_matrix(X: Any, p: int, names: Names, what: str) -> Matrix:
    """New rows of data, with the columns of the problem's X in their order. A frame may hold others too."""
    X = frames.from_rows(X, what)
    if names is not None and (given := column_names(X, what)) is not None:
        order = name_order(given, names, what)
        X = X if isinstance(order, slice) else frames.take_columns(X, order, what)
    matrix, _ = as_matrix(X, what)
    if matrix.shape[1] != p:
        raise InputError(f"{what} has {matrix.shape[1]} columns, but X has {p}. Pass the same columns.")
    return matrix


def operator_matrix(A: Any, p: int, names: Names, what: str) -> Matrix:
    """A matrix that multiplies the coefficients. Labelled columns are matched by name."""
    table = labels.labelled(A, what)
    if table is not None:
        A = table.values
        if table.columns is not None and (names is not None or len(table.columns) == p):
            A = A[:, labels.label_order(table.columns, p, names, what)]
    return matching_matrix(A, p, None, what)


def as_number(value: Any, what: str, *, positive: bool = False) -> float:
    """A finite number that is not negative (or, if asked, is above zero)."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    valid = isinstance(value, float | Real) and not isinstance(value, bool) and 0 <= float(value) < np.inf
    if not valid or (positive and value == 0):
        least = "above 0" if positive else "that is not negative"
        raise InputError(f"{what} is {value!r}. Pass one finite number {least}.")
    return float(value)


def with_entries(pattern: Matrix, values: Vector) -> Matrix:
    """A sparse matrix with other values. SciPy sorts indices in place, so they must not be shared."""
    return type(pattern)((values, pattern.indices.copy(), pattern.indptr), shape=pattern.shape)
