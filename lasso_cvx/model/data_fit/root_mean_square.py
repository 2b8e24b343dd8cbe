"""The data fit of the residuals' root mean square."""

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.data_fit.base import DataFit, HessianProduct


class RootMeanSquareFit(DataFit):
    """The norm of eta - y under the weights. Its slopes fill the unit ball, and its corner is at eta = y."""

    root_mean_square = True
    differentiable = False
    smooth = False

    def _norm(self, values: Vector) -> Any:
        return np.sqrt((values * values) @ self.w)

    @property
    def least(self) -> float:
        return 0.0

    def value(self, eta: Vector) -> Any:
        return self._norm(eta - self.y)

    def derivative(self, eta: Vector) -> Vector:
        size = self.value(eta)
        return (eta - self.y) / np.where(size > 0, size, 1.0)[..., None]

    def hessian(self, eta: Vector) -> HessianProduct:
        return self._across(self.derivative(eta), 1 / max(self.value(eta), EPS))

    def envelope(self, eta: Vector, multiplier: Vector, rho: float) -> tuple[Vector, HessianProduct]:
        u = multiplier + rho * (eta - self.y)
        if (size := self._norm(u)) <= 1:
            return u, lambda directions: rho * directions
        return u / size, self._across(u / size, rho / size)

    def _across(self, u: Vector, curvature: float) -> HessianProduct:
        """A Hessian that is flat along the unit vector u, and has this curvature across it."""
        return lambda directions: curvature * (directions - (directions @ (self.w * u))[..., None] * u)

    def conjugate(self, u: Vector) -> tuple[Vector, Vector]:
        products = u * self.y
        return np.where(self._norm(u) <= 1, products @ self.w, np.inf), np.abs(products) @ self.w

    def dual_feasible(self, u: Vector, intercept: bool) -> Vector:
        if intercept:
            u = u - (u @ self.w)[:, None]
        # The margin keeps the point feasible through the rounding of a long sum.
        margin = (8 + np.sqrt(len(self.w))) * EPS
        return u / np.maximum(self._norm(u) * (1 + margin), 1)[:, None]

    def best_shift(self, eta: Vector) -> float:
        return float(self.w @ (self.y - eta))
