"""Three weighted sums of each column and a checksum, in one pass where NumPy would read X several times.

The checksum is NH (Black et al., 1999, "UMAC: fast and secure message authentication") of each row or column,
whichever is contiguous, mixed with that line's number. It is integer arithmetic on the entries' bits, so it
is exact, and it misses a change to values or to their order with a chance of about 2^-32.

The loops read two distant lines at once. Memory serves two streams faster than one, which pays for the hash.
"""

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Matrix, Vector
from lasso_cvx.model.compiled import compiled

LINE = 1024  # words of a sparse matrix's arrays that are hashed as one line, so that the keys stay in cache
SIGN = np.uint64(1 << 63)
HUGE = np.float64(1e140).view(np.uint64)  # below this, the squares of any number of entries have a finite sum


def moments(X: Matrix, w: Vector, u: Vector) -> tuple[Vector, int | None]:
    """The rows X'w, (X * X)'w and X'u; and for a dense X its checksum, which comes almost free with them."""
    out = np.zeros((3, X.shape[1]))
    if not isinstance(X, np.ndarray):
        _sparse(_locked(X.indptr), _locked(X.indices), _locked(X.data), w, u, out)
        return out, None
    return out, (_by_column if X.flags.f_contiguous else _by_row)(_lines(X), w, u, out)


def checksum(X: Matrix) -> tuple[int, bool]:
    """The checksum of a dense or CSC matrix, and whether it holds a NaN, an inf or a huge entry."""
    if isinstance(X, np.ndarray):
        return _checksum(_lines(X).view(np.uint64))
    parts = [_flat_checksum(array) for array in (X.data, X.indices, X.indptr)]
    return hash(tuple(total for total, _ in parts)), parts[0][1]


def _flat_checksum(array: Any) -> tuple[int, bool]:
    raw = _locked(array).view(np.uint8)
    whole = len(raw) - len(raw) % (8 * LINE)
    rest = np.zeros(8 * LINE, np.uint8)
    rest[: len(raw) - whole] = raw[whole:]
    body, tail = (_checksum(_locked(part).view(np.uint64).reshape(-1, LINE)) for part in (raw[:whole], rest))
    return hash((body[0], tail[0])), body[1] or tail[1]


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
def _hashed(word: Any, key: Any) -> Any:
    """The product of the two halves of a keyed word."""
    keyed = word + key
    return (keyed & np.uint64(0xFFFFFFFF)) * (keyed >> np.uint64(32))


@compiled
def _partner(k: int, count: int) -> int:
    """The line that is read beside line k of the first half. The middle one of an odd count has itself."""
    other = k + (count + 1) // 2
    return other if other < count else k


@compiled
def _checksum(words: Any) -> tuple[Any, Any]:
    keys, total, carries = _keys(words.shape[1]), np.uint64(0), np.uint64(0)
    for k in range((len(words) + 1) // 2):
        a, b = words[k], words[_partner(k, len(words))]
        hash_a = hash_b = np.uint64(0)
        for i in range(len(a)):
            hash_a += _hashed(a[i], keys[i])
            hash_b += _hashed(b[i], keys[i])
            # A float's bits rise with its size, so those from HUGE up carry into the sign's place.
            carries |= ((a[i] & ~SIGN) + (SIGN - HUGE)) | ((b[i] & ~SIGN) + (SIGN - HUGE))
        total += _mixed(hash_a, 2 * k) + _mixed(hash_b, 2 * k + 1)
    return total, carries >= SIGN


@compiled
def _by_column(columns: Vector, w: Vector, u: Vector, out: Vector) -> Any:
    keys, total = _keys(columns.shape[1]), np.uint64(0)
    for k in range((len(columns) + 1) // 2):
        other = _partner(k, len(columns))
        mean_a = square_a = product_a = mean_b = square_b = product_b = 0.0
        hash_a = hash_b = np.uint64(0)
        for i in range(len(keys)):
            a, b = columns[k, i], columns[other, i]
            mean_a += w[i] * a
            mean_b += w[i] * b
            square_a += w[i] * a * a
            square_b += w[i] * b * b
            product_a += u[i] * a
            product_b += u[i] * b
            hash_a += _hashed(np.float64(a).view(np.uint64), keys[i])
            hash_b += _hashed(np.float64(b).view(np.uint64), keys[i])
        out[0, k], out[1, k], out[2, k] = mean_a, square_a, product_a
        out[0, other], out[1, other], out[2, other] = mean_b, square_b, product_b
        total += _mixed(hash_a, 2 * k) + _mixed(hash_b, 2 * k + 1)
    return total


@compiled
def _by_row(rows: Vector, w: Vector, u: Vector, out: Vector) -> Any:
    means, squares, products = out[0], out[1], out[2]
    keys, total = _keys(rows.shape[1]), np.uint64(0)
    for k in range((len(rows) + 1) // 2):
        other = _partner(k, len(rows))
        w_a, u_a = w[k], u[k]
        w_b, u_b = (w[other], u[other]) if other != k else (0.0, 0.0)
        hash_a = hash_b = np.uint64(0)
        for j in range(len(keys)):
            a, b = rows[k, j], rows[other, j]
            means[j] += w_a * a + w_b * b
            squares[j] += w_a * a * a + w_b * b * b
            products[j] += u_a * a + u_b * b
            hash_a += _hashed(np.float64(a).view(np.uint64), keys[j])
            hash_b += _hashed(np.float64(b).view(np.uint64), keys[j])
        total += _mixed(hash_a, 2 * k) + _mixed(hash_b, 2 * k + 1)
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
