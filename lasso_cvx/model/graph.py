"""A regulariser that is total variation on a graph, recognised from its rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.linear import LinearTerm
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled

_GRAPHS: WeakKeyDictionary[LinearTerm, Graph | None] = WeakKeyDictionary()  # as each solve asks again


class Arcs(NamedTuple):
    """Each edge as two opposite arcs. Node i's are start[i]:start[i + 1], and edge e's own is forward[e]."""

    start: Indices
    head: Any
    reverse: Any
    forward: Any


class Costs(NamedTuple):
    """At one lam, the price of a unit of z above zero, below zero, and across each edge. inf forbids it."""

    up: Vector
    down: Vector
    limit: Vector


@dataclass(frozen=True, eq=False)
class Graph:
    """With z = scale * x, row rows[e] of the linear term is gain[e] * (z[tails[e]] - z[heads[e]]).

    The other rows are zero. The flow on an edge is its row's multiplier times its gain.
    """

    scale: Vector
    rows: Indices
    tails: Indices
    heads: Indices
    gain: Vector
    row_count: int

    @cached_property
    def arcs(self) -> Arcs:
        origins, m = np.concatenate([self.tails, self.heads]), len(self.rows)
        order, place = np.argsort(origins, kind="stable"), np.empty(2 * m, np.uint32)
        place[order] = np.arange(2 * m)
        start = np.searchsorted(origins[order], np.arange(len(self.scale) + 1))
        head = np.concatenate([self.heads, self.tails])[order].astype(np.uint32)
        return Arcs(start, head, np.concatenate([place[m:], place[:m]])[order], place[:m])

    def costs(self, regulariser: Regulariser, lam: float) -> Costs:
        assert regulariser.linear is not None
        up = down = lam * regulariser.l1 / self.scale
        if regulariser.box is not None:
            down, up = (np.where(side == 0, np.inf, up) for side in regulariser.box)
        return Costs(up, down, regulariser.linear.limits(lam)[self.rows] * self.gain)

    def flows(self, nu: Vector | None) -> Vector:
        return np.zeros(len(self.rows)) if nu is None else nu.ravel()[self.rows] * self.gain

    def multipliers(self, flows: Vector) -> Vector:
        nu = np.zeros(self.row_count)
        nu[self.rows] = flows / self.gain
        return nu

    def outflow(self, flows: Vector) -> Vector:
        size = len(self.scale)
        sent, received = np.bincount(self.tails, flows, size), np.bincount(self.heads, flows, size)
        return np.subtract(sent, received, dtype=float)


def graph_of(scaled: Scaled) -> Graph | None:
    """The graph, if all rows are differences, and beside them are only l1 weights and bounds at zero."""
    regulariser, linear = scaled.regulariser, scaled.regulariser.linear
    if linear is None or regulariser.terms or regulariser.ridge is not None or not regulariser.numeric:
        return None
    if not all((np.isinf(side) | (side == 0)).all() for side in regulariser.box or ()):
        return None
    if linear not in _GRAPHS:
        _GRAPHS[linear] = _differences(linear, _penalised_scale(scaled))
    return _GRAPHS[linear]


def _penalised_scale(scaled: Scaled) -> Vector:
    """The w * b that penalties are functions of, per unit of x. A free or excluded column has weight 1."""
    scale, weights, sd = scaled.factor, scaled.problem.penalty_weights, scaled.columns.sd
    if weights is not None:
        scale = scale * np.where((weights > 0) & (weights < np.inf), weights, 1)
    return scale * np.where(sd > 0, sd, 1) if scaled.problem.standardize else scale


def _differences(linear: LinearTerm, scale: Vector) -> Graph | None:
    matrix = linear.matrix  # a product of sparse matrices, so it stores no zeros
    counts = np.diff(matrix.indptr)
    rows = np.flatnonzero(counts)
    if not len(rows) or (counts[rows] != 2).any() or linear.lower.any() or linear.upper.any():
        return None
    ends = matrix.indices.astype(np.intp)
    entries = matrix.data / scale[ends]
    first, second = entries[::2], entries[1::2]
    if not (np.abs(first + second) < 6 * EPS * np.abs(first)).all():
        return None
    tails, heads = np.where(first > 0, ends[::2], ends[1::2]), np.where(first > 0, ends[1::2], ends[::2])
    return Graph(scale, rows, tails, heads, 0.5 * np.abs(first - second), len(counts))
