"""CVXPY's answer to the conditioned problem on a working set."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.linalg as la

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.losses import Huber, Squared
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import backends
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.formulation import Formulation, formulate, require_size

_QUADRATIC_OBJECTIVE = ("OSQP", "CLARABEL", "HIGHS", "PIQP", "PROXQP", "SCS")
# Past these sizes CVXPY's solvers take many seconds a round, and solver=None goes on to the active set.
_MOST_IN_GRAM, _MOST_ENTRIES = 1500**2, 300_000


class TooLarge(SolveError):
    """The restricted problem is too large for CVXPY to be worth its time."""


def is_quadratic_program(scaled: Scaled, budget: bool) -> bool:
    regulariser = scaled.regulariser
    return (
        isinstance(scaled.loss, Squared | Huber)
        and regulariser.curve is None
        and not (budget and regulariser.ridge is not None)
    )


def is_near(scaled: Scaled, proposed: float, least: float) -> bool:
    """Whether a solver's objective went at least half way from the null model's to the optimum's.

    If not, refinement did the solving. The margin is for a solver's tolerance where the two are equal.
    """
    null = scaled.null_objective
    return proposed - least <= 0.5 * abs(null - least) + 0.01 * max(null, least, 1e-6)


class _Compiled(NamedTuple):
    form: Formulation
    columns: Indices
    strength: float
    variable_scale: Vector  # x is this multiple of the variable
    gain: float  # the objective's multiplier


class CvxpySubproblem:
    """One solver.

    With `reuse` the strength is a Parameter, and the problem is compiled once per working set. `precise`
    asks for an answer that needs no refinement. An `optional` solver declines large problems.
    """

    def __init__(
        self, solver: str, budget: bool, *, reuse: bool = False, precise: bool = False, optional: bool = False
    ):
        self.solver, self.budget, self.reuse, self.precise, self.optional = (
            solver,
            budget,
            reuse,
            precise,
            optional,
        )
        self._compiled: _Compiled | None = None

    def propose(self, working: WorkingSet, strength: float) -> tuple[Points, float]:
        """The solver's answer, or the null model if that is no worse; and the answer's objective."""
        point, scaled, regulariser = self.answer(working, strength), working.scaled, working.regulariser
        if regulariser.linear is None:  # nothing fixes the coefficient of a column that is all zero
            point.x[0, scaled.columns.dead[working.selector]] = 0
        objective = self.objective(working, point, strength)
        if regulariser.admits_zero and not objective < scaled.null_objective:
            return Points.one(0 * point.x[0], scaled.null_intercept, point.lam[0]), objective
        return point, objective

    def objective(self, working: WorkingSet, point: Points, strength: float) -> float:
        scaled = working.scaled
        with np.errstate(over="ignore"):
            loss = scaled.w @ scaled.loss.value(working.design.times(point.x[0]) + point.x0[0], scaled.y)
        return float(loss + (0 if self.budget else strength * working.regulariser.value(point.x[0])))

    def answer(self, working: WorkingSet, strength: float) -> Points:
        """The solver's answer, as it gave it."""
        compiled = self._compiled
        fits = (
            compiled
            and compiled.columns is working.columns
            and 0 < strength / 1e4 < compiled.strength < 1e4 * strength
        )
        if not (compiled and fits and self.reuse):
            with backends.COMPILING:
                compiled = self._compiled = self._compile(working, strength)
        form, scaled = compiled.form, working.scaled
        if self.reuse:
            form.strength.value = strength / compiled.strength if strength else float(not self.budget)
        outcome = backends.run(form.problem, self.solver, backends.options(self.solver, self.precise))
        if not outcome.solved or not np.isfinite(form.coef.value).all():
            cause = f"raised {outcome.error}" if outcome.error else "found no solution"
            raise SolveError(f"{self.solver} {cause}")
        x, lam = compiled.variable_scale * form.coef.value, strength
        if form.budget is not None:
            lam = max(float(np.sum(form.budget.dual_value)), 0.0) / (compiled.gain * (compiled.strength or 1))
        rows, nu = working.regulariser.linear, None
        if (
            rows is not None
            and not self.precise
            and (slopes := form.problem.constraints[-1].dual_value) is not None
        ):
            nu = np.nan_to_num(np.ravel(slopes)) / (compiled.gain * rows.lengths(compiled.variable_scale))
        if scaled.quadratic or not scaled.intercept:
            return Points.one(x, scaled.null_intercept, lam, nu=nu)
        x0 = float(form.intercept.value)
        if working.design.sparse and working.design.scale is not None:
            x0 += (x / working.design.scale) @ working.design.offset
        return Points.one(x, x0, lam, nu=nu)

    def _compile(self, working: WorkingSet, strength: float) -> _Compiled:
        scaled, design, regulariser = working.scaled, working.design, working.regulariser
        n, k = design.shape
        gram = scaled.quadratic and (k * k <= design.matrix.size or (k <= 1.4 * n and not design.sparse))
        entries = k * k if gram else design.matrix.size + (0 if scaled.quadratic else 10 * n)
        most = _MOST_IN_GRAM if gram and self.solver == "OSQP" else _MOST_ENTRIES
        fills_in = design.matrix.size > 1.5 * n and min(n, k) ** 2 > _MOST_IN_GRAM
        if self.optional and (entries > most or fills_in):
            raise TooLarge(f"{self.solver} was not tried on a problem this large")
        require_size(entries)

        # A variable that the penalty holds far below 1 is stretched, so that solvers' tolerances suit it.
        gain = 1 / max(scaled.null_objective, 1e-6) if scaled.null_objective > 1e-20 else 1.0
        weight = 1 / (strength or 1) if self.budget else gain * strength
        variable_scale = (
            1 / np.maximum(regulariser.inverse_scale(weight), 1)
            if regulariser.admits_zero and weight
            else np.ones(k)
        )
        regulariser = regulariser.scaled(variable_scale)
        regulariser = regulariser.times(weight) if weight else regulariser.unpenalised()

        def loss(variable: cp.Expression, intercept: cp.Expression) -> cp.Expression:
            if gram:
                return self._from_gram(working, variable, variable_scale, gain)
            if design.sparse and design.scale is not None:  # the intercept takes up the centring
                eta = design.matrix.multiply(variable_scale / design.scale) @ variable
            else:
                eta = (design.dense() * variable_scale) @ variable
            return gain * scaled.loss.average(eta + intercept if free else eta, scaled.y, scaled.w)

        free = scaled.intercept and not (gram or (scaled.quadratic and not design.sparse))
        given = cp.Parameter(nonneg=True) if self.reuse else float(strength > 0 or not self.budget)
        exact = self.solver in ("CLARABEL", "SCS", "MOSEK")  # those with power cones
        form = formulate(
            loss, regulariser, given, budget=self.budget, intercept=free, split=scaled.problem.split,
            exact=exact, linked=not self.precise,
        )  # fmt: skip
        if self.solver == "SCS":  # which refuses a problem with no constraint
            slack = cp.Problem(
                form.problem.objective, [0 * cp.sum(form.coef) <= 1, *form.problem.constraints]
            )
            form = replace(form, problem=slack)
        return _Compiled(form, working.columns, strength, variable_scale, gain)

    def _from_gram(
        self, working: WorkingSet, variable: cp.Expression, variable_scale: Vector, gain: float
    ) -> cp.Expression:
        """Squared loss with the rows summed up. Cone solvers get a square root of the Gram matrix."""
        k, scaled = len(variable_scale), working.scaled
        gram, correlation = working.active_set().gram[:k, :k], scaled.null_correlation[working.selector]
        if self.solver in _QUADRATIC_OBJECTIVE:
            matrix = (gram + gram.T) * np.outer(0.25 * gain * variable_scale, variable_scale)
            return (
                cp.quad_form(variable, matrix, assume_PSD=True)
                - (gain * variable_scale * correlation) @ variable
            )
        factor, order, rank, _ = la.lapack.dpstrf(gram, tol=1e-14)
        root, target = np.zeros((max(rank, 1), k)), np.zeros(max(rank, 1))
        root[:rank, order - 1] = np.triu(factor[:rank])
        if rank:
            target = la.solve_triangular(factor[:rank, :rank], correlation[order[:rank] - 1], trans="T")
        return 0.5 * gain * cp.sum_squares((root * variable_scale) @ variable - target)
