"""Refinement of any problem with numeric terms: proximal Newton steps inside an augmented Lagrangian."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.curves import Proximal
from lasso_cvx.model.design import Design
from lasso_cvx.model.losses import Huber
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Terms
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import envelopes
from lasso_cvx.solving.active_set import MAX_COLUMNS, kernel_terms
from lasso_cvx.solving.envelopes import Envelope
from lasso_cvx.solving.kernels import LOWER, SHIFT, UPPER
from lasso_cvx.solving.steps import Curvature

MAX_STEPS = 600


class Newton:
    """Solves the problem on some columns. It keeps the loss's Hessian while that still makes fast progress."""

    def __init__(self, scaled: Scaled, design: Design, terms: Terms) -> None:
        self.scaled, self.design, self.terms = scaled, design, terms
        self.curvature: Curvature | None = None
        n, k = design.shape
        dense_answer = (
            terms.curve is not None or terms.couples or (terms.ridge is not None and not terms.kink.any())
        )
        wide = k > 800 and (k > 2 * n or design.sparse)
        self.linear = wide and (dense_answer or (k > MAX_COLUMNS and terms.ridge is not None))

    def solve(self, lam: float, start: Points, rough: bool = False) -> Points:
        """The optimum for lam, with a dual point. A `rough` start is another solver's answer."""
        return _Run(self, lam, start, rough).finish()


class _Run:
    """One solve. The dual point is the slopes after the last step by the model that gave that step.

    Those balance the columns to rounding error however inexact the Hessian, so the gap is of second order.
    """

    def __init__(self, newton: Newton, lam: float, start: Points, rough: bool) -> None:
        self.newton, self.lam, self.rough = newton, lam, rough
        self.scaled, self.design, self.terms = scaled, design, terms = (
            newton.scaled,
            newton.design,
            newton.terms,
        )
        self.x = start.x[0] if terms.box is None else np.clip(start.x[0], *terms.box)
        self.x0 = float(start.x0[0])
        self.eta = design.times(self.x) + self.x0
        self.ridge = 0.0 if terms.ridge is None else lam * terms.ridge
        self.loss = envelopes.sharp_loss(scaled, None if start.u is None else start.u[0])
        self.u = self.loss.multiplier if self.loss else scaled.loss.derivative(self.eta, scaled.y)
        self.envelopes: list[Envelope] = []
        if terms.rows is not None:
            self.envelopes.append(
                envelopes.of_rows(terms.rows, lam, None if start.nu is None else start.nu[0])
            )
        curved, kinked = (
            terms.curve is not None and lam > 0,
            newton.linear and (terms.box or terms.kink.any()),
        )
        if curved or kinked:
            pull = -design.transposed(scaled.w * self.u) - self.ridge * self.x
            pull -= sum(envelope.back(envelope.multiplier) for envelope in self.envelopes)
            self.envelopes += [envelopes.of_curve(terms, lam, pull)] if curved else []
            self.envelopes += [envelopes.of_kinks(terms, lam, pull)] if kinked else []
        self.kinks = Terms(0 * terms.kink) if newton.linear else terms
        self.force = min(scaled.loss.delta, 1.0) if isinstance(scaled.loss, Huber) else 1.0
        self.rho = self.force * (1e3 if rough else 10.0 if start.u is not None else 1.0)
        self.damping = 0.0
        self.smoothed = bool(self.loss or self.envelopes)

    def finish(self) -> Points:
        previous, stalls, stale = np.inf, 0.0, self.rough or self.newton.curvature is None
        for _ in range(MAX_STEPS):
            share, mismatch, moved, size = self._step(stale)
            if not np.isfinite(mismatch):
                break
            scale = max(float(np.abs(self.x).max(initial=0)), abs(self.x0), 1.0)
            enough = 1e-12 * size + 8 * EPS * scale * (self.rho if self.smoothed else 1)
            stale = self.smoothed or share < 1 or mismatch > 0.1 * previous or self.design.shape[1] < 20
            if share < 1 or (self.smoothed and mismatch > 0.2 * self.rho * moved + enough):
                stalls = stalls + 0.2 if share < 1e-9 else stalls
                previous = previous if self.smoothed else np.inf
            elif self.smoothed:
                for envelope, multiplier in self.multipliers:
                    envelope.multiplier = multiplier
                if moved <= 2 * EPS * scale and mismatch <= enough and self.settled:
                    break
                stalls += moved < 1e-13 * scale and moved > 0.5 * previous and self.settled
                if (
                    moved > 1e-12 * scale
                    and moved > (0.003 if self.rho < 1e5 * self.force else 0.3) * previous
                ):
                    self.rho = min(10 * self.rho, 1e13)
                previous = moved
            elif mismatch <= enough and self.settled:
                break
            else:
                stalls += mismatch <= enough and mismatch > 0.5 * previous
                previous = mismatch
            if stalls > 4:
                break
        return self._answer()

    def _slopes(self, eta: Vector) -> Vector:
        return (
            self.loss.at(eta, self.rho).slope
            if self.loss
            else self.scaled.loss.derivative(eta, self.scaled.y)
        )

    def _curvature(self, stale: bool) -> Curvature:
        scaled, newton = self.scaled, self.newton
        if stale or newton.curvature is None:
            own = (
                self.loss.at(self.eta, self.rho).diagonal
                if self.loss
                else scaled.loss.curvature(self.eta, scaled.y)
            )
            if newton.curvature is None or not np.array_equal(own, newton.curvature.curvature):
                newton.curvature = Curvature(self.design, own, scaled)
        return newton.curvature

    def _step(self, stale: bool) -> tuple[float, float, float, float]:
        """Take a step. Return its share, the model's error, how far constraints are off, and the slopes' size."""
        w, x, lam, rho = self.scaled.w, self.x, self.lam, self.rho
        u, model = self._slopes(self.eta), self._curvature(stale or bool(self.loss))
        values = [envelope.value(x) for envelope in self.envelopes]
        locals_ = [(envelope, envelope.at(value, rho)) for envelope, value in zip(self.envelopes, values)]
        total, size = float(w @ u), float(np.sqrt(w @ (u * u)))
        gradient = self.design.transposed(w * u) + self.ridge * x
        for envelope, local in locals_:
            gradient += envelope.back(local.slope)

        table = kernel_terms(self.kinks, gradient - total * model.means, x)
        flat = self.smoothed or self.newton.linear or isinstance(self.scaled.loss, Huber)
        least = (1e-11 if self.newton.linear else 1e-14) * (
            rho if self.loss or self.terms.rows else self.force
        )
        damping = max(self.damping, least) if flat else self.damping
        table[SHIFT] = self.ridge + damping
        if self.newton.linear:
            d = model.linear_step(table[0], table[SHIFT], locals_)
        else:
            d = model.step(table, lam, size, locals_, 2 * self.rough)
        self.rough = False
        d0 = -total / model.total - model.means @ d
        change, moves = self.design.times(d) + d0, [envelope.value(d) for envelope in self.envelopes]
        self.u = u + model.curvature * change
        self.multipliers = [(e, e.advanced(local, move)) for (e, local), move in zip(locals_, moves)]
        self.multipliers += [(self.loss, self.u)] if self.loss else []
        self.settled = np.abs(d).max(initial=0) * max(damping, EPS) <= EPS * size + 1e-22

        # The slope of the objective along the step, with the kinks replaced by their chord.
        target = x + d
        chord = lam * self.kinks.kink @ np.where(x * target > 0, np.sign(x) * d, np.abs(target) - np.abs(x))
        weighted, ridged = w * change, self.ridge * d

        def slopes(share: float) -> list[Vector]:
            found = [
                e.at(value + share * move, rho).slope for e, value, move in zip(self.envelopes, values, moves)
            ]
            return [*found, self._slopes(self.eta + share * change)]

        def slope(share: float, found: list[Vector] | None = None) -> float:
            along = sum(s @ move for s, move in zip(found or slopes(share), [*moves, weighted]))
            return float(np.fmin(along + (x + share * d) @ ridged + chord, 1e100))

        found = slopes(1.0)
        misses = [
            np.abs(s - predicted).max(initial=0) for s, (_, predicted) in zip(found[:-1], self.multipliers)
        ]
        mismatch = max([float(np.sqrt(w @ np.minimum((found[-1] - self.u) ** 2, 1e200))), *misses])
        noise = 8 * EPS * (rho if self.smoothed else 1) * max(np.abs(x).max(initial=0), 1)
        share = (
            1.0 if mismatch <= noise else _search(slope, gradient @ d + total * d0 + chord, slope(1.0, found))
        )
        # Where the model is flat its step is far too long. Damping keeps the next near the length taken.
        bend = -(gradient @ d + total * d0 + chord) / max(d @ d, 1e-300)
        self.damping = max(damping, min(0.1 * bend / max(share, 1e-6), size)) if share < 0.02 else damping
        self.damping *= 0.03 if share == 1 else 0.5 if share > 0.2 else 1
        if share == 1 and self.kinks.box is not None:
            target = np.where(
                d == table[LOWER], self.kinks.box[0], np.where(d == table[UPPER], self.kinks.box[1], target)
            )
        self.x, self.x0 = target if share == 1 else x + share * d, self.x0 + share * d0
        if self.kinks.box is not None:
            self.x = np.clip(self.x, *self.kinks.box)
        self.eta = self.eta + share * change
        moved = max(
            (np.abs(new - e.multiplier).max(initial=0) / rho for e, new in self.multipliers), default=0.0
        )
        return share, mismatch, moved, size

    def _answer(self) -> Points:
        x = self.x
        stuck = (x == 0) & (self.kinks.kink > 0) | (x == self.terms.bounds[0]) | (x == self.terms.bounds[1])
        for envelope in self.envelopes:
            if envelope.rows is None:  # the prox has the exact zeros
                local: Proximal = envelope.at(self.x, self.rho)
                x = np.where(stuck, x, local.point)
                stuck = stuck | (x == 0)
        nu = self.envelopes[0].multiplier if self.terms.rows is not None else None
        return Points.one(x, self.x0, self.lam, self.u, nu)


def _search(slope: Callable[[float], float], first: float, last: float) -> float:
    """How much of a step to take, from the slopes alone, which keep their precision near the optimum."""
    if first >= 0 or last <= -1e-3 * first or last + slope(0.5) < 0.2 * first * (last > -0.3 * first):
        return 1.0
    if not slope(0.0) < 0:
        return 1.0
    return min(float(brentq(slope, 0.0, 1.0, xtol=1e-15, rtol=1e-9, disp=False)), 1 - EPS)
