"""Refinement of any problem with numeric terms: proximal Newton steps inside an augmented Lagrangian."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.design import Design
from lasso_cvx.model.losses import Huber
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines import envelopes
from lasso_cvx.solving.engines.active_set import MAX_COLUMNS, kernel_table
from lasso_cvx.solving.engines.envelopes import Envelope
from lasso_cvx.solving.engines.hessian import Locals, LossHessian
from lasso_cvx.solving.engines.kernels import LINEAR, LOWER, SHIFT

MAX_STEPS = 600


class AugmentedLagrangian:
    """Solves the problem on some columns. It keeps the loss's Hessian while that makes fast progress."""

    def __init__(self, scaled: Scaled, design: Design, regulariser: Regulariser) -> None:
        self.scaled, self.design, self.regulariser = scaled, design, regulariser
        self.curvature: LossHessian | None = None
        self.steps = 0  # taken so far, by all solves
        self.inexact = False  # whether answers serve only to choose columns
        n, k = design.shape
        dense_answer = (
            regulariser.curve is not None
            or regulariser.couples
            or (regulariser.ridge is not None and not regulariser.l1.any())
        )
        wide = k > (800 if regulariser.couples else 400) and (k > 2 * n or design.sparse)
        self.linear_system = wide and (dense_answer or (k > MAX_COLUMNS and regulariser.ridge is not None))

    def solve(self, lam: float, start: Points, external: bool = False) -> Points:
        """The optimum for lam, with a dual point. A `external` start is another solver's answer."""
        return _Run(self, lam, start, external).finish()


class _Progress(NamedTuple):
    length: float  # of the step that was taken
    mismatch: float  # between the slopes that the model foresaw and the true ones, beyond rounding
    size: float  # of the loss's slopes
    settled: bool  # whether the step was so short that the dual point balances to rounding error
    updates: list[tuple[Envelope, Vector, Any]]  # each envelope's next multiplier, and its rounding error


class _Run:
    """One solve. The dual point is the slopes after the last step, by the model that gave that step.

    Those balance the columns to rounding error however inexact the Hessian, so the gap is of second order.
    """

    def __init__(self, newton: AugmentedLagrangian, lam: float, start: Points, external: bool) -> None:
        self.newton, self.lam, self.external, self.damping = newton, lam, external, 0.0
        self.scaled, self.design, self.regulariser = scaled, design, regulariser = (
            newton.scaled,
            newton.design,
            newton.regulariser,
        )
        self.x, self.x0 = np.clip(start.x[0], *regulariser.bounds), float(start.x0[0])
        self.eta = design.times(self.x) + self.x0
        self.ridge = 0.0 if regulariser.ridge is None else lam * regulariser.ridge
        self.separable = Regulariser(0 * regulariser.l1) if newton.linear_system else regulariser
        self.dual_scale = min(scaled.loss.delta, 1.0) if isinstance(scaled.loss, Huber) else 1.0
        rho = self.dual_scale * (1e3 if external else 10.0 if start.u is not None else 1.0)
        u, nu = (None if part is None else part[0] for part in (start.u, start.nu))
        self.loss = envelopes.of_loss(scaled, u, rho) if envelopes.is_non_smooth(scaled.loss) else None
        self.u = self.loss.multiplier if self.loss else scaled.loss.derivative(self.eta, scaled.y)
        self.envelopes = (
            []
            if regulariser.linear is None
            else [envelopes.of_linear(regulariser.linear, lam, nu, rho, self.dual_scale)]
        )
        curved, separable_envelope = (
            regulariser.curve is not None and lam > 0,
            newton.linear_system and (regulariser.box or regulariser.l1.any()),
        )
        if curved or separable_envelope:
            correlation = -design.transposed(scaled.w * self.u) - self.ridge * self.x
            correlation -= sum(envelope.back(envelope.multiplier) for envelope in self.envelopes)
            self.envelopes += [envelopes.of_prox_term(regulariser, lam, correlation, rho)] if curved else []
            self.envelopes += (
                [envelopes.of_separable(regulariser, lam, correlation, rho)] if separable_envelope else []
            )

    def finish(self) -> Points:
        previous, stalls, stale = np.inf, 0.0, self.external or self.newton.curvature is None
        for _ in range(MAX_STEPS):
            self.newton.steps += 1
            length, mismatch, size, settled, updates = self._step(stale)
            moved = max((e.energy(new - e.multiplier, rounding) for e, new, rounding in updates), default=0.0)
            stale = bool(updates) or length < 1 or mismatch > 0.1 * previous or self.design.shape[1] < 20
            if length == 1 and mismatch <= 0.2 * moved + 1e-12 * size + 2e-17:
                near = all(e.energy(new - e.multiplier, 1e3 * rounding) == 0 for e, new, rounding in updates)
                for envelope, multiplier, rounding in updates:
                    envelope.update(multiplier, rounding, self.dual_scale)
                    if near and not settled and np.min(envelope.rho) > 10 * self.dual_scale:
                        envelope.rho = envelope.rho / 10  # a flat direction remains, which stiffness hides
                if moved == 0 and settled:
                    break
                stalls += near * (1 if settled else 0.2)
            stalls += 0.2 * (length < 1e-9)
            previous = mismatch if length == 1 else np.inf
            if stalls > 5 or not np.isfinite(mismatch) or (size < 1e-19 and not updates):
                break
        return self._answer()

    def _slopes(self, eta: Vector) -> Vector:
        return self.loss.at(eta).slope if self.loss else self.scaled.loss.derivative(eta, self.scaled.y)

    def _curvature(self, stale: bool) -> LossHessian:
        scaled, newton = self.scaled, self.newton
        if stale or self.loss or newton.curvature is None:
            own = self.loss.at(self.eta).diagonal if self.loss else scaled.loss.curvature(self.eta, scaled.y)
            if newton.curvature is None or not np.array_equal(own, newton.curvature.curvature):
                newton.curvature = LossHessian(self.design, own, scaled)
        return newton.curvature

    def _least_damping(self, model: LossHessian, locals_: Locals, size: float) -> float:
        """Enough to keep the factor definite, where envelopes or a flat loss may make the model singular."""
        rows = [local.diagonal.max(initial=0) for envelope, local in locals_ if envelope.linear]
        largest = min(max([model.weights.sum(), size, *rows]), envelopes.LARGE_RHO * self.dual_scale)
        if self.newton.linear_system:
            return 1e-11 * largest
        return 1e-14 * largest if self.envelopes or self.loss or isinstance(self.scaled.loss, Huber) else 0.0

    def _step(self, stale: bool) -> _Progress:
        w, x, lam, pieces = self.scaled.w, self.x, self.lam, self.envelopes
        u, model = self._slopes(self.eta), self._curvature(stale)
        values = [envelope.value(x) for envelope in pieces]
        locals_ = [(envelope, envelope.at(value)) for envelope, value in zip(pieces, values)]
        total, size = float(w @ u), float(np.sqrt(w @ (u * u)))
        gradient = self.design.transposed(w * u) + self.ridge * x
        for envelope, local in locals_:
            gradient += envelope.back(local.slope)

        table = kernel_table(self.separable, gradient - total * model.means, x)
        damping = max(self.damping, self._least_damping(model, locals_, size))
        table[SHIFT] = self.ridge + damping
        if self.newton.linear_system:
            d = model.linear_step(table[LINEAR], table[SHIFT], locals_)
        else:
            d = model.step(table, lam, size, locals_, 2 * self.external)
        if not np.isfinite(d).all():
            raise SolveError("the refinement broke down")
        d0 = float(-total / model.total - model.means @ d)
        change, moves = self.design.times(d) + d0, [envelope.value(d) for envelope in pieces]
        self.u, self.external = u + model.curvature * change, False

        # The slope of the objective along the step, with the kinks replaced by their chord.
        target = x + d
        chord = lam * self.separable.l1 @ np.where(x * target > 0, np.sign(x) * d, np.abs(target) - np.abs(x))
        first, directions, ridged = gradient @ d + total * d0 + chord, [*moves, w * change], self.ridge * d

        def slopes(length: float) -> list[Vector]:
            found = [e.at(value + length * move).slope for e, value, move in zip(pieces, values, moves)]
            return [*found, self._slopes(self.eta + length * change)]

        def slope(length: float, found: list[Vector] | None = None) -> float:
            along = sum(s @ direction for s, direction in zip(found or slopes(length), directions))
            return float(np.fmin(along + (x + length * d) @ ridged + chord, 1e100))

        scale, found = max(float(np.abs(x).max(initial=0)), abs(self.x0), 1.0), slopes(1.0)
        updates = [
            (e, e.advanced(local, m), e.rounding(x, scale, size)) for (e, local), m in zip(locals_, moves)
        ]
        updates += [(self.loss, self.u, self.loss.rounding(x, 4 * scale, size))] if self.loss else []
        residuals = [e.energy(true - new, 4 * rounding) for (e, new, rounding), true in zip(updates, found)]
        if not self.loss:
            residual = np.sqrt(w @ np.minimum((found[-1] - self.u) ** 2, 1e200))
            residuals.append(float(np.maximum(residual - 8 * EPS * scale * model.weights.sum(), 0)))
        mismatch = float(np.max(residuals))
        short = np.abs(d).max(initial=abs(d0)) <= 1e-6 * scale
        length = 1.0 if mismatch == 0 and short else _search(slope, first, slope(1.0, found), float(short))

        # Where the model is flat its step is far too long. Damping keeps the next near the length taken.
        bend = abs(first) / max(d @ d, 1e-300)
        self.damping = max(damping, min(0.1 * bend / max(length, 1e-6), size)) if length < 0.02 else damping
        self.damping *= 0.03 if length == 1 else 0.5 if length > 0.2 else 1
        self.x, self.x0, self.eta = x + length * d, self.x0 + length * d0, self.eta + length * change
        if self.separable.box is not None:
            for side, limit in zip(self.separable.box, table[LOWER:]):
                np.copyto(self.x, side, where=length * d == limit)
            self.x = np.clip(self.x, *self.separable.box)
        settled = np.abs(d).max(initial=0) * max(damping, EPS) <= EPS * size + 1e-25
        return _Progress(length, mismatch, size, bool(settled), updates)

    def _answer(self) -> Points:
        x = self.x
        stuck = (
            (x == 0) & (self.separable.l1 > 0)
            | (x == self.regulariser.bounds[0])
            | (x == self.regulariser.bounds[1])
        )
        for envelope in self.envelopes:
            if envelope.linear is None:  # the prox has the exact zeros
                x = np.where(stuck, x, envelope.at(self.x).point)
                stuck = stuck | (x == 0)
        nu = self.envelopes[0].multiplier if self.regulariser.linear is not None else None
        return Points.one(x, self.x0, self.lam, self.u, nu)


def _search(slope: Callable[[float], float], first: float, last: float, unsure: float) -> float:
    """How much of a step to take, from the slopes alone, which keep their precision near the optimum.

    `unsure` is the share to take where rounding hides whether the step descends.
    """
    if not first < 0:
        return 1.0 if last <= 0 else unsure
    if last <= -1e-3 * first or last + slope(0.5) < 0.2 * first * (last > -0.3 * first):
        return 1.0
    if not slope(0.0) < 0.02 * first:
        return unsure

    def flattened(length: float) -> float:
        value = slope(length)
        return value * (abs(value) > -0.01 * first)  # near enough to the minimum to stop

    return min(float(scipy.optimize.brentq(flattened, 0.0, 1.0, xtol=1e-25, rtol=1e-12, disp=False)), 1 - EPS)
