"""Linear models to draw data from, and the four of the 1996 paper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector, as_floats, as_number, require_finite
from lasso_cvx.model.display import Summary
from lasso_cvx.solving.parallel import as_count, generator, is_whole


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Scenario(Summary):
    """y = X coef + sigma * noise, for n Gaussian rows with this covariance (by default, the identity)."""

    n: int
    coef: Vector
    sigma: float
    covariance: Vector | None
    _root: Vector | None

    def __init__(self, n: int, coef: Any, sigma: float, covariance: Any = None) -> None:
        coef, root = as_floats(coef, "coef").copy(), None
        if coef.ndim != 1 or not len(coef):
            raise InputError(f"coef has shape {coef.shape}. Pass a vector of the true coefficients.")
        require_finite(coef, None, "coef")
        if covariance is not None:
            covariance = as_floats(covariance, "covariance").copy()
            root = _root(covariance, len(coef))
        vars(self).update(
            n=as_count(n, "n", 1),
            coef=coef,
            sigma=as_number(sigma, "sigma"),
            covariance=covariance,
            _root=root,
        )

    def draw(self, seed: Any = None) -> tuple[Vector, Vector]:
        """A new X and y."""
        rng = generator(seed)
        X = rng.normal(size=(self.n, len(self.coef)))
        X = X if self._root is None else X @ self._root
        return X, X @ self.coef + self.sigma * rng.normal(size=self.n)

    def model_error(self, coef: Vector) -> Any:
        """(b - coef)' V (b - coef), for one vector b or a stack. Prediction error is this plus sigma²."""
        miss = coef - self.coef
        return ((miss if self._root is None else miss @ self._root) ** 2).sum(-1)

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        lines = [("non-zeros", np.count_nonzero(self.coef)), ("sigma", self.sigma)]
        return f"Scenario: {self.n} rows × {len(self.coef)} columns", lines


def _root(covariance: Vector, p: int) -> Vector:
    """The symmetric square root, which does not depend on the signs that LAPACK gives eigenvectors."""
    if covariance.shape == (p, p) and np.isfinite(covariance).all():
        values, vectors = np.linalg.eigh(covariance)
        if (
            np.allclose(covariance, covariance.T, atol=1e-10 * values[-1])
            and values[0] >= -1e-10 * values[-1]
        ):
            return (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    raise InputError(f"covariance is not one. Pass a symmetric, positive semidefinite {p} × {p} matrix.")


def example(number: int, sigma: float | None = None) -> Scenario:
    """Example 1, 2, 3 or 4 of Tibshirani (1996). Example 1 states sigma = 3; its published table fits 2."""
    if not is_whole(number) or not 1 <= number <= 4:
        raise InputError(f"there is no example {number!r}. Pass 1, 2, 3 or 4.")
    decaying = 0.5 ** np.abs(np.arange(8) - np.arange(8)[:, None])
    n, coef, stated, covariance = [
        (20, [3, 1.5, 0, 0, 2, 0, 0, 0], 3.0, decaying),
        (20, [0.85] * 8, 3.0, decaying),
        (20, [5] + [0] * 7, 2.0, decaying),
        (100, ([0] * 10 + [2] * 10) * 2, 15.0, np.eye(40) + 1),
    ][number - 1]
    return Scenario(n, coef, stated if sigma is None else sigma, covariance)
