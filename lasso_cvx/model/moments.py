"""Three weighted sums of each column and a checksum, in one pass where NumPy would read X several times.

The checksum is NH (Black et al., 1999, "UMAC: fast and secure message authentication") of each row or column,
whichever is contiguous, mixed with that line's number. It is integer arithmetic on the entries' bits, so it
is exact, and it misses a change to values or to their order with a chance of about 2^-32.
"""

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Matrix, Vector
from lasso_cvx.model.compiled import compiled

LINE = 2048  # entries of a sparse matrix's arrays that are hashed as one line, so that the keys stay in cache


def moments(X: Matrix, w: Vector, u: Vector) -> tuple[Vector, int | None]:
    """The rows X'w, (X * X)'w and X'u; and for a dense X its checksum, which comes almost free with them."""
    out = np.zeros((3, X.shape[1]))
    if not isinstance(X, np.ndarray):
        _sparse(_locked(X.indptr), _locked(X.indices), _locked(X.data), w, u, out)
        return out, None
    return out, _dense(_lines(X), X.flags.f_contiguous, w, u, out)


def checksum(X: Matrix) -> tuple[int, float]:
    """The checksum of a dense or CSC matrix, and the sum of its squares."""
    if isinstance(X, np.ndarray):
        lines = _lines(X)
        return _checksum(lines.ravel(), lines.shape[1])
    total, sum_of_squares = _checksum(_locked(X.data), LINE)
    for positions in (X.indices, X.indptr):
        paired = positions[: len(positions) // 2 * 2]  # so that 32-bit integers fill whole floats
        total = hash((total, _checksum(_locked(paired).view(float), LINE)[0], int(positions[-1])))
    return total, sum_of_squares


def _lines(X: Vector) -> Vector:
    return _locked(X.T if X.flags.f_contiguous else X)


def _locked(array: Any) -> Any:
    """A contiguous, read-only view, so that one compiled version serves all arrays."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


@compiled
def _mixed(value: Any, position: int) -> Any:
    """SplitMix64's output function: each bit of the result depends on every bit of both arguments."""
    z = value + np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@compiled
def _keys(length: int) -> Any:
    keys = np.empty(length, np.uint64)
    for i in range(length):
        keys[i] = _mixed(np.uint64(0), i)
    return keys


@compiled
def _hashed(entry: float, key: Any) -> Any:
    """The product of the two halves of an entry's keyed bits."""
    word = np.float64(entry).view(np.uint64) + key
    return (word & np.uint64(0xFFFFFFFF)) * (word >> np.uint64(32))


@compiled
def _checksum(values: Vector, length: int) -> tuple[Any, float]:
    keys, total, square = _keys(length), np.uint64(0), 0.0
    for k in range((len(values) + length - 1) // length):
        line, line_hash = values[k * length : (k + 1) * length], np.uint64(0)
        for i in range(len(line)):
            square += line[i] * line[i]
            line_hash += _hashed(line[i], keys[i])
        total += _mixed(line_hash, k)
    return total, square


@compiled
def _dense(X: Vector, by_column: bool, w: Vector, u: Vector, out: Vector) -> Any:
    means, squares, products = out[0], out[1], out[2]
    keys, total = _keys(X.shape[1]), np.uint64(0)
    for k in range(len(X)):
        line, line_hash = X[k], np.uint64(0)
        if by_column:
            mean = square = product = 0.0
            for i in range(len(line)):
                mean += w[i] * line[i]
                square += w[i] * line[i] * line[i]
                product += u[i] * line[i]
                line_hash += _hashed(line[i], keys[i])
            means[k], squares[k], products[k] = mean, square, product
        else:
            weight, slope = w[k], u[k]
            for j in range(len(line)):
                entry = line[j]
                means[j] += weight * entry
                squares[j] += weight * entry * entry
                products[j] += slope * entry
                line_hash += _hashed(entry, keys[j])
        total += _mixed(line_hash, k)
    return total


@compiled
def _sparse(starts: Any, rows: Any, values: Vector, w: Vector, u: Vector, out: Vector) -> None:
    for j in range(len(starts) - 1):
        mean = square = product = 0.0
        for e in range(starts[j], starts[j + 1]):
            mean += w[rows[e]] * values[e]
            square += w[rows[e]] * values[e] * values[e]
            product += u[rows[e]] * values[e]
        out[0, j], out[1, j], out[2, j] = mean, square, product
