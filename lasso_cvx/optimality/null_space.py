"""Null spaces of matrices with entries of order one, by inverse iteration where they are large and sparse."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from lasso_cvx.model.arrays import Matrix, Vector

MAX_ENTRIES = 50_000_000  # of any dense matrix
ZERO = 1e-10  # a singular value
SMALL = 300  # columns, for which a dense factorisation takes milliseconds
LONG = 100  # entries of a row that would fill a sparse factor in


def null_space(blocks: Sequence[Matrix]) -> Vector | None:
    """An orthonormal basis of the null space of the stacked blocks; None if that needs too much memory."""
    count = blocks[0].shape[1]
    sparse = sp.vstack([block for block in blocks if sp.issparse(block)], format="csr")
    short = np.diff(sparse.indptr) <= LONG
    if count <= SMALL or sparse.shape[0] < count / 2:
        if max(count, sum(block.shape[0] for block in blocks)) * count > MAX_ENTRIES:
            return None
        return dense_null_space(np.vstack([b.toarray() if sp.issparse(b) else b for b in blocks]))
    basis = _by_inverse_iteration(sparse[short])
    if basis is None:
        return None
    rest = [sparse[~short], *(block for block in blocks if not sp.issparse(block))]
    return basis @ dense_null_space(np.vstack([block @ basis for block in rest]))


def dense_null_space(matrix: Vector) -> Vector:
    if 0 in matrix.shape:
        return np.eye(matrix.shape[1])
    _, values, vectors = la.svd(np.linalg.qr(matrix, mode="r"))
    return vectors[np.count_nonzero(values > ZERO) :].T


def _by_inverse_iteration(matrix: sp.csr_array) -> Vector | None:
    """Draw a block of random vectors into the null space, and widen the block until some stay outside."""
    count, width, rng = matrix.shape[1], 8, np.random.default_rng(0)
    gram = sp.csc_array(matrix.T @ matrix)
    shift = 1e-13 * max(gram.diagonal().max(), 1)  # just above the Gram matrix's rounding error
    factor = splu(gram + shift * sp.eye_array(count, format="csc"), "MMD_AT_PLUS_A", diag_pivot_thresh=0)
    while max(matrix.shape) * width <= MAX_ENTRIES:
        block = rng.normal(size=(count, width))
        for _ in range(4):
            block = np.linalg.qr(block - factor.solve(matrix.T @ (matrix @ block)))[0]
        # Directions that the shift cannot tell from null ones are settled once the block holds them all.
        if width == count or la.norm(matrix @ block, 2) ** 2 > 1e3 * shift:
            return block @ dense_null_space(matrix @ block)
        width = min(4 * width, count)
    return None
