"""The data of the audit's cases.

Standardised columns and a large lam hide most bugs, so the first cases have neither. All are conditioned
well enough for a correct first-order method to converge in a few thousand steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from lasso_cvx.model.arrays import Vector


class Data(NamedTuple):
    """y is made from `signal` and `noise`, in `unit`s. `ratio` is lam as a share of lam_max."""

    name: str
    kind: str
    X: Vector
    signal: Vector
    noise: Vector
    ratio: float
    unit: float = 1.0


def designs(rng: np.random.Generator) -> Iterator[Data]:
    """Every case but the planted ones."""

    def normal(n: int = 40, p: int = 10) -> Vector:
        return rng.normal(size=(n, p))

    def case(name: str, kind: str, X: Vector, ratio: float, true: int = 6, unit: float = 1.0) -> Data:
        p = X.shape[1]
        true = min(true, p)
        b = np.zeros(p)
        ends = np.linspace(0, p - 1, true).round().astype(int)  # the first and last columns among them
        b[ends] = rng.uniform(1, 2, true) * (-1) ** np.arange(true) / X[:, ends].std(axis=0)
        return Data(name, kind, X, X @ b + 2, rng.normal(size=len(X)), ratio, unit)

    def sizes(low: float, high: float) -> Vector:
        return rng.permutation(np.geomspace(low, high, 10))

    def standardised(X: Vector) -> Vector:
        return (X - X.mean(axis=0)) / X.std(axis=0)

    yield case("unstandardised", "scaling", normal() * sizes(0.5, 3), 0.003)
    yield case("narrow columns", "scaling", normal() * sizes(0.3, 0.8), 0.003)
    yield case("narrow columns, more shrinkage", "scaling", normal() * sizes(0.3, 0.8), 0.03)
    yield case("uncentred", "centring", (normal() + rng.uniform(0.5, 2, 10)) * sizes(0.5, 2), 0.003)
    yield case("uncentred, more shrinkage", "centring", normal() * sizes(0.5, 2) + 1, 0.03)
    yield case("standardised", "plain", standardised(normal()), 0.1)
    yield case("one column", "small", 2 * normal(6, 1) + 0.5, 0.3)
    yield case("two columns", "small", normal(8, 2) * [0.6, 1.7] + 0.5, 0.05)
    yield case("wide", "wide", normal(20, 50), 0.1)
    yield case("wide, nearly saturated", "wide", normal(15, 30), 0.03)
    yield case("correlation 0.9", "correlation", 0.1**0.5 * normal() + 0.9**0.5 * normal(p=1), 0.02)
    yield case(
        "neighbours correlated", "correlation", normal().cumsum(axis=1) / np.arange(1, 11) ** 0.5, 0.02
    )

    square = hadamard(16).astype(float)  # exact ties, which the noise is orthogonal to
    X = square[:, 1:9]
    yield Data("ties", "ties", X, X @ [2, 2, -2, 1, -1, 1, 0, 0] + 2, square[:, 9:].sum(axis=1) / 2, 0.25)
    X = normal(p=6)
    yield case("duplicates", "duplicates", np.column_stack([X, X[:, 0], -X[:, 1]]), 0.05, true=4)
    X = normal(p=6)
    yield Data("all negative", "signs", X, -X @ rng.uniform(1, 2, 6), rng.normal(size=40), 0.05)

    yield case("small y", "units", normal(), 0.05, unit=1e-6)
    yield case("large y", "units", normal(), 0.05, unit=1e6)
    yield case("small X", "units", 1e-6 * normal(), 0.05)
    yield case("large X", "units", 1e6 * normal(), 0.05)
    yield case("all zero", "path ends", normal(), 1.01)
    yield case("first column enters", "path ends", normal(), 0.95)
    yield case("nearly unpenalised", "path ends", normal(60, 5), 1e-4)
