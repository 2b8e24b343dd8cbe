"""The checkers' portable extended precision, against the standard library's decimals."""

import operator
from decimal import Decimal, localcontext

import numpy as np
import pytest

from checks.double_double import DoubleDouble

RNG = np.random.default_rng(0)
A = DoubleDouble(RNG.normal(size=40) * 10 ** RNG.uniform(-12, 1.5, 40)) / 3
B = DoubleDouble(RNG.uniform(0.5, 9, 40)) / 7


@pytest.fixture(autouse=True)
def many_digits():
    with localcontext(prec=80):
        yield


def exact(values):
    return np.array([Decimal(pair.real) + Decimal(pair.imag) for pair in values.pairs.ravel()])


def assert_close(found, expected):
    assert np.abs(exact(found) / expected - 1).max() < 1e-23


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.truediv])
def test_arithmetic(operation):
    assert_close(operation(A, B), operation(exact(A), exact(B)))


@pytest.mark.parametrize(
    ("function", "by_decimals"),
    [
        (np.sqrt, Decimal.sqrt),
        (np.log, Decimal.ln),
        (np.log1p, lambda x: (1 + x).ln()),
        (lambda x: np.exp(-10 * x), lambda x: (-10 * x).exp()),
        (lambda x: x**1.5, lambda x: x * x.sqrt()),
        (lambda x: np.logaddexp(0, -9 * x), lambda x: (1 + (-9 * x).exp()).ln()),
    ],
)
def test_functions(function, by_decimals):
    assert_close(function(abs(A)), np.array([by_decimals(x) for x in exact(abs(A))]))


def test_sums_keep_what_floats_would_cancel():
    matrix = A[:, None] * B + 1
    entries = exact(matrix).reshape(40, 40)
    assert_close(matrix @ A, entries @ exact(A))
    assert_close(A @ matrix, exact(A) @ entries)
    assert_close(A.sum_by(np.arange(40) % 2, 2), exact(A).reshape(20, 2).sum(0))
    assert DoubleDouble([1e17, 1, -1e17]).sum() == 1
    assert A[:0] @ B[:0] == 0


def test_the_low_part_counts_in_comparisons():
    near = 1 + DoubleDouble([-1e-20, 0, 1e-20])
    assert list(near > 1) == [False, False, True]
    assert float(near.max() - near.min()) == 2e-20
    assert list((np.clip(near, 1, 2) - 1).astype(float)) == [0, 0, 1e-20]


@pytest.mark.parametrize(
    "function",
    [
        np.exp,
        np.log,
        np.sqrt,
        lambda x: 3 * x + 1,
        lambda x: 1 / x,
        lambda x: abs(x) ** 2.5,
        lambda x: x.sum(),
    ],
)
@pytest.mark.parametrize("value", [0.0, np.inf, -np.inf, np.nan])
def test_zero_infinity_and_nan_behave_as_floats(function, value):
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(float(function(DoubleDouble(value))), function(np.float64(value)))


def test_digits_are_never_dropped_silently():
    for function in (np.asarray, np.sin, np.cumsum):
        with pytest.raises(TypeError):
            function(A)
