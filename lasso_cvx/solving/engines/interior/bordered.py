"""The least squares of `graded`, for many sparse rows beside a few dense ones.

The unknowns are the step and the rows' forces together, so a heavy row only makes a diagonal entry small.
SuperLU factorises the sparse part, and the dense rows join through their Schur complement.
"""

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from lasso_cvx.model.arrays import Vector


class Bordered:
    """M is `dense` on top of `sparse`, and `length` the natural size of each unknown.

    The sparse part alone may be all but singular, so it is factorised with `prop` added to its diagonal.
    Iterative refinement takes that out again.
    """

    def __init__(self, dense: Vector, sparse: sp.csr_array, length: Vector, prop: Vector) -> None:
        sparse, self._length, k = sp.csr_array(sparse @ sp.diags_array(length)), length, len(length)
        self._long = np.diff(sparse.indptr) > 1
        self._short, rows = sparse[~self._long], sparse[self._long]  # a row of one entry joins the diagonal
        self._size = np.maximum(np.sqrt(rows.power(2).sum(1)), 1e-100)
        rows = sp.diags_array(1 / self._size) @ rows
        give = sp.diags_array(-np.maximum(self._size**-2, 1e-30))  # never 0, since rows may be dependent
        self._system = sp.block_array(
            [[sp.diags_array(self._short.power(2).sum(0)), rows.T], [rows, give]], format="csc"
        )
        padding = np.zeros(len(self._size))
        self._factor = splu(sp.csc_array(self._system + sp.diags_array(np.append(prop * length**2, padding))))
        self._dense = dense * length
        self._through = self._factor.solve(np.vstack([self._dense.T, np.zeros((len(padding), len(dense)))]))
        self._schur = la.lu_factor(np.eye(len(dense)) + self._dense @ self._through[:k])

    def solve(self, gradient: Vector, offset: Vector) -> tuple[Vector, Vector]:
        """The d that minimises gradient'd + |M d + offset|^2 / 2, and M d + offset there."""
        dense, k, (top, offset) = self._dense, len(gradient), np.split(offset, [len(self._dense)])
        short = offset[~self._long]
        right = -np.append(self._length * gradient + short @ self._short, offset[self._long] / self._size)
        solution, above = np.zeros_like(right), np.zeros_like(top)
        for _ in range(4):
            rest = right - self._system @ solution
            rest[:k] -= above @ dense
            solution += self._factor.solve(rest)
            more = la.lu_solve(self._schur, dense @ solution[:k] + top - above)
            solution, above = solution - self._through @ more, above + more
        below = np.empty_like(offset)
        below[self._long], below[~self._long] = solution[k:] / self._size, self._short @ solution[:k] + short
        return self._length * solution[:k], np.append(above, below)
