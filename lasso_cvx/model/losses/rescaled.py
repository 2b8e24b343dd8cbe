"""A user's numeric loss in units of order one, where it does not say how to get there itself."""

from typing import Any

import cvxpy as cp
import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.losses.base import Kink, Loss
from lasso_cvx.model.losses.joint import JointLoss


class _Units:
    """loss(scale * eta) / unit. Both are powers of two, so the change is exact."""

    def __init__(self, loss: Any, scale: float, unit: float, smooth: bool) -> None:
        self.loss, self.scale, self.unit, self.likelihood = loss, scale, unit, loss.likelihood
        self.slope = unit / scale  # the user's slopes per unit of these
        self.smooth: bool | None = smooth

    def __repr__(self) -> str:
        return repr(self.loss)


class RescaledLoss(_Units, Loss):
    def average(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        return self.loss.average(self.scale * eta, y, w) / self.unit

    def value(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.value(self.scale * eta, y) / self.unit

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.derivative(self.scale * eta, y) / self.slope

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.curvature(self.scale * eta, y) * (self.scale / self.slope)

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        return self.loss.conjugate(self.slope * u, y) / self.unit

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        low, high = self.loss.slopes(y)
        return low / self.slope, high / self.slope

    def prox(self, v: Vector, y: Vector, step: float) -> Vector:
        return self.loss.prox(self.scale * v, y, step * self.scale / self.slope) / self.scale

    def kink(self, y: Vector) -> Kink | None:
        kink = self.loss.kink(y)
        return kink and Kink(kink.centre / self.scale, kink.width * self.slope / self.scale)

    def best_shift(self, eta: Vector, y: Vector, w: Vector) -> float:
        return self.loss.best_shift(self.scale * eta, y, w) / self.scale


class RescaledJointLoss(_Units, JointLoss):
    @property
    def coercive(self) -> bool:  # type: ignore[override]
        return self.loss.coercive

    def defines(self, name: str) -> bool:
        return self.loss.defines(name)

    def expression(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        return self.loss.expression(self.scale * eta, y, w) / self.unit

    def value(self, eta: Vector, y: Vector, w: Vector) -> float:
        return self.loss.value(self.scale * eta, y, w) / self.unit

    def gradient(self, eta: Vector, y: Vector, w: Vector) -> Vector:
        return self.loss.gradient(self.scale * eta, y, w) / self.slope

    def conjugate(self, g: Vector, y: Vector, w: Vector) -> float:
        return self.loss.conjugate(self.slope * g, y, w) / self.unit

    def prox(self, v: Vector, y: Vector, w: Vector, step: float) -> Vector:
        return self.loss.prox(self.scale * v, y, w, step * self.scale / self.slope) / self.scale

    def hessian_product(self, eta: Vector, y: Vector, w: Vector, directions: Vector) -> Any:
        return self.loss.hessian_product(self.scale * eta, y, w, directions) * (self.scale / self.slope)


def power_of_two(size: float) -> float:
    return float(2.0 ** np.round(np.log2(size)))
