"""Trend filtering, and any other band: an active set of knots, and iterative refinement to finish.

The active set is support reduction (Groeneboom, Jongbloed and Wellner, 2008). It starts from the last
answer's knots, or from those that the interior point finds.
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.band import Pair
from lasso_cvx.model.banded_signal import BandedSignal
from lasso_cvx.model.compiled import compiled
from lasso_cvx.optimality.banded_gap import Proposal
from lasso_cvx.solving.engines.banded.interior import InteriorPoint
from lasso_cvx.solving.engines.banded.systems import system_for

FAINT = 1e-10  # of the least weight: it draws an unobserved point to the line between its neighbours
SLACK = 1e-11  # by which a multiplier may pass its limit, relatively, before its row becomes a knot
ROUGH_SLACK = 1e-10  # the same once rounding errors make even the careful method cycle
WARM_SOLVES = 20  # which cost about as much as the interior point
ROUNDS = ((1e-9, 12), (1e-12, 30), (1e-14, 300))  # the interior point's gap, and the solves that follow it
REFINEMENTS = 30  # two or three do, except for cubics on some 1e5 uneven places


class Knots:
    """The search is for the residuals of the fit with no knots, which have y's digits without its trend."""

    name = "banded active set"

    def __init__(self, banded: BandedSignal) -> None:
        self.banded, self.costs = banded, np.array(banded.costs)
        self.weights, self.y = np.array(banded.weights), np.array(banded.target)
        self.zeros, self.iterations = np.zeros(banded.band.rows), 0
        if not self.weights.all():
            observed, missing = np.flatnonzero(self.weights), np.flatnonzero(self.weights == 0)
            self.y[missing] = np.interp(missing, observed, self.y[observed])
            # A pull across a gap moves nu by the gap's length to the power of the depth.
            lengths = np.diff(observed, prepend=-1, append=len(self.y))[np.searchsorted(observed, missing)]
            self.weights[missing] = FAINT * self.weights[observed].min() / (lengths / 2) ** banded.band.depth
        self.system = system_for(banded.band, self.weights)
        self.system.factorise(self.zeros)
        self.null, nu, _ = self.system.solve(self.weights * self.y, self.zeros, self.zeros)
        self.pull = self.weights * (self.y - self.null)
        self.loss = 0.5 * float(self.pull @ (self.y - self.null))
        self.signs: Vector | None = None
        self.rough_lam_max = float((np.abs(nu) / self.costs).max())

    @cached_property
    def lam_max(self) -> float:
        self.system.factorise(self.zeros)
        _, nu = self._refined(self.zeros, Pair(self.null), Pair(self.zeros))
        return float((np.abs(nu.high) / self.costs).max())

    def solve(self, lam: float) -> Proposal:
        self.iterations = 0
        if lam == 0:
            return Proposal(Pair(self.y.copy()), Pair(self.zeros.copy()), lam)
        limits = lam * self.costs
        start = self.zeros if lam > 0.9 * self.rough_lam_max else self.signs
        done = False
        if start is not None:
            done, signs, b, nu = self._active_set(start.copy(), limits, WARM_SOLVES)
        if not done:
            interior = InteriorPoint(self.system, self.pull, limits, self.loss)
            for precision, solves in ROUNDS:
                done, signs, b, nu = self._active_set(interior.signs(precision), limits, solves)
                if done:
                    break
            self.iterations += interior.steps
        self.signs = signs
        return Proposal(*self._refined(signs, Pair(self.null + b), Pair(nu)), lam)

    def _active_set(self, signs: Vector, limits: Vector, solves: int) -> tuple[bool, Vector, Vector, Vector]:
        """Whether the optimum was reached; and the signs, b and nu of the system that is left factorised."""
        softness, held, known = np.empty(len(signs)), np.empty(len(signs)), np.zeros(len(signs))
        seen: Counter[int] = Counter()
        careful = False
        for left in range(solves, 0, -1):
            _hold(signs, limits, softness, held)
            self.system.factorise(softness)
            b, nu, values = self.system.solve(self.pull, self.zeros, held)
            nu += held
            self.iterations += 1
            if left == 1:
                break
            if _drop(signs, values, known, careful):
                continue
            # Dropping many knots at once is quick, but can go round in circles. One at a time descends.
            key = hash(signs.tobytes())
            seen[key] += 1
            careful = careful or seen[key] > 1
            if seen[key] > 2 and (np.abs(nu) <= (1 + ROUGH_SLACK) * limits).all():
                return True, signs, b, nu
            known = values
            if not _add(signs, nu, limits):
                return True, signs, b, nu
        return False, signs, b, nu

    def _refined(self, signs: Vector, b: Pair, nu: Pair) -> tuple[Pair, Pair]:
        """Iterative refinement, with residuals in pairs of floats and under the true weights."""
        band, weights, held = self.banded.band, self.banded.weights, signs == 0
        noise = 8 * EPS * np.abs(self.weights * self.y).max()
        b = Pair(b.high, np.zeros(band.size))
        for _ in range(REFINEMENTS):
            pull = weights * (self.y - b.high - b.low) - band.transposed(nu)
            values, floor = -band.times(b) * held, 8 * EPS**2 * (np.abs(nu.high) * band.magnitude).max()
            if np.abs(pull).max() <= noise + floor and (np.abs(values) <= band.rounding(b)).all():
                break
            move, step, _ = self.system.solve(pull, values, self.zeros)
            b, nu = b.plus(move), nu.plus(step)
        return b, nu


@compiled
def _hold(signs: Vector, limits: Vector, softness: Vector, nu: Vector) -> None:
    """A knot's value is free, and its multiplier is at its limit."""
    for i in range(len(signs)):
        softness[i], nu[i] = (np.inf, signs[i] * limits[i]) if signs[i] else (0.0, 0.0)


@compiled
def _drop(signs: Vector, values: Vector, known: Vector, careful: bool) -> bool:
    """Drop the knots whose values have the wrong sign, if any do.

    If `careful`, drop the first to reach zero on the way from the `known` values, and move those that far.
    """
    first, length = -1, 2.0
    for i in range(len(signs)):
        if signs[i] * values[i] < 0:
            share = known[i] / (known[i] - values[i])
            if share < length:
                first = i
                length = share
            if not careful:
                signs[i] = 0
    if careful and first >= 0:
        for i in range(len(signs)):
            known[i] += length * (values[i] - known[i])
        signs[first] = known[first] = 0
    return first >= 0


@compiled
def _add(signs: Vector, nu: Vector, limits: Vector) -> bool:
    """Make a knot of the worst row in each run whose multipliers pass their limits, if any do."""
    added, worst, most = False, -1, 1 + SLACK
    for i in range(len(signs)):
        if abs(nu[i]) > most * limits[i]:
            worst, most = i, abs(nu[i]) / limits[i]
        ends = i + 1 == len(signs) or nu[i + 1] * np.sign(nu[i]) <= (1 + SLACK) * limits[i + 1]
        if worst >= 0 and ends:
            signs[worst] = np.sign(nu[worst])
            added, worst, most = True, -1, 1 + SLACK
    return added
