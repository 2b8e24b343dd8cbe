"""Terms that the compiled solver cannot take, smoothed by the augmented Lagrangian.

A term f(M x) becomes its Moreau envelope at M x + multiplier / rho, which has a gradient and a piecewise
Hessian. Replacing the multiplier by that gradient, again and again, converges to the exact answer.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.curves import Norms, Proximal
from lasso_cvx.model.losses import Huber, Loss, Quantile
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Rows, Terms, soft


@dataclass
class Envelope:
    """`rule` gives the envelope's local shape from M x, the multiplier and rho."""

    rule: Callable[[Vector, Vector, float], Proximal]
    multiplier: Vector
    rows: Rows | None = None  # M; the identity if None
    members: sp.csr_array | None = None  # the groups of the Hessian's low-rank part

    def value(self, x: Vector) -> Vector:
        """M x."""
        return x if self.rows is None else self.rows.matrix @ x

    def at(self, value: Vector, rho: float) -> Proximal:
        return self.rule(value, self.multiplier, rho)

    def back(self, slope: Vector) -> Vector:
        """M' slope."""
        return slope if self.rows is None else self.rows.transpose @ slope

    def advanced(self, local: Proximal, move: Vector) -> Vector:
        """The slope after M x moves, by the local model. Unlike the slope there, it has no error rho * eps."""
        slope = local.slope + local.diagonal * move
        if local.factor is not None and self.members is not None:
            slope -= local.factor * (self.members.T @ (self.members @ (local.factor * move)))
        return slope


def is_sharp(loss: Loss) -> bool:
    """Whether a loss has a corner, or so small a delta that Newton's method sees one."""
    return isinstance(loss, Quantile) or (isinstance(loss, Huber) and loss.delta < 0.05)


def sharp_loss(scaled: Scaled, multiplier: Vector | None) -> Envelope | None:
    """The envelope of a loss that `is_sharp`."""
    loss, y = scaled.loss, scaled.y
    if not is_sharp(loss):
        return None
    (low, high), rounded = loss.slopes(y), isinstance(loss, Huber)

    def rule(eta: Vector, multiplier: Vector, rho: float) -> Proximal:
        slope = (multiplier + rho * (eta - y)) / (1 + rounded * rho)
        inside = (slope > low) & (slope < high)
        return Proximal(eta, np.minimum(np.maximum(slope, low), high), inside * (rho / (1 + rounded * rho)))

    return Envelope(rule, np.zeros_like(y) if multiplier is None else multiplier)


def of_rows(rows: Rows, lam: float, multiplier: Vector | None) -> Envelope:
    def rule(values: Vector, multiplier: Vector, rho: float) -> Proximal:
        slope, moving = rows.slope(values, multiplier, lam, rho)
        return Proximal(values, slope, rho * moving)

    return Envelope(rule, np.zeros_like(rows.cost) if multiplier is None else multiplier, rows)


def of_curve(terms: Terms, lam: float, pull: Vector) -> Envelope:
    curve = terms.curve
    assert curve is not None
    return Envelope(
        lambda x, multiplier, rho: curve.prox(x + multiplier / rho, lam, rho),
        soft(pull, lam * terms.kink) * curve.covered,
        members=curve.members if isinstance(curve, Norms) else None,
    )


def of_kinks(terms: Terms, lam: float, pull: Vector) -> Envelope:
    """The envelope of the kinks and the box, for when a Newton step must be one linear system."""
    weight, (lower, upper) = lam * terms.kink, terms.bounds

    def rule(x: Vector, multiplier: Vector, rho: float) -> Proximal:
        v = x + multiplier / rho
        point = np.clip(soft(v, weight / rho), lower, upper)
        stuck = ((point == 0) & (weight > 0)) | (point == lower) | (point == upper)
        return Proximal(
            point, np.where(stuck, multiplier + rho * (x - point), weight * np.sign(point)), rho * stuck
        )

    return Envelope(rule, np.clip(pull, -weight, weight))
