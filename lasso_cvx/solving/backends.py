"""Running CVXPY's solvers quietly, and choosing among them."""

from __future__ import annotations

import _thread
import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError

ACTIVE_SET = "ACTIVE_SET"
COMPILING = threading.RLock()  # CVXPY numbers its variables in a global; 1.8 marks its DPP scope in one too


@cache
def _ecos_flag() -> Callable[[], int]:
    """ECOS's own record of Ctrl-C, which Windows does not export.

    Its status is no guide: stopped in its first or last iterations, it reports "close to" some outcome.
    """
    return getattr(ctypes.CDLL(sys.modules["_ecos"].__file__), "check_ctrlc", lambda: 0)


# These solvers catch Ctrl-C themselves, and report it as a status.
_INTERRUPTED = {
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "ECOS": lambda raw: raw["info"]["exitFlag"] == -4 or bool(_ecos_flag()()),
    "SCS": lambda raw: raw["info"]["status_val"] == -5,
}
_HANDLING = threading.Lock()
_handlers: list[int | None] = []  # the process's own handler of Ctrl-C, once for each solve under way
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


class Outcome(NamedTuple):
    """What a solver was given, and what it returned before CVXPY read it."""

    solved: bool  # whether the variables have values; they may still be poor
    data: dict[str, Any]
    raw: Any
    offset: float = 0.0  # the objective's constant, which the solver never sees
    error: str = ""  # the type and text of the exception, if the solver raised one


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
        with _keeping_ctrl_c() if solver in _INTERRUPTED else nullcontext():
            raw = chain.solve_via_data(problem, data, warm_start=solver == "OSQP", solver_opts=dict(settings))
        if solver in _INTERRUPTED and _INTERRUPTED[solver](raw):
            if threading.current_thread() is not threading.main_thread():
                _thread.interrupt_main()  # the signal was meant for that thread
            raise KeyboardInterrupt
        solution = chain.invert(raw, inverse)
        if solved := solution.status in cp.settings.SOLUTION_PRESENT:
            with np.errstate(all="ignore"):  # this evaluates the objective, perhaps outside its domain
                problem.unpack(solution)
    except BaseException as error:
        # Each solver has exceptions of its own for numerical trouble. A panic in Clarabel is no Exception.
        if not (isinstance(error, Exception) or type(error).__name__ == "PanicException"):
            raise
        return Outcome(False, data, None, error=f"{type(error).__name__}: {error}")
    return Outcome(solved, data, raw, float(inverse[-1][cp.settings.OFFSET]))


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """Put back the handler that the first of some overlapping solves found, once the last has ended.

    OSQP and ECOS save the handler that they replace in one global. So a second thread saves the solver's
    own, and would leave Ctrl-C dead for good; so would ECOS alone, after some numerical failures.
    `signal.signal` works only in the main thread.
    """
    with _HANDLING:
        _handlers.append(_handlers[0] if _handlers else _get_handler(signal.SIGINT))
    try:
        yield
    finally:
        with _HANDLING:
            handler = _handlers.pop()
            if not _handlers and _get_handler(signal.SIGINT) != handler:
                _set_handler(signal.SIGINT, handler)


def _takes(problem: cp.Problem, solver: str) -> bool:
    try:
        problem.get_problem_data(solver)
    except cp.SolverError:
        return False
    return True
