"""Score a grid of lams whose end was left to us, and move that end down until it cuts nothing off."""

import warnings
from collections.abc import Callable

import numpy as np

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Terms
from lasso_cvx.selection.criteria import mean_losses
from lasso_cvx.selection.scores import Scores
from lasso_cvx.solving.custom.symbolic import Symbolic
from lasso_cvx.solving.path import Path, path_on

MAX_DECADES = 18


def search(
    scaled: Scaled, grid: Vector, grow: bool, score: Callable[[Path], Scores], solver: str | None, tol: float
) -> tuple[Path, Scores]:
    """The path and its scores. If `grow`, a longer grid has more points; otherwise they are spread out."""
    path = path_on(scaled, "lam", grid, solver, tol)
    scores, step, decades = score(path), 1, float(np.log10(grid[0] / grid[-1]))
    density = (len(grid) - 1) / decades
    while not _is_exact(scaled, path):
        needed = np.inf if _leaves_signal(scaled, path) else _decades_to_flat(path, scores)
        if not needed:
            break
        decades, step = decades + min(step, needed), min(2 * step, 4)
        count = round(decades * density) + 1 if grow else len(grid)
        try:
            if decades > MAX_DECADES:
                raise SolveError("the grid is at its greatest length.")
            longer = path_on(scaled, "lam", grid[0] * np.logspace(0, -decades, count), solver, tol)
            path, scores = longer, score(longer)
        except SolveError as error:
            message = f"a lam below {path.grid[-1]:.3g} may score better, but was not tried: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            break
    return path, scores


def _decades_to_flat(path: Path, scores: Scores) -> int:
    """How far lam must fall for the scores' trend to die out; 0 unless the best point is near the end."""
    values, lams = scores.values, path.grid
    if values.argmin() < 0.95 * (len(values) - 1) or not np.isfinite(values[-2:]).all():
        return 0
    change = abs(values[-2] - values[-1]) * lams[-1] / (lams[-2] - lams[-1])  # from here to lam = 0
    return int(np.ceil(np.log10(change / scores.resolution))) if change > scores.resolution > 0 else 0


def _is_exact(scaled: Scaled, path: Path) -> bool:
    """Whether the last point leaves no loss to speak of."""
    share = 1e-13 if scaled.quadratic else 1e-5
    return scaled.numeric and bool(mean_losses(path)[-1] <= share * scaled.null_objective * scaled.unit)


def _leaves_signal(scaled: Scaled, path: Path) -> bool:
    """Whether the last point's residuals follow some column more closely than noise would.

    A column in small units is penalised so heavily that the scores lie flat for decades before it enters.
    """
    terms, (x, x0) = scaled.terms, scaled.from_user(path.coefs[-1], path.intercepts[-1])
    eta, symbolic = scaled.design.times(x) + x0, None if scaled.numeric else Symbolic(scaled)
    slope = symbolic.loss_at.derivative(eta) if symbolic else scaled.loss.derivative(eta, scaled.y)
    pull, spread = np.abs(scaled.design.transposed(scaled.w * slope)), np.sqrt(scaled.w @ slope**2)
    if symbolic and spread * symbolic.units.scale <= 1e-6 * symbolic.units.spread:
        return False  # the residuals are within a solver's precision
    if symbolic or terms.box is not None or terms.rows is not None:
        # What constraints hold back, no lam will release.
        steep = symbolic.steepness(x) if symbolic else _steepness(terms, x)
        pull = np.minimum(pull, path.lams[-1] / scaled.unit * steep)
    return bool(pull.max() > spread * min(np.sqrt(2 * np.log(2 * len(x)) * (scaled.w @ scaled.w)), 0.8))


def _steepness(terms: Terms, x: Vector) -> Vector:
    """For each column, at least the size of the penalty's slope."""
    steep = np.maximum(terms.kink, np.abs(terms.gradient(x)))
    if terms.rows is not None and terms.couples:
        steep = steep + terms.rows.magnitude.T @ terms.rows.price
    return steep
