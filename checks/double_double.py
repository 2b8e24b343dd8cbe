"""Arrays of 24 digits or more, made of pairs of floats, with the part of NumPy that the checkers use.

A number is high + low, where high is the nearest float (Dekker, 1971). The pair is stored as the complex
number high + i low. NumPy orders complex numbers by their real parts first, so it already compares, selects
and rearranges such pairs correctly, and only the arithmetic is written here. The range is that of a float.
"""

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

LOG_2 = complex(0.6931471805599453, 2.3190468138462996e-17)
SPLITTER = 2.0**27 + 1  # cuts a float into two halves whose products are exact
HALVINGS, TERMS = 4, 14  # exp's series is summed at |x| <= log(2) / 2^5, where the next term is below 1e-35


def _pair(high, low):
    """high + low, for |low| <= |high| or so. Where either is inf or NaN, the float result stands alone."""
    low = np.where(np.isfinite(low), low, 0.0)
    total = high + low
    rest = low - (total - high)
    pair = np.array(total, dtype=complex)
    pair.imag = np.where(np.isfinite(rest), rest, 0.0)
    return pair


def _two_sum(a, b):
    """The rounded sum of two floats, and its error."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a):
    scaled = SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def _add(a, b):
    total, error = _two_sum(a.real, b.real)
    return _pair(total, error + (a.imag + b.imag))


def _multiply(a, b):
    product = a.real * b.real
    (a1, a2), (b1, b2) = _halves(a.real), _halves(b.real)
    error = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _pair(product, error + (a.real * b.imag + a.imag * b.real))


def _divide(a, b):
    quotient = np.divide(a.real, b.real)
    return _pair(quotient, _add(a, -_multiply(quotient, b)).real / b.real)


def _sqrt(a):
    root = np.sqrt(a.real)
    return _pair(root, _add(a, -_multiply(root, root)).real / (2 * root))


def _scaled(a, exponent):
    return _pair(np.ldexp(a.real, exponent), np.ldexp(a.imag, exponent))


def _exp(a):
    """exp(a) = 2^k exp(r / 16)^16, where a = k log(2) + r."""
    a = np.clip(a, -800, 800)  # beyond the range of a float either way
    k = np.rint(np.nan_to_num(a.real) / LOG_2.real)
    small, series = _scaled(_add(a, _multiply(-k, LOG_2)), -HALVINGS), 1.0
    for n in range(TERMS, 0, -1):
        series = _add(1.0, _multiply(series, _multiply(small, _RECIPROCALS[n - 1])))
    for _ in range(HALVINGS):
        series = _multiply(series, series)
    return _scaled(series, k.astype(int))


def _log(a):
    """A Newton step from the float's logarithm."""
    first = np.log(a.real)
    return _pair(*_two_sum(first, np.nan_to_num(_add(_divide(a, _exp(first)), -1.0).real, posinf=0)))


def _power(a, b):
    """For a >= 0, unless b is 2."""
    if np.all(b == 1):
        return a
    if np.all(b == 2):
        return _multiply(a, a)
    return np.where(b == 0, 1, _exp(_multiply(b, _log(a))))


def _log1p(a):
    """Near zero, 1 + a would lose the digits of a, and the series needs few terms."""
    series = _add(a, a.real**3 / 3 - a.real**2 / 2)
    return np.where(np.abs(a.real) < 1e-8, series, _log(_add(1.0, a)))


def _logaddexp(a, b):
    larger, smaller = np.maximum(a, b), np.minimum(a, b)
    return _add(larger, _log1p(_exp(_add(smaller, -larger))))


def _total(a, add, spread):
    """Sums by `add`, which may work in any order. `spread` repeats each sum once for each of its terms.

    The terms are first rounded to a grid so coarse that they add exactly (Rump, Ogita and Oishi, 2008).
    """
    grid = spread(np.ldexp(4.0, np.frexp(add(np.abs(a.real)))[1]))
    coarse = (a.real + grid) - grid
    rest = add((a.real - coarse) + a.imag)
    return _pair(*_two_sum(add(coarse), np.where(np.isfinite(rest), rest, 0.0)))


def _sum(a, axis=None):
    return _total(a, lambda part: part.sum(axis), lambda sums: np.expand_dims(sums, axis or 0))


def _matmul(a, b):
    """Of two vectors, or a matrix and a vector."""
    assert min(a.ndim, b.ndim) == 1 and a.shape[-1] == b.shape[0]
    return _sum(_multiply(a, b), -1) if b.ndim == 1 else _sum(_multiply(a[:, None], b), 0)


_RECIPROCALS = _divide(1.0, np.arange(1.0, TERMS + 1))
_UFUNCS = {
    np.add: _add,
    np.subtract: lambda a, b: _add(a, -b),
    np.multiply: _multiply,
    np.divide: _divide,
    np.matmul: _matmul,
    np.sqrt: _sqrt,
    np.exp: _exp,
    np.log: _log,
    np.log1p: _log1p,
    np.logaddexp: _logaddexp,
    np.power: _power,
    np.absolute: lambda a: np.where(a.real < 0, -a, a),
    np.sign: lambda a: np.sign(a.real),
}
# These are right as NumPy has them for complex numbers. Any other function raises TypeError.
_AS_COMPLEX = {
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal, np.isfinite, np.isinf),
    *(np.negative, np.maximum, np.minimum, np.fmax, np.fmin, np.clip, np.where, np.nan_to_num, np.zeros_like),
    *(np.append, np.concatenate, np.column_stack, np.split, np.pad, np.atleast_2d),
    *(np.shape, np.count_nonzero),
}


def _unwrapped(value):
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrapped, value))
    return value.pairs if isinstance(value, DoubleDouble) else value


def _wrapped(value):
    if isinstance(value, list):
        return list(map(_wrapped, value))
    return DoubleDouble(value) if np.iscomplexobj(value) else value


class DoubleDouble(NDArrayOperatorsMixin):
    """An array or a scalar. It never becomes a float silently: use `float` or `astype`."""

    def __init__(self, values):
        self.pairs = np.asarray(_unwrapped(values), dtype=complex)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("this would drop the extra digits")

    def __array_ufunc__(self, ufunc, method, *inputs, out=None):
        if method != "__call__" or not (ufunc in _UFUNCS or ufunc in _AS_COMPLEX):
            return NotImplemented
        with np.errstate(all="ignore"):
            result = _UFUNCS.get(ufunc, ufunc)(*(DoubleDouble(value).pairs for value in inputs))
        if out is None:
            return _wrapped(result)
        out[0].pairs[...] = result
        return out[0]

    def __array_function__(self, function, types, args, kwargs):
        return _wrapped(function(*_unwrapped(args), **kwargs)) if function in _AS_COMPLEX else NotImplemented

    def __getitem__(self, index):
        return DoubleDouble(self.pairs[index])

    def __setitem__(self, index, values):
        self.pairs[index] = _unwrapped(values)

    def __len__(self):
        return len(self.pairs)

    def __bool__(self):
        return bool(self.pairs)

    def __float__(self):
        return float(self.pairs.real)

    def __repr__(self):
        return f"DoubleDouble({self.pairs})"

    shape = property(lambda self: self.pairs.shape)
    size = property(lambda self: self.pairs.size)
    T = property(lambda self: DoubleDouble(self.pairs.T))

    def astype(self, dtype):
        return self.pairs.real.astype(dtype)

    def copy(self):
        return DoubleDouble(self.pairs.copy())

    def max(self, axis=None, initial=-np.inf):
        return DoubleDouble(self.pairs.max(axis, initial=_unwrapped(initial)))

    def min(self, axis=None):
        return DoubleDouble(self.pairs.min(axis))

    def sum(self, axis=None):
        with np.errstate(all="ignore"):
            return DoubleDouble(_sum(self.pairs, axis))

    def sum_by(self, labels, count):
        """The sum of the entries that have each label."""
        with np.errstate(all="ignore"):
            sums = _total(
                self.pairs, lambda part: np.bincount(labels, part, count), lambda sums: sums[labels]
            )
        return DoubleDouble(sums)
