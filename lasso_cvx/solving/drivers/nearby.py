"""When a problem is solved on nearby data, in which nearly dependent columns are exactly dependent."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.dependence import DEPENDENCE_TOL, Dependency, dependencies, made_exact
from lasso_cvx.model.design import Design
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.answer import Answer

ORDINARY = 30.0  # scaled coefficients grow past this only where columns nearly cancel


class Nearby(NamedTuple):
    """The problem on nearby data. Above the scaled `lam`, the penalty outweighs the difference."""

    scaled: Scaled
    lam: float
    found: list[Dependency]

    def start(self, answer: Answer) -> tuple[Vector, float] | None:
        """The same fit with the dependent columns at zero, so that the solver's first basis omits them."""
        point = answer.point()
        x = point.x[0]
        for dependency in self.found:
            x = x - x[dependency.column] * dependency.direction(len(x))
        return (x, float(point.x0[0])) if np.isfinite(x).all() else None


def may_fit_rounding(scaled: Scaled, found: list[Answer], strength: Strength) -> bool:
    """Whether the ends of a path give any reason to look for dependent columns. Ordinary data gives none."""
    if scaled.gram_error:  # only well-conditioned columns are compressed
        return False
    least_l1 = scaled.regulariser.l1.min()
    for answer in found[:: max(len(found) - 1, 1)]:
        assert answer.points is not None
        lam = answer.points.lam[answer.row]
        if lam * least_l1 > DEPENDENCE_TOL:
            continue
        if np.abs(answer.points.x[answer.row]).max(initial=0) > ORDINARY:
            return True
        # A budget that binds so faintly may have been spent on a difference of rounding errors.
        if (answer.error > 1e-11 or (strength.budget and lam > 0)) and _is_negligible(scaled, lam):
            return True
    return False


def trusted_lams(scaled: Scaled, found: list[Answer], strength: Strength) -> Vector:
    """Each answer's scaled lam. A budget's faint multiplier may be rounding error, so it counts as 0."""
    lams = np.array([answer.point().lam[0] for answer in found])
    return (
        np.array([0.0 if _is_negligible(scaled, lam) else lam for lam in lams]) if strength.budget else lams
    )


def _is_negligible(scaled: Scaled, lam: float) -> bool:
    """Whether the penalty on some column is too weak to outweigh its rounding errors."""
    inverse_scale, rows = scaled.regulariser.inverse_scale(lam), scaled.regulariser.linear
    if rows is not None:
        inverse_scale = inverse_scale + lam * (rows.price @ rows.magnitude)
    return not inverse_scale.min() > DEPENDENCE_TOL


def nearby(scaled: Scaled, lam: float) -> Nearby | None:
    """The data with each dependency made exact that the penalty does not hold at this scaled lam, if any."""
    design, regulariser = scaled.design, scaled.regulariser
    if design.distance is not None:
        return None
    lower, upper = regulariser.bounds
    live = (lower < upper) & ~scaled.columns.dead
    # Unpenalised columns go first, so that their dependencies hold among themselves.
    found = dependencies(design, scaled.w, np.flatnonzero(live & ~regulariser.penalised))
    live[[dependency.column for dependency in found]] = False
    if (live & regulariser.penalised).any():
        found += dependencies(design, scaled.w, np.flatnonzero(live))

    # A unit step along a dependency lowers the loss by at most its distance, as slopes are of order one.
    costs = np.array([regulariser.value(dependency.direction(len(live))) for dependency in found])
    with np.errstate(divide="ignore"):
        limits = np.array([dependency.distance for dependency in found]) / costs
    found = [dependency for dependency, limit in zip(found, limits) if not lam > limit]
    if not found:
        return None
    exact = made_exact(design, scaled.w, found)
    slopes = scaled.data_fit.derivative(np.full_like(scaled.y, scaled.null_intercept))
    correlation = exact.transposed(-scaled.w * slopes)
    return Nearby(replace(scaled, design=exact, null_correlation=correlation), float(limits.max()), found)


def data_of(scaled: Scaled, distance: float, lam: float = 0.0) -> Scaled:
    """The problem on which to go on from an answer whose certificate has this `data_distance`."""
    near = nearby(scaled, lam) if distance else None
    return scaled if near is None else near.scaled


def as_given(scaled: Scaled) -> Scaled:
    """The problem with its data fixed, so that no nearby data takes its place."""
    design = Design(scaled.design.matrix, scaled.design.offset, scaled.design.scale)
    design.distance = scaled.design.distance or 0.0
    return replace(scaled, design=design)
