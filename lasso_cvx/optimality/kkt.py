"""How far points are from the Karush-Kuhn-Tucker conditions, in the units of the scaled problem."""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, box_multipliers
from lasso_cvx.optimality.points import Points


def stationarity(regulariser: Regulariser, points: Points, correlation: Vector) -> Vector:
    """For each coefficient, how far one proximal gradient step of unit length moves it.

    That is the distance from the correlation to the subdifferential, or to the nearest kink or bound if that
    is less. So it forgives dust, and coefficients that underflow. A multiplier of the wrong sign at a bound
    shows here too, because the step then leaves the bound.
    """
    x, lam = points.x, points.lam[:, None]
    target = x + correlation
    if regulariser.ridge is not None:
        target -= lam * regulariser.ridge * x
    if regulariser.curve is not None and regulariser.box is not None:
        target -= box_multipliers(regulariser, x, correlation, points.lam)
    target = soft(target, lam * regulariser.l1)
    if regulariser.curve is not None:
        for k in np.flatnonzero(points.lam > 0):
            target[k] = regulariser.curve.prox(target[k], points.lam[k], 1.0).point
    return np.abs(x - (target if regulariser.box is None else np.clip(target, *regulariser.box)))


def row_slackness(regulariser: Regulariser, points: Points, dual: Dual) -> Vector:
    """The worst failure of a row's multiplier to have the sign and size that the row's value calls for."""
    if regulariser.linear is None or dual.nu is None:
        return np.zeros(len(points.lam))
    slope, _ = regulariser.linear.slope(
        (regulariser.linear.matrix @ points.x.T).T, dual.nu, points.lam[:, None], 1.0
    )
    return np.abs(slope - dual.nu).max(1)


def slope_mismatch(scaled: Scaled, eta: Vector, u: Vector) -> Vector:
    """How far u is from the loss's own slopes. No column's correlation can differ by more."""
    if isinstance(scaled.loss, Quantile):
        miss = np.clip(u + eta - scaled.y, *scaled.loss.slopes(scaled.y)) - u
    else:
        miss = scaled.loss.derivative(eta, scaled.y) - u
    return np.sqrt((miss * miss) @ scaled.w)


def implied_lam(regulariser: Regulariser, x: Vector, dual: Dual) -> Vector:
    """The lam at which the points are closest to stationary, weighting coefficients by their size."""
    correlation = dual.correlation
    inside = (
        x
        if regulariser.box is None
        else np.where((x <= regulariser.box[0]) | (x >= regulariser.box[1]), 0, x)
    )
    slope = regulariser.gradient(x)
    if regulariser.linear is not None and dual.nu is not None and regulariser.couples:
        rows = regulariser.linear
        signs = np.sign((rows.matrix @ x.T).T) * (rows.outside(x) > 0)
        slope += (signs * rows.price) @ rows.matrix
        correlation = correlation + np.where(rows.hard, 0, dual.nu) @ rows.matrix
    else:
        inside = inside * regulariser.penalised
    along = np.vecdot(slope, inside)
    return np.vecdot(correlation, inside) / np.where(along > 0, along, np.nan)
