"""How long CVXPY will take on a working set, and how long the default route can give it.

Times are milliseconds on one core of a recent server. They are forecast from sizes and iteration counts,
never read from a clock, so a problem takes the same route on every machine.
"""

from __future__ import annotations

from lasso_cvx.solving.engines.cvxpy_subproblem import formulation_size
from lasso_cvx.solving.engines.working_set import WorkingSet

COMPILE, COMPILE_ENTRY = 2.3, 8e-5  # for any problem, and for each entry of its matrix
FACTORISE = 5e-7  # for each entry, times the shorter side of the matrix
# One iteration, for each entry and for each row or column: of OSQP, and of an interior-point method.
OSQP_ENTRY, OSQP_ROW = 7e-7, 4e-5
INTERIOR_ENTRY, INTERIOR_ROW = 2.5e-5, 1e-3
OSQP_ITERATIONS, INTERIOR_ITERATIONS = 100, 25  # usually. OSQP takes twice as many unless the loss is squared
JOINT_CONES = 30  # rows of the cone program, for each row of a smooth loss that does not separate

UNNOTICED = 28.0  # what CVXPY may add to any fit
# The least that our own engines spend on a round, and on each entry of X in it.
OWN_ROUND, OWN_ENTRY = 0.3, 5e-7


def cvxpy_time(solver: str, working: WorkingSet, iterations: int = 0) -> float:
    """The time to compile and solve on these columns, in the usual number of iterations unless given."""
    (n, k), linear = working.design.shape, working.regulariser.linear
    rows, entries = (k, k * k) if formulation_size(working)[0] else (n, working.design.matrix.size)
    factorise = FACTORISE * entries * min(rows, k)
    if linear is not None:
        rows, entries = rows + len(linear.cost), entries + linear.matrix.nnz
    if working.scaled.data_fit.exact_hessian:  # such as Cox's loss, which takes n log n cones
        rows *= JOINT_CONES
    if solver == "OSQP":
        usual = OSQP_ITERATIONS * (1 if working.scaled.quadratic else 2)
        solve = factorise / 2 + (iterations or usual) * (OSQP_ENTRY * entries + OSQP_ROW * (rows + k))
        solve *= 1 if working.scaled.quadratic else 2  # each row has variables of its own
    else:
        each = factorise + INTERIOR_ENTRY * entries + INTERIOR_ROW * (rows + k)
        solve = (iterations or INTERIOR_ITERATIONS) * each
    return COMPILE + COMPILE_ENTRY * entries + solve


class Allowance:
    """The time left for CVXPY in one fit: `UNNOTICED`, and twice what our own engines would have spent."""

    def __init__(self) -> None:
        self.left = UNNOTICED

    def covers(self, solver: str, working: WorkingSet, rounds: int) -> bool:
        """Whether there is time for this many rounds like the next."""
        return rounds * (cvxpy_time(solver, working) - _earned(working)) <= self.left

    def charge(self, solver: str, working: WorkingSet, iterations: int) -> None:
        self.left -= cvxpy_time(solver, working, iterations) - _earned(working)


def _earned(working: WorkingSet) -> float:
    return 2 * (OWN_ROUND + OWN_ENTRY * working.scaled.design.matrix.size)
