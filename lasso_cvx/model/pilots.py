"""The first fits that the garotte and the adaptive lasso shrink, on a conditioned design."""

import numpy as np
import scipy.linalg as la

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.dependence import pivoted, spreads, triangular_factor
from lasso_cvx.model.design import CHUNK, Design

MAX_SIDE = 10_000  # of the square matrix that a pilot factorises


def least_squares(design: Design, y: Vector, w: Vector) -> Vector:
    """The weighted least-squares coefficients, refused where they are not unique."""
    n, p = design.shape
    rank: int | str = f"at most {n}"
    if p <= n:
        _require_size(p)
        factor, info = la.lapack.dpotrf(design.gram(w))
        if info == 0 and (ease := la.lapack.dtrcon(factor)[0]) > 1e-4:
            x = la.lapack.dpotrs(factor, design.transposed(w * y))[0]
            for _ in range(1 if ease > 1e-3 else 2):  # to win back the digits that the normal equations lose
                x += la.lapack.dpotrs(factor, design.transposed(w * (y - design.times(x))))[0]
            return x
        triangle = triangular_factor(design, w, y)
        rank = pivoted(triangle[:, :p] / spreads(design, w))[2]
        if rank == p:
            return la.solve_triangular(triangle[:p, :p], triangle[:p, p])
    raise InputError(
        f"the pilot is a least-squares fit, which is not unique here (rank {rank}, {p} columns). "
        'Pass pilot="ridge", or coefficients of your own.'
    )


def ridge(design: Design, y: Vector, w: Vector, count: float) -> Vector:
    """Ridge coefficients at the strength that GCV picks from 1e-3 to 1e3; `count` is the sample size."""
    n, p = design.shape
    _require_size(min(n, p))
    root = np.sqrt(w)
    if p <= n:
        values, vectors = la.eigh(design.gram(w))
        along = vectors.T @ design.transposed(w * y)
        energy = along**2 / np.maximum(values, 1e-12)
    else:
        kernel, step = np.zeros((n, n)), max(CHUNK // n, n)
        for start in range(0, p, step):
            columns: Indices = np.arange(start, min(start + step, p))
            block = design.take(columns).dense() * root[:, None]
            kernel += block @ block.T
        values, vectors = la.eigh(kernel)
        along = vectors.T @ (root * y)
        energy = along**2
    strengths = np.logspace(-3, 3, 61)
    kept = np.maximum(values, 0) / (np.maximum(values, 0) + strengths[:, None])
    residual = w @ y**2 - (kept * (2 - kept)) @ energy
    spare = np.maximum(count - kept.sum(1) - (design.offset is not None), 1e-12)
    best = strengths[np.argmin(residual / spare**2)]
    solution = vectors @ (along / (values + best))
    return solution if p <= n else design.transposed(root * solution)


def _require_size(side: int) -> None:
    if side > MAX_SIDE:
        raise InputError(
            f"this pilot needs a dense {side} × {side} matrix, and the limit is {MAX_SIDE} a side. "
            "Pass coefficients of your own as the pilot."
        )
