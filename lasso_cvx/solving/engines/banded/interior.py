"""Where the knots are, by a primal-dual interior point (Kim et al., 2009) with Mehrotra's corrector.

Each row's value is split as up - down. The central path has up * (limit - nu) = down * (limit + nu) = mu.
"""

from __future__ import annotations

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.solving.engines.banded.systems import BandedLu, Riccati

MAX_STEPS = 100
TO_BOUNDARY = 0.99  # the share of the longest step that is taken
UP, DOWN, ABOVE, BELOW = range(4)  # rows of a point: the two parts, limit - nu and limit + nu


class InteriorPoint:
    """It starts at nu = 0, with a gap equal to the loss of the fit with no knots."""

    def __init__(self, system: Riccati | BandedLu, pull: Vector, limits: Vector, loss: float) -> None:
        self.system, self.pull, self.limits, self.loss = system, pull, limits, loss
        self.mu = loss / len(limits)
        self.point = np.array([self.mu / limits, self.mu / limits, limits, limits])
        self.nu, self.softness = np.zeros(len(limits)), 2 * self.point[UP] / limits
        self.steps = 0

    def knots(self, precision: float) -> Vector:
        """Go on to this relative gap, and return the rows' values, with zeros away from the knots."""
        system, point, nu, rows = self.system, self.point, self.nu, len(self.nu)
        zeros, values, moves = np.zeros(rows), np.empty(rows), np.empty((2, rows))
        while True:
            system.factorise(self.softness)
            b, step, _ = system.solve(self.pull, zeros, nu)
            objective = abs(self.loss - 0.5 * float(b @ self.pull))  # as at the optimum
            if (
                not 2 * rows * self.mu > precision * max(objective, 1e-12 * self.loss)
                or self.steps >= MAX_STEPS
            ):
                # The part that the predictor keeps more than half of is not heading for zero (Tapia).
                return point[UP] * (step > 0.5 * point[ABOVE]) - point[DOWN] * (-step > 0.5 * point[BELOW])
            _correct(point, step, self.mu, moves, values)
            _, step, _ = system.solve(self.pull, values, nu)
            self.mu = _advance(point, step, moves, nu, self.softness)
            self.steps += 1


@compiled
def _correct(point: Vector, step: Vector, mu: float, aims: Vector, values: Vector) -> None:
    """From the predictor's step: what each part would become if nu stood still, and their difference."""
    up, down, above, below = point[UP], point[DOWN], point[ABOVE], point[BELOW]
    rise, fall, most, cross = aims[UP], aims[DOWN], 1.0, 0.0
    for i in range(len(step)):
        rise[i], fall[i] = step[i] / above[i], -step[i] / below[i]
        cross += step[i] * (up[i] * (1 - rise[i]) - down[i] * (1 - fall[i]))
    for i in range(len(step)):
        most = max(most, max(rise[i], fall[i]), 1 - min(rise[i], fall[i]))
    length = 1 / most
    predicted = (1 - length) * mu + length**2 * cross / (2 * len(step))
    aim = mu * min(max(predicted / mu, 0.0), 1.0) ** 3
    for i in range(len(step)):
        rise[i] = aim / above[i] - length * up[i] * rise[i] * (1 - rise[i])
        fall[i] = aim / below[i] - length * down[i] * fall[i] * (1 - fall[i])
        values[i] = rise[i] - fall[i]


@compiled
def _advance(point: Vector, step: Vector, aims: Vector, nu: Vector, softness: Vector) -> float:
    """Take the corrected step as far as is safe, and return the new mu."""
    up, down, above, below = point[UP], point[DOWN], point[ABOVE], point[BELOW]
    rise, fall, most, total = aims[UP], aims[DOWN], TO_BOUNDARY, 0.0
    for i in range(len(step)):
        closer_above, closer_below = step[i] / above[i], -step[i] / below[i]
        rise[i] = rise[i] / up[i] + closer_above - 1
        fall[i] = fall[i] / down[i] + closer_below - 1
        softness[i] = max(max(closer_above, closer_below), -min(rise[i], fall[i]))
    for i in range(len(step)):
        most = max(most, softness[i])
    length = TO_BOUNDARY / most
    for i in range(len(step)):
        up[i] *= 1 + length * rise[i]
        down[i] *= 1 + length * fall[i]
        above[i] -= length * step[i]
        below[i] += length * step[i]
    for i in range(len(step)):
        nu[i] += length * step[i]
        softness[i] = up[i] / above[i] + down[i] / below[i]
        total += up[i] * above[i] + down[i] * below[i]
    return total / (2 * len(step))
