"""Ties that are exact in scaled units, made exact again after the rounding of a change of units."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.regulariser import Regulariser


def equalise_neighbours(scaled: Regulariser, given: Regulariser, x: Vector, b: Vector) -> None:
    """Give neighbours that differ only by rounding one value: that of the one nearest to zero."""
    rows = given.linear
    assert rows is not None and scaled.linear is not None
    starts, entries = rows.matrix.indptr[:-1], rows.matrix.data
    pairs = np.flatnonzero((np.diff(rows.matrix.indptr) == 2) & ~rows.hard)
    level = np.abs(scaled.linear.matrix @ x) <= 1e-13 * (scaled.linear.magnitude @ np.abs(x))
    first = starts[pairs[level[pairs] & (entries[starts[pairs]] == -entries[starts[pairs] + 1])]]
    ends = rows.matrix.indices[first], rows.matrix.indices[first + 1]
    count, part = connected_components(sp.coo_array((np.ones(len(first)), ends), (len(b),) * 2), False)
    order, chosen = np.argsort(-np.abs(b)), np.zeros(count)
    chosen[part[order]] = b[order]
    b[:] = chosen[part]


def equalise_magnitudes(b: Vector) -> None:
    """Give entries whose sizes differ only by rounding one size, as a sorted or maximum norm would."""
    order = np.argsort(np.abs(b))
    sizes = np.abs(b[order])
    first = np.append(True, np.diff(sizes) > 8 * EPS * sizes[1:])
    b[order] = np.sign(b[order]) * sizes[first][np.cumsum(first) - 1]
