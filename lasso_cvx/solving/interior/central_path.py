"""Primal-dual Newton steps along the central path, and then onto the optimum's face.

Such steps are the same in any units, so with `Graded` they hold where linear terms tie columns whose
scales are many decades apart. A budget's multiplier is one more unknown, so degenerate budgets hold too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg as la

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.curves import Norms
from lasso_cvx.model.feasibility import feasible_point
from lasso_cvx.model.losses import Huber, Quantile
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.interior.blocks import RIGID, Balls, Block, Hinges, Move, Smooth, Tangent, reach
from lasso_cvx.solving.interior.graded import Graded
from lasso_cvx.solving.working_set import WorkingSet

MAX_WORK = 3e9  # rows × columns², so that a step takes a second or two
MAX_STEPS = 300


def interior_point(working: WorkingSet, strength: float, budget: bool) -> Points:
    """The optimum on these columns at a scaled lam or a positive budget, with a dual point."""
    (n, k), terms = working.design.shape, working.terms
    if (n + 2 * k + (0 if terms.rows is None else len(terms.rows.cost))) * (k + 20) ** 2 > MAX_WORK:
        raise SolveError("the interior-point method was not tried on a problem this large")
    try:
        point = _Path(working, strength, budget).follow()
        if not budget or point.lam[0] > 0:
            return point
        return (
            _Path(working, 0.0, False).follow()._replace(x=point.x, x0=point.x0)
        )  # slack: lam = 0 proves it
    except (ValueError, la.LinAlgError):  # SciPy's refusals of what is not finite, or singular
        raise SolveError("the interior-point method broke down") from None


class _Direction(NamedTuple):
    dz: Vector
    dlam: float
    moves: list[Move]

    @property
    def penalty(self) -> float:
        return sum(move.penalty for move in self.moves)


class _Path:
    """z is x, followed by x0 if there is an intercept."""

    def __init__(self, working: WorkingSet, strength: float, budget: bool) -> None:
        scaled, design, terms = working.scaled, working.design, working.terms
        self.scaled, self.terms, self.budget = scaled, terms, strength if budget else None
        self.k = k = design.shape[1]
        self.Z = np.column_stack([design.dense(), np.ones((design.shape[0], int(scaled.intercept)))])
        self.z = np.append(feasible_point(terms), [scaled.null_intercept] * scaled.intercept)
        self.unit = np.eye(k, len(self.z))
        # A column of zeros has no scale of its own, and rows may need it to move as far as any other.
        hold = np.where(scaled.columns.dead, scaled.factor / scaled.factor.max(), 1)[working.selector]
        self.hold = np.append(hold, [1.0] * scaled.intercept)
        self.lam = 0.0 if budget else strength
        mu = float(scaled.size(self._objective(self.z)))
        if budget:  # the smoothed penalty then starts within the budget
            self.lam = 8 * mu * (k + (0 if terms.rows is None else len(terms.rows.cost))) / strength
        self.slack, self.lag = strength / 2, 0.0
        self.length = np.append(terms.stretch(self.lam / mu), [1.0] * scaled.intercept)
        self.blocks = [self._loss(mu), self._hinges(mu), *(self._curves(mu) if self.lam > 0 else ())]

    def _loss(self, mu: float) -> Block:
        loss, y, w = self.scaled.loss, self.scaled.y, self.scaled.w
        if not isinstance(loss, Huber | Quantile):
            return Smooth(
                self.Z, lambda t, *_: Tangent(t, w * loss.derivative(t, y), w * loss.curvature(t, y))
            )
        low, high = loss.slopes(y)
        give = isinstance(loss, Huber) / w
        return Hinges(self.Z, y, np.array([high * w, -low * w]), 0.0, give, self.z, self.length, mu)

    def _hinges(self, mu: float) -> Hinges:
        """The kinks and the box, as rows of the identity, followed by the terms' rows."""
        terms, k, rows = self.terms, self.k, self.terms.rows
        matrix = np.vstack([self.unit, self.unit, *([] if rows is None else [rows.matrix @ self.unit])])
        parts = [(np.zeros(k), np.zeros(k), terms.kink), (*terms.bounds, np.full(k, np.inf))]
        parts += [] if rows is None else [(rows.lower, rows.upper, rows.cost)]
        lower, upper, cost = np.concatenate(parts, axis=1)
        hard, inf = np.isinf(cost), np.full_like(cost, np.inf)
        limit, cost = np.where(hard, np.inf, self.lam * cost), np.where(hard, 0, cost)
        both = (lower == upper) & (limit > 0)
        kinds = [(both, lower, limit, limit), (~both & hard, upper, inf, 0), (~both & hard, lower, 0, inf)]
        found = [np.flatnonzero(kind & np.isfinite(level)) for kind, level, _, _ in kinds]
        level, *limits = np.concatenate(
            [np.array(np.broadcast_arrays(*kind[1:]))[:, places] for kind, places in zip(kinds, found)],
            axis=1,
        )
        self.places = np.concatenate(found)
        return Hinges(
            matrix[self.places], level, np.array(limits), cost[self.places], 0.0, self.z, self.length, mu
        )

    def _curves(self, mu: float) -> list[Block]:
        ridge, curve, length = self.terms.ridge, self.terms.curve, self.length[: self.k]
        blocks: list[Block] = []
        if ridge is not None:
            blocks.append(
                Smooth(
                    self.unit, lambda t, _, lam: Tangent(t, lam * ridge * t, lam * ridge, ridge @ t**2 / 2)
                )
            )
        if isinstance(curve, Norms):
            blocks += [Balls(curve, self.unit, self.z, self.lam, mu)] if curve.covered.any() else []
        elif curve is not None:
            stretched = curve.scaled(length)

            def tangent(t: Vector, force: Vector, lam: float) -> Tangent:
                # The prox finds the nearest point of the graph, however steep that is.
                rho = mu * max(lam / first, 1e-6)
                point, slope, share, _ = stretched.prox(t + force / rho, lam, rho)
                curvature = share / np.maximum(1 - share / rho, 1e-15)
                return Tangent(point, slope, curvature, float(stretched.value(point)))

            first = self.lam
            blocks.append(Smooth(self.unit / length[:, None], tangent))
        return blocks

    def _objective(self, z: Vector) -> float:
        scaled = self.scaled
        penalty = self.lam * self.terms.value(z[: self.k]) if self.budget is None else 0
        return float(scaled.w @ scaled.loss.value(self.Z @ z, scaled.y) + penalty)

    def follow(self) -> Points:
        share, calm, late = 1.0, 0, 0
        for _ in range(MAX_STEPS):
            for block in self.blocks:
                block.linearise(self.z, self.lam)
            products = np.concatenate([block.products() for block in self.blocks])
            products = products if self.budget is None else np.append(products, self.lam * self.slack)
            least = 1e-15 * float(self.scaled.size(self._objective(self.z)))
            mean = products.mean() if len(products) else least
            mu = max(mean * (0.1 if share > 0.6 else 0.3 if share > 0.3 else 0.9), least)
            mu = max(mu, min(mean, 0.1 * self.lag / max(len(products), 1)))  # wait for the loss's own steps
            system = self._system(mu)
            if calm == 3 or late == 40:
                break
            direction = self._direction(system, mu)
            share, settled = self._advance(direction, mu)
            late += mean < 2 * least
            calm = calm + 1 if settled and late > 3 else 0
        last = self._direction(system, 0.0)
        self._balance(system)
        return self._answer(last, mu)

    def _balance(self, system: Graded) -> None:
        """Take the last step's rounding errors out of the forces, so that they cancel on every column."""
        ends = np.cumsum([len(block.matrix) for block in self.blocks])
        gradient = sum(block.force @ block.matrix for block in self.blocks)
        residuals = system.solve(gradient, np.zeros(ends[-1] + len(self.z)))[1]
        for block, residual in zip(self.blocks, np.split(residuals, ends)):
            block.force = block.force + block.root(residual)

    def _system(self, mu: float, tight: list | None = None) -> Graded:
        """The Newton system, with a light pull towards z for the directions that nothing else holds."""
        loss = self.blocks[0]
        slopes = np.sqrt((loss.force**2 + loss.shift(mu, 0.0) ** 2) @ (1 / self.scaled.w))
        damping = np.sqrt(mu + (1e-13 + 100 * self.scaled.blur) * slopes) * self.hold
        rows = [block.root(block.matrix) for block in self.blocks]
        return Graded(np.vstack([*rows, np.diag(damping), *(tight or [])]))

    def _direction(self, system: Graded, mu: float) -> _Direction:
        blocks, lam = self.blocks, self.lam
        offset = np.concatenate([*(block.root(block.miss) for block in blocks), 0 * self.z])
        ends = np.cumsum([len(self.z), *(len(block.matrix) for block in blocks)])

        def solved(dlam: float) -> Vector:
            gradient = sum((block.force + block.shift(mu, dlam)) @ block.matrix for block in blocks)
            return np.concatenate(system.solve(gradient, offset))

        def direction(dlam: float, solution: Vector) -> _Direction:
            dz, *residuals = np.split(solution, ends)
            parts = zip(blocks, residuals)
            return _Direction(
                dz, dlam, [b.move(b.shift(mu, dlam) + b.root(r), dz, mu, dlam) for b, r in parts]
            )

        near = solved(0.0)
        if self.budget is None:
            return direction(0.0, near)
        # The step and its penalty are linear in dlam, and so is the slack that lam * slack = mu asks for.
        far = solved(lam)
        here, there = direction(0.0, near).penalty, direction(lam, far).penalty
        share = (here + mu / lam - self.budget) / (self.slack + max(here - there, 0))
        return direction(share * lam, near + share * (far - near))

    def _advance(self, direction: _Direction, mu: float) -> tuple[float, bool]:
        """Take as much of the step as the boundaries and the loss's model allow."""
        dz, dlam, moves = direction
        most = min(move.reach for move in moves)
        if self.budget is not None:
            dslack = (mu - self.slack * dlam) / self.lam - self.slack
            most = min(most, reach(np.array([0.7 * self.lam, self.slack]), np.array([dlam, dslack])))
        share, loss, error = min(1.0, 0.97 * most), self.blocks[0], 0.0
        while isinstance(loss, Smooth) and not self.scaled.quadratic and share > 1e-12:
            true = self.scaled.w * self.scaled.loss.derivative(self.Z @ (self.z + share * dz), self.scaled.y)
            miss = np.abs(true - loss.force - share * moves[0].changes[0])
            self.lag = float(miss @ np.abs(self.Z @ (share * dz)))
            error = miss.sum() / (
                np.abs(loss.force).sum() + np.abs(share * moves[0].changes[0]).sum() + 1e-13
            )
            if error <= 0.3:
                break
            share /= 2
        self.z = self.z + share * dz
        if self.budget is not None:
            self.lam, self.slack = self.lam + share * dlam, self.slack + share * dslack
        for block, move in zip(self.blocks, moves):
            block.advance(move, share)
        return share, share == 1 and error < 1e-9 and bool(
            (np.abs(dz) <= 1e-7 * (np.abs(self.z) + self.length)).all()
        )

    def _answer(self, last: _Direction, mu: float) -> Points:
        """The dual point as it is, and the primal one moved onto its face, unless that makes it worse."""
        k, hinges, rows = self.k, self.blocks[1], self.terms.rows
        tight = [block.tight(move) for block, move in zip(self.blocks, last.moves)]
        face = np.vstack([block.matrix[mask] for block, mask in zip(self.blocks, tight)])
        level = np.concatenate(
            [getattr(b, "level", 0 * b.force)[mask] for b, mask in zip(self.blocks, tight)]
        )
        system, z = self._system(mu, [RIGID * face]), self.z + last.dz
        free = np.zeros(sum(len(block.matrix) for block in self.blocks) + len(z))
        for _ in range(2):
            move = system.solve(0 * z, np.append(free, RIGID * (face @ z - level)))[0]
            z = np.where(np.abs(z + move) <= 1e-13 * np.abs(move), 0, z + move)
        for row, value in zip(face, level):
            if np.count_nonzero(row) == 1:
                z[row != 0] = value / row.sum()
        candidates = [np.append(np.clip(point[:k], *self.terms.bounds), point[k:]) for point in (z, self.z)]
        z = candidates[bool(not self._excess(candidates[0]) <= self._excess(candidates[1]) + 1e3 * mu)]
        nu = None if rows is None else np.bincount(self.places, hinges.force, 2 * k + len(rows.cost))[2 * k :]
        slack = self.budget is not None and self.lam + last.dlam < 0.3 * self.lam
        return Points.one(
            z[:k], z[k:].sum(), 0.0 if slack else self.lam, self.blocks[0].force / self.scaled.w, nu
        )

    def _excess(self, z: Vector) -> float:
        """The objective, with a charge for missing a constraint or the budget."""
        x, objective = z[: self.k], self._objective(z)
        over = 0 if self.budget is None else max(self.terms.value(x) / self.budget - 1 - 1e-13, 0)
        size = float(self.scaled.size(objective))
        return objective + size * (self.terms.breach(x[None], np.array([self.lam / size]))[0] + over)
