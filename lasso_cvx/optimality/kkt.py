"""How far points are from the Karush-Kuhn-Tucker conditions, in the units of the scaled problem."""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.prox_terms import ProxTerm
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, box_multipliers
from lasso_cvx.optimality.points import Points


def stationarity(regulariser: Regulariser, points: Points, correlation: Vector) -> Vector:
    """For each coefficient, how far one proximal gradient step of unit length moves it.

    That is the distance from the correlation to the subdifferential, or to the nearest kink or bound if that
    is less. So it forgives near-zeros, and coefficients that underflow. A multiplier of the wrong sign at a
    bound shows here too, because the step then leaves the bound.
    """
    x, lam, terms = points.x, points.lam[:, None], regulariser.prox_terms
    step, residual = correlation, np.zeros(1)
    if points.mu is not None:  # each prox term takes a step of its own, along its multiplier
        moved = [_prox(term, x, points.mu[:, j], points.lam) for j, term in enumerate(terms)]
        step, residual, terms = step - points.mu.sum(1), np.abs(x - np.array(moved)).max(0), ()
    elif terms and regulariser.box is not None:
        step = step - box_multipliers(regulariser, x, step, points.lam)
    if regulariser.ridge is not None:
        step = step - lam * regulariser.ridge * x
    target = soft(x + step, lam * regulariser.l1)
    for term in terms:
        target = _prox(term, x, target - x, points.lam)
    if regulariser.box is not None:
        target = np.clip(target, *regulariser.box)
    return np.maximum(np.abs(x - target), residual)


def _prox(term: ProxTerm, x: Vector, step: Vector, lams: Vector) -> Vector:
    """A proximal step from each point."""
    targets = x + step / term.metric
    return np.array([term.prox(v, lam, 1.0).point if lam > 0 else v for v, lam in zip(targets, lams)])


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
    fit = scaled.data_fit
    if fit.differentiable:
        slopes = fit.derivative(eta)
    else:  # u is a subgradient exactly when it is the slope of its own envelope
        slopes = np.array([fit.envelope(point, multiplier, 1.0)[0] for point, multiplier in zip(eta, u)])
    return np.sqrt((slopes - u) ** 2 @ scaled.w)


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
