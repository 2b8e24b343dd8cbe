"""A loss with an offset added to its predictions."""

from typing import Any

import cvxpy as cp

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.losses.base import BaseLoss, Kink, Loss
from lasso_cvx.model.losses.joint import JointLoss


class _Offset:
    """loss(eta + offset), whose conjugate is the loss's own less u * offset."""

    def __init__(self, loss: Any, offset: Vector) -> None:
        self.loss, self.offset = loss, offset
        self.binary, self.likelihood = loss.binary, loss.likelihood

    @property
    def numeric(self) -> bool:
        return self.loss.numeric

    def __repr__(self) -> str:
        return repr(self.loss)


class ShiftedLoss(_Offset, Loss):
    def __init__(self, loss: Loss, offset: Vector, smooth: bool) -> None:
        super().__init__(loss, offset)
        self.smooth, self.max_curvature = smooth, loss.max_curvature

    def average(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        return self.loss.average(eta + self.offset, y, w)

    def value(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.value(eta + self.offset, y)

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.derivative(eta + self.offset, y)

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return self.loss.curvature(eta + self.offset, y)

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        return self.loss.conjugate(u, y) - u * self.offset

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        return self.loss.slopes(y)

    def prox(self, v: Vector, y: Vector, step: float) -> Vector:
        return self.loss.prox(v + self.offset, y, step) - self.offset

    def kink(self, y: Vector) -> Kink | None:
        kink = self.loss.kink(y)
        return kink and kink._replace(centre=kink.centre - self.offset)

    def best_shift(self, eta: Vector, y: Vector, w: Vector) -> float:
        return self.loss.best_shift(eta + self.offset, y, w)


class ShiftedJointLoss(_Offset, JointLoss):
    def __init__(self, loss: JointLoss, offset: Vector) -> None:
        super().__init__(loss, offset)
        self.coercive = loss.coercive

    def defines(self, name: str) -> bool:
        return self.loss.defines(name)

    def expression(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        return self.loss.average(eta + self.offset, y, w)

    def value(self, eta: Vector, y: Vector, w: Vector) -> float:
        return self.loss.value(eta + self.offset, y, w)

    def gradient(self, eta: Vector, y: Vector, w: Vector) -> Vector:
        return self.loss.gradient(eta + self.offset, y, w)

    def conjugate(self, g: Vector, y: Vector, w: Vector) -> float:
        return self.loss.conjugate(g, y, w) - float(g @ self.offset)

    def prox(self, v: Vector, y: Vector, w: Vector, step: float) -> Vector:
        return self.loss.prox(v + self.offset, y, w, step) - self.offset

    def hessian_product(self, eta: Vector, y: Vector, w: Vector, directions: Vector) -> Any:
        return self.loss.hessian_product(eta + self.offset, y, w, directions)


def shifted(loss: Any, y: Vector, offset: Vector) -> BaseLoss:
    """The loss with this offset."""
    if isinstance(loss, Loss):
        return ShiftedLoss(loss, offset, loss.numeric and loss.is_smooth(y))
    return ShiftedJointLoss(loss, offset)
