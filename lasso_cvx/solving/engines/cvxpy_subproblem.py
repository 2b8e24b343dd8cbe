"""CVXPY's answer to the conditioned problem on a working set."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.linalg as la

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.expressions import COMPILING
from lasso_cvx.model.strength import Strength
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import backends
from lasso_cvx.solving.engines.base import Result, Solver
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.formulation import Formulation, formulate, require_size

_QUADRATIC_OBJECTIVE = ("OSQP", "CLARABEL", "HIGHS", "PIQP", "PROXQP", "SCS")


def formulation_size(working: WorkingSet) -> tuple[bool, int]:
    """Whether the loss is written with its Gram matrix, as the smaller form, and about how many entries."""
    design, quadratic, (n, k) = working.design, working.scaled.quadratic, working.design.shape
    if quadratic and (k * k <= design.matrix.size or (k <= 1.4 * n and not design.sparse)):
        return True, k * k
    return False, design.matrix.size + (0 if quadratic else 10 * n)  # a cone for each row costs about ten


class _Compiled(NamedTuple):
    form: Formulation
    columns: Indices
    strength: float
    variable_scale: Vector  # x is this multiple of the variable
    gain: float  # the objective's multiplier


class CvxpySubproblem(Solver):
    """One of CVXPY's solvers.

    With `reuse` the strength is a Parameter, and the problem is compiled once per working set. `precise`
    asks for the best answer that the solver can give, as none will refine it.
    """

    exact = False
    compiles = True

    def __init__(self, name: str, *, reuse: bool = False, precise: bool = False) -> None:
        self.name, self.reuse, self.precise = name, reuse, precise
        self._compiled: _Compiled | None = None

    def solve(self, working: WorkingSet, given: Strength) -> Result:
        compiled, strength = self._compiled, given.value
        fits = (
            compiled
            and compiled.columns is working.columns
            and 0 < strength / 1e4 < compiled.strength < 1e4 * strength
        )
        if not (compiled and fits and self.reuse):
            with COMPILING:
                compiled = self._compiled = self._compile(working, given)
        form, scaled = compiled.form, working.scaled
        if self.reuse:
            form.strength.value = strength / compiled.strength if strength else float(not given.budget)
        outcome = backends.run(form.problem, self.name, backends.options(self.name, self.precise))
        if not outcome.solved or not np.isfinite(form.coef.value).all():
            cause = f"raised {outcome.error}" if outcome.error else "found no solution"
            raise SolveError(f"{self.name} {cause}")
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
        x0 = scaled.null_intercept
        if scaled.intercept and not scaled.quadratic:
            x0 = float(form.intercept.value)
            if working.design.sparse and working.design.scale is not None:
                x0 += (x / working.design.scale) @ working.design.offset
        return Result(Points.one(x, x0, lam, nu=nu), outcome.iterations)

    def _compile(self, working: WorkingSet, given: Strength) -> _Compiled:
        scaled, design, regulariser = working.scaled, working.design, working.regulariser
        k, strength, budget = design.shape[1], given.value, given.budget
        gram, entries = formulation_size(working)
        require_size(entries)

        # A variable that the penalty holds far below 1 is rescaled, so that solvers' tolerances suit it.
        gain = 1 / max(scaled.null_objective, 1e-6) if scaled.null_objective > 1e-20 else 1.0
        weight = 1 / (strength or 1) if budget else gain * strength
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
        level = cp.Parameter(nonneg=True) if self.reuse else float(strength > 0 or not budget)
        exact = self.name in ("CLARABEL", "SCS", "MOSEK")  # those with power cones
        form = formulate(
            loss, regulariser, level, budget=budget, intercept=free, split=scaled.problem.split,
            exact=exact, linked=not self.precise,
        )  # fmt: skip
        if self.name == "SCS":  # which refuses a problem with no constraint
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
        gram, correlation = working.gram_factor().gram[:k, :k], scaled.null_correlation[working.selector]
        if self.name in _QUADRATIC_OBJECTIVE:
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
