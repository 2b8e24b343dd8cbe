"""The least lam at which the penalty of the optimum is zero."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.prox_terms import Entrywise, Norms, Power
from lasso_cvx.model.regulariser import Terms
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import pressure
from lasso_cvx.solving import conic as custom
from lasso_cvx.solving.drivers.convex import exact_answer, exact_point
from lasso_cvx.solving.drivers.nearby import data_of
from lasso_cvx.solving.drivers.outliers import widening
from lasso_cvx.solving.drivers.root_finding import typical_lam


@widening
def user_lam_max(scaled: Scaled) -> float:
    """`lam_max` in the user's units; inf where there is none."""
    return vanishing_lam(scaled) * scaled.unit


def vanishing_lam(scaled: Scaled) -> float:
    """The scaled `lam_max`; inf where there is none."""
    if not scaled.numeric:
        return custom.vanishing_lam(scaled)
    terms, curve = scaled.terms, scaled.terms.curve
    if isinstance(curve, Power) and curve.q < 1:
        # The loss falls by at most min(L s, null), where s = sum|a x| and L is that lasso's lam_max.
        lasso = vanishing_lam(scaled.with_terms(replace(terms, kink=curve.a, curve=None)))
        return lasso**curve.q * scaled.null_objective ** (1 - curve.q) if lasso else 0.0
    vanishing = terms.vanishing() if terms.box or terms.rows or not terms.penalised.all() else None
    eta, pull, nu = np.full_like(scaled.y, scaled.null_intercept), scaled.null_pull, None
    scaled.require_unreached(0 * pull, scaled.null_intercept)
    if vanishing is not None:
        try:
            feasible_point(vanishing)
        except InputError:
            return np.inf
        if not terms.penalised.all():
            answer = exact_answer(scaled.with_terms(vanishing), 0.0)
            point, scaled = answer.point(), data_of(scaled, answer.evidence.data_distance, np.inf)
            scaled.require_unreached(point.x[0], point.x0[0])
            eta, nu = scaled.design.times(point.x[0]) + point.x0[0], point.nu
            pull = scaled.design.transposed(-scaled.w * scaled.loss.derivative(eta, scaled.y))
            left = scaled.w @ scaled.loss.value(eta, scaled.y) - scaled.least_objective
            if left <= 1e-14 * scaled.null_objective * (1 if isinstance(scaled.loss, Quantile) else 1e-10):
                return 0.0  # the unpenalised directions fit y, and any pull is rounding
    steep = (terms.kink > 0) | (curve.covered if isinstance(curve, Norms | Entrywise) else False)
    if (terms.penalised & ~steep).any() and not terms.couples:
        return np.inf
    if terms.rows is not None or isinstance(scaled.loss, Quantile):
        return _steepest_descent(scaled, eta, _guess_at_vanishing(terms, pull, nu))
    if curve is None or isinstance(curve, Power):
        size = pressure(replace(terms, curve=None) if curve else terms, pull[None], np.zeros(1))[0]
        return float((size[steep] / terms.kink[steep]).max(initial=0))
    # Columns in very different units put lam_max anywhere, so the bracket is as wide as floats allow.
    low, high = np.array([1e-100, 1e100]) * typical_lam(terms, pull)
    if _released(terms, pull, high) or not _released(terms, pull, low):
        return np.inf if _released(terms, pull, high) else 0.0
    while low < (middle := np.sqrt(low * high)) < high:
        low, high = (middle, high) if _released(terms, pull, middle) else (low, middle)
    return float(high)


def _released(terms: Terms, pull: Vector, lam: float) -> bool:
    return bool((pressure(terms, pull[None], np.array([lam]))[0, terms.penalised] > 0).any())


def _guess_at_vanishing(terms: Terms, pull: Vector, nu: Vector | None) -> float:
    """A little below the lam at which the rows' multipliers, or else the kinks alone, hold the null fit."""
    rows, steep = terms.rows, terms.kink > 0
    if rows is not None and nu is not None and not steep.any():
        priced = rows.price > 0
        guess = (np.abs(nu[0, priced]) / rows.cost[priced]).max(initial=0)
    else:
        guess = 0 if terms.couples else (np.abs(pull[steep]) / terms.kink[steep]).max(initial=0)
    return 0.9 * float(guess) if guess > 1e-9 * typical_lam(terms, pull) else 0.3 * typical_lam(terms, pull)


def _steepest_descent(scaled: Scaled, null: Vector, lam: float) -> float:
    """The fastest that the loss falls from the predictions `null`, per unit of penalty.

    By Dinkelbach's method: the rate towards the optimum at any lam is a lower bound above that lam, and the
    next lam to try.
    """
    terms, loss, y, w = scaled.terms, scaled.loss, scaled.y, scaled.w
    steep = replace(terms, ridge=None, curve=None if isinstance(terms.curve, Power) else terms.curve)
    first, rising, margin, drop = lam, False, 1e-10, 2.0
    nothing = 1e-14 * scaled.size(scaled.null_objective)
    while 1e-20 * first < lam < 1e25 * first:
        point = exact_point(scaled, lam)
        x, eta = point.x[0], scaled.design.times(point.x[0]) + point.x0[0]
        gain = w @ (loss.value(null, y) - loss.value(eta, y))
        if min(gain, lam * terms.value(x) * 1e6) <= nothing:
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
