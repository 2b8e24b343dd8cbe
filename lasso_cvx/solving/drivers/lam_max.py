"""The least lam at which the penalty of the optimum is zero."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.prox_terms import GroupNorms, Power, SeparableSum
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import kkt_violation
from lasso_cvx.solving import conic as custom
from lasso_cvx.solving.drivers.convex import exact_answer, exact_point
from lasso_cvx.solving.drivers.nearby import data_of
from lasso_cvx.solving.drivers.outliers import widening
from lasso_cvx.solving.drivers.root_finding import typical_lam


@widening
def user_lam_max(scaled: Scaled) -> float:
    """`lam_max` in the user's units; inf where there is none."""
    return scaled_lam_max(scaled) * scaled.unit


def scaled_lam_max(scaled: Scaled) -> float:
    """The scaled `lam_max`; inf where there is none."""
    if not scaled.numeric:
        return custom.scaled_lam_max(scaled)
    regulariser, curve = scaled.regulariser, scaled.regulariser.curve
    if isinstance(curve, Power) and curve.q < 1:
        # The loss falls by at most min(L s, null), where s = sum|a x| and L is that lasso's lam_max.
        lasso = scaled_lam_max(scaled.with_regulariser(replace(regulariser, l1=curve.a, curve=None)))
        return lasso**curve.q * scaled.null_objective ** (1 - curve.q) if lasso else 0.0
    held_at_zero = (
        regulariser.held_at_zero()
        if regulariser.box or regulariser.linear or not regulariser.penalised.all()
        else None
    )
    eta, correlation, nu = np.full_like(scaled.y, scaled.null_intercept), scaled.null_correlation, None
    scaled.require_unreached(0 * correlation, scaled.null_intercept)
    if held_at_zero is not None:
        try:
            feasible_point(held_at_zero)
        except InputError:
            return np.inf
        if not regulariser.penalised.all():
            answer = exact_answer(scaled.with_regulariser(held_at_zero), 0.0)
            point, scaled = answer.point(), data_of(scaled, answer.evidence.data_distance, np.inf)
            scaled.require_unreached(point.x[0], point.x0[0])
            eta, nu = scaled.design.times(point.x[0]) + point.x0[0], point.nu
            correlation = scaled.design.transposed(-scaled.w * scaled.loss.derivative(eta, scaled.y))
            left = scaled.w @ scaled.loss.value(eta, scaled.y) - scaled.least_objective
            if left <= 1e-14 * scaled.null_objective * (1 if isinstance(scaled.loss, Quantile) else 1e-10):
                return 0.0  # the unpenalised directions fit y, and any correlation is rounding
    steep = (regulariser.l1 > 0) | (curve.covered if isinstance(curve, GroupNorms | SeparableSum) else False)
    if (regulariser.penalised & ~steep).any() and not regulariser.couples:
        return np.inf
    if regulariser.linear is not None or isinstance(scaled.loss, Quantile):
        return _steepest_descent(scaled, eta, _first_guess(regulariser, correlation, nu))
    if curve is None or isinstance(curve, Power):
        size = kkt_violation(
            replace(regulariser, curve=None) if curve else regulariser, correlation[None], np.zeros(1)
        )[0]
        return float((size[steep] / regulariser.l1[steep]).max(initial=0))
    # Columns in very different units put lam_max anywhere, so the bracket is as wide as floats allow.
    low, high = np.array([1e-100, 1e100]) * typical_lam(regulariser, correlation)
    if _released(regulariser, correlation, high) or not _released(regulariser, correlation, low):
        return np.inf if _released(regulariser, correlation, high) else 0.0
    while low < (middle := np.sqrt(low * high)) < high:
        low, high = (middle, high) if _released(regulariser, correlation, middle) else (low, middle)
    return float(high)


def _released(regulariser: Regulariser, correlation: Vector, lam: float) -> bool:
    return bool(
        (kkt_violation(regulariser, correlation[None], np.array([lam]))[0, regulariser.penalised] > 0).any()
    )


def _first_guess(regulariser: Regulariser, correlation: Vector, nu: Vector | None) -> float:
    """A little below the lam at which the rows' multipliers, or else the kinks alone, hold the null fit."""
    rows, steep = regulariser.linear, regulariser.l1 > 0
    if rows is not None and nu is not None and not steep.any():
        priced = rows.price > 0
        guess = (np.abs(nu[0, priced]) / rows.cost[priced]).max(initial=0)
    else:
        guess = (
            0 if regulariser.couples else (np.abs(correlation[steep]) / regulariser.l1[steep]).max(initial=0)
        )
    return (
        0.9 * float(guess)
        if guess > 1e-9 * typical_lam(regulariser, correlation)
        else 0.3 * typical_lam(regulariser, correlation)
    )


def _steepest_descent(scaled: Scaled, null: Vector, lam: float) -> float:
    """The fastest that the loss falls from the predictions `null`, per unit of penalty.

    By Dinkelbach's method: the rate towards the optimum at any lam is a lower bound above that lam, and the
    next lam to try.
    """
    regulariser, loss, y, w = scaled.regulariser, scaled.loss, scaled.y, scaled.w
    steep = replace(
        regulariser, ridge=None, curve=None if isinstance(regulariser.curve, Power) else regulariser.curve
    )
    first, rising, margin, drop = lam, False, 1e-10, 2.0
    nothing = 1e-14 * scaled.size(scaled.null_objective)
    while 1e-20 * first < lam < 1e25 * first:
        point = exact_point(scaled, lam)
        x, eta = point.x[0], scaled.design.times(point.x[0]) + point.x0[0]
        gain = w @ (loss.value(null, y) - loss.value(eta, y))
        if min(gain, lam * regulariser.value(x) * 1e6) <= nothing:
            if rising:
                return lam
            lam, drop = lam / drop, min(drop**2, 100)
            continue
        fall = gain if isinstance(loss, Quantile) else w @ (loss.derivative(null, y) * (null - eta))
        cost = steep.value(2.0**-30 * x) * 2.0**30  # to first order
        if not cost > 0:
            return np.inf
        margin *= 100 if fall <= lam * cost else 1  # the two fits tie, as far as the solver can tell
        if margin > 1e-5:
            return lam
        lam, rising = max(float(fall / cost), lam) * (1 + margin), True
    return np.inf if rising else 0.0
