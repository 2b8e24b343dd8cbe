"""Responses far beyond the others, moved in to where a robust loss cannot tell the difference.

Where a row's loss is linear in its prediction, moving y further out adds a constant and changes nothing
else. That constant would swamp every other digit of the objective, so it is taken out before solving. The
two problems agree wherever no prediction comes near a moved response, so by convexity they share any optimum
found there.
"""

from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.data_fit import DataFit, bind
from lasso_cvx.model.losses import BaseLoss

FIRST_RADIUS = 30.0  # in median deviations; normal noise never goes so far


class Clipping(NamedTuple):
    """y clipped to `radius` median deviations. The user's mean loss is the clipped one plus `constant`."""

    y: Vector
    radius: float
    constant: float
    rows: Indices  # those that moved
    centre: float
    edges: Vector  # how far from the centre their predictions may go

    def is_reached(self, eta: Vector) -> bool:
        """Whether the predictions of `rows` have left the region where the two problems agree."""
        return bool(((eta - self.centre) / self.edges > 1).any())


def clip(loss: BaseLoss, y: Vector, w: Vector, intercept: bool, radius: float) -> Clipping | None:
    """The tightest clipping of at least this radius that the loss allows, if y has outliers."""
    if loss.binary or loss.likelihood:
        return None
    centre = float(np.median(y)) if intercept else 0.0
    deviation = y - centre
    distance = np.abs(deviation)
    if not distance.any():
        return None
    unit = float(np.median(distance[distance > 0]))
    while len(rows := np.flatnonzero(distance > radius * unit)):
        clipped, edges = y.copy(), np.sign(deviation[rows]) * radius * unit / 2
        clipped[rows] = centre + 2 * edges
        given, moved = bind(loss, y, w), bind(loss, clipped, w)
        # The other rows are probed near their own y, where a loss that couples the rows would show it.
        near, far = np.where(distance > radius * unit, centre, y + unit / 3), np.full_like(y, centre)
        near[rows], far[rows] = centre + edges, centre - edges
        if _same_slopes(given, moved, near, far, rows):
            return Clipping(
                clipped, radius, float(given.value(near) - moved.value(near)), rows, centre, edges
            )
        radius *= 4
    return None


def _same_slopes(given: DataFit, moved: DataFit, near: Vector, far: Vector, rows: Indices) -> bool:
    """Whether the losses have the same slopes, and those of the moved rows are constant and not zero."""
    with np.errstate(all="ignore"):
        slopes = np.array([[fit.derivative(eta) for fit in (given, moved)] for eta in (near, far)])
    agree = np.isclose(slopes[:, 0], slopes[:, 1], rtol=4 * EPS, atol=0).all()
    linear = np.isclose(slopes[0, 0, rows], slopes[1, 0, rows], rtol=4 * EPS, atol=0).all()
    return bool(agree and linear and slopes[0, 0, rows].all())
