"""The plan's rules for total variation on a graph. None leaves the choice to the other rules."""

from lasso_cvx.errors import SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.graph import graph_of
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.base import Refiner, Result, Solver
from lasso_cvx.solving.engines.cut_pursuit import MAX_SEGMENTS, CutPursuit
from lasso_cvx.solving.engines.parametric_flow import ParametricFlow
from lasso_cvx.solving.engines.working_set import WorkingSet

WIDE = 150  # columns, from which the plan would try the interior point before any refiner on wide data
LARGE_SIGNAL = 2000  # columns, from which the charge for rounding can look like a gap that needs polish


class Alone(Solver):
    """A refiner as a route of its own. Each lam starts from the last answer, and nothing polishes it."""

    def __init__(self, engine: Refiner) -> None:
        self.engine, self.name = engine, engine.name

    def solve(self, working: WorkingSet, strength: Strength) -> Result:
        result = self.engine.solve(working, strength.values, working.last, False)
        if result.converged is not None and not result.converged.all():
            raise SolveError(f"{self.name} did not converge")
        working.round_to_structure(result.points)
        return result


def solver(scaled: Scaled, strength: Strength) -> Solver | None:
    """An exact solver to try before any other."""
    n, p = scaled.design.shape
    if strength.budget or p <= WIDE or scaled.banded is not None or not scaled.user_regulariser.couples:
        return None
    if p <= n and (p < LARGE_SIGNAL or scaled.signal is None):
        return None
    engine = _engine(scaled, strength.values)
    return None if engine is None else Alone(engine)


def refiners(working: WorkingSet, lams: Vector, safe: Refiner) -> list[Refiner] | None:
    """The fastest engine for these columns, and then the one for whatever that leaves."""
    engine = _engine(working.scaled, lams) if working.whole else None
    return None if engine is None else [engine, safe]


def takes_all_columns(scaled: Scaled, strength: Strength) -> bool | None:
    return None


def is_native(scaled: Scaled) -> bool:
    """Whether our own engines come first even under solver=None, as CVXPY would be far slower."""
    if not scaled.regulariser.couples or graph_of(scaled) is None:
        return False
    return scaled.signal is not None or _suits_cut_pursuit(scaled)


def _engine(scaled: Scaled, lams: Vector) -> Refiner | None:
    if (linear := scaled.regulariser.linear) is None or (graph := graph_of(scaled)) is None:
        return None
    if scaled.signal is not None:
        return ParametricFlow(graph, scaled)
    fuses = lams.all() or linear.hard.all()
    return CutPursuit(graph, scaled) if fuses and _suits_cut_pursuit(scaled) else None


def _suits_cut_pursuit(scaled: Scaled) -> bool:
    """There are seldom more segments than rows or columns."""
    fit = scaled.data_fit
    few = min(scaled.design.shape) <= MAX_SEGMENTS or not scaled.design.sparse
    return fit.numeric and fit.smooth and fit.separable and few
