"""A working set for a sum of group norms that share columns.

No column's own correlation says whether it stays at zero: the groups at zero must be able to split the
correlations among them. Block descent on the dual of their prox (Yuan, Liu and Ye, 2011) finds such a split,
which completes the multipliers, or else a remainder, whose columns join the set.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector
from lasso_cvx.model.regulariser import Regulariser, soft
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.working_set import WorkingSet

FIRST_COLUMNS, GROWTH = 150, 3  # how many may join at once, or else how many times those chosen
MOST = 0.6  # of the columns, past which another round would cost more than taking all
MAX_SWEEPS = 300  # over the terms, in one search for a split
EXACT = 2e-12  # a remainder this small, relative to its group's weight, leaves a gap about as small


@dataclass
class SharedColumns(Refiner):
    """`engine_for` gives an engine that takes the columns chosen, and finds each term's multiplier."""

    engine_for: Callable[[WorkingSet], Refiner]
    name = "SHARED_COLUMNS"

    @staticmethod
    def takes(regulariser: Regulariser) -> bool:
        terms = regulariser.prox_terms
        grouped = len(terms) > 1 and all(term.cones for term in terms)
        return grouped and regulariser.linear is None and regulariser.admits_zero

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        regulariser, lam, x, steps = working.regulariser, float(lams[0]), start.x[0], 0
        chosen = (x != 0) | ~np.any([term.covered for term in regulariser.prox_terms], axis=0)
        point = start
        while True:
            point, iterations = self._restricted(working, np.flatnonzero(chosen), lams, point, external)
            steps, external = steps + iterations, False
            if chosen.all():
                return Result(point, steps)
            assert point.u is not None and point.mu is not None
            correlation = working.design.transposed(-working.scaled.w * point.u[0])
            noise = 8 * EPS * np.sqrt(working.scaled.w @ point.u[0] ** 2)
            remainder = _split(regulariser, lam, point.x[0], soft(correlation, noise), point.mu[0])
            if not (remainder > EXACT).any():
                return Result(point, steps)
            chosen |= _joining(regulariser, chosen, remainder)
            chosen |= chosen.mean() > MOST

    def _restricted(
        self, working: WorkingSet, columns: Indices, lams: Vector, start: Points, external: bool
    ) -> tuple[Points, int]:
        """The optimum with all other columns at zero, where the start's multipliers are kept."""
        scaled, shape = working.scaled, (1, len(working.regulariser.prox_terms), len(working.columns))
        x, mu = np.zeros_like(start.x), np.zeros(shape) if start.mu is None else start.mu.copy()
        if start.mu is not None and start.lam[0] > 0:
            mu *= lams[0] / start.lam[0]
        if not len(columns):
            u = scaled.data_fit.derivative(np.full_like(scaled.y, scaled.null_intercept))
            if scaled.data_fit.differentiable:
                return Points(x, np.array([scaled.null_intercept]), lams, u[None], None, mu), 0
            columns = np.zeros(1, np.intp)  # the slopes at a corner must be solved for
        inner = WorkingSet(scaled, working.log)
        inner.columns, inner.design = working.columns[columns], working.design.take(columns)
        inner.regulariser = working.regulariser.take(columns)
        own = start._replace(x=start.x[:, columns], mu=None if start.mu is None else mu[..., columns])
        found, iterations, _ = self.engine_for(inner).solve(inner, lams, own, external)
        working.newton_steps += inner.newton_steps
        inner.round_to_structure(found)
        x[:, columns], mu[..., columns] = found.x, found.mu
        return found._replace(x=x, mu=mu), iterations


def _split(regulariser: Regulariser, lam: float, x: Vector, correlation: Vector, mu: Vector) -> Vector:
    """Share out the correlations of the columns at zero, in `mu`. Return the remainder's relative size."""
    zero, remainder = np.flatnonzero(x == 0), np.zeros(len(x))
    lower, upper = regulariser.bounds
    held = np.clip(correlation, np.where(lower < 0, -np.inf, 0), np.where(upper > 0, np.inf, 0))
    rest = soft(held, lam * regulariser.l1)[zero]
    # Only groups at zero take a share. In units of the weights, each takes it from a ball.
    unit = np.max([term.inverse_scale(lam) for term in regulariser.prox_terms], axis=0)[zero]
    terms, shares = [], []
    for term, multiplier in zip(regulariser.prox_terms, mu):
        at_zero = (np.bincount(term.blocks, (x != 0) & term.covered) == 0)[term.blocks[zero]]
        places = np.flatnonzero(at_zero & term.covered[zero])
        terms.append((places, term.take(zero[places]).scaled(1 / unit[places])))
        shares.append(multiplier[zero[places]] / unit[places])
    rest = rest / np.where(unit > 0, unit, np.inf)
    for (places, _), share in zip(terms, shares):
        rest[places] -= share
    previous = np.inf
    for sweep in range(MAX_SWEEPS):
        for (places, term), share in zip(terms, shares):
            rest[places], share[:] = term.prox(rest[places] + share, lam, 1.0)[:2]
        size = np.abs(rest).max(initial=0)
        if size <= 0.05 * EXACT or (sweep % 10 == 9 and size > 0.8 * previous):
            break
        previous = size if sweep % 10 == 9 else previous
    for multiplier, (places, _), share in zip(mu, terms, shares):
        multiplier[zero] = 0
        multiplier[zero[places]] = share * unit[places]
    remainder[zero] = np.abs(rest)
    return remainder


def _joining(regulariser: Regulariser, chosen: Mask, remainder: Vector) -> Mask:
    """The outside columns with the largest remainders, or else those that share a group with any."""
    joining = (remainder > EXACT) & ~chosen
    most = max(FIRST_COLUMNS, GROWTH * int(chosen.sum()))
    if np.count_nonzero(joining) > most:
        joining &= remainder >= np.partition(remainder[joining], -most)[-most]
    if not joining.any():
        joining[regulariser.whole_blocks(np.flatnonzero(remainder > EXACT))] = True
    return joining if (joining & ~chosen).any() else ~chosen
