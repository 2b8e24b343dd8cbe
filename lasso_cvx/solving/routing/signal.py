"""The plan's rules for one family of terms. None leaves the choice to the other rules."""

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.banded.solver import BandedSolver
from lasso_cvx.solving.engines.base import Refiner, Solver
from lasso_cvx.solving.engines.working_set import WorkingSet


def solver(scaled: Scaled, strength: Strength) -> Solver | None:
    """An exact solver to try before any other."""
    return None if scaled.banded is None else BandedSolver(scaled.banded)


def refiners(working: WorkingSet, lams: Vector, safe: Refiner) -> list[Refiner] | None:
    """The fastest engine for these columns, and then the one for whatever that leaves."""
    return None


def takes_all_columns(scaled: Scaled, strength: Strength) -> bool | None:
    return None


def is_native(scaled: Scaled) -> bool:
    """Whether our own engines come first even under solver=None, as CVXPY would be far slower."""
    return scaled.banded is not None
