"""The terms of a problem as blocks of rows t = matrix @ z - level, each with a force: its slope in t.

A block linearises its own optimality conditions, with complementary products at mu, as

    change of force = shift(mu, change of lam) + root(root(change of t + miss)).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Mask, Matrix, Vector

RIGID = 1e60  # the root of an equality's stiffness
_SIDES = np.array([[1.0], [-1.0]])


class Move(NamedTuple):
    """The change of a block's state, the share of it that reaches a boundary, and the penalty after it."""

    changes: tuple[Vector, ...]
    max_step: float
    penalty: float


class Block:
    """`residual` is how far t is from the value that the block's own state stands for."""

    matrix: Matrix
    level: Any = 0.0
    dual: Vector
    root_weight: Vector
    residual: Vector

    def linearise(self, z: Vector, lam: float) -> None:
        """Set the force, the stiffness and the miss."""
        raise NotImplementedError

    def shift(self, mu: float, dlam: float) -> Vector:
        """The change of force if t stays where the state has it."""
        raise NotImplementedError

    def move(self, ddual: Vector, dz: Vector, mu: float, dlam: float) -> Move:
        """What a step does to the state. The first change is that of the force, or of its direction."""
        raise NotImplementedError

    def advance(self, move: Move, length: float) -> None:
        raise NotImplementedError

    def root(self, values: Matrix) -> Matrix:
        """Multiply by the square root of the force's derivative in t."""
        return (self.root_weight * values.T).T

    def products(self) -> Vector:
        """What mu is the target for."""
        return np.zeros(0)

    def tight(self, move: Move) -> Mask:
        """The rows whose t is 0 at the optimum, as told by the move that aims at mu = 0."""
        return np.zeros(len(self.dual), bool)

    def _unexplained(self, z: Vector, explained: Vector) -> Vector:
        residual = self.matrix @ z - self.level - explained
        noise = 8 * EPS * (abs(self.matrix) @ np.abs(z) + np.abs(self.level) + np.abs(explained))
        return np.where(np.abs(residual) > noise, residual, 0)


def max_step(values: Any, changes: Any) -> float:
    """The multiple of the changes at which the first of these positive values is zero."""
    return float(np.min(np.where(changes < 0, -values / changes, np.inf), initial=np.inf))


class Hinges(Block):
    """The greatest force * t - give * force^2 / 2, for a force within `limits`, which may be infinite.

    That is a kink, a bound, an equality, or a row of quantile or Huber loss. The limits are an upper and a
    lower, both as sizes; a penalty's are lam * cost. `room` is what the force has left of them, `excess` is
    t's two parts, and their products go to zero. `length` is the distance over which t matters.
    """

    def __init__(
        self, matrix: Matrix, level: Vector, limits: Vector, cost: Any, give: Any, z: Vector, length: Vector,
        mu: float,
    ) -> None:  # fmt: skip
        self.matrix, self.level, self.cost, self.give = matrix, level, cost, give
        self._length, self._limits, self._finite = abs(matrix) @ length + 1e-100, limits, limits < np.inf
        t, self._bound = _SIDES * (matrix @ z - level), self._finite.sum(0) == 1
        slack = np.maximum(t, self._length)
        self.dual = np.where(self._bound, -(_SIDES * self._finite * mu / slack).sum(0), 0)
        self.room = limits - _SIDES * self.dual
        self.excess = np.where(self._bound, slack, np.maximum(t, 0) + mu / self.room.min(0)) * self._finite

    def linearise(self, z: Vector, lam: float) -> None:
        limits = np.where(self.cost > 0, lam * self.cost, self._limits)
        self.dual = np.clip(self.dual, -limits[1], limits[0])
        self.root_weight = (self.give + (self.excess / self.room).sum(0) + RIGID**-2) ** -0.5
        self.residual = self._unexplained(z, self.excess[0] - self.excess[1] + self.give * self.dual)
        # Where bounds leave no interior, closing their miss faster than mu falls would blow the forces up.
        self.residual[self._bound] *= 0.9

    def _rise(self, mu: float, droom: Any) -> Vector:
        return (mu - self.excess * droom) / self.room - self.excess

    def shift(self, mu: float, dlam: float) -> Vector:
        rise = self._rise(mu, self.cost * dlam)
        return self.root_weight**2 * (rise[1] - rise[0])

    def move(self, ddual: Vector, dz: Vector, mu: float, dlam: float) -> Move:
        droom = self.cost * dlam - _SIDES * ddual
        rise = self._rise(mu, droom)
        # A force at its limit leaves the change of its room to rounding, so that is taken from t instead.
        spent = (self.room < 1e-3 * self.room[::-1]) & self._finite[::-1]
        rise = np.where(
            spent, rise[::-1] + _SIDES * (self.matrix @ dz + self.residual - self.give * ddual), rise
        )
        droom = np.where(spent, (mu - self.room * (self.excess + rise)) / self.excess, droom)
        most = min(max_step(self.room, droom), max_step(self.excess, rise))
        return Move((ddual, droom, rise), most, float((self.cost * (self.excess + rise)).sum()))

    def advance(self, move: Move, length: float) -> None:
        for state, change in zip((self.dual, self.room, self.excess), move.changes):
            state += length * change

    def products(self) -> Vector:
        return self.excess[self._finite] * self.room[self._finite]

    def tight(self, move: Move) -> Mask:
        before, after = (np.abs(a[0] - a[1]) for a in (self.excess, self.excess + move.changes[2]))
        return (after <= np.maximum(0.6 * before, 1e-14 * self._length)) & (self.give == 0)


class Balls(Block):
    """The norms of groups: force = lam * v and t = size * v, where `room` = (1 - |v|^2) / 2 or size is 0."""

    def __init__(self, a: Vector, group: Indices, identity: Vector, z: Vector, lam: float, mu: float) -> None:
        self.matrix = (a[:, None] * identity)[a > 0]
        self._group = np.unique(group[a > 0], return_inverse=True)[1]
        t = self.matrix @ z
        self.size = 2 * np.sqrt(self._sums(t * t)) + 2 * mu / lam
        self.v = t / self.size[self._group]
        self.dual, self.room = lam * self.v, (1 - self._sums(self.v**2)) / 2

    def _sums(self, values: Vector) -> Vector:
        sums = np.zeros((self._group.max() + 1, *values.shape[1:]))
        np.add.at(sums, self._group, values)
        return sums

    def linearise(self, z: Vector, lam: float) -> None:
        self._lam, self.dual = lam, lam * self.v
        self.root_weight = np.sqrt(lam / self.size)[self._group]
        self.residual = self._unexplained(z, self.size[self._group] * self.v)
        self._squares = self._sums(self.v**2) + 1e-300

    def root(self, values: Matrix) -> Matrix:
        softer = (1 - np.sqrt(self.room / (self.room + self._squares))) / self._squares  # along v
        along = self._sums((self.v * values.T).T)[self._group]
        return super().root(values - (self.v * softer[self._group] * along.T).T)

    def _rise(self, mu: float, dlam: float) -> Vector:
        return mu / (self._lam * self.room) - self.size * (1 + dlam / self._lam)

    def shift(self, mu: float, dlam: float) -> Vector:
        along = self._lam / self.size * self.room / (self.room + self._squares)
        return self.v * (dlam - (along * self._rise(mu, dlam))[self._group])

    def move(self, ddual: Vector, dz: Vector, mu: float, dlam: float) -> Move:
        dv = (ddual - dlam * self.v) / self._lam
        outward, bend = self._sums(self.v * dv), self._sums(dv * dv) / 2
        # Near the sphere, v'dv is lost in rounding, so it is taken from the change of t instead.
        along = self._sums(self.v * (self.matrix @ dz + self.residual)) - self._squares * self._rise(mu, dlam)
        outward = np.where(
            self.room < 1e-3, along * self.room / self.size / (self.room + self._squares), outward
        )
        rise = self._rise(mu, dlam) + self.size / self.room * outward
        edge = 2 * self.room / (outward + np.sqrt(outward**2 + 4 * bend * self.room) + 1e-300)
        return Move(
            (dv, rise, outward, bend), min(max_step(self.size, rise), edge.min()), (self.size + rise).sum()
        )

    def advance(self, move: Move, length: float) -> None:
        dv, rise, outward, bend = move.changes
        self.v += length * dv
        self.size += length * rise
        self.room -= length * (outward + length * bend)

    def products(self) -> Vector:
        return self._lam * self.size * self.room

    def tight(self, move: Move) -> Mask:
        dv, rise = move.changes[:2]
        after = self._sums((self.v * rise[self._group] + self.size[self._group] * (self.v + dv)) ** 2)
        return (after <= 0.36 * self.size**2 * self._squares)[self._group]


class Tangent(NamedTuple):
    """A point of a term's graph, with the slope and curvature there, and the value if it is a penalty."""

    point: Vector
    slope: Vector
    curvature: Vector
    penalty: float | None = None


class Smooth(Block):
    """A term that is replaced by the `tangent` near its t and force, at this lam."""

    def __init__(self, matrix: Matrix, tangent: Callable[[Vector, Vector, float], Tangent]) -> None:
        self.matrix, self._rule, self.dual = matrix, tangent, np.zeros(matrix.shape[0])

    def linearise(self, z: Vector, lam: float) -> None:
        t = self.matrix @ z
        self._tangent = tangent = self._rule(t, self.dual, lam)
        self.dual, self.root_weight, self.residual = (
            tangent.slope,
            np.sqrt(tangent.curvature),
            t - tangent.point,
        )
        self._gradient = 0 * t if tangent.penalty is None else tangent.slope / lam

    def shift(self, mu: float, dlam: float) -> Vector:
        return dlam * self._gradient

    def move(self, ddual: Vector, dz: Vector, mu: float, dlam: float) -> Move:
        penalty = (self._tangent.penalty or 0.0) + self._gradient @ (self.matrix @ dz + self.residual)
        return Move((ddual,), np.inf, float(penalty))

    def advance(self, move: Move, length: float) -> None:
        self.dual = self.dual + length * move.changes[0]
