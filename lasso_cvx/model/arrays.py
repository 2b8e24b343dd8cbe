"""Data as users hold it, turned into checked float64 arrays. The caller's data is never changed."""

import sys
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from lasso_cvx.errors import InputError

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a float64 ndarray, or a SciPy sparse array
Names: TypeAlias = tuple[Hashable, ...] | None

EPS = float(np.finfo(float).eps)


class Named(NamedTuple):
    """A matrix that `as_matrix` has already returned, with its column names."""

    matrix: Matrix
    names: Names


def is_pandas(data: Any) -> bool:
    """Whether this is a pandas Series or DataFrame, without the cost of importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def as_matrix(X: Any, what: str = "X") -> Named:
    """X as a finite float64 array (CSC if it is sparse), and its column names if it has any."""
    if isinstance(X, Named):
        return X
    names = tuple(X.columns) if hasattr(X, "columns") else None
    if names is not None:
        X = _frame_values(X, names, what)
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
        X.data = as_floats(X.data, what)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif not (X.flags.forc and X.flags.aligned):
        X = X.copy(order="K")  # BLAS cannot read strided arrays
    require_finite(X, names, what)
    return Named(X, names)


def _frame_values(frame: Any, names: tuple[Hashable, ...], what: str) -> Any:
    pandas = is_pandas(frame)
    types = list(frame.dtypes)
    if pandas and types and all(hasattr(kind, "fill_value") and kind.fill_value == 0 for kind in types):
        return frame.sparse.to_coo()
    if pandas:
        odd = [j for j, kind in enumerate(types) if kind.kind not in "biufc"]
        text = [names[j] for j in odd if not _holds_numbers(frame.iloc[:, j])]
    elif hasattr(types[0] if types else None, "is_numeric"):  # polars
        text = [name for name, kind in zip(names, types) if not kind.is_numeric() and str(kind) != "Boolean"]
    else:
        text = []
    if text:
        raise InputError(
            f"{what} has columns that are not numbers: {', '.join(map(repr, text[:10]))}. "
            "Encode them (for example with pandas.get_dummies), or drop them."
        )
    if pandas and all(kind.kind != "c" for kind in types):
        plain = all(isinstance(kind, np.dtype) and kind.kind != "O" for kind in types)
        return (
            frame.to_numpy(dtype=float) if plain else frame.astype("Float64").to_numpy(float, na_value=np.nan)
        )
    return frame.to_numpy()


def _holds_numbers(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    return infer_dtype(column) in {"floating", "integer", "mixed-integer-float", "boolean", "decimal"}


def as_floats(values: Any, what: str) -> Vector:
    """A float64 array of any shape; missing values become NaN."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            if is_pandas(values):
                array = values.to_numpy(dtype=object, na_value=np.nan)
            if not any(isinstance(value, str | bytes) for value in array.flat):
                array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} is not an array of numbers ({error}). Pass rows of equal length.") from None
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


def per_column(values: Any, p: int, names: Names, what: str) -> Vector:
    """A vector with an entry for each column of X, free of NaN. A labelled Series is matched by name."""
    vector = flattened(as_floats(values, what), p, what, "column")
    if np.isnan(vector).any():
        label = column_label(names, np.isnan(vector).argmax())
        raise InputError(f"{what} has a NaN for column {label}. Pass a number for every column.")
    return vector[series_order(values, names, what)]


def series_order(values: Any, names: Names, what: str) -> Indices | slice:
    """What puts a Series in the order of X's columns. Anything unlabelled is taken by position."""
    if names is None or not is_pandas(values) or values.ndim != 1:
        return slice(None)
    labels = tuple(values.index)
    unlabelled = labels == tuple(range(len(labels))) and set(labels) != set(names)
    return slice(None) if unlabelled else name_order(labels, names, what)


def name_order(labels: Sequence[Hashable], names: tuple[Hashable, ...], what: str) -> Indices | slice:
    """Where each of X's columns stands among the labels."""
    if tuple(labels) == names:
        return slice(None)
    position = {label: k for k, label in enumerate(labels)}
    missing = [name for name in names if name not in position]
    if missing:
        raise InputError(f"{what} lacks the columns {missing[:10]}. Use the same names as in X.")
    if len(position) < len(labels) or len(set(names)) < len(names):
        raise InputError(f"{what} cannot be matched to X by name, because names repeat. Make them unique.")
    return np.array([position[name] for name in names], dtype=np.intp)


def matching_matrix(X: Any, p: int, names: Names, what: str) -> Matrix:
    """A matrix with the columns of the problem's X, in their order."""
    if names is not None and hasattr(X, "columns"):
        order = name_order(tuple(X.columns), names, what)
        if not isinstance(order, slice):
            X = X.iloc[:, order] if is_pandas(X) else X[list(names)]
    matrix, _ = as_matrix(X, what)
    if matrix.shape[1] != p:
        raise InputError(f"{what} has {matrix.shape[1]} columns, but X has {p}. Pass the same columns.")
    return matrix


def require_same_index(X: Any, other: Any, what: str) -> None:
    """Refuse pandas objects whose rows may not line up."""
    if is_pandas(X) and is_pandas(other) and len(X) == len(other) and not X.index.equals(other.index):
        raise InputError(
            f"X and {what} have different indexes, so their rows may not match. "
            f"Pass {what}.loc[X.index], or {what}.to_numpy() to match by position."
        )


def as_number(value: Any, what: str, *, positive: bool = False) -> float:
    """A finite number that is not negative (or, if asked, is above zero)."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    valid = isinstance(value, float | Real) and not isinstance(value, bool) and 0 <= float(value) < np.inf
    if not valid or (positive and value == 0):
        least = "above 0" if positive else "that is not negative"
        raise InputError(f"{what} is {value!r}. Pass one finite number {least}.")
    return float(value)


def labels_of(names: Names, p: int) -> Sequence[Hashable]:
    """Column labels for tables and plots: the user's, or x0, x1, ..."""
    return list(names) if names is not None else [f"x{j}" for j in range(p)]
