"""What the gap of an outside answer is relative to: the objective, less the parts that only inflate it.

An outlier under a robust loss adds to the objective without moving the optimum. So does a coefficient far
larger than the residuals, which also inflates the null model's objective. Neither may hide an error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.data_fit import DataFit
from lasso_cvx.model.scaled import LEAST_SIZE

DOMINANT = 1e4  # times the residuals; an ordinary path ends well short of this
PERFECT = 1e-11  # residuals this small, beside coefficients of order one, are rounding
RESOLVED = 1e7  # times its rounding error is the least size, so that rounding alone never fails a gap of 1e-6


class Residuals(NamedTuple):
    """The mean loss of a fit above a perfect one, the size of its residuals, and that of its slopes."""

    loss: float
    size: float
    slope: float

    @classmethod
    def of(cls, fit: DataFit, eta: Vector) -> "Residuals":
        """For a numeric data fit."""
        loss, slope = max(fit.excess(eta), 0.0), float(np.sqrt(fit.w @ fit.derivative(eta) ** 2))
        size = 2 * loss / slope if slope else 0.0
        # Nothing can inflate the null objective of two classes, so the usual floor stands.
        return cls(max(loss, LEAST_SIZE) if fit.loss.binary else loss, size, slope)


class Scale(NamedTuple):
    """What a gap is relative to, and the unit of a violation, which is 1 unless a coefficient dominates."""

    size: float
    length: float = 1.0


def strict_scale(
    usual: float,
    x: Vector,
    rows: int,
    residuals: Residuals,
    cost: Callable[[Vector], float],
    rise: Callable[[float], float],
    precision: float = EPS,
) -> Scale:
    """The scale at a point x near the optimum. Its size is never above the `usual` one.

    `cost` is lam times the penalty, and `rise` the loss's rise when all predictions move by some amount.
    `precision` is that of the data.
    """
    sizes = np.abs(x)
    noise, largest = residuals.size, max(float(sizes.max(initial=0)), 1.0)
    size = residuals.loss
    perfect = noise <= max(PERFECT, 100 * precision) * largest
    real = sizes[sizes > 1e3 * PERFECT * largest]
    if perfect or 2 * len(real) >= rows:
        # A fit that interpolates has no residuals to go by, so a typical coefficient stands in for them.
        if not len(real):
            return Scale(usual)
        noise = max(noise, float(np.quantile(real, 0.5, method="lower")))
        size = rise(noise) if perfect else max(size, 1e-6 * rise(noise))
    dominant = sizes > DOMINANT * noise
    size += cost(np.where(dominant, 0, x))
    rounding = (16 * EPS + precision) * residuals.slope * (sizes.sum() + 1)
    length = max(float(sizes.max(initial=noise, where=~dominant)), RESOLVED * EPS * largest)
    return Scale(
        float(np.fmin(usual, max(size, RESOLVED * rounding))), min(length, 1) if dominant.any() else 1.0
    )
