"""Terms that the compiled solver cannot take, smoothed by the augmented Lagrangian.

A term f(M x) becomes its Moreau envelope at M x + multiplier / rho, which has a gradient and a piecewise
Hessian. Replacing the multiplier by that gradient, again and again, converges to the exact answer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.linear import LinearTerm
from lasso_cvx.model.losses import Huber, Loss, Quantile
from lasso_cvx.model.prox_terms import GroupNorms, Proximal
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.model.scaled import Scaled

LARGE_RHO = 1e5  # a rho that gains five digits a round on conditioned data, and leaves a factor eleven


@dataclass
class Envelope:
    """`rule` gives the envelope's local shape from M x, the multiplier and rho.

    Rows have a rho each: where they tie columns of very different units, some must be far stiffer.
    """

    rule: Callable[[Vector, Vector, Any], Proximal]
    multiplier: Vector
    rho: Any
    linear: LinearTerm | None = None  # M; the identity if None
    members: sp.csr_array | None = None  # the groups of the Hessian's low-rank part
    _residual: Any = np.inf

    def value(self, x: Vector) -> Vector:
        """M x."""
        return x if self.linear is None else self.linear.matrix @ x

    def at(self, value: Vector) -> Proximal:
        return self.rule(value, self.multiplier, self.rho)

    def back(self, slope: Vector) -> Vector:
        """M' slope."""
        return slope if self.linear is None else self.linear.transpose @ slope

    def advanced(self, local: Proximal, move: Vector) -> Vector:
        """The slope after M x moves, by the local model. Unlike the true one, it has no error rho * eps."""
        slope = local.slope + local.diagonal * move
        if local.factor is not None and self.members is not None:
            slope -= local.factor * (self.members.T @ (self.members @ (local.factor * move)))
        return slope

    def rounding(self, x: Vector, scale: float, size: float) -> Any:
        """The change of slope that rounding can cause. `scale` bounds x, and `size` the loss's slopes."""
        magnitude = scale if self.linear is None else self.linear.magnitude @ np.abs(x)
        return 2 * EPS * (self.rho * magnitude + 4 * (size + np.abs(self.multiplier)))

    def energy(self, change: Vector, rounding: Any) -> float:
        """The size of a change of slope, beyond rounding, on a scale that all envelopes share."""
        return float((np.maximum(np.abs(change) - rounding, 0) / np.sqrt(self.rho)).max(initial=0))

    def update(self, multiplier: Vector, rounding: Any, dual_scale: float) -> None:
        """Take the new multiplier, and stiffen where it is converging slowly."""
        residual = np.maximum(np.abs(multiplier - self.multiplier) - 100 * rounding, 0) / self.rho
        level = np.min(self.rho)
        slow = residual.max(initial=0) > (0.003 if level < LARGE_RHO * dual_scale else 0.3) * np.max(
            self._residual
        )
        if slow and (self.linear is None or level < LARGE_RHO * dual_scale):
            self.rho = self.rho * (10 if level < 1e9 * dual_scale else 1)
        elif self.linear is not None and level >= LARGE_RHO * dual_scale:
            lagging = (residual > 0.3 * self._residual) & (self.rho < 1e32)
            self.rho = self.rho * np.where(lagging, 10, 1)
        self.multiplier, self._residual = multiplier, residual


def is_non_smooth(loss: Loss) -> bool:
    """Whether a loss has a corner, or so small a delta that Newton's method sees one."""
    return isinstance(loss, Quantile) or (isinstance(loss, Huber) and loss.delta < 0.05)


def of_loss(scaled: Scaled, multiplier: Vector | None, rho: float) -> Envelope:
    """The envelope of a loss that `is_non_smooth`."""
    y, (low, high), rounded = scaled.y, scaled.loss.slopes(scaled.y), isinstance(scaled.loss, Huber)

    def rule(eta: Vector, multiplier: Vector, rho: float) -> Proximal:
        slope = (multiplier + rho * (eta - y)) / (1 + rounded * rho)
        inside = (slope > low) & (slope < high)
        return Proximal(eta, np.minimum(np.maximum(slope, low), high), inside * (rho / (1 + rounded * rho)))

    return Envelope(rule, np.zeros_like(y) if multiplier is None else multiplier, rho)


def of_linear(
    rows: LinearTerm, lam: float, multiplier: Vector | None, rho: float, dual_scale: float
) -> Envelope:
    def rule(values: Vector, multiplier: Vector, rho: Vector) -> Proximal:
        slope, moving = rows.slope(values, multiplier, lam, rho)
        return Proximal(values, slope, rho * moving)

    zeros = np.zeros_like(rows.cost)
    multiplier = zeros if multiplier is None else multiplier
    rho = (
        LARGE_RHO * dual_scale if (rows.hard & (rows.lower == rows.upper)).all() else rho
    )  # with no corner to round
    # A large multiplier means that the row has little hold on the columns that are free to move.
    return Envelope(rule, multiplier, rho * np.maximum(0.1 * np.abs(multiplier) * rows.hard, 1) ** 2, rows)


def of_prox_term(regulariser: Regulariser, lam: float, correlation: Vector, rho: float) -> Envelope:
    curve = regulariser.curve
    assert curve is not None
    return Envelope(
        lambda x, multiplier, rho: curve.prox(x + multiplier / rho, lam, rho),
        soft(correlation, lam * regulariser.l1) * curve.covered,
        rho,
        members=curve.members if isinstance(curve, GroupNorms) else None,
    )


def of_separable(regulariser: Regulariser, lam: float, correlation: Vector, rho: float) -> Envelope:
    """The envelope of the kinks and the box, for when a Newton step must be one linear system."""
    weight, (lower, upper) = lam * regulariser.l1, regulariser.bounds

    def rule(x: Vector, multiplier: Vector, rho: float) -> Proximal:
        point = np.clip(soft(x + multiplier / rho, weight / rho), lower, upper)
        stuck = ((point == 0) & (weight > 0)) | (point == lower) | (point == upper)
        slope = np.where(stuck, multiplier + rho * (x - point), weight * np.sign(point))
        return Proximal(point, slope, rho * stuck)

    return Envelope(rule, np.clip(correlation, -weight, weight), rho)
