"""Dual points, and the lower bound on the optimum that they prove.

For loss slopes u with w'u = 0 and row multipliers nu, let the correlation be v = -Z'(w u) - R'nu. Then every
feasible objective is at least

    -w'loss*(u) - rows*(nu) - h*(v),

where * is the convex conjugate and h is the rest of the penalty, with the box. This holds for any u and
nu at all, so nothing here trusts the solver that proposed them.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.prox_terms import GroupNorms
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points

# A correlation this small, relative to the sizes summed to get it, is what changing the last digit of a
# column would cause. It counts as zero, or no free column could ever be certified; the bound pays for it.
ROUNDING = 16 * EPS


class Dual(NamedTuple):
    """Dual points, a row each, within the domains of the loss's and the rows' conjugates."""

    u: Vector
    nu: Vector | None
    gradient: Vector  # -Z'(w u)
    correlation: Vector
    noise: Vector  # the correlation's rounding error: one column, or one for each coefficient

    def take(self, rows: Any, columns: Indices | slice) -> Dual:
        """Some points, with the correlation of some columns. The gradient stays whole."""
        noise = self.noise[rows]
        return Dual(
            self.u[rows],
            None if self.nu is None else self.nu[rows],
            self.gradient[rows],
            self.correlation[:, columns][rows],
            noise if noise.shape[1] == 1 else noise[:, columns],
        )


def dual_point(scaled: Scaled, points: Points, eta: Vector, *, repair: bool = True) -> Dual:
    """The points' dual points, moved into the conjugates' domains and onto w'u = 0 if `repair`."""
    u = scaled.loss.derivative(eta, scaled.y) if points.u is None else points.u
    if repair:
        u = _balanced(scaled, u)
    gradient = scaled.design.transposed(u * -scaled.w, balanced=repair)
    noise = ROUNDING * np.sqrt((u * u) @ scaled.w)[:, None]
    rows = scaled.regulariser.linear
    if rows is None:
        return Dual(u, None, gradient, gradient, noise)
    limit = rows.limits(points.lam[:, None])
    nu = np.clip(
        0 if points.nu is None else points.nu,
        np.where(np.isinf(rows.lower), 0, -limit),
        np.where(np.isinf(rows.upper), 0, limit),
    )
    correlation = gradient - (rows.transpose @ nu.T).T
    return Dual(u, nu, gradient, correlation, noise + ROUNDING * (np.abs(nu) @ rows.magnitude))


def _balanced(scaled: Scaled, u: Vector) -> Vector:
    w = scaled.w
    if scaled.quadratic:
        return u - (u @ w)[:, None] if scaled.intercept else u
    low, high = scaled.loss.slopes(scaled.y)
    u = np.clip(u, low, high)

    def unbalanced() -> Any:
        return np.abs(u @ w) > ROUNDING * (np.abs(u) @ w)

    if scaled.intercept and unbalanced().any():
        # Each slope moves in proportion to its distance from the edge of the domain, so stays inside.
        room = np.minimum(np.minimum(u - low, high - u), 1)
        u = np.clip(u - room * (u @ w / np.maximum(room @ w, 1e-300))[:, None], low, high)
        u[unbalanced()] = 0  # zero is always a dual point
    return u


def kkt_violation(regulariser: Regulariser, correlation: Vector, lam: Vector) -> Vector:
    """How far each correlation exceeds what holds its coefficient at zero; negative if it does not."""
    if regulariser.box is None:
        size = np.abs(correlation)
    else:
        size = np.maximum(
            np.where(regulariser.box[1] > 0, correlation, -np.inf),
            np.where(regulariser.box[0] < 0, -correlation, -np.inf),
        )
    size -= lam[:, None] * regulariser.l1
    curve = regulariser.curve
    if curve is None:
        return size
    for row, v, strength in zip(size, correlation, lam):
        if strength > 0:
            rest = np.copysign(np.maximum(row, 0), v)
            if isinstance(curve, GroupNorms):
                excess = (curve.dual_norms(rest) - strength)[curve.group] * curve.a
            else:  # a smooth curve holds nothing at zero, but 1e-25 is as good as zero
                excess = 1e10 * np.abs(curve.prox(rest, strength, 1.0).point)
            np.copyto(row, excess, where=curve.covered)
    return size


def _exceeds_l1(regulariser: Regulariser, dual: Dual, lam: Vector) -> Mask:
    """The columns whose correlation may be more than the kink holds, at some point."""
    return np.maximum(dual.correlation.max(0), -dual.correlation.min(0)) > lam.min() * regulariser.l1


def violators(regulariser: Regulariser, dual: Dual, lam: Vector, inside: Indices) -> tuple[Mask, Indices]:
    """Which points some column not `inside` should leave zero at, and which columns those are."""
    suspects = _exceeds_l1(regulariser, dual, lam)
    suspects[inside] = False
    columns = np.flatnonzero(suspects)
    if not len(columns):
        return np.zeros(len(lam), bool), columns
    own = dual.take(slice(None), columns)
    violates = (
        kkt_violation(replace(regulariser, linear=None).take(columns), own.correlation, lam) > own.noise
    )
    return np.asarray(violates.any(1)), columns[violates.any(0)]


def box_multipliers(
    regulariser: Regulariser, x: Vector, correlation: Vector, lam: Vector, noise: Any = np.inf
) -> Vector:
    """The part of the correlation that bounds take: positive at an upper bound, negative at a lower.

    An unpenalised column can hold no correlation, so above `noise` a distant bound takes it, if that costs
    next to nothing.
    """
    lower, upper = regulariser.bounds
    push = correlation - lam[:, None] * regulariser.gradient(x)
    distance, size = np.where(push > 0, upper - x, x - lower), np.abs(push)
    stray = (
        (size > noise)
        & (~regulariser.penalised | (lam == 0)[:, None])
        & (distance <= 1e-13 / (size + 1e-300))
    )
    return np.where((distance <= 0) | stray, push, 0)


def lower_bound(
    scaled: Scaled, support: Indices | slice, points: Points, dual: Dual, budgets: Vector | None
) -> Vector:
    """What no feasible objective can be below, from a dual point with every column's correlation.

    The points' x covers the columns of `support`. It only sets the allowances for rounding.
    """
    regulariser = scaled.regulariser
    columns: Indices | slice = slice(None)
    if not isinstance(support, slice):
        x = np.zeros((len(points.x), len(regulariser.l1))) if regulariser.curve else None
        if x is None:  # h then separates, and a column whose kink holds its correlation adds nothing to h*
            kept = _exceeds_l1(regulariser, dual, points.lam)
            kept |= False if regulariser.box is None else (regulariser.box[0] > 0) | (regulariser.box[1] < 0)
            kept[support] = False
            columns = np.append(support, np.flatnonzero(kept))
            regulariser, dual = (
                replace(regulariser, linear=None).take(columns),
                dual.take(slice(None), columns),
            )
            x, support = np.zeros((len(points.x), len(columns))), slice(len(support))
        x[:, support] = points.x
        points = points._replace(x=x)
    return _bound(scaled, regulariser, columns, points, dual, budgets)


def _bound(
    scaled: Scaled,
    regulariser: Regulariser,
    columns: Indices | slice,
    points: Points,
    dual: Dual,
    budgets: Vector | None,
) -> Vector:
    rows = scaled.regulariser.linear
    x, lam, correlation = points.x, points.lam, dual.correlation
    paid = []
    if regulariser.box is not None:
        held = box_multipliers(regulariser, x, correlation, lam, dual.noise)
        correlation = correlation - held
        paid.append(_support(held, *regulariser.box))
    if rows is not None and dual.nu is not None:
        paid.append(_support(dual.nu, rows.lower, rows.upper))
    noise = dual.noise
    if scaled.data_precision > ROUNDING or rows is not None:
        excess = np.maximum(
            np.abs(correlation) - lam[:, None] * np.maximum(regulariser.l1, np.abs(regulariser.gradient(x))),
            0,
        )
        if scaled.data_precision > ROUNDING:  # allowed, and paid for, only as far as it is needed
            noise = noise + np.minimum(
                excess, scaled.data_precision * np.sqrt((dual.u * dual.u) @ scaled.w)[:, None]
            )
        # A column of zeros may be far out, but it needs no allowance for the data's last digit.
        noise = np.where(
            scaled.columns.dead[columns], np.minimum(noise, excess + ROUNDING * np.abs(correlation)), noise
        )
    shrink, conjugate = _conjugate(regulariser, x, correlation, lam, noise)

    # Shrinking the dual point towards zero multiplies each of these conjugates by `shrink` at most.
    losses = scaled.loss.conjugate(shrink[:, None] * dual.u, scaled.y)
    bound, sizes = -(losses @ scaled.w) - conjugate, np.abs(losses) @ scaled.w + conjugate
    for part in paid:
        bound, sizes = bound - shrink * part.sum(1), sizes + np.abs(part).sum(1)
    if budgets is not None:
        bound, sizes = bound - lam * budgets, sizes + lam * budgets
    rounding = 2 * EPS * sizes + (noise * np.abs(x)).sum(1)
    if scaled.gram_error:
        rounding += scaled.gram_error * (1 + (x * x).sum(1))
    return np.fmax(bound - rounding, scaled.least_objective) - _cost_of_intercept(scaled, columns, x)


def _cost_of_intercept(scaled: Scaled, columns: Indices | slice, x: Vector) -> Vector:
    """What the loss may gain when an intercept far from zero is rounded to a float."""
    far = np.abs(scaled.columns.centre[columns] / scaled.columns.scale[columns])
    cost = (0.25 * EPS * (np.abs(x) @ far + abs(scaled.response.shift) / scaled.response.scale)) ** 2
    if isinstance(scaled.loss, Quantile):  # `Scaled.size` allows for the other columns
        cost += 0.25 * EPS * (np.abs(x) @ (far * scaled.columns.dead[columns]))
    return cost


def _support(multipliers: Vector, lower: Vector, upper: Vector) -> Vector:
    return multipliers * np.where(multipliers > 0, upper, np.where(multipliers < 0, lower, 0))


def _conjugate(
    regulariser: Regulariser, x: Vector, correlation: Vector, lam: Vector, noise: Vector
) -> tuple[Vector, Vector]:
    """A factor that makes h* of the correlation finite, and an upper bound on h* there."""
    limit = lam[:, None] * regulariser.l1 + noise
    size, total = np.abs(correlation), np.zeros(len(lam))
    factor = np.ones(len(lam))
    if regulariser.ridge is not None or regulariser.curve is not None:
        rest, on = soft(correlation, limit), (lam > 0)[:, None]
        covered = np.zeros_like(on) if regulariser.curve is None else regulariser.curve.covered & on
        if regulariser.ridge is not None:
            ridge = lam[:, None] * regulariser.ridge
            taken = np.where(covered, ridge * x, rest) * (ridge > 0)
            total += 0.5 * (taken**2 / np.where(ridge > 0, ridge, 1)).sum(1)
            rest, covered = rest - taken, covered | (ridge > 0)
        for k in np.flatnonzero(lam > 0) if regulariser.curve is not None else ():
            factor[k], value = regulariser.curve.conjugate(rest[k], lam[k])  # type: ignore[union-attr]
            total[k] += value
        size = np.where(covered, 0, size)
    limit += 1e-300
    return np.minimum(factor, (limit / np.maximum(size, limit)).min(1, initial=1)), total
