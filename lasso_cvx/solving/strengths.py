"""A problem's natural strengths: the lam at which the penalty vanishes, the full penalty, and grids."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.linalg import lapack

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.curves import Entrywise, Norms, Power
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.penalties import Bridge
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Terms
from lasso_cvx.optimality.dual import pressure
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import backends, custom
from lasso_cvx.solving.budget import FAINT, typical_lam
from lasso_cvx.solving.routes import exact_point


def prepare(problem: Problem) -> Scaled:
    """The conditioned problem, with its pilot fitted."""
    if not isinstance(problem, Problem):
        raise InputError(
            f"expected a Problem, not a {type(problem).__name__}. Build one, as in lc.lasso(X, y, lam=0.1)."
        )
    return Scaled.of(problem, _pilot)


def _pilot(problem: Problem, choice: str) -> Vector:
    """The unpenalised fit of a loss other than squared, or a lightly ridged one on standardised columns."""
    weights = problem.penalty_weights
    kept = None if weights is None else np.where(np.isinf(weights), np.inf, 1.0)
    scaled = Scaled.of(
        problem.replace(penalty=Bridge(2), penalty_weights=kept, constraints=(), standardize=False)
    )
    if not scaled.numeric:
        raise InputError("a named pilot needs a loss with numeric methods. Pass coefficients as the pilot.")
    ridged = scaled.with_terms(replace(scaled.terms, ridge=np.ones(problem.shape[1])))
    return scaled.factor * exact_point(ridged, 0.01 if choice == "ridge" else 0.0).x[0]


def full_penalty(scaled: Scaled) -> float:
    """The penalty of the unpenalised fit; the smallest, where that fit is not unique."""
    if not scaled.numeric:
        return custom.full_penalty(scaled)
    n, p = scaled.design.shape
    if not scaled.quadratic or p < n:
        point = exact_point(scaled, 0.0)  # refuses a loss with no minimum
        eta = scaled.design.times(point.x[0]) + point.x0[0]
        if is_determined(scaled, scaled.w * scaled.loss.curvature(eta, scaled.y)):
            return float(scaled.terms.value(point.x[0]))
    return _limit_of_penalty(scaled)


def is_determined(scaled: Scaled, weights: Vector) -> bool:
    """Whether a loss with this curvature at each row is seen to have one minimiser."""
    n, p = scaled.design.shape
    if p >= n or p > 2000 or not weights.any():
        return False
    gram, means = scaled.design.gram(weights), scaled.design.transposed(weights)
    gram -= scaled.intercept * np.outer(means, means) / weights.sum()
    gram.flat[:: p + 1] -= 1e-12
    return bool(lapack.dpotrf(gram.T, overwrite_a=True)[1] == 0)


def _limit_of_penalty(scaled: Scaled) -> float:
    """As lam falls to zero, the penalty rises to the least of any unpenalised fit."""

    def fit(lam: float, near: Points | None) -> tuple[Points, float, float]:
        point = exact_point(scaled, lam, near and (near.x[0], float(near.x0[0])))
        loss = scaled.w @ scaled.loss.value(scaled.design.times(point.x[0]) + point.x0[0], scaled.y)
        return point, float(loss), float(scaled.terms.value(point.x[0]))

    size, lam = float(scaled.size(scaled.null_objective)), 1e-2 * typical_lam(scaled.terms, scaled.null_pull)
    for _ in range(6):  # begin where the penalty weighs enough for solvers to see it
        point, loss, penalty = fit(lam, None)
        if not 0 < lam * penalty < 1e-6 * size:
            break
        lam = 1e-3 * size / penalty
    rounding = size * (
        100 if isinstance(scaled.loss, Quantile) else 0.01
    )  # a corner pays for it in proportion
    for _ in range(16):
        lam *= 1e-3
        point, loss, penalty = fit(lam, point)
        if lam * penalty <= max(3 * FAINT, 1e4 * scaled.blur) * size:
            _, least, above = fit(0.0, point)
            if above <= (1 + 1e-5) * penalty:
                return above
            if loss <= least * (1 + 100 * scaled.blur) + 1e-14 * max(least, rounding):
                break
    return penalty


def least_penalty(scaled: Scaled) -> float:
    """The smallest penalty that the constraints allow, to a solver's precision; 0 if no solver finds it."""
    start = feasible_point(scaled.terms)
    size, penalty = float(np.abs(start).max()), float(scaled.terms.value(start))
    if penalty == 0:
        return 0.0
    terms = scaled.terms.scaled(np.full(len(start), size)).times(1 / penalty)
    with backends.COMPILING:
        x = cp.Variable(len(start))
        problem = cp.Problem(cp.Minimize(terms.expression(x)), terms.constraints(x))
    solved = backends.run(problem, "CLARABEL", {}).solved and problem.status == cp.OPTIMAL
    return float(problem.value) * penalty if solved and problem.value > 1e-7 else 0.0


def lam_max(problem: Problem) -> float:
    """The least lam at which the penalty of the optimum is zero: for a lasso, all penalised coefficients.

    For a bridge with q < 1 it is a lam from which zero is proved to be the global minimum. With users'
    own terms it is approximate.
    """
    scaled = prepare(problem)
    top = vanishing_lam(scaled)
    if np.isinf(top):
        raise InputError(
            "no lam makes this penalty exactly zero: it is smooth at zero (as a bridge with q > 1 is), or "
            "the constraints forbid it. lc.solve_path chooses a grid without lam_max."
        )
    return top * scaled.unit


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
    if vanishing is not None:
        try:
            feasible_point(vanishing)
        except InputError:
            return np.inf
        if not terms.penalised.all():
            point = exact_point(scaled.with_terms(vanishing), 0.0)
            eta, nu = scaled.design.times(point.x[0]) + point.x0[0], point.nu
            pull = scaled.design.transposed(-scaled.w * scaled.loss.derivative(eta, scaled.y))
    steep = (terms.kink > 0) | (curve.covered if isinstance(curve, Norms | Entrywise) else False)
    if (terms.penalised & ~steep).any() and not terms.couples:
        return np.inf
    if terms.rows is not None or isinstance(scaled.loss, Quantile):
        return _steepest_descent(scaled, eta, _guess_at_vanishing(terms, pull, nu))
    if curve is None or isinstance(curve, Power):
        size = pressure(replace(terms, curve=None) if curve else terms, pull[None], np.zeros(1))[0]
        return float((size[steep] / terms.kink[steep]).max(initial=0))
    low, high = np.array([1e-15, 1e15]) * typical_lam(terms, pull)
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
        priced = ~rows.hard & (rows.cost > 0)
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
    while 1e-20 * first < lam < 1e25 * first:
        point = exact_point(scaled, lam)
        x, eta = point.x[0], scaled.design.times(point.x[0]) + point.x0[0]
        gain = w @ (loss.value(null, y) - loss.value(eta, y))
        if min(gain, lam * terms.value(x) * 1e6) <= 1e-14 * scaled.size(scaled.null_objective):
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


def lam_grid(scaled: Scaled, count: int, ratio: float | None = None) -> Vector:
    """Scaled lams that fall geometrically from where the fit is zero, or nearly so.

    They end at `ratio` of that. By default it is 1e-3, or 1e-2 with no more observations than columns; a
    penalty that is smooth at zero gets a longer range, because its fit shrinks more slowly.
    """
    depth = 1e-3 if scaled.problem.sample_size > scaled.design.shape[1] else 1e-2
    try:
        top = vanishing_lam(scaled)
    except SolveError:  # a grid needs only the right order of magnitude
        top = np.inf
    if np.isinf(top):
        top, middle = _smooth_range(scaled)
        depth *= middle / top
    elif not scaled.terms.convex:
        depth **= 1.5
    top = top if top > 1e-14 * _typical(scaled) else _typical(scaled)  # every lam gives the same fit
    return top * (depth if ratio is None else ratio) ** (np.arange(count) / max(count - 1, 1))


def _typical(scaled: Scaled) -> float:
    return typical_lam(scaled.terms, scaled.null_pull) if scaled.numeric else custom.typical_lam(scaled)


def _smooth_range(scaled: Scaled) -> tuple[float, float]:
    """The lams at which the largest coefficient is about a thousandth of its own fit, and all of it."""
    if not scaled.numeric or not scaled.terms.admits_zero or not scaled.null_pull.any():
        return 100 * _typical(scaled), _typical(scaled)

    def balance(share: float) -> Any:
        pull = np.abs(scaled.null_pull)
        slope = scaled.terms.gradient(np.full_like(pull, share * pull.max()))
        return (pull[slope > 0] / slope[slope > 0]).max(initial=0) or _typical(scaled)

    return float(balance(1e-3)), float(balance(1.0))
