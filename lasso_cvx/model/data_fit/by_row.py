"""The data fit of a loss that has numeric methods for each row."""

from functools import cached_property
from typing import Any

import numpy as np

from lasso_cvx.model.arrays import EPS, Mask, Vector
from lasso_cvx.model.data_fit.base import DataFit
from lasso_cvx.model.losses import Loss

NARROW = 0.05  # a bend narrower than this, beside a y of order one, is a corner to Newton's method
OUTLYING = 100  # times the median row's loss


class RowFit(DataFit):
    """w'loss(eta, y)."""

    separable = True
    loss: Loss

    def __init__(self, loss: Loss, y: Vector, w: Vector) -> None:
        super().__init__(loss, y, w)
        self.quadratic, self.compilable = loss.quadratic, loss.compilable
        if self.quadratic:
            return
        low, high = self.slope_range
        self.coercive = not np.any((low == 0) | (high == 0))
        self.kink = loss.kink(y)
        if self.kink is None:
            self.smooth = self.differentiable = loss.is_smooth(y)
        else:
            steepest = float(np.max(np.maximum(-low, high)))
            self.differentiable = self.kink.width > 0
            self.smooth = self.kink.width * steepest >= NARROW
            self.dual_scale = min(steepest, 1.0) if self.differentiable else 1.0

    @cached_property
    def slope_range(self) -> tuple[Any, Any]:
        return self.loss.slopes(self.y)

    @property
    def least(self) -> float:
        return 0.0 if self.quadratic else super().least

    def value(self, eta: Vector) -> Any:
        return self.loss.value(eta, self.y) @ self.w

    def derivative(self, eta: Vector) -> Vector:
        return self.loss.derivative(eta, self.y)

    def hessian(self, eta: Vector) -> Vector:
        return self.loss.curvature(eta, self.y)

    def conjugate(self, u: Vector) -> tuple[Vector, Vector]:
        values = self.loss.conjugate(u, self.y)
        return values @ self.w, np.abs(values) @ self.w

    def best_shift(self, eta: Vector) -> float:
        return self.loss.best_shift(eta, self.y, self.w)

    def best_constant(self) -> float:
        return self.loss.best_constant(self.y, self.w)

    def envelope(self, eta: Vector, multiplier: Vector, rho: float) -> tuple[Vector, Vector]:
        if self.kink is not None:
            (low, high), softening = self.slope_range, 1 + self.kink.width * rho
            slope = (multiplier + rho * (eta - self.kink.centre)) / softening
            inside = (slope > low) & (slope < high)
            return np.minimum(np.maximum(slope, low), high), inside * (rho / softening)
        point = self.loss.prox(eta + multiplier / rho, self.y, 1 / rho)
        # Off a corner the derivative gives the slope, without the rounding error that rho magnifies.
        h = 8 * EPS * (np.abs(point) + np.abs(eta) + (np.abs(multiplier) + 1) / rho)
        left, right, curvature = self.derivative(point - h), self.derivative(point + h), self.hessian(point)
        at_corner = right - left > 1e-9 * (np.abs(left) + np.abs(right)) + 4 * h * curvature
        slope = np.clip(multiplier + rho * (eta - point), left, right)
        return slope, np.where(at_corner, rho, rho * curvature / (rho + curvature))

    def dual_feasible(self, u: Vector, intercept: bool) -> Vector:
        w = self.w
        if self.quadratic:
            return u - (u @ w)[:, None] if intercept else u
        low, high = self.slope_range
        u = np.clip(u, low, high)

        def unbalanced() -> Any:
            return np.abs(u @ w) > 16 * EPS * (np.abs(u) @ w)

        if intercept and unbalanced().any():
            # Each slope moves in proportion to its distance from the edge of the domain, so stays inside.
            room = np.minimum(np.minimum(u - low, high - u), 1)
            u = np.clip(u - room * (u @ w / np.maximum(room @ w, 1e-300))[:, None], low, high)
            u[unbalanced()] = 0  # zero is always a dual point
        return u

    def excess(self, eta: Vector) -> float:
        low, high = self.slope_range
        losses = self.loss.value(eta, self.y)
        if not self.quadratic:
            losses = np.maximum(losses + self.loss.conjugate(np.zeros_like(eta), self.y), 0)
        robust = self.coercive and np.isfinite(low).all() and np.isfinite(high).all()
        if robust and losses.max() > 0:
            median = np.median(losses[losses >= 1e-9 * losses.max()])  # of the rows not fitted exactly
            losses = np.where(losses > OUTLYING * median, 0, losses)
        return float(self.w @ losses)

    def linear_directions(self, eta: Vector, u: Vector) -> tuple[Mask, Mask]:
        if self.kink is None:
            flat = self.hessian(eta) == 0
            if self.differentiable:
                return flat, flat
            h = 1e-9 * (1 + np.abs(eta))
            up, down = (np.isclose(self.derivative(eta + step), u, 1e-9, 1e-13) for step in (h, -h))
            return flat & up, flat & down
        (low, high), residual = self.slope_range, eta - self.kink.centre
        margin = 1e-9 * np.maximum(-low, high)
        below, above = residual < self.kink.width * low - 1e-11, residual > self.kink.width * high + 1e-11
        return (u >= high - margin) | below, (u <= low + margin) | above
