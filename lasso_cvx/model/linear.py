"""Linear functions of the coefficients that a penalty prices, or a constraint bounds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import EPS, Mask, Vector


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """Linear functions of x. Each costs `cost` per unit outside [lower, upper]; inf makes it a constraint."""

    matrix: sp.csr_array
    lower: Vector
    upper: Vector
    cost: Vector

    @cached_property
    def hard(self) -> Mask:
        return np.isinf(self.cost)

    @cached_property
    def price(self) -> Vector:
        """The cost of the penalty's rows, and 0 for the constraints."""
        return np.where(self.hard, 0, self.cost)

    @cached_property
    def transpose(self) -> sp.csr_array:
        return sp.csr_array(self.matrix.T)

    @cached_property
    def magnitude(self) -> sp.csr_array:
        return abs(self.matrix)

    def outside(self, x: Vector) -> Vector:
        """How far each row is from its interval, beyond the rounding error of computing it."""
        values = (self.matrix @ x.T).T
        distance = np.maximum(self.lower - values, values - self.upper)
        return np.where(distance > 8 * EPS * (self.magnitude @ np.abs(x).T).T, distance, 0)

    def limits(self, lam: Any) -> Vector:
        """The largest size of each row's multiplier."""
        return np.where(self.hard, np.inf, lam * self.price)

    def slope(self, values: Vector, multiplier: Vector, lam: Any, rho: Any) -> tuple[Vector, Mask]:
        """The multiplier that the augmented Lagrangian gives each row, and where it moves with the row."""
        limit = self.limits(lam)
        up, down = multiplier + rho * (values - self.upper), multiplier + rho * (values - self.lower)
        moving = ((up >= 0) & (up < limit)) | ((down <= 0) & (down > -limit))
        return np.minimum(np.maximum(up, 0), limit) + np.maximum(np.minimum(down, 0), -limit), moving

    def expression(self, x: cp.Expression, chosen: Mask, values: Any) -> cp.Expression:
        """Some rows in CVXPY, taken from `values` if that stands for all of them."""
        return self.matrix[chosen] @ x if values is None else values[np.flatnonzero(chosen)]

    def lengths(self, factor: Any = 1.0) -> Vector:
        """The length of each row once its columns are multiplied by `factor`; 1 for a row of zeros."""
        length = np.sqrt(self.matrix.power(2) @ np.broadcast_to(factor**2, self.matrix.shape[1]))
        return np.where(length > 0, length, 1)

    def normalised(self) -> LinearTerm:
        """The same term with rows of unit length."""
        length = self.lengths()
        matrix = sp.csr_array(sp.diags_array(1 / length) @ self.matrix)
        return LinearTerm(matrix, self.lower / length, self.upper / length, self.cost * length)

    def __add__(self, other: LinearTerm) -> LinearTerm:
        vectors = (
            np.append(getattr(self, name), getattr(other, name)) for name in ("lower", "upper", "cost")
        )
        return LinearTerm(sp.vstack([self.matrix, other.matrix], format="csr"), *vectors)
