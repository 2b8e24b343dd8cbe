"""A Newton step on many columns, by Woodbury's identity in the rows or by conjugate gradients."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg, splu

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.design import CHUNK
from lasso_cvx.solving.engines.envelopes import Local
from lasso_cvx.solving.engines.gram_factor import require_dense
from lasso_cvx.solving.engines.hessian import LossHessian

DENSE_ROWS = 600  # with more, conjugate gradients on sparse X take the place of the n × n system
LONG_ROW = 100  # entries of a row that would fill the sparse matrix in


def linear_step(loss: LossHessian, linear: Vector, shift: Vector, locals_: Sequence[Local]) -> Vector:
    """The minimiser of a model with no l1 weights or box, whose Hessian is a sparse matrix plus B'B."""
    k, design, rows = len(linear), loss.design, np.flatnonzero(loss.weights)
    root, parts, extra = np.sqrt(loss.weights[rows]), [], np.empty((0, k))
    negative = []  # the Hessian has minus the square of each
    for local in locals_:
        shift = shift + local.diagonal
        for sign, factor in local.roots:
            if sign < 0:
                negative.append(factor)
            else:
                long = np.diff(factor.indptr) > LONG_ROW
                extra = np.vstack([extra, factor[long].toarray()])
                parts += [] if long.all() else [factor[~long].T @ factor[~long]]
    groups = negative[0] if len(negative) == 1 else sp.vstack([sp.csr_array((0, k)), *negative], format="csr")

    def times(x: Vector) -> Vector:
        return np.append(root * (design.times(x)[rows] - loss.means @ x), extra @ x)

    def transposed(z: Vector) -> Vector:
        u = np.zeros_like(loss.weights)
        u[rows] = root * z[: len(rows)]
        return design.transposed(u) - u.sum() * loss.means + z[len(rows) :] @ extra

    def hessian(x: Vector) -> Vector:
        return sum((part @ x for part in parts), shift * x + transposed(times(x)) - back @ (groups @ x))

    def solver(diagonal: Vector) -> Callable[[Vector], Vector]:
        if parts:
            coupling = sum(parts[1:], parts[0])  # its rounding error could cancel a small diagonal
            return splu(
                sp.csc_array(
                    coupling + sp.diags_array(diagonal + 1e-14 * coupling.diagonal()) - back @ groups
                )
            ).solve
        if not groups.nnz:
            return lambda v: (v.T / diagonal).T
        overlaps = groups @ sp.diags_array(1 / diagonal) @ back  # diagonal, unless terms overlap
        own = overlaps.diagonal()
        core = splu(sp.csc_array(sp.diags_array(own + np.maximum(1 - own, 1e-15)) - overlaps)).solve

        def by_woodbury(v: Vector) -> Vector:
            z = (v.T / diagonal).T
            return z + ((back @ core(groups @ z)).T / diagonal).T

        return by_woodbury

    back, diagonal_only = groups.T, not (parts or groups.nnz)
    if design.sparse and len(rows) > DENSE_ROWS:
        guide = LinearOperator((k, k), solver(shift + np.maximum(loss.sparse_root[2], 0)), dtype=float)
        return -cg(LinearOperator((k, k), hessian, dtype=float), linear, rtol=1e-9, maxiter=5000, M=guide)[0]

    inverse, size = solver(shift), len(rows) + len(extra)
    require_dense(size)
    inner, width = np.eye(size), max(CHUNK // 4 // (size + 1), size) if diagonal_only else k
    for start in range(0, k, width):
        columns = np.arange(start, min(start + width, k))
        B = (design.take(columns).dense(rows) - loss.means[columns]) * root[:, None]
        B = np.vstack([B, extra[:, columns]])
        if diagonal_only:
            B /= np.sqrt(shift[columns])
        inner += B @ (B.T if diagonal_only else inverse(B.T))
    lu, step = la.lu_factor(inner, check_finite=False), np.zeros(k)
    for _ in range(3):  # Woodbury's formula cancels digits, which iterative refinement wins back
        move = inverse(linear + hessian(step))
        step -= move - inverse(transposed(la.lu_solve(lu, times(move), check_finite=False)))
    return step
