"""Everything measured about a batch of points, in the user's units."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lasso_cvx.model.arrays import Indices, Mask, Vector
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.optimality import kkt
from lasso_cvx.optimality.certificate import Basis, Certificate, Verdict
from lasso_cvx.optimality.dual import Dual
from lasso_cvx.optimality.gap import Bound, lower_bound
from lasso_cvx.optimality.points import Points


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row for each point. `coef` and `residual` cover `columns` only; both are zero elsewhere.

    It refers to none of the caller's data, so what it says stays true if that data is changed.
    """

    columns: Indices | slice
    coef: Vector
    intercept: Vector
    lam: Vector
    penalty: Vector
    objective: Vector
    bound: Vector  # no feasible objective is below this
    size: Vector  # what the gap is relative to
    infeasibility: Vector
    slackness: Vector
    kkt_residual: Vector
    implied_lam: Vector
    residual: Vector
    gradient: Vector  # for every column, once multiplied by `gradient_unit`
    gradient_unit: Vector
    basis: Basis = "duality gap"
    data_distance: float = 0.0  # of the columns that all this was measured on, from the user's
    constant: float = 0.0  # which the user's objective has beyond `objective` and `bound`
    duals: tuple[Vector, Vector | None] | None = None  # of a lone point; see `Certificate.dual`
    knots: Vector | None = None  # of a banded signal: how many rows are not zero, before `coef` was rounded

    @property
    @np.errstate(invalid="ignore")  # a batch may hold a failed point, with an infinite objective
    def relative_gap(self) -> Vector:
        """Negative where a point beats the bound, as only an infeasible one can."""
        return (self.objective - self.bound) / self.size

    @cached_property
    def errors(self) -> Vector:
        """The least tolerance at which each point passes."""
        measure = self.kkt_residual if self.basis == "stationarity" else np.abs(self.relative_gap)
        error = np.maximum(measure, self.infeasibility)
        return np.where(np.isnan(error), np.inf, error)

    def exact(self) -> Mask:
        """Which points are as good as refinement should make them."""
        # Below the floor of its size, a gap could pass while proving nothing about a small objective.
        resolved = ~(self.objective - self.bound > np.maximum(1e-7 * self.objective, 1e-16 * self.size))
        return (self.errors <= 1e-11) & (self.kkt_residual <= 1e-10) & resolved

    def spread(self, values: Vector) -> Vector:
        """Values for `columns`, with zeros for the others."""
        if isinstance(self.columns, slice):
            return values.copy()
        whole = np.zeros((*values.shape[:-1], len(self.gradient_unit)))
        whole[..., self.columns] = values
        return whole

    def _columns_of(self, k: int) -> tuple[Vector, Vector, Vector]:
        """A point's coefficients, gradient and residuals. A banded signal's are whole and read-only."""
        if self.knots is not None:
            return self.coef[k], self.gradient[k], self.residual[k]
        return self.spread(self.coef[k]), self.gradient[k] * self.gradient_unit, self.spread(self.residual[k])

    def certificate(self, k: int, problem: Problem, tol: float, failure: Verdict = "unknown") -> Certificate:
        """The certificate of point k. `failure` is the verdict for a feasible point that does not pass."""
        gap, size = float(self.objective[k] - self.bound[k]), float(self.size[k])
        verdict = failure
        if self.infeasibility[k] > tol or (self.infeasibility[k] > 0 and gap < -tol * size):
            verdict = "infeasible"
        elif self.errors[k] <= tol:
            verdict = "stationary" if self.basis == "stationarity" else "optimal"
        implied, coef, gradient, residuals = float(self.implied_lam[k]), *self._columns_of(k)
        return Certificate(
            verdict=verdict,
            basis=self.basis,
            tol=tol,
            objective=float(self.objective[k]) + self.constant,
            gap=max(gap, 0.0),
            relative_gap=max(gap, 0.0) / size,
            kkt_residual=float(self.kkt_residual[k]),
            infeasibility=float(self.infeasibility[k]),
            slackness=float(self.slackness[k]),
            lam=float(self.lam[k]),
            implied_lam=None if np.isnan(implied) else implied,
            names=problem.names,
            coef=coef,
            gradient=gradient,
            residuals=residuals,
            _duals=self.duals,
            data_distance=self.data_distance,
        )


def evaluate(
    scaled: Scaled,
    points: Points,
    eta: Vector,
    dual: Dual,
    strength: Strength,
    bound: Bound | None = None,
    subset: tuple[Indices, Regulariser] | None = None,
    outside: bool = False,
) -> Evidence:
    """Measure points, with dual points that cover all columns.

    `bound` is one that is already proved. `subset` holds the columns that the points cover, if not all, and
    the regulariser on them. `outside` says that the points are not our own.
    """
    columns, regulariser = subset or (slice(None), scaled.regulariser)
    x, lam, unit = points.x, points.lam, scaled.unit
    bound = bound or lower_bound(scaled, columns, points, dual, strength)
    penalty = regulariser.value(x)
    if subset:
        dual = dual.take(slice(None), columns)
        if regulariser.prox_terms:  # which may not be the sums of their blocks that they claim to be
            whole = np.zeros((len(lam), len(scaled.factor)))
            whole[:, columns] = x
            penalty = scaled.regulariser.value(whole)
    objective = strength.objective(scaled.data_fit.value(eta), penalty)
    size = scaled.size(objective)
    infeasibility, slackness = regulariser.violation(x), kkt.row_slackness(regulariser, points, dual)
    if regulariser.linear is not None:
        # An outside answer that gains by missing a constraint also falls below the proved bound.
        price = lam / (scaled.size(scaled.null_objective) if outside else size)
        price = np.maximum(price, 1 / strength.values) if strength.budget else price
        infeasibility = np.maximum(infeasibility, regulariser.relative_infeasibility(x, price))
    if strength.budget:
        excess = strength.excess(penalty)
        infeasibility = np.maximum(infeasibility, excess)
        slackness = np.maximum(
            slackness, -excess * strength.dual_term(lam) / np.maximum(size, scaled.null_objective)
        )
    residual = kkt.stationarity(regulariser, points, dual.correlation)
    worst = residual.max(1, initial=0)
    if scaled.intercept:
        worst = np.maximum(worst, np.abs(dual.u @ scaled.w))
    if scaled.intercept or points.u is not None:
        worst += kkt.slope_mismatch(scaled, eta, dual.u)
    coef, intercept = scaled.to_user(x, points.x0, columns)
    return Evidence(
        columns=columns,
        coef=coef,
        intercept=intercept,
        lam=lam * unit,
        penalty=penalty,
        objective=objective * unit,
        bound=bound.value * unit,
        size=size * unit,
        infeasibility=infeasibility,
        slackness=slackness,
        kkt_residual=np.maximum(worst, np.maximum(slackness, infeasibility)),
        implied_lam=kkt.implied_lam(regulariser, x, dual) * unit,
        residual=residual,
        gradient=dual.gradient,
        gradient_unit=unit / scaled.factor,
        data_distance=scaled.design.distance or 0.0,
        constant=scaled.constant,
        duals=bound.duals,
    )
