"""Three ways to minimise Newton's quadratic model: by pivoting, by sparse sweeps, and by an n × n system."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg, splu

from lasso_cvx.model.arrays import EPS, Matrix, Vector
from lasso_cvx.model.design import CHUNK, Design
from lasso_cvx.model.prox_terms import Proximal
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.engines import kernels
from lasso_cvx.solving.engines.active_set import MAX_COLUMNS, ActiveSet, require_dense
from lasso_cvx.solving.engines.envelopes import Envelope

Locals = Sequence[tuple[Envelope, Proximal]]
DENSE_ROWS = 600  # with more, conjugate gradients on sparse X take the place of the n × n system
SPARSE_COLUMNS = 300  # from here on, sweeps over sparse columns are tried before a dense factor


class LossHessian:
    """The loss's Hessian Z' diag(weights) Z, with the intercept minimised out."""

    def __init__(self, design: Design, curvature: Vector, scaled: Scaled) -> None:
        w, intercept, self.data_precision = scaled.w, scaled.intercept, scaled.data_precision
        self.design, self.curvature, self.weights = design, curvature, w * curvature
        # A small floor lets the intercept move when no row has curvature.
        self.total = self.weights.sum() + 1e-16 * (curvature.min() == 0) + 1e-100 if intercept else np.inf
        self.means = design.transposed(self.weights) / self.total
        self.intercept = intercept

    @cached_property
    def gram(self) -> Vector:
        require_dense(self.design.shape[1])
        design, weights = self.design, self.weights
        if not design.sparse and np.count_nonzero(weights) < len(weights) / 2:
            rows = np.flatnonzero(weights)
            design, weights = Design(design.dense(rows)), weights[rows]
        means = self.total * self.means if self.intercept else None
        gram = design.gram(weights, means) if len(weights) else np.zeros((design.shape[1],) * 2)
        if means is not None:
            gram -= means[:, None] * self.means
        return gram

    @cached_property
    def active_set(self) -> ActiveSet:
        return ActiveSet(self.gram, self.data_precision)

    @cached_property
    def _root(self) -> tuple[sp.csc_array, Vector, Vector]:
        """For a sparse design, S, m and the diagonal of the Hessian S'S - m m'."""
        X, root = self.design.matrix, np.sqrt(self.weights)
        values = X.data * root[X.indices] / np.repeat(self.design.scale, np.diff(X.indptr))  # type: ignore[arg-type]
        S = _like(X, values)
        means = (root @ S) / np.sqrt(self.total)
        return S, means, S.power(2).sum(axis=0) - means**2

    def step(self, table: Vector, lam: float, size: float, locals_: Locals, sweeps: int) -> Vector:
        """The minimiser of the model with its kinks and box. `table` takes the envelopes' diagonals."""
        start = np.zeros(table.shape[1])
        if locals_:
            hessian = self.gram.copy()
            for envelope, local in locals_:
                if envelope.linear is None:
                    table[kernels.SHIFT] += local.diagonal
                for sign, root in _roots(envelope, local):
                    if root.nnz > 0.05 * np.prod(root.shape) or len(hessian) < 100:
                        dense = root.toarray()
                        hessian += (sign * dense.T) @ dense
                    else:
                        entries = (root.T @ root).tocoo()
                        hessian[entries.coords] += sign * entries.data
            return ActiveSet(hessian, self.data_precision).solve(table, np.array([lam]), start, size, sweeps)[
                0
            ]
        if self.design.sparse and len(start) >= SPARSE_COLUMNS and "active_set" not in vars(self):
            if self._swept(table, lam, start, 2 * EPS * size):
                return start
            sweeps = 0
        return self.active_set.solve(table, np.array([lam]), start, size, sweeps)[0]

    def _swept(self, table: Vector, lam: float, x: Vector, noise: float) -> bool:
        """Sweep until convergence, or until factorising would have been faster."""
        S, means, diagonal = self._root
        k, fit, spent, previous = len(x), np.zeros(S.shape[0]), 0.0, np.inf
        starts, rows = S.indptr.astype(np.uintp), S.indices.astype(np.uintp)
        sweeps = int(np.clip(2e7 / (S.nnz + 10 * k), 2, 200))
        while spent < min(k**3 / 30 + 20 * k**2, 3e11):
            change = kernels.sweep_sparse(
                starts, rows, S.data, means, diagonal, table, lam, x, fit, noise, sweeps
            )
            if change <= noise or previous <= change <= 100 * noise:
                return True
            spent, previous = spent + 4 * sweeps * (S.nnz + 10 * k), change
        return k > MAX_COLUMNS

    def linear_step(self, linear: Vector, shift: Vector, locals_: Locals) -> Vector:
        """The minimiser of a model with no kinks, whose Hessian is a sparse matrix plus B'B."""
        k, design, rows = len(linear), self.design, np.flatnonzero(self.weights)
        root, parts, extra = np.sqrt(self.weights[rows]), [], np.empty((0, k))
        groups = sp.csr_array((0, k))  # the Hessian has minus the square of this
        for envelope, local in locals_:
            if envelope.linear is None:
                shift = shift + local.diagonal
            for sign, factor in _roots(envelope, local):
                if sign < 0:
                    groups = factor
                else:
                    long = np.diff(factor.indptr) > 100  # these would fill the sparse matrix in
                    extra = np.vstack([extra, factor[long].toarray()])
                    parts += [] if long.all() else [factor[~long].T @ factor[~long]]

        def times(x: Vector) -> Vector:
            return np.append(root * (design.times(x)[rows] - self.means @ x), extra @ x)

        def transposed(z: Vector) -> Vector:
            u = np.zeros_like(self.weights)
            u[rows] = root * z[: len(rows)]
            return design.transposed(u) - u.sum() * self.means + z[len(rows) :] @ extra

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
            rest = np.maximum(1 - groups.power(2) @ (1 / diagonal), 1e-15)

            def by_sherman_morrison(v: Vector) -> Vector:
                z = (v.T / diagonal).T
                return z + ((back @ ((groups @ z).T / rest).T).T / diagonal).T if groups.nnz else z

            return by_sherman_morrison

        back, diagonal_only = groups.T, not (parts or groups.nnz)
        if design.sparse and len(rows) > DENSE_ROWS:
            guide = LinearOperator((k, k), solver(shift + np.maximum(self._root[2], 0)), dtype=float)
            return -cg(
                LinearOperator((k, k), hessian, dtype=float), linear, rtol=1e-9, maxiter=5000, M=guide
            )[0]

        inverse, size = solver(shift), len(rows) + len(extra)
        require_dense(size)
        inner, width = np.eye(size), max(CHUNK // 4 // (size + 1), size) if diagonal_only else k
        for start in range(0, k, width):
            columns = np.arange(start, min(start + width, k))
            B = (design.take(columns).dense(rows) - self.means[columns]) * root[:, None]
            B = np.vstack([B, extra[:, columns]])
            if diagonal_only:
                B /= np.sqrt(shift[columns])
            inner += B @ (B.T if diagonal_only else inverse(B.T))
        lu, step = la.lu_factor(inner, check_finite=False), np.zeros(k)
        for _ in range(3):  # Woodbury's formula cancels digits, which iterative refinement wins back
            move = inverse(linear + hessian(step))
            step -= move - inverse(transposed(la.lu_solve(lu, times(move), check_finite=False)))
        return step


def _roots(envelope: Envelope, local: Proximal) -> list[tuple[float, sp.csr_array]]:
    """The part of an envelope's Hessian that is not diagonal, as sign * F'F."""
    if envelope.linear is not None:
        moving = np.flatnonzero(local.diagonal)
        rows = (
            envelope.linear.matrix if len(moving) == len(local.diagonal) else envelope.linear.matrix[moving]
        )
        entries = rows.data * np.repeat(np.sqrt(local.diagonal[moving]), np.diff(rows.indptr))
        return [(1.0, _like(rows, entries))] if len(moving) else []
    if local.factor is None or envelope.members is None:
        return []
    return [(-1.0, _like(envelope.members, local.factor[envelope.members.indices]))]


def _like(pattern: Matrix, values: Vector) -> Matrix:
    """Other values in the same places. SciPy sorts indices in place, so they must not be shared."""
    return type(pattern)((values, pattern.indices.copy(), pattern.indptr), shape=pattern.shape)
