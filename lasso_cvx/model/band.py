"""A banded operator D, applied in double-double arithmetic (Dekker, 1971).

Differences of order k cancel about k * log10(n) digits of a smooth signal, which can be more than a float
has. So vectors are pairs of floats, and differences are kept as a product of first differences.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from math import comb
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numba.extending import intrinsic

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.compiled import compiled

WIDEST = 12  # entries in a row; a wider band is no quicker than a sparse matrix
FIRST_DIFFERENCE = np.array([[-1.0], [1.0]])


class Pair(NamedTuple):
    """The vector high + low, where high is that sum rounded. No `low` stands for zeros."""

    high: Vector
    low: Vector | None = None

    def plus(self, step: Vector) -> Pair:
        high, low = self.high.copy(), np.zeros(len(step)) if self.low is None else self.low.copy()
        _accumulate(np.ones(1), step, np.zeros(len(step)), high, low)
        return Pair(high, low)


@dataclass(frozen=True, eq=False)
class Band:
    """A matrix with `size` columns, whose row i has entries in columns i to i + `depth`.

    Attributes
    ----------
    factors
        Bands whose product this is, in the order that they are applied. Each has a row for each diagonal,
        which holds one number if the diagonal is constant.
    differences
        Whether each factor takes first differences and scales them, and the last does not scale.
    columns
        Where the band's columns are among the coefficients, if they are in another order.
    """

    size: int
    factors: tuple[Vector, ...]
    differences: bool
    columns: Indices | None = None

    @classmethod
    def of_differences(cls, size: int, depth: int, x: Vector | None = None) -> Band:
        """Differences of order `depth`; at distinct places x, the divided ones of Tibshirani (2014)."""
        if x is None:
            return cls(size, (FIRST_DIFFERENCE,) * depth, True)
        columns = None if (x[1:] > x[:-1]).all() else np.argsort(x)
        x = x if columns is None else x[columns]
        divided = (FIRST_DIFFERENCE * (k / (x[k:] - x[:-k])) for k in range(1, depth))
        return cls(size, (*divided, FIRST_DIFFERENCE), True, columns)

    @classmethod
    def of_matrix(cls, D: sp.csr_array) -> tuple[Band, Any] | None:
        """A band, and the multiple of each of its rows that D holds. None if D is not a band.

        Rows that are multiples of a plain difference but for their last digit count as exactly that.
        """
        rows, size = D.shape
        depth = size - rows
        if not 0 < depth < WIDEST or D.nnz > rows * (depth + 1) or not np.diff(D.indptr).all():
            return None
        plain = np.array([(-1.0) ** (depth - k) * comb(depth, k) for k in range(depth + 1)])
        if D.nnz == rows * (depth + 1) and _are_multiples(D.indptr, D.indices, D.data, plain):
            last = D.data[depth :: depth + 1]
            return cls.of_differences(size, depth), last[0] if (last == last[0]).all() else last
        row = np.repeat(np.arange(rows), np.diff(D.indptr))
        offset = D.indices - row
        if offset.min() < 0 or offset.max() > depth:
            return None
        diagonals = np.zeros((depth + 1, rows))
        np.add.at(diagonals, (offset, row), D.data)
        return (cls(size, (diagonals,), False), 1.0) if diagonals.any(0).all() else None

    @property
    def depth(self) -> int:
        return sum(len(factor) - 1 for factor in self.factors)

    @property
    def rows(self) -> int:
        return self.size - self.depth

    @property
    def is_chain(self) -> bool:
        """Whether the rows are first differences."""
        return self.differences and self.depth == 1

    @cached_property
    def magnitude(self) -> Vector:
        """The sum of the sizes of each row's entries."""
        total: Any = np.ones(self.size)
        for factor in self.factors:
            rows = len(total) - len(factor) + 1
            total = sum(np.abs(diagonal) * total[k : k + rows] for k, diagonal in enumerate(factor))
        return total

    @cached_property
    def ignores_constants(self) -> bool:
        """Whether each row sums to zero, but for its last digit."""
        return self.differences or bool((np.abs(self.factors[0].sum(0)) <= 4 * EPS * self.magnitude).all())

    def matrix(self) -> sp.csr_array:
        """D, rounded, with its columns in the coefficients' order."""
        parts, size = [], self.size
        for factor in self.factors:
            rows = size - len(factor) + 1
            diagonals = list(np.broadcast_to(factor, (len(factor), rows)))
            parts.append(sp.diags_array(diagonals, offsets=range(len(factor)), shape=(rows, size)).tocsr())
            size = rows
        D = reduce(lambda product, part: part @ product, parts)
        return sp.csr_array(D if self.columns is None else D[:, np.argsort(self.columns)]).sorted_indices()

    def times(self, b: Pair) -> Vector:
        """D b, rounded once."""
        if b.low is None and self.is_chain:
            return b.high[1:] - b.high[:-1]
        high, low = b.high, np.zeros(self.size) if b.low is None else b.low
        for factor in self.factors:
            rows = len(high) - len(factor) + 1
            sums = np.zeros(rows), np.zeros(rows)
            for k, diagonal in enumerate(factor):
                _accumulate(diagonal, high[k : k + rows], low[k : k + rows], *sums)
            high, low = sums
        return high

    def transposed(self, nu: Pair) -> Vector:
        """D'nu, rounded once."""
        if nu.low is None and self.is_chain:
            v = np.empty(self.size)
            np.subtract(nu.high[:-1], nu.high[1:], out=v[1:-1])
            v[0], v[-1] = -nu.high[0], nu.high[-1]
            return v
        high, low = nu.high, np.zeros(self.rows) if nu.low is None else nu.low
        for factor in reversed(self.factors):
            rows = len(high)
            sums = np.zeros(rows + len(factor) - 1), np.zeros(rows + len(factor) - 1)
            for k, diagonal in enumerate(factor):
                _accumulate(diagonal, high, low, sums[0][k : k + rows], sums[1][k : k + rows])
            high, low = sums
        return high

    def rounding(self, b: Pair) -> Any:
        """The size up to which an entry of D b is the rounding error of a pair."""
        return 0.0 if b.low is None else 16 * EPS**2 * np.abs(b.high).max() * self.magnitude


@compiled
def _are_multiples(starts: Any, columns: Any, entries: Vector, plain: Vector) -> bool:
    """Whether each row i of a CSR matrix is a multiple of `plain`, from column i on."""
    width = len(plain)
    for i in range(len(starts) - 1):
        last = entries[width * (i + 1) - 1]
        if starts[i] != width * i or last == 0:
            return False
        for k in range(width):
            expected = plain[k] * last
            miss = abs(entries[width * i + k] - expected)
            if columns[width * i + k] != i + k or miss > 2 * EPS * abs(expected):
                return False
    return True


@intrinsic
def _fused_multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return a(a, a, a), lambda context, builder, signature, arguments: builder.fma(*arguments)


@partial(compiled, reorders=False)  # reordering these sums would cancel the errors that they find
def _accumulate(entries: Vector, high: Vector, low: Vector, sum_high: Vector, sum_low: Vector) -> None:
    """Add entries * (high + low) to a pair. One entry stands for all."""
    constant, first = len(entries) == 1, entries[0]
    for i in range(len(high)):
        entry, old = first if constant else entries[i], sum_high[i]
        product = entry * high[i]
        error = _fused_multiply_add(entry, high[i], -product) + entry * low[i] + sum_low[i]
        total = old + product
        part = total - old
        error += (old - (total - part)) + (product - part)
        rounded = total + error
        part = rounded - total
        sum_high[i], sum_low[i] = rounded, (total - (rounded - part)) + (error - part)
