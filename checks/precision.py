"""The checkers' numbers, which have at least 11 bits more than a float on any machine.

NumPy's long double is used where it is that long, because it is fast. On Windows and Apple silicon it is
just a float, and pairs of floats take its place. CHECKS_DOUBLE_DOUBLE=1 chooses those anywhere.
"""

import os

import numpy as np
import scipy.sparse as sp

from checks.double_double import DoubleDouble

NATIVE = np.finfo(np.longdouble).nmant >= 63 and not os.environ.get("CHECKS_DOUBLE_DOUBLE")


def extended(values):
    """A copy of a number or a dense array, in extended precision."""
    return np.array(values, dtype=np.longdouble)[()] if NATIVE else DoubleDouble(values).copy()


def sum_by(values, labels, count):
    """The sum of the values that have each label from 0 to count - 1."""
    if isinstance(values, DoubleDouble):
        return values.sum_by(labels, count)
    sums = extended(np.zeros(count))
    np.add.at(sums, labels, values)
    return sums


def product(matrix, vector):
    """matrix @ vector, for a matrix in extended precision or a sparse one of floats."""
    if not sp.issparse(matrix):
        return matrix @ vector
    entries = matrix.tocoo()
    return sum_by(entries.data * vector[entries.col], entries.row, matrix.shape[0])
