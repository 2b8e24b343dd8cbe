"""The plan's rules for several responses. None leaves the choice to the other rules."""

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.base import Refiner, Solver
from lasso_cvx.solving.engines.row_descent import RowDescent
from lasso_cvx.solving.engines.working_set import WorkingSet

SHARED_GRAM = 6000  # columns of X, whose Gram matrix takes 300 MB
CHEAP_GRAM = 2e7  # n p² of a Gram matrix that costs less than a second round
SHORT_PATH = 3  # strengths; a longer path pays for a Gram matrix of all the columns
PATH_GRAM = 1000  # columns, up to which a path will come to need most of them


def solver(scaled: Scaled, strength: Strength) -> Solver | None:
    """An exact solver to try before any other."""
    return None


def refiners(working: WorkingSet, lams: Vector, safe: Refiner) -> list[Refiner] | None:
    """The fastest engine for these columns, and then the one for whatever that leaves."""
    scaled = working.scaled
    if scaled.origin is None or not (len(working.columns) and lams.all() and _descends(scaled)):
        return None
    fits = working.design.base.shape[1] <= SHARED_GRAM  # type: ignore[attr-defined]
    return [RowDescent(), safe] if fits and RowDescent.takes(working) else None


def takes_all_columns(scaled: Scaled, strength: Strength) -> bool | None:
    if scaled.origin is None or not (scaled.quadratic and scaled.numeric):
        return None
    n, p = scaled.problem.shape
    if len(strength) > SHORT_PATH and (p <= min(2 * n, PATH_GRAM) or n * p * p <= CHEAP_GRAM):
        return True
    regulariser = scaled.regulariser
    by_rows = any(term.cones for term in regulariser.prox_terms) and not regulariser.composite
    if by_rows and regulariser.admits_zero and strength.values.all() and n * p * p > CHEAP_GRAM:
        return False  # unlike block descent, row descent pays for a Gram matrix of all that it is given
    return None


def is_native(scaled: Scaled) -> bool:
    """Whether our own engines come first even under solver=None, as CVXPY would be far slower."""
    return False


def _descends(scaled: Scaled) -> bool:
    return scaled.numeric and (scaled.quadratic or not scaled.data_fit.separable)
