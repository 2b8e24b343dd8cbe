"""Least squares whose rows differ in weight by any factor.

Normal equations lose the light rows beside the heavy ones. Elimination with complete pivoting, M = L U,
moves all the grading into U, and leaves a well-conditioned L (the method of Peters and Wilkinson).
"""

import numpy as np
import scipy.linalg as la

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled

CANCELLED = 1e-13  # of what was summed. Such a remainder of a heavy row would outweigh the light ones


@compiled
def _eliminate(M: Vector, L: Vector, rows: Indices, columns: Indices) -> None:
    """Fill in L and the pivots. Each pivot's row of M is left as that row of U."""
    m, k = M.shape
    summed, largest = np.empty((m, k)), np.zeros(m)
    for i in range(m):
        for c in range(k):
            summed[i, c] = abs(M[i, c])
            largest[i] = max(largest[i], summed[i, c])
    for j in range(k):
        first, column = 0, 0
        for i in range(m):
            first = i if largest[i] > largest[first] else first
        top = M[first]
        for c in range(k):
            column = c if abs(top[c]) > abs(top[column]) else column
        rows[j], columns[j], L[first, j], largest[first] = first, column, 1.0, -1.0
        for i in range(m):
            if largest[i] > 0 and M[i, column] != 0:
                row, sums, factor = M[i], summed[i], M[i, column] / top[column]
                for c in range(k):
                    sums[c] += abs(factor * top[c])
                    rest = row[c] - factor * top[c]
                    row[c] = rest if abs(rest) > CANCELLED * sums[c] else 0.0
                most = 0.0
                for c in range(k):
                    most = max(most, abs(row[c]))
                L[i, j], largest[i] = factor, most


class Graded:
    """The factors of a matrix of full column rank, which is overwritten."""

    def __init__(self, M: Vector) -> None:
        k = M.shape[1]
        self._L, self._rows, self._columns = np.zeros_like(M), np.empty(k, np.intp), np.empty(k, np.intp)
        _eliminate(M, self._L, self._rows, self._columns)
        self._U = M[np.ix_(self._rows, self._columns)]
        self._factor = la.cho_factor(self._L.T @ self._L)

    def solve(self, gradient: Vector, offset: Vector) -> tuple[Vector, Vector]:
        """The d that minimises gradient'd + |M d + offset|^2 / 2, and M d + offset there.

        The pivots' offsets are removed first, so that no heavy row's residual comes from a cancellation.
        """
        L = self._L
        first = la.solve_triangular(L[self._rows], -offset[self._rows], lower=True)
        rest = offset + L @ first
        rest[np.abs(rest) <= CANCELLED * (np.abs(L) @ np.abs(first))] = 0
        slope = la.solve_triangular(self._U, gradient[self._columns], trans="T")
        second = -la.cho_solve(self._factor, slope + rest @ L)
        d = np.empty_like(gradient)
        d[self._columns] = la.solve_triangular(self._U, first + second)
        return d, rest + L @ second
