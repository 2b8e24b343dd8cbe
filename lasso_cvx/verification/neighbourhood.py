"""Any convex CVXPY problem as a function of one flat vector, solved in units that suit a point."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from cvxpy.atoms.affine import wraps
from cvxpy.constraints import Equality, Inequality

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.solving import backends
from lasso_cvx.solving.custom import bounds
from lasso_cvx.solving.custom.rescaling import Rescaling
from lasso_cvx.solving.custom.trees import Point, dense, growth, number_at, value_at, violation
from lasso_cvx.verification.affine import arguments, jacobian, shortened

MAX_WHITENED = 5_000_000  # entries of the dense matrix that takes the correlation out of the variables
ROUNDING = 1e-14  # of the reach: an objective that so small a move would double is zero


class Sizes(NamedTuple):
    """The least and the most that a gap may be relative to, and a change in the objective that is noise.

    The two differ until the optimum is known to be zero, or known not to be. That it looks small shows
    nothing: beside a large offset, any objective does.
    """

    least: float
    most: float
    rounding: float


class Neighbourhood:
    """The problem as a minimisation. `reach` estimates how far each entry may be from its optimum."""

    def __init__(self, problem: cp.Problem, candidate: Vector) -> None:
        self._variables, goal = problem.variables(), problem.objective.expr
        self._goal = goal if isinstance(problem.objective, cp.Minimize) else -goal
        ends = np.cumsum([0, *(variable.size for variable in self._variables)])
        self._parts = [slice(first, last) for first, last in pairwise(ends)]
        declared = [limit for variable in self._variables for limit in _declared(variable)]
        self._constraints = problem.constraints + declared
        sides = [goal, *(arg for constraint in problem.constraints for arg in constraint.args)]
        self._limits = self._constraints + [c for side in sides for c in side.domain if c.variables()]
        self.floor = 0.0 if self._goal.is_nonneg() else -np.inf
        entries = sp.eye_array(len(candidate), format="csr")
        self._leaves = {key: entries[at.ravel("F")] for key, at in self._point(np.arange(ends[-1])).items()}
        self._arguments = [(arg, jacobian(arg, self._leaves), least) for arg, least in arguments(self._goal)]
        self._values: dict[bytes, float] = {}
        self.reach = self._reach(candidate)
        self._noise = np.random.default_rng(0).normal(size=(3, len(candidate)))

    def _point(self, flat: Any) -> Point:
        return {v.id: flat[part].reshape(v.shape) for v, part in zip(self._variables, self._parts)}

    def objective(self, flat: Vector) -> float:
        if (key := flat.tobytes()) not in self._values:
            self._values[key] = number_at(self._goal, self._point(flat))
        return self._values[key]

    def violation(self, flat: Vector) -> float:
        """The worst violation, relative to what a constraint's sides are at points of this one's size."""
        sizes = np.abs(flat)
        for part in self._parts:
            sizes[part] = np.clip(sizes[part].max(), 1e-2 * self.reach[part], self.reach[part])
        point, probes = self._point(flat), [self._point(sizes * noise) for noise in self._noise]
        worst = max((violation(limit, point, probes) for limit in self._limits), default=0.0)
        return worst if worst or np.isfinite(self.objective(flat)) else np.inf

    def sizes(self, flat: Vector, bound: float) -> Sizes:
        """What a gap is relative to, if this point is about optimal and `bound` is below the optimum."""
        objective, moves = max(self.objective(flat), bound), self.reach * self._noise
        rounding = self._change(flat, ROUNDING * moves)
        if not rounding < abs(objective) < np.inf:
            size = max(self._size_at_zero(flat, rounding), 1e6 * rounding)
            return Sizes(size, size, rounding)
        size = min(abs(objective), self._change(flat, moves) or np.inf)
        # A point may fall a little below an optimum of zero by the little that it violates.
        proved = bound > objective / 2 if objective > 0 else -objective > self._change(flat, 1e-9 * moves)
        return Sizes(size, size if proved else max(size, self._change(flat, 1e-3 * moves)), rounding)

    def _size_at_zero(self, flat: Vector, rounding: float) -> float:
        """What moving every entry by a thousandth does; or dropping a typical one, if that does less."""
        size = self._change(flat, 1e-3 * self.reach * self._noise) or 1.0
        used = np.flatnonzero(np.abs(flat) > 100 * ROUNDING * self.reach)
        changes = (self.objective(self._without(flat, j)) for j in used[:: 1 + len(used) // 16])
        costs = [cost for other in changes if (cost := abs(other - self.objective(flat))) > 100 * rounding]
        return min(size, median_low(costs)) if costs else size

    def _without(self, flat: Vector, j: int) -> Vector:
        """Entry j is zero, and the entry most like it makes up for that, as an intercept does for a mean."""
        products = sum(
            (matrix[:, [j]].toarray().ravel() @ matrix for _, matrix, _ in self._arguments), 0 * flat
        )
        shares = products / np.maximum(self._squares, 1e-300)
        shares[j], other = 0, flat.copy()
        k = np.argmax(shares * products)
        other[k] += shares[k] * flat[j]
        other[j] = 0
        return other

    @cached_property
    def _squares(self) -> Vector:
        return sum((matrix.power(2).sum(0) for _, matrix, _ in self._arguments), 0 * self.reach)

    def _change(self, flat: Vector, moves: Vector) -> float:
        """The median change of the objective under these moves, or smaller ones if they leave its domain."""
        here = self.objective(flat)
        for share in 10.0 ** -np.arange(8):
            changes = np.abs([self.objective(flat + share * move) - here for move in [*moves, *-moves]])
            if np.isfinite(changes).any():
                return float(np.median(changes[np.isfinite(changes)]))
        return 0.0

    def solve(self, solver: str, centre: Vector, shrink: float) -> tuple[bounds.Run, Vector | None]:
        """Solve for steps from the centre: of `shrink` times the reach, or uncorrelated ones for 0."""
        if shrink:
            basis, extent = sp.diags_array(shrink * self.reach).tocsr(), np.full(len(centre), 1 / shrink)
        else:
            basis, extent = self._whitened(centre)
        gain = 1 / (self._change(centre, (basis @ self._noise.T).T) or 1.0)
        with backends.COMPILING:
            u = cp.Variable(len(centre))
            substitutes = {
                v.id: _like(v, cp.reshape(centre[part] + basis[part] @ u, v.shape, "C"))
                for v, part in zip(self._variables, self._parts)
            }
            goal, residuals = self._triangular(centre, basis, u)
            every = substitutes | residuals
            probes = [
                {key: value_at(made, {u.id: noise}) for key, made in every.items()} for noise in self._noise
            ]
            rescaling = Rescaling(every, probes)
            problem = cp.Problem(
                cp.Minimize(gain * rescaling.expression(goal)),
                [rescaling.constraint(constraint) for constraint in self._constraints],
            )
        run = bounds.run(problem, solver, {u.id: extent})
        if run.failure:
            return run, None
        answer = [np.ravel(dense(value_at(made, {u.id: u.value}))) for made in substitutes.values()]
        return run._replace(bound=run.bound / gain), np.concatenate(answer)

    def _triangular(self, centre: Vector, basis: Any, u: cp.Variable) -> tuple[cp.Expression, dict[int, Any]]:
        """The objective with a variable in place of each tall, dense residual, and what each stands for.

        |J u + r| = |R (u, 1)| for the QR factorisation of [J r], which spares the solver most of the rows.
        """
        matrices, residuals = {id(arg): matrix for arg, matrix, _ in self._arguments}, {}

        def shorten(arg: cp.Expression) -> cp.Expression:
            matrix = matrices.get(id(arg))
            if matrix is None or arg.size <= u.size + 1 or matrix.nnz < arg.size * u.size / 4:
                return arg
            residual = dense(value_at(arg, self._point(centre))).ravel("F")
            R = np.asarray(np.linalg.qr(np.column_stack([matrix.toarray() @ basis, residual]), "r"))
            short = cp.Variable(len(R))
            residuals[short.id] = R[:, :-1] @ u + R[:, -1]
            return short

        return shortened(self._goal, shorten), residuals

    def _whitened(self, centre: Vector) -> tuple[Vector, Vector]:
        """Steps that each move the objective's arguments by about their size, and how many span the reach.

        This is what centring does for columns with large means.
        """
        if len(centre) * (len(centre) + sum(arg.size for arg, _, _ in self._arguments)) > MAX_WHITENED:
            raise InputError("too many variables to whiten")
        blocks, point = [np.eye(len(centre))], self._point(centre)
        for arg, matrix, least in self._arguments:
            block = matrix.toarray() * self.reach
            size = max(float(np.linalg.norm(dense(value_at(arg, point)))), least, 1e-8 * np.abs(block).max())
            blocks.append(block / (size or 1))
        root = np.linalg.qr(np.vstack(blocks), "r")
        return self.reach[:, None] * la.solve_triangular(root, np.eye(len(centre))), np.abs(root).sum(1)

    def _reach(self, candidate: Vector) -> Vector:
        """How far each entry must move to change the expressions that it is in by their own size."""
        points, anchored = (self._point(candidate), self._point(0 * candidate)), []

        def needed(affine: cp.Expression, matrix: sp.csr_array, least: float = 0.0) -> Vector:
            here, at_zero = (np.abs(dense(value_at(affine, point))).ravel("F") for point in points)
            anchored.append(least or at_zero.any())
            sizes = np.maximum(here, at_zero)
            sizes = np.maximum(sizes, max(float(sizes.mean()), least))
            return (sizes @ abs(matrix)) / np.maximum(matrix.power(2).sum(0), 1e-300)

        reach, loose = np.abs(candidate), np.zeros_like(candidate)
        curved = np.zeros(len(candidate), bool)
        for arg, matrix, least in self._arguments:
            found = needed(arg, matrix, least)
            reach, curved = np.maximum(reach, found), curved | (found > 0)
        for constraint in self._constraints:
            sides = [constraint.expr] if isinstance(constraint, Equality | Inequality) else constraint.args
            for arg, least in [pair for side in sides for pair in arguments(side, True)]:
                # An inequality may be far from binding, so it speaks only for entries that nothing else does.
                into = reach if isinstance(constraint, Equality) else loose
                np.maximum(into, needed(arg, jacobian(arg, self._leaves), least), out=into)
            anchored += [np.any(dense(arg.value)) for arg in constraint.args if arg.is_constant()]
        reach = np.where(curved, reach, np.maximum(reach, loose))
        if not any(anchored):  # nothing in the problem has units
            reach = np.maximum(reach, 1)
        for part in self._parts:
            reach[part] = np.where(reach[part] > 0, reach[part], reach[part].max() or reach.max() or 1.0)
        return self._held(reach, self.objective(candidate))

    def _held(self, reach: Vector, objective: float) -> Vector:
        """No better point spends more on one entry than the whole objective, or a whole budget."""
        caps = [(self._goal, objective)] + [
            (limit.args[0], float(dense(limit.args[1].value).item()))
            for limit in self._constraints
            if isinstance(limit, Inequality) and limit.size == 1 and limit.args[1].is_constant()
        ]
        for total, level in [cap for cap in caps if cap[0].is_nonneg() and 0 < cap[1] < np.inf]:
            for variable, part in zip(self._variables, self._parts):
                units = reach[part].reshape(variable.shape).copy()
                for costs, degree in growth(total, variable, units):
                    held = units * (level / np.maximum(costs, level)) ** (1 / degree)
                    reach[part] = np.minimum(reach[part], held.ravel())
        return reach


def _declared(variable: cp.Variable) -> list[cp.Constraint]:
    """The constraints that a variable's attributes stand for."""
    found = list(variable.domain)
    if variable.size > 1 and variable.is_symmetric():
        found.append(variable == variable.T)
    allowed: Any = np.eye(variable.shape[0]) if variable.attributes["diag"] else np.ones(variable.shape)
    if variable.sparse_idx is not None:
        allowed = np.zeros(variable.shape)
        allowed[variable.sparse_idx] = 1
    return found if allowed.all() else [*found, variable[allowed == 0] == 0]


def _like(variable: cp.Variable, made: cp.Expression) -> cp.Expression:
    """The expression, with the variable's sign and symmetry, which the DCP rules may rely on."""
    if variable.size > 1 and variable.is_symmetric():
        return wraps.symmetric_wrap((made + made.T) / 2)
    if variable.is_nonneg():
        return wraps.nonneg_wrap(made)
    return wraps.nonpos_wrap(made) if variable.is_nonpos() else made
