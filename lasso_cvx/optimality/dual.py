"""Dual points, and the lower bound on the optimum that they prove.

For loss slopes u with w'u = 0 and row multipliers nu, let the pull be v = -Z'(w u) - R'nu. Then every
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
from lasso_cvx.model.prox_terms import Norms
from lasso_cvx.model.regulariser import Terms, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points

# A pull this small, relative to the sizes summed to get it, is what changing the last digit of a column
# would cause. It counts as zero, or no free column could ever be certified; the bound pays for it.
ROUNDING = 16 * EPS


class Dual(NamedTuple):
    """Dual points, a row each, within the domains of the loss's and the rows' conjugates."""

    u: Vector
    nu: Vector | None
    gradient: Vector  # -Z'(w u)
    pull: Vector
    noise: Vector  # the pull's rounding error: one column, or one for each coefficient

    def take(self, rows: Any, columns: Indices | slice) -> Dual:
        """Some points, with the pull of some columns. The gradient stays whole."""
        noise = self.noise[rows]
        return Dual(
            self.u[rows],
            None if self.nu is None else self.nu[rows],
            self.gradient[rows],
            self.pull[:, columns][rows],
            noise if noise.shape[1] == 1 else noise[:, columns],
        )


def dual_point(scaled: Scaled, points: Points, eta: Vector, *, repair: bool = True) -> Dual:
    """The points' dual points, moved into the conjugates' domains and onto w'u = 0 if `repair`."""
    u = scaled.loss.derivative(eta, scaled.y) if points.u is None else points.u
    if repair:
        u = _balanced(scaled, u)
    gradient = scaled.design.transposed(u * -scaled.w, balanced=repair)
    noise = ROUNDING * np.sqrt((u * u) @ scaled.w)[:, None]
    rows = scaled.terms.rows
    if rows is None:
        return Dual(u, None, gradient, gradient, noise)
    limit = rows.limits(points.lam[:, None])
    nu = np.clip(
        0 if points.nu is None else points.nu,
        np.where(np.isinf(rows.lower), 0, -limit),
        np.where(np.isinf(rows.upper), 0, limit),
    )
    pull = gradient - (rows.transpose @ nu.T).T
    return Dual(u, nu, gradient, pull, noise + ROUNDING * (np.abs(nu) @ rows.magnitude))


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


def pressure(terms: Terms, pull: Vector, lam: Vector) -> Vector:
    """How far each pull exceeds what would hold its coefficient at zero. It is negative if it does not."""
    if terms.box is None:
        size = np.abs(pull)
    else:
        size = np.maximum(
            np.where(terms.box[1] > 0, pull, -np.inf), np.where(terms.box[0] < 0, -pull, -np.inf)
        )
    size -= lam[:, None] * terms.kink
    curve = terms.curve
    if curve is None:
        return size
    for row, v, strength in zip(size, pull, lam):
        if strength > 0:
            rest = np.copysign(np.maximum(row, 0), v)
            if isinstance(curve, Norms):
                excess = (curve.dual_norms(rest) - strength)[curve.group] * curve.a
            else:  # a smooth curve holds nothing at zero, but 1e-25 is as good as zero
                excess = 1e10 * np.abs(curve.prox(rest, strength, 1.0).point)
            np.copyto(row, excess, where=curve.covered)
    return size


def _exceeds_kink(terms: Terms, dual: Dual, lam: Vector) -> Mask:
    """The columns whose pull may be more than the kink holds, at some point."""
    return np.maximum(dual.pull.max(0), -dual.pull.min(0)) > lam.min() * terms.kink


def objections(terms: Terms, dual: Dual, lam: Vector, inside: Indices) -> tuple[Mask, Indices]:
    """Which points some column not `inside` should leave zero at, and which columns those are."""
    suspects = _exceeds_kink(terms, dual, lam)
    suspects[inside] = False
    columns = np.flatnonzero(suspects)
    if not len(columns):
        return np.zeros(len(lam), bool), columns
    own = dual.take(slice(None), columns)
    objects = pressure(replace(terms, rows=None).take(columns), own.pull, lam) > own.noise
    return np.asarray(objects.any(1)), columns[objects.any(0)]


def box_multipliers(terms: Terms, x: Vector, pull: Vector, lam: Vector, noise: Any = np.inf) -> Vector:
    """The part of the pull that bounds take: positive at an upper bound, negative at a lower.

    An unpenalised column can hold no pull, so above `noise` a distant bound takes it, if that costs next to
    nothing.
    """
    lower, upper = terms.bounds
    push = pull - lam[:, None] * terms.gradient(x)
    distance, size = np.where(push > 0, upper - x, x - lower), np.abs(push)
    stray = (size > noise) & (~terms.penalised | (lam == 0)[:, None]) & (distance <= 1e-13 / (size + 1e-300))
    return np.where((distance <= 0) | stray, push, 0)


def lower_bound(
    scaled: Scaled, support: Indices | slice, points: Points, dual: Dual, budgets: Vector | None
) -> Vector:
    """What no feasible objective can be below, from a dual point with every column's pull.

    The points' x covers the columns of `support`. It only sets the allowances for rounding.
    """
    terms = scaled.terms
    columns: Indices | slice = slice(None)
    if not isinstance(support, slice):
        x = np.zeros((len(points.x), len(terms.kink))) if terms.curve else None
        if x is None:  # h then separates, and a column whose kink holds its pull adds nothing to h*
            kept = _exceeds_kink(terms, dual, points.lam)
            kept |= False if terms.box is None else (terms.box[0] > 0) | (terms.box[1] < 0)
            kept[support] = False
            columns = np.append(support, np.flatnonzero(kept))
            terms, dual = replace(terms, rows=None).take(columns), dual.take(slice(None), columns)
            x, support = np.zeros((len(points.x), len(columns))), slice(len(support))
        x[:, support] = points.x
        points = points._replace(x=x)
    return _bound(scaled, terms, columns, points, dual, budgets)


def _bound(
    scaled: Scaled, terms: Terms, columns: Indices | slice, points: Points, dual: Dual, budgets: Vector | None
) -> Vector:
    rows = scaled.terms.rows
    x, lam, pull = points.x, points.lam, dual.pull
    paid = []
    if terms.box is not None:
        held = box_multipliers(terms, x, pull, lam, dual.noise)
        pull = pull - held
        paid.append(_support(held, *terms.box))
    if rows is not None and dual.nu is not None:
        paid.append(_support(dual.nu, rows.lower, rows.upper))
    noise = dual.noise
    if scaled.blur > ROUNDING or rows is not None:
        excess = np.maximum(
            np.abs(pull) - lam[:, None] * np.maximum(terms.kink, np.abs(terms.gradient(x))), 0
        )
        if scaled.blur > ROUNDING:  # allowed, and paid for, only as far as it is needed
            noise = noise + np.minimum(excess, scaled.blur * np.sqrt((dual.u * dual.u) @ scaled.w)[:, None])
        # A column of zeros may be far out, but it needs no allowance for the data's last digit.
        noise = np.where(
            scaled.columns.dead[columns], np.minimum(noise, excess + ROUNDING * np.abs(pull)), noise
        )
    shrink, conjugate = _conjugate(terms, x, pull, lam, noise)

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


def _conjugate(terms: Terms, x: Vector, pull: Vector, lam: Vector, noise: Vector) -> tuple[Vector, Vector]:
    """A factor that makes h* of the pull finite, and an upper bound on h* there."""
    limit = lam[:, None] * terms.kink + noise
    size, total = np.abs(pull), np.zeros(len(lam))
    factor = np.ones(len(lam))
    if terms.ridge is not None or terms.curve is not None:
        rest, on = soft(pull, limit), (lam > 0)[:, None]
        covered = np.zeros_like(on) if terms.curve is None else terms.curve.covered & on
        if terms.ridge is not None:
            ridge = lam[:, None] * terms.ridge
            taken = np.where(covered, ridge * x, rest) * (ridge > 0)
            total += 0.5 * (taken**2 / np.where(ridge > 0, ridge, 1)).sum(1)
            rest, covered = rest - taken, covered | (ridge > 0)
        for k in np.flatnonzero(lam > 0) if terms.curve is not None else ():
            factor[k], value = terms.curve.conjugate(rest[k], lam[k])  # type: ignore[union-attr]
            total[k] += value
        size = np.where(covered, 0, size)
    limit += 1e-300
    return np.minimum(factor, (limit / np.maximum(size, limit)).min(1, initial=1)), total
