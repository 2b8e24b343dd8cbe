"""Data frames and series of any library, read through narwhals.

pandas is read directly: narwhals takes no repeated names, sparse columns or numbers held as objects.
"""

import sys
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np

from lasso_cvx.errors import InputError

Names: TypeAlias = tuple[Hashable, ...] | None


def is_pandas(data: Any) -> bool:
    """Whether this is a pandas Series or DataFrame, without the cost of importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.Series | pandas.DataFrame)


def from_rows(data: Any, what: str) -> Any:
    """A list of Series or dicts as a frame, so that their labels count. Anything else is kept."""
    if not isinstance(data, list | tuple) or not data or np.isscalar(data[0]):
        return data
    has_labels = [isinstance(row, Mapping) or (is_pandas(row) and row.ndim == 1) for row in data]
    if not any(has_labels):
        return data
    if not all(has_labels):
        raise InputError(f"{what} mixes rows that have labels with rows that have none. Pass one kind.")
    import pandas as pd

    return pd.DataFrame([dict(row) for row in data])


def column_names(X: Any, what: str = "X") -> Names:
    """The names of a frame's columns, or None for anything that is not a frame."""
    if is_pandas(X):
        return tuple(X.columns) if X.ndim == 2 else None
    require_eager(X, what)
    return tuple(_wrapped(X, what).columns) if hasattr(X, "columns") else None


def row_labels(data: Any) -> Any:
    """The index of a pandas frame or Series, or None: other libraries do not label rows."""
    return data.index if is_pandas(data) else None


def require_eager(data: Any, what: str) -> None:
    """Refuse a frame or series that is yet to be computed. Its rows need not come in any fixed order."""
    kind = type(data)
    if hasattr(kind, "collect") or (hasattr(kind, "compute") and hasattr(kind, "index")):
        method = "collect" if hasattr(kind, "collect") else "compute"
        raise InputError(f"{what} is lazy, so it holds no rows yet. Pass the result of its {method}().")


def take_columns(frame: Any, positions: Any, what: str) -> Any:
    """A frame of these columns."""
    return frame.iloc[:, positions] if is_pandas(frame) else _wrapped(frame, what)[:, positions].to_native()


def numbers(frame: Any, what: str) -> Any:
    """A frame's numbers as an array, with NaN where one is missing. A sparse frame gives a sparse matrix."""
    if is_pandas(frame):
        return _pandas_numbers(frame, what)
    import narwhals.stable.v2 as nw

    frame = _wrapped(frame, what)
    types = frame.schema
    _refuse_text(
        [name for name in types if not (types[name].is_numeric() or types[name] == nw.Boolean)], what
    )
    if any(kind != nw.Float64 for kind in types.values()):
        frame = frame.select(nw.all().cast(nw.Float64))
    return frame.to_numpy() if types else np.empty((0, 0))


def entries(data: Any, what: str) -> Any:
    """What a frame or Series holds, of whatever type, as an array. A sparse frame gives a sparse matrix."""
    if not is_pandas(data):
        return _wrapped(data, what).to_numpy()
    if data.ndim == 2 and _is_sparse(list(data.dtypes)):
        return data.sparse.to_coo()
    array = data.to_numpy()
    return np.where(data.isna(), np.nan, array) if array.dtype.kind == "O" else array


def category_order(y: Any) -> list[Any] | None:
    """The categories of an ordered categorical column, from the lowest. None for any other data."""
    if isinstance(y, np.ndarray | list | tuple):
        return None
    if is_pandas(y) and y.ndim == 2:
        y = y.iloc[:, 0]
    if hasattr(getattr(y, "dtype", None), "ordered"):  # pandas' Series, Categorical and CategoricalIndex
        return list(y.dtype.categories) if y.dtype.ordered else None
    if is_pandas(y):
        return None
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_into_dataframe(y):
        y = nw.from_native(y, eager_only=True)[:, 0]
    y = nw.from_native(y, series_only=True, pass_through=True)
    ordered = isinstance(y, nw.Series) and nw.is_ordered_categorical(y)
    return y.cat.get_categories().to_list() if ordered else None


def _wrapped(frame: Any, what: str) -> Any:
    import narwhals.stable.v2 as nw

    try:
        return nw.from_native(frame, eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what} cannot be read as a data frame ({error}). "
            "Pass an array, a pandas or polars DataFrame, or a PyArrow Table."
        ) from None


def _pandas_numbers(frame: Any, what: str) -> Any:
    from pandas.api.types import infer_dtype

    types = list(frame.dtypes)
    if _is_sparse(types):
        return frame.sparse.to_coo()
    numeric = {"floating", "integer", "mixed-integer-float", "boolean", "decimal"}
    odd = [j for j, kind in enumerate(types) if kind.kind not in "biufc"]
    _refuse_text([frame.columns[j] for j in odd if infer_dtype(frame.iloc[:, j]) not in numeric], what)
    if any(kind.kind == "c" for kind in types):
        return frame.to_numpy()
    if all(isinstance(kind, np.dtype) and kind.kind != "O" for kind in types):
        return frame.to_numpy(dtype=float)
    return frame.astype("Float64").to_numpy(float, na_value=np.nan)


def _is_sparse(types: list[Any]) -> bool:
    return bool(types) and all(hasattr(kind, "fill_value") and kind.fill_value == 0 for kind in types)


def _refuse_text(names: list[Hashable], what: str) -> None:
    if names:
        raise InputError(
            f"{what} has columns that are not numbers: {', '.join(map(repr, names[:10]))}. "
            "Encode them (for example with pandas.get_dummies), or drop them."
        )
