"""Pairs of columns as users give them, turned into positions and an incidence matrix."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, Names
from lasso_cvx.model.labels import as_array, labelled

PAIRS = "Pass a list of pairs of columns, such as [(0, 1), (1, 2)], or an array of shape (m, 2)."


def as_pairs(edges: Any) -> Any:
    """A new array of shape (m, 2): of integers if every end is a whole number, and otherwise of objects."""
    if sp.issparse(edges):
        raise InputError(
            "edges is a sparse matrix. For an adjacency matrix A, pass "
            "np.column_stack(scipy.sparse.triu(A, 1).nonzero()); for an incidence matrix, use Generalized."
        )
    if isinstance(edges, np.ndarray):
        pairs = as_array(edges, "edges")
    elif isinstance(edges, Mapping) or (table := labelled(edges, "edges")) is None:
        pairs = _listed(edges)
    else:
        pairs = table.values
    if pairs.shape == (0,):
        pairs = pairs.reshape(0, 2)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError(f"edges has shape {pairs.shape}. {PAIRS}")
    if pairs.dtype.kind in "iu" or all(map(_is_whole, pairs.flat)):
        pairs = pairs.astype(np.intp)
    else:
        pairs = pairs.astype(object)
        for end in pairs.flat:
            if isinstance(end, bool | np.bool_) or not isinstance(end, Hashable):
                raise InputError(f"edges holds {end!r}, which is not a column's position or name. {PAIRS}")
    return pairs


def _listed(edges: Any) -> Any:
    """The pairs of any iterable, filled in one end at a time, since a name may itself be a tuple."""
    if isinstance(edges, str) or not isinstance(edges, Iterable):
        raise InputError(f"edges is {edges!r}. {PAIRS}")
    if isinstance(edges, dict):
        raise InputError(f"edges is a dict. {PAIRS} For edges with weights, use Generalized.")
    listed = list(edges)
    pairs = np.empty((len(listed), 2), object)
    for k, pair in enumerate(listed):
        if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
            raise InputError(f"edges holds {pair!r}, which is not a pair. {PAIRS}")
        pairs[k, 0], pairs[k, 1] = pair
    return pairs


def _is_whole(end: Any) -> bool:
    if isinstance(end, bool) or not isinstance(end, int | Real):
        return False
    return float(end).is_integer() and abs(float(end)) < 2**63


def positions(pairs: Any, p: int, names: Names) -> Indices:
    """The positions of the columns that `as_pairs` returned."""
    numbered = pairs.dtype.kind == "i"
    in_range = numbered and bool(((pairs >= 0) & (pairs < p)).all())
    ends = None if names is None else _by_name(pairs, names)
    if ends is None and not in_range:
        raise InputError(_unknown(pairs, p, names))
    if ends is None:
        ends = pairs
    elif in_range and (ends != pairs).any():
        raise InputError(
            "edges is ambiguous: its numbers are both names and positions of X's columns, and the two "
            "differ. Name the columns with text, or pass X as an array to match by position."
        )
    if (loops := ends[:, 0] == ends[:, 1]).any():
        raise InputError(f"edges pairs column {pairs[loops][0].tolist()[0]!r} with itself. Drop that pair.")
    return ends


def _by_name(pairs: Any, names: tuple[Hashable, ...]) -> Indices | None:
    """None unless every end is a name."""
    place, given = {name: j for j, name in enumerate(names)}, pairs.ravel().tolist()
    if not all(end in place for end in given):
        return None
    counts = Counter(names)
    if repeated := [end for end in given if counts[end] > 1]:
        raise InputError(f"edges is ambiguous: X has several columns named {repeated[0]!r}. Rename them.")
    return np.array([place[end] for end in given], np.intp).reshape(-1, 2)


def _unknown(pairs: Any, p: int, names: Names) -> str:
    known = set(names or ())
    strangers = [end for end in pairs.ravel().tolist() if end not in known]
    unknown = [end for end in strangers if not (_is_whole(end) and 0 <= end < p)]
    if not unknown:
        return "edges mixes the names of columns with their positions. Use one or the other."
    remedy = "X's own names" if names else "pass X as a data frame to use names"
    return (
        f"edges holds {unknown[0]!r}, which is not a column of X. "
        f"Use positions from 0 to {p - 1}, or {remedy}."
    )


def incidence_matrix(ends: Indices, p: int) -> sp.csr_array:
    """A row for each pair (i, j), which gives b[j] - b[i]."""
    m = len(ends)
    matrix = sp.csr_array((np.tile([-1.0, 1.0], m), ends.flatten(), 2 * np.arange(m + 1)), shape=(m, p))
    matrix.sort_indices()
    return matrix
