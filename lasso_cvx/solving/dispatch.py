"""Answers to any problem at any strengths, by the method that its terms call for."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving import conic as custom
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.drivers.budget_range import least_penalty
from lasso_cvx.solving.drivers.convex import answers, route
from lasso_cvx.solving.drivers.lam_max import user_lam_max
from lasso_cvx.solving.drivers.local_linear_approximation import stationary_points
from lasso_cvx.solving.drivers.outliers import widened


def dispatch(
    scaled: Scaled, strengths: Vector, budget: bool, solver: str | None, tol: float, native_first: bool
) -> list[Answer]:
    """An answer for each lam or budget, both in the user's units, in the order given."""
    found = clipped_answers(scaled, strengths, budget, solver, tol, native_first)
    if scaled.clipping is not None and (again := [k for k, one in enumerate(found) if reaches(scaled, one)]):
        for k, answer in zip(
            again, dispatch(widened(scaled), strengths[again], budget, solver, tol, native_first)
        ):
            found[k] = answer
    return found


def reaches(scaled: Scaled, answer: Answer) -> bool:
    """Whether an answer comes near a clipped response."""
    evidence, row = answer.evidence, answer.row
    return scaled.is_reached(*scaled.from_user(evidence.spread(evidence.coef[row]), evidence.intercept[row]))


def clipped_answers(
    scaled: Scaled, strengths: Vector, budget: bool, solver: str | None, tol: float, native_first: bool
) -> list[Answer]:
    """The same for the problem as it is clipped."""
    strengths = strengths if budget else strengths / scaled.unit
    if not scaled.numeric:
        return custom.answers(scaled, strengths, budget, solver, tol)
    if not scaled.regulariser.convex:
        return stationary_points(scaled, strengths, solver, tol, native_first)
    solvers = route(scaled, budget, solver, native_first)
    if budget and not scaled.regulariser.admits_zero:
        _require_affordable(scaled, float(strengths.min()))
    if not budget or strengths.all():
        return answers(scaled, strengths, budget, solvers, tol)
    rest = iter(answers(scaled, strengths[strengths > 0], True, solvers, tol) if strengths.any() else ())
    nothing = answers(without_budget(scaled), np.zeros(1), False, solvers, tol)[0]
    lam = np.array([user_lam_max(scaled)])
    nothing = nothing._replace(evidence=replace(nothing.evidence, lam=lam))
    return [next(rest) if strength else nothing for strength in strengths]


def without_budget(scaled: Scaled) -> Scaled:
    """The problem at t = 0, where a multiplier need not exist, with the budget as plain constraints."""
    return scaled.with_regulariser(scaled.regulariser.held_at_zero())


def _require_affordable(scaled: Scaled, budget: float) -> None:
    least = least_penalty(scaled)
    if budget < least * (1 - 1e-7):
        raise InputError(
            f"the constraints cannot hold together with the budget t = {budget:g}: they need a penalty of at "
            f"least {least:.6g}. Raise the budget, or relax a constraint."
        )
