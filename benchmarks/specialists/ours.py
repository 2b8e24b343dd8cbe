"""lasso_cvx on a task, timed from the arrays to the certificate."""

import contextlib
import logging
import signal
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numba.core.event import Listener, install_listener

import lasso_cvx as lc
from benchmarks.rivals.job import limited
from benchmarks.specialists.task import HUBER_DELTA, MCP_GAMMA, SCAD_A, Task, by_response

BUDGET = 0.15  # seconds of repeats, so a longer run is not repeated


class Run(NamedTuple):
    """`seconds` is inf past the limit, and NaN after an error. `gap` is the certificate's worst."""

    seconds: float
    gap: float = np.inf
    solver: str = ""
    objectives: Any = None
    nonzeros: int = 0  # at the last lam


class _Compiling(Listener):
    """Stops the timer of `limited` while Numba compiles or loads code, and notes that it did."""

    def __init__(self) -> None:
        self.seen, self.remaining = False, []

    def on_start(self, event: Any) -> None:
        self.seen = True
        self.remaining.append(signal.setitimer(signal.ITIMER_PROF, 0)[0])

    def on_end(self, event: Any) -> None:
        signal.setitimer(signal.ITIMER_PROF, self.remaining.pop())


def _poser(task: Task) -> Callable[..., lc.Problem]:
    """A function of lam that makes the terms and the problem, from arrays that a user would have at hand."""
    losses, penalties = lc.losses, lc.penalties
    if task.penalty == "trend":
        return lambda lam: lc.trend_filter(task.y, task.order, lam=lam)
    if task.penalty == "image":
        identity, edges = sp.eye_array(len(task.y), format="csc"), task.edges
        return lambda lam: lc.Problem(
            identity, task.y, penalty=penalties.Fused(edges), fit_intercept=False, lam=lam
        )
    if task.sets is not None:
        sets, weights = task.sets.tolist(), np.full(len(task.sets), np.sqrt(task.group_size))
        return lambda lam: lc.Problem(
            task.original, task.y, penalty=penalties.OverlappingGroup(sets, weights, latent=True), lam=lam
        )
    labels, weights = np.arange(task.X.shape[1]) // task.group_size, task.slope_weights
    loss = {
        "gaussian": losses.Squared,
        "binomial": losses.Logistic,
        "poisson": losses.Poisson,
        "cox": losses.Cox,
        "mgaussian": losses.Squared,
        "multinomial": losses.Multinomial,
        "huber": lambda: losses.Huber(HUBER_DELTA),
        "median": lambda: losses.Quantile(0.5),
        "root": lambda: losses.SquareRoot(),
    }[task.loss]
    penalty = {
        "l1": penalties.L1,
        "bridge": lambda: penalties.Bridge(0.5),
        "rows": penalties.MultiTask,
        "mcp": lambda: penalties.MCP(MCP_GAMMA),
        "scad": lambda: penalties.SCAD(SCAD_A),
        "slope": lambda: penalties.Slope(weights),
        "group": lambda: penalties.Group(labels),
        "sparse group": lambda: penalties.Group(labels) + penalties.L1(),
        "fused": lambda: penalties.Fused() + penalties.L1(),
    }[task.penalty]
    y = task.y.argmax(1) if task.loss == "multinomial" else task.y
    return lambda lam: lc.Problem(task.X, y, loss=loss(), penalty=penalty(), lam=lam)


def _solve(pose: Callable[..., lc.Problem], lams: np.ndarray, solver: str | None) -> dict[str, Any]:
    with install_listener("numba:compiler_lock", _Compiling()) as compiling:
        if len(lams) > 1:
            path = lc.solve_path(pose(lam=None), lams=lams, solver=solver)
            parts = path.coefs, path.intercepts, path.objectives, path.relative_gaps.max(), ""
        else:
            fit = lc.solve(pose(lam=lams[0]), solver)
            proof = fit.certificate
            parts = fit.coef[None], [fit.intercept], [proof.objective], proof.relative_gap, fit.solver
    return dict(zip(("coefs", "intercepts", "objectives", "gap", "solver"), parts), cold=compiling.seen)


def warm_up(task: Task) -> None:
    """Load the usual compiled code, which forks inherit. Any error shows again in the timed run."""
    small = task.miniature()
    with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
        _solve(_poser(small), small.lams[: len(task.lams)], "ACTIVE_SET")


def run(task: Task, solver: str | None, limit: float) -> Run:
    def work() -> dict[str, Any]:
        return _solve(pose, task.lams, solver)

    pose = _poser(task)
    seconds, found = limited(work, BUDGET, limit, cold=lambda found: found["cold"])
    if np.isnan(seconds):
        logging.warning("lasso_cvx failed: %s", found)
    if not np.isfinite(seconds):
        return Run(seconds)
    coefs = found["coefs"]
    if task.sets is not None:  # the latent norm has no formula, so the peers' objectives check ours
        objectives = np.array(found["objectives"])
    elif task.responses > 1:
        objectives = task.objectives(by_response(coefs, np.array(found["intercepts"])))
    else:
        answer = np.column_stack([coefs, found["intercepts"]]) if task.intercept else coefs
        objectives = task.objectives(answer)
    nonzeros = int(np.count_nonzero(coefs[-1]))
    return Run(seconds, float(found["gap"]), found["solver"], objectives, nonzeros)
