"""Running CVXPY's solvers quietly, and choosing among them."""

from __future__ import annotations

import threading
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError

ACTIVE_SET = "ACTIVE_SET"
COMPILING = threading.RLock()  # CVXPY numbers its variables, and marks its DPP scope, in globals

# These solvers catch Ctrl-C themselves, and report it as a status.
_INTERRUPTED = {
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4,
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
}


class Outcome(NamedTuple):
    """What a solver was given, and what it returned before CVXPY read it."""

    solved: bool  # whether the variables have values; they may still be poor
    data: dict[str, Any]
    raw: Any
    offset: float = 0.0  # the objective's constant, which the solver never sees


@cache
def installed() -> tuple[str, ...]:
    return tuple(cp.installed_solvers())


def solver_name(solver: Any) -> str | None:
    """The checked name of a solver."""
    name = solver.upper() if isinstance(solver, str) else solver
    if name is None or name == ACTIVE_SET or name in installed():
        return name
    raise InputError(
        f"the solver {solver!r} is not installed. Choose from {', '.join([*installed(), ACTIVE_SET])}, "
        "or pass solver=None."
    )


def default_solvers(quadratic: bool) -> list[str]:
    """The solvers to try in turn, for a quadratic program or for a cone program."""
    return [name for name in ["OSQP"] * quadratic + ["ECOS", "CLARABEL"] if name in installed()]


def options(solver: str, precise: bool) -> dict[str, Any]:
    """Settings for an answer that refinement will finish, or for a `precise` one that it will not.

    Interior-point solvers keep their defaults, since tighter ones make them fail more often. OSQP's
    polishing stays off, because it prints from C when no constraint is active.
    """
    if solver == "OSQP":
        tolerance, iterations = (1e-10, 200_000) if precise else (1e-4, 1000)
        return {"eps_abs": tolerance, "eps_rel": tolerance, "max_iter": iterations, "polishing": False}
    if solver == "SCS":
        tolerance, iterations = (1e-10, 200_000) if precise else (1e-5, 2000)
        return {"eps_abs": tolerance, "eps_rel": tolerance, "max_iters": iterations}
    return {}


def run(problem: cp.Problem, solver: str, settings: dict[str, Any]) -> Outcome:
    """Solve, with no warning and no exception if the solver fails. A second run reuses OSQP's factor."""
    with COMPILING, np.errstate(invalid="ignore"):  # CVXPY's propagation of bounds multiplies inf by 0
        try:
            data, chain, inverse = problem.get_problem_data(solver, solver_opts=dict(settings))
        except cp.SolverError:
            able = ", ".join(name for name in installed() if _takes(problem, name))
            raise InputError(
                f"{solver} cannot take this kind of problem. Use {able}, or solver=None."
            ) from None
    try:
        raw = chain.solve_via_data(problem, data, warm_start=solver == "OSQP", solver_opts=dict(settings))
        if solver in _INTERRUPTED and _INTERRUPTED[solver](raw):
            raise KeyboardInterrupt
        solution = chain.invert(raw, inverse)
    except Exception:  # each solver has exceptions of its own for numerical trouble
        return Outcome(False, data, None)
    solved = solution.status in cp.settings.SOLUTION_PRESENT
    if solved:
        problem.unpack(solution)
    return Outcome(solved, data, raw, float(inverse[-1][cp.settings.OFFSET]))


def _takes(problem: cp.Problem, solver: str) -> bool:
    try:
        problem.get_problem_data(solver)
    except cp.SolverError:
        return False
    return True
