"""The plan's rules for group norms. None leaves the choice to the other rules."""

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.base import Refiner, Solver
from lasso_cvx.solving.engines.block_descent import BlockDescent, WholeBlockDescent
from lasso_cvx.solving.engines.shared_columns import SharedColumns
from lasso_cvx.solving.engines.working_set import WorkingSet

FEW_SHARED = 150  # columns of overlapping groups that cost less to take at once than to choose from
DENSE_COPY = 20_000_000  # entries up to which block descent may copy sparse columns to dense ones


def solver(scaled: Scaled, strength: Strength) -> Solver | None:
    """An exact solver to try before any other."""
    # Block descent passes over the groups at zero, so rounds of a working set only slow one wide fit down.
    n, p = scaled.design.shape
    one_lam = len(strength) == 1 and not strength.budget and strength.value > 0
    if one_lam and p > n and _descends(scaled, scaled.regulariser):
        return WholeBlockDescent()
    return None


def refiners(working: WorkingSet, lams: Vector, safe: Refiner) -> list[Refiner] | None:
    """The fastest engine for these columns, and then the one for whatever that leaves."""
    if len(working.columns) and lams.all() and _descends(working.scaled, working.regulariser):
        return [BlockDescent(), safe]
    if len(working.columns) > FEW_SHARED and lams.all() and SharedColumns.takes(working.regulariser):
        from lasso_cvx.solving import plan  # which imports this module

        return [SharedColumns(plan.safeguarded), safe]
    return None


def takes_all_columns(scaled: Scaled, strength: Strength) -> bool | None:
    return None


def is_native(scaled: Scaled) -> bool:
    """Whether our own engines come first even under solver=None, as CVXPY would be far slower."""
    return False


def _descends(scaled: Scaled, regulariser: Regulariser) -> bool:
    fit, n = scaled.data_fit, scaled.design.shape[0]
    if not (scaled.numeric and fit.separable and fit.smooth and BlockDescent.takes(regulariser)):
        return False
    return not scaled.design.sparse or n * len(regulariser.l1) <= DENSE_COPY
