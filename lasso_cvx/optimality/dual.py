"""Dual points, and the columns whose KKT conditions they violate."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points

# A correlation this small, relative to the sizes summed to get it, is what changing the last digit of a
# column would cause. It counts as zero, or no free column could ever be certified; the bound pays for it.
ROUNDING = 16 * EPS


class Dual(NamedTuple):
    """Dual points, a row each, within the domains of the loss's and the rows' conjugates. See `Points`."""

    u: Vector
    nu: Vector | None
    mu: Vector | None
    gradient: Vector  # -Z'(w u)
    correlation: Vector  # the gradient less R'nu
    noise: Vector  # the correlation's rounding error: one column, or one for each coefficient

    def take(self, rows: Any, columns: Indices | slice) -> Dual:
        """Some points, with the correlation of some columns. The gradient stays whole."""
        noise = self.noise[rows]
        return Dual(
            self.u[rows],
            None if self.nu is None else self.nu[rows],
            None if self.mu is None else self.mu[rows][..., columns],
            self.gradient[rows],
            self.correlation[:, columns][rows],
            noise if noise.shape[1] == 1 else noise[:, columns],
        )


def dual_point(scaled: Scaled, points: Points, eta: Vector, *, repair: bool = True) -> Dual:
    """The points' dual points, moved into the conjugates' domains and onto w'u = 0 if `repair`."""
    u = scaled.data_fit.derivative(eta) if points.u is None else points.u
    if repair:
        u = scaled.data_fit.dual_feasible(u, scaled.intercept)
    gradient = scaled.design.transposed(u * -scaled.w, balanced=repair)
    noise = ROUNDING * np.sqrt((u * u) @ scaled.w)[:, None]
    linear, mu = scaled.regulariser.linear, points.mu
    if mu is not None:
        covered = np.array([term.covered for term in scaled.regulariser.prox_terms])
        mu = mu * covered * (points.lam > 0)[:, None, None]
    if linear is None:
        return Dual(u, None, mu, gradient, gradient, noise)
    limit = linear.limits(points.lam[:, None])
    nu = np.clip(
        0 if points.nu is None else points.nu,
        np.where(np.isinf(linear.lower), 0, -limit),
        np.where(np.isinf(linear.upper), 0, limit),
    )
    correlation = gradient - (linear.transpose @ nu.T).T
    return Dual(u, nu, mu, gradient, correlation, noise + ROUNDING * (np.abs(nu) @ linear.magnitude))


def kkt_violation(regulariser: Regulariser, correlation: Vector, lam: Vector) -> Vector:
    """How far each correlation exceeds what holds its coefficient at zero; negative if it does not.

    Of several prox terms only the last that covers a column is asked, which can only overstate it.
    """
    if regulariser.box is None:
        size = np.abs(correlation)
    else:
        lower, upper = regulariser.box
        size = np.maximum(
            np.where(upper > 0, correlation, -np.inf), np.where(lower < 0, -correlation, -np.inf)
        )
    size -= lam[:, None] * regulariser.l1
    for k in np.flatnonzero(lam > 0) if regulariser.prox_terms else ():
        rest = np.copysign(np.maximum(size[k], 0), correlation[k])
        for term in regulariser.prox_terms:
            np.copyto(size[k], term.violation(rest, lam[k]), where=term.covered)
    return size


def exceeds_l1(regulariser: Regulariser, dual: Dual, lam: Vector) -> Mask:
    """The columns whose correlation is more than the l1 weight holds, at some point."""
    if len(lam) == 1:
        return np.abs(dual.correlation[0]) > lam[0] * regulariser.l1
    exceeds = np.zeros(len(regulariser.l1), bool)
    _mark(np.ascontiguousarray(dual.correlation), np.array(lam), np.array(regulariser.l1), exceeds)
    return exceeds


@compiled
def _mark(correlations: Vector, lams: Vector, l1: Vector, exceeds: Mask) -> None:
    """In one pass, where NumPy would make three."""
    for k in range(len(lams)):
        row, lam = correlations[k], lams[k]
        for j in range(len(l1)):
            exceeds[j] |= abs(row[j]) > lam * l1[j]


def violators(regulariser: Regulariser, dual: Dual, lam: Vector, inside: Indices) -> tuple[Mask, Indices]:
    """Which points some column not `inside` should leave zero at, and which columns those are."""
    suspects = exceeds_l1(regulariser, dual, lam)
    suspects[inside] = False
    columns = np.flatnonzero(suspects)
    if not len(columns):
        return np.zeros(len(lam), bool), columns
    if any(term.ranks for term in regulariser.prox_terms):  # a column's weight depends on all the others
        violates = (kkt_violation(regulariser, dual.correlation, lam) > dual.noise)[:, columns]
    else:
        own = dual.take(slice(None), columns)
        violates = kkt_violation(regulariser.take(columns, rows=False), own.correlation, lam) > own.noise
    return np.asarray(violates.any(1)), columns[violates.any(0)]


def box_multipliers(
    regulariser: Regulariser,
    x: Vector,
    correlation: Vector,
    lam: Vector,
    noise: Any = np.inf,
    penalised: Any = True,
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
        & (np.logical_not(penalised) | (lam == 0)[:, None])
        & (distance <= 1e-13 / (size + 1e-300))
    )
    return np.where((distance <= 0) | stray, push, 0)
