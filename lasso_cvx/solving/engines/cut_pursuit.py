"""Cut pursuit (Landrieu and Obozinski, 2017): an active-set method for total variation, with any X.

A round splits the segments along the direction of steepest descent, which is a prox on the graph. Newton's
method then moves the segments, with one column for each, and merges those that meet. Once the direction is
zero, its flows are the multipliers.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.linalg.lapack import dpotrf, dpotri

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.graph import Costs, Graph
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines import segment_kernels as kernels
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.graph_prox import graph_prox
from lasso_cvx.solving.engines.segment_kernels import FIRST, GROUND, INTERCEPT
from lasso_cvx.solving.engines.working_set import WorkingSet

MAX_ROUNDS = 80  # at the lam that is asked for
MAX_SEGMENTS, MAX_ENTRIES = 2500, 5e7  # past these, the segments' Hessian or columns are too large
FEW_SEGMENTS = 24  # a cold start begins at a lam that gives no more than these
STAGE = 0.5  # lam falls by at most this factor a round, since a larger fall splits far more than will last
GENTLE_STAGE, MANY_SEGMENTS = 0.8, 150  # the same while the segments are this many, and growing by a tenth
DAMPING = 1e-11  # of the Hessian's diagonal, as there may be more segments than rows
SMALL_STEP = 1e-7  # in eta: the loss is quadratic over it, up to rounding
ROUNDING_LEVEL = 1e-13  # a KKT violation below this that has stopped falling


class CutPursuit(Refiner):
    """For a smooth loss that is a sum over rows, on all columns."""

    name = "CUT_PURSUIT"

    def __init__(self, graph: Graph, scaled: Scaled) -> None:
        self.graph, self.scaled, self.mass = graph, scaled, graph.scale**-2.0
        self.segments = SegmentColumns(scaled, graph.scale)

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        scaled, graph, lam = self.scaled, self.graph, float(lams[0])
        cold = external or start.nu is None or not 0 < lam * start.lam[0] < np.inf  # no ties to go by
        self._begin(None if cold else start)
        correlation = self._correlation()
        stage = self._first_stage(lam, correlation) if cold else max(lam, STAGE * float(start.lam[0]))
        costs, previous = graph.costs(scaled.regulariser, stage), np.inf
        rounds, last_round, converged = 0, MAX_ROUNDS, False
        while (rounds := rounds + 1) < last_round:
            direction, before = self._direction(correlation, costs), len(self.segments.columns)
            if stage == lam:
                violation = self._violation(direction)
                if converged := violation <= 0 or 0.5 * previous < violation < ROUNDING_LEVEL:
                    break
                previous = violation
            if not self._move(direction, costs):
                break
            correlation = self._correlation()
            if stage > lam:
                crowded = len(self.segments.columns) > max(MANY_SEGMENTS, 1.1 * before)
                stage = max(lam, stage * (GENTLE_STAGE if crowded else STAGE))
                costs, last_round = graph.costs(scaled.regulariser, stage), last_round + 1
        point = Points.one(self.z / graph.scale, self.x0, lam, self.u, graph.multipliers(self.flows))
        return Result(point, rounds, np.array([converged]))

    def _begin(self, start: Points | None) -> None:
        graph, scaled = self.graph, self.scaled
        if start is None:
            self.z, self.x0, self.flows = np.zeros(len(graph.scale)), scaled.null_intercept, graph.flows(None)
            self.eta = np.full(len(scaled.y), self.x0)
        else:
            self.z, self.x0, self.flows = start.x[0] * graph.scale, float(start.x0[0]), graph.flows(start.nu)
            kernels.restore_ties(self.z, graph.tails, graph.heads)
            self.eta = scaled.predictions(start.x[0], self.x0)
        self.u = scaled.data_fit.derivative(self.eta)

    def _correlation(self) -> Vector:
        return self.scaled.design.transposed(self.u * -self.scaled.w) / self.graph.scale

    def _first_stage(self, lam: float, correlation: Vector) -> float:
        """The first of lam, 4 lam, 16 lam, ... at which zero splits into few segments, or into the fewest."""
        graph = self.graph
        while True:
            costs = graph.costs(self.scaled.regulariser, lam)
            direction = self._direction(correlation, costs)
            count = len(kernels.split(self.z, direction, graph.tails, graph.heads, *costs)[1])
            cut = (direction[graph.tails] != direction[graph.heads]) & (costs.limit > 0)
            if count <= FEW_SEGMENTS or not (costs.limit[cut] < np.abs(correlation).sum()).any():
                return lam
            lam = lam / STAGE**2

    def _direction(self, correlation: Vector, costs: Costs) -> Vector:
        """That of steepest descent, in the metric of x. It sets the flows."""
        graph = self.graph
        *terms, fixed = kernels.linearise(self.z, correlation, graph.tails, graph.heads, *costs)
        supply, up, down, limit = terms
        direction, flows = graph_prox(graph, self.mass, supply, up, down, limit, self.flows)
        self.flows = flows + fixed
        return direction

    def _violation(self, direction: Vector) -> float:
        """How far the KKT conditions fail, beyond the rounding error of the correlations."""
        scaled = self.scaled
        noise = 4 * EPS * np.sqrt((self.u * self.u) @ scaled.w)
        worst = np.abs(direction / self.graph.scale).max()
        return max(float(worst), scaled.intercept * abs(float(self.u @ scaled.w))) - float(noise)

    def _move(self, direction: Vector, costs: Costs) -> bool:
        """Split along the direction and descend. False if that could not be done."""
        scaled, graph, fit = self.scaled, self.graph, self.scaled.data_fit
        label, member, pairs = kernels.split(self.z, direction, graph.tails, graph.heads, *costs)
        size = len(member)
        if size > MAX_SEGMENTS or size * len(self.u) > MAX_ENTRIES:
            return False
        curvature = None if fit.quadratic else np.asarray(fit.hessian(self.eta))
        columns, hessian = self.segments.update(label, member, curvature)
        values, steepest, mass = self.z[member], direction[member], np.bincount(label, self.mass, size)
        values[:FIRST], mass[:FIRST] = (0.0, self.x0), 1.0
        steepest[:FIRST] = 0.0, -scaled.intercept * (self.u @ scaled.w)
        slope, damping = -mass * steepest, DAMPING * (mass + hessian.diagonal())
        if (inverse := _damped_inverse(hessian, damping)) is None:
            return False
        bend = steepest @ (hessian @ steepest + damping * steepest)
        step = steepest * (-(slope @ steepest) / bend if bend > 0 else 0.0)
        move, leader = kernels.descend(hessian, inverse, slope, values, step, pairs)
        change = move @ columns
        if curvature is None or np.abs(change).max() <= SMALL_STEP:
            length = 1.0
            self.u = self.u + (change if curvature is None else curvature * change)
        else:
            length = self._step_length(change, float(slope @ move))
            self.u = fit.derivative(self.eta + length * change)
        values = (values + move)[leader] if length == 1 else values + length * move
        self.z, self.x0, self.eta = values[label], float(values[INTERCEPT]), self.eta + length * change
        return length > 0

    def _step_length(self, change: Vector, slope: float) -> float:
        """Armijo's rule, or 0. The penalty is linear along the move, so only the loss bends."""
        fit = self.scaled.data_fit
        start, tangent = float(fit.value(self.eta)), float((self.scaled.w * self.u) @ change)
        for length in 0.5 ** np.arange(50):
            bend = fit.value(self.eta + length * change) - start - length * tangent
            if bend <= -0.9 * length * slope + 8 * EPS * abs(start):
                return float(length)
        return 0.0


def _damped_inverse(hessian: Vector, damping: Vector) -> Vector | None:
    damped = hessian.copy()
    damped.flat[:: len(damped) + 1] += damping
    factor, info = dpotrf(damped.T, lower=True, overwrite_a=True)
    if info:
        return None
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0].T
    kernels.mirror(inverse)
    inverse[GROUND, GROUND] = 0
    return inverse


class SegmentColumns:
    """The sum of each segment's columns, a row each. Those of unchanged segments are kept between rounds."""

    def __init__(self, scaled: Scaled, scale: Vector) -> None:
        self.design, self.w = scaled.design, scaled.w
        self.coefficients = 1 / (scale if self.design.scale is None else scale * self.design.scale)
        self.label = np.full(len(scale), GROUND)
        self.columns = np.zeros((FIRST, len(scaled.w)))
        self.columns[INTERCEPT] = scaled.intercept
        self.gram = self.columns * self.w @ self.columns.T

    def update(self, label: Indices, member: Indices, curvature: Vector | None) -> tuple[Vector, Vector]:
        """The columns of these segments, and the loss's Hessian in them. Squared loss has no `curvature`."""
        source, nodes = kernels.match(self.label, label, member, len(self.columns))
        changed = np.flatnonzero(source < 0)
        fresh = self._sums(nodes, np.searchsorted(changed, label[nodes]), len(changed))
        self.label, self.columns = label, self.columns.take(source, 0)
        self.columns[changed] = fresh
        if curvature is not None:
            weighted = self.columns * np.sqrt(self.w * curvature)
            return self.columns, weighted @ weighted.T
        cross = fresh * self.w @ self.columns.T
        self.gram = self.gram.take(source, 0).take(source, 1)
        self.gram[changed], self.gram[:, changed] = cross, cross.T
        return self.columns, self.gram

    def _sums(self, nodes: Indices, places: Indices, count: int) -> Vector:
        design, coefficients = self.design, self.coefficients[nodes]
        if design.sparse:
            merging = sp.csr_array((coefficients, (places, nodes)), shape=(count, design.shape[1]))
            sums = (merging @ design.matrix.T).toarray()
        else:
            sums = np.zeros((count, design.shape[0]))
            kernels.add_columns(design.matrix, nodes, places, coefficients, sums)
        if design.offset is not None:
            sums -= np.bincount(places, coefficients * design.offset[nodes], count)[:, None]
        return sums
