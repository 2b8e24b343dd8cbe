"""The lower bound on the optimum that a dual point proves.

For slopes u with w'u = 0 and row multipliers nu, let the correlation be v = -Z'(w u) - R'nu. By Fenchel's
inequality every feasible objective is at least

    -f*(w u) - rows*(nu) - h*(v),

where * is the convex conjugate, f is the data fit, and h is the rest of the penalty, with the box. For a sum,
h*(v) is at most the sum of the parts' conjugates at any split of v. This holds for any dual point at all, and
is computed on all columns, so nothing here trusts the solver or its working set.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.optimality.dual import ROUNDING, Dual, box_multipliers, exceeds_l1
from lasso_cvx.optimality.points import Points


class Bound(NamedTuple):
    """A scaled lower bound for each point. A lone point may have its dual point too, in the user's units."""

    value: Vector
    duals: tuple[Vector, Vector | None] | None = None


def lower_bound(
    scaled: Scaled,
    support: Indices | slice,
    points: Points,
    dual: Dual,
    strength: Strength,
    lone: bool = False,
) -> Bound:
    """What no feasible objective can be below. The points' x covers the columns of `support`.

    x only sets the allowances for rounding, and guesses at the split. `lone` asks for the dual point.
    """
    regulariser, columns, x, dual = _columns_that_count(scaled.regulariser, support, points, dual)
    lam, linear, paid = points.lam, scaled.regulariser.linear, []
    correlation, held = dual.correlation, None
    if dual.mu is not None:
        correlation = correlation - dual.mu.sum(1)
    if regulariser.box is not None:
        unsplit = regulariser if dual.mu is None else regulariser.separable
        held = box_multipliers(unsplit, x, correlation, lam, dual.noise, regulariser.penalised)
        correlation = correlation - held
        paid.append(_support(held, *regulariser.box))
    if linear is not None and dual.nu is not None:
        paid.append(_support(dual.nu, linear.lower, linear.upper))
    noise = _allowance(scaled, regulariser, columns, x, correlation, lam, dual)
    shrink, conjugate, shares = _conjugate(regulariser, x, correlation, lam, noise, dual.mu)

    # Shrinking the dual point towards zero multiplies each of these conjugates by `shrink` at most.
    u = shrink[:, None] * dual.u
    loss_conjugate, sizes = scaled.data_fit.conjugate(u)
    limit = strength.dual_term(lam)
    bound, sizes = -loss_conjugate - conjugate - limit, sizes + conjugate + limit
    for part in paid:
        bound, sizes = bound - shrink * part.sum(1), sizes + np.abs(part).sum(1)
    rounding = 2 * EPS * sizes + (noise * np.abs(x)).sum(1)
    if scaled.gram_error:
        rounding += scaled.gram_error * (1 + (x * x).sum(1))
    least = scaled.data_fit.least
    value = np.fmax(bound - rounding, least) - _cost_of_intercept(scaled, columns, x)
    if not lone or scaled.gram_error:
        return Bound(value)
    factor = shrink[0] if bound[0] > least else 0.0  # zero is the dual point that proves `least`
    parts = [] if linear is None or dual.nu is None else [dual.nu[0] / linear.divisor]
    per_column = list(shares[0]) if regulariser.composite else []
    for values in per_column + ([held[0]] if held is not None else []):
        parts.append(np.zeros_like(scaled.factor))
        parts[-1][columns] = values / scaled.factor[columns]
    multipliers = factor * scaled.unit * np.concatenate(parts) if parts else np.zeros(0)
    return Bound(value, (scaled.user_slopes(factor * dual.u[0]), multipliers))


def _columns_that_count(
    regulariser: Regulariser, support: Indices | slice, points: Points, dual: Dual
) -> tuple[Regulariser, Indices | slice, Vector, Dual]:
    """All columns, less those that are shown here to add nothing to h*."""
    if isinstance(support, slice):
        return regulariser, support, points.x, dual
    if regulariser.prox_terms:
        x = np.zeros((len(points.x), len(regulariser.l1)))
        x[:, support] = points.x
        return regulariser, slice(None), x, dual
    # Here h separates by column, and its conjugate is zero wherever the l1 weight holds the correlation.
    others = exceeds_l1(regulariser, dual, points.lam)
    if regulariser.box is not None:
        others |= (regulariser.box[0] > 0) | (regulariser.box[1] < 0)
    others[support] = False
    columns = np.append(support, np.flatnonzero(others))
    x = np.zeros((len(points.x), len(columns)))
    x[:, : len(support)] = points.x
    return regulariser.take(columns, rows=False), columns, x, dual.take(slice(None), columns)


def _allowance(
    scaled: Scaled, regulariser: Regulariser, columns: Indices | slice, x: Vector, correlation: Vector,
    lam: Vector, dual: Dual,
) -> Vector:  # fmt: skip
    """How much of each correlation may be put down to rounding. The bound pays for it."""
    noise = dual.noise
    if scaled.data_precision <= ROUNDING and scaled.regulariser.linear is None:
        return noise
    slope = (regulariser if dual.mu is None else regulariser.separable).gradient(x)
    excess = np.maximum(np.abs(correlation) - lam[:, None] * np.maximum(regulariser.l1, np.abs(slope)), 0)
    if scaled.data_precision > ROUNDING:  # allowed only as far as it is needed
        noise = noise + np.minimum(
            excess, scaled.data_precision * np.sqrt((dual.u * dual.u) @ scaled.w)[:, None]
        )
    # A column of zeros may be far out, but it needs no allowance for the data's last digit.
    return np.where(
        scaled.columns.dead[columns], np.minimum(noise, excess + ROUNDING * np.abs(correlation)), noise
    )


def _cost_of_intercept(scaled: Scaled, columns: Indices | slice, x: Vector) -> Vector:
    """What the loss may gain when an intercept far from zero is rounded to a float."""
    far = np.abs(scaled.columns.centre[columns] / scaled.columns.scale[columns])
    cost = (0.25 * EPS * (np.abs(x) @ far + abs(scaled.response.shift) / scaled.response.scale)) ** 2
    if not scaled.data_fit.differentiable:  # `Scaled.size` allows for the other columns
        cost += 0.25 * EPS * (np.abs(x) @ (far * scaled.columns.dead[columns]))
    return cost


def _support(multipliers: Vector, lower: Vector, upper: Vector) -> Vector:
    return multipliers * np.where(multipliers > 0, upper, np.where(multipliers < 0, lower, 0))


def _conjugate(
    regulariser: Regulariser, x: Vector, correlation: Vector, lam: Vector, noise: Vector, mu: Vector | None
) -> tuple[Vector, Vector, Vector]:
    """A factor that makes h* finite, an upper bound on h* there, and each prox term's share of the split.

    The l1 weights take what they can. The ridge takes its own slope, or all the rest where no prox term is.
    What is left goes to the first prox term that covers the column, on top of its multiplier in `mu`.
    """
    limit, terms = lam[:, None] * regulariser.l1 + noise, regulariser.prox_terms
    size, total, factor = np.abs(correlation), np.zeros(len(lam)), np.ones(len(lam))
    shares = np.zeros((len(lam), len(terms), x.shape[1])) if mu is None else mu.copy()
    if regulariser.ridge is not None or terms:
        rest, positive = soft(correlation, limit), (lam > 0)[:, None]
        covered = np.any([term.covered for term in terms], axis=0) & positive
        if regulariser.ridge is not None:
            ridge = lam[:, None] * regulariser.ridge
            taken = np.where(covered, ridge * x, rest) * (ridge > 0)
            total += 0.5 * (taken**2 / np.where(ridge > 0, ridge, 1)).sum(1)
            rest, covered = rest - taken, covered | (ridge > 0)
        for j, term in enumerate(terms):
            shares[:, j] += rest * term.covered
            rest = rest * ~term.covered
            for k in np.flatnonzero(lam > 0):
                most, value = term.conjugate(shares[k, j], lam[k])
                factor[k], total[k] = min(factor[k], most), total[k] + value
        size = np.where(covered, 0, size)
    limit += 1e-300
    return np.minimum(factor, (limit / np.maximum(size, limit)).min(1, initial=1)), total, shares
