"""X with its columns centred and scaled, without forming that matrix."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import EPS, Indices, Mask, Matrix, Names, Vector, column_label, require_finite

CHUNK = 1 << 19  # entries of a temporary that still sits in cache


@dataclass(frozen=True, eq=False)
class Design:
    """Z = (matrix - offset) / scale. Leading axes of a vector hold several of them."""

    matrix: Matrix
    offset: Vector | None = None
    scale: Vector | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @cached_property
    def _transpose(self) -> Matrix:
        return self.matrix.T

    def times(self, x: Vector) -> Vector:
        """Z x."""
        b = x if self.scale is None else x / self.scale
        eta = (self.matrix @ b.T).T if self.sparse else b @ self._transpose
        if self.offset is not None:
            eta -= (b @ self.offset)[..., None]
        return eta

    def transposed(self, u: Vector) -> Vector:
        """Z'u."""
        v = np.ascontiguousarray((self._transpose @ u.T).T) if self.sparse else u @ self.matrix
        if self.offset is not None:
            v -= u.sum(-1)[..., None] * self.offset
        if self.scale is not None:
            v /= self.scale
        return v

    def gram(self, w: Vector) -> Vector:
        """Z' diag(w) Z, for w >= 0."""
        X, (n, p) = self.matrix, self.shape
        if self.sparse:
            gram = (self._transpose @ X.multiply(w[:, None])).toarray(order="C")
        elif (w == w[0]).all():
            gram = self._transpose @ X
            gram *= w[0]
        else:
            gram, step = np.zeros((p, p)), max(CHUNK // p, 2 * p)
            for start in range(0, n, step):
                block = X[start : start + step] * np.sqrt(w[start : start + step, None])
                gram += block.T @ block
        if self.offset is not None:
            cross = np.outer(self._transpose @ w - 0.5 * w.sum() * self.offset, self.offset)
            gram -= cross + cross.T
        if self.scale is not None:
            gram /= self.scale
            gram /= self.scale[:, None]
        return gram

    def cross(self, first: int, w: Vector) -> Vector:
        """The rows of `gram` from `first` on."""
        new = Design(
            self.matrix[:, first:], *(None if v is None else v[first:] for v in (self.offset, self.scale))
        )
        if self.sparse:
            return self.gram(w)[first:]
        return self.transposed((new.dense() * w[:, None]).T)

    def take(self, columns: Indices) -> Design:
        """Some of the columns."""
        return Design(
            self.matrix[:, columns]
            if self.sparse or self.matrix.flags.f_contiguous
            else self.matrix.take(columns, 1),
            None if self.offset is None else self.offset[columns],
            None if self.scale is None else self.scale[columns],
        )

    def dense(self, rows: slice | Indices = slice(None)) -> Vector:
        """Z itself, or some rows of it. Do not write to the result."""
        Z = self.matrix[rows].toarray() if self.sparse else self.matrix[rows]
        if self.offset is not None:
            Z = Z - self.offset
        return Z if self.scale is None else Z / self.scale


class Conditioned(NamedTuple):
    """The design (X - centre) / scale, whose columns have mean square 1, unless they are `dead`: all zero."""

    design: Design
    centre: Vector
    scale: Vector
    sd: Vector  # about the mean, whether or not the columns are centred; 0 for a constant column
    dead: Mask


def condition(X: Matrix, w: Vector, centred: bool, names: Names = None) -> Conditioned:
    """Scale X's columns, and centre them if asked, under row weights that sum to 1."""
    mean, square = _moments(X, w)
    if not np.isfinite(square.sum()):
        require_finite(X, names, "X")  # the caller's array has changed since the problem was made
    tiny = np.flatnonzero(square < 1e-280)
    if len(tiny) and (present := np.asarray(abs(X[:, tiny]).sum(axis=0)) > 0).any():
        label = column_label(names, tiny[present.argmax()])
        raise InputError(f"column {label} of X is too small to square (below 1e-140). Rescale it.")

    # Subtracting a large mean after multiplying would cancel digits, so such columns are shifted first.
    variance, offset, shifted = square - mean**2, mean, X
    far = mean**2 > 16 * variance
    if far.any():
        shifted = _shifted(X, np.where(far, mean, 0))
        offset, spread = _moments(shifted, w)
        mean, variance = np.where(far, mean + offset, mean), spread - offset**2
        constant = far & (variance <= (EPS * mean) ** 2)
        variance[constant] = offset[constant] = 0
        if sp.issparse(X):
            shifted.data[np.repeat(constant, np.diff(shifted.indptr))] = 0
        else:
            shifted[:, constant] = 0
    sd = np.sqrt(variance)
    size = sd if centred else np.sqrt(square)
    dead = size == 0
    scale = np.where(dead, 1.0, size)
    if centred:
        return Conditioned(Design(shifted, offset, scale), mean, scale, sd, dead)
    return Conditioned(Design(X, None, scale), np.zeros_like(mean), scale, sd, dead)


def _moments(X: Matrix, w: Vector) -> tuple[Vector, Vector]:
    if sp.issparse(X):
        squares = sp.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape[::-1])
        return X.T @ w, squares @ w
    if (w == w[0]).all():
        return w @ X, w[0] * (np.vecdot(X.T, X.T) if X.flags.f_contiguous else np.einsum("ij,ij->j", X, X))
    return w @ X, np.einsum("ij,ij,i->j", X, X, w)


def _shifted(X: Matrix, shift: Vector) -> Matrix:
    if not sp.issparse(X):
        return X - shift
    # A column this far from zero is stored almost in full, so shifting it adds few entries.
    return sp.csc_array(X - sp.csc_array(np.ones((X.shape[0], 1))) @ sp.csr_array(shift[None]))
