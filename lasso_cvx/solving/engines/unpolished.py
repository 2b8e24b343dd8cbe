"""A refiner as a route of its own."""

from lasso_cvx.errors import SolveError
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.base import Refiner, Result, Solver
from lasso_cvx.solving.engines.working_set import WorkingSet


class Unpolished(Solver):
    """Each lam starts from the last answer, and no slower engine tries to improve it."""

    def __init__(self, engine: Refiner) -> None:
        self.engine, self.name = engine, engine.name

    def solve(self, working: WorkingSet, strength: Strength) -> Result:
        result = self.engine.solve(working, strength.values, working.last, False)
        if result.converged is not None and not result.converged.all():
            raise SolveError(f"{self.name} did not converge")
        working.round_to_structure(result.points)
        return result
