"""How far points are from the Karush-Kuhn-Tucker conditions, in the units of the scaled problem."""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.regulariser import Terms, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, box_multipliers
from lasso_cvx.optimality.points import Points


def stationarity(terms: Terms, points: Points, pull: Vector) -> Vector:
    """For each coefficient, how far one proximal gradient step of unit length moves it.

    That is the distance from the pull to the subdifferential, or to the nearest kink or bound if that is
    less. So it forgives dust, and coefficients that underflow. A multiplier of the wrong sign at a bound
    shows here too, because the step then leaves the bound.
    """
    x, lam = points.x, points.lam[:, None]
    target = x + pull
    if terms.ridge is not None:
        target -= lam * terms.ridge * x
    if terms.curve is not None and terms.box is not None:
        target -= box_multipliers(terms, x, pull, points.lam)
    target = soft(target, lam * terms.kink)
    if terms.curve is not None:
        for k in np.flatnonzero(points.lam > 0):
            target[k] = terms.curve.prox(target[k], points.lam[k], 1.0).point
    return np.abs(x - (target if terms.box is None else np.clip(target, *terms.box)))


def row_slackness(terms: Terms, points: Points, dual: Dual) -> Vector:
    """The worst failure of a row's multiplier to have the sign and size that the row's value calls for."""
    if terms.rows is None or dual.nu is None:
        return np.zeros(len(points.lam))
    slope, _ = terms.rows.slope((terms.rows.matrix @ points.x.T).T, dual.nu, points.lam[:, None], 1.0)
    return np.abs(slope - dual.nu).max(1)


def slope_mismatch(scaled: Scaled, eta: Vector, u: Vector) -> Vector:
    """How far u is from the loss's own slopes. No column's pull can differ by more."""
    if isinstance(scaled.loss, Quantile):
        miss = np.clip(u + eta - scaled.y, *scaled.loss.slopes(scaled.y)) - u
    else:
        miss = scaled.loss.derivative(eta, scaled.y) - u
    return np.sqrt((miss * miss) @ scaled.w)


def implied_lam(terms: Terms, x: Vector, dual: Dual) -> Vector:
    """The lam at which the points are closest to stationary, weighting coefficients by their size."""
    pull = dual.pull
    inside = x if terms.box is None else np.where((x <= terms.box[0]) | (x >= terms.box[1]), 0, x)
    slope = terms.gradient(x)
    if terms.rows is not None and dual.nu is not None and terms.couples:
        rows = terms.rows
        signs = np.sign((rows.matrix @ x.T).T) * (rows.outside(x) > 0)
        slope += (signs * rows.price) @ rows.matrix
        pull = pull + np.where(rows.hard, 0, dual.nu) @ rows.matrix
    else:
        inside = inside * terms.penalised
    along = np.vecdot(slope, inside)
    return np.vecdot(pull, inside) / np.where(along > 0, along, np.nan)
