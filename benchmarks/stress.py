"""Solve many seeded problems, and judge each answer without the library's certificate.

    python -m benchmarks.stress [count] [first seed]

The six forms are judged by the tests' textbook checker. Other variants are judged against the plain CVXPY
problem, solved by Clarabel: a feasible answer of its with a lower objective refutes ours. One problem in
ten is also solved as plain CVXPY would by default. Any seed that is not exact is printed.
"""

import contextlib
import signal
import sys
import warnings
from collections import Counter
from typing import Any

import cvxpy as cp
import numpy as np
from joblib import Parallel, delayed

import lasso_cvx as lc
from benchmarks.common import print_table
from benchmarks.stress_cases import Case, case
from tests import textbook

LIMIT = 60  # seconds of processor time, after which a solve counts as hung
OUTCOMES = ("exact", "within 1e-6", "refused", "SolveError", "hang", "other error", "false optimal")


class Hang(BaseException):
    pass


def _give_up(*_: Any) -> None:
    raise Hang


def outcome(seed: int) -> tuple[str, str, str | None]:
    """The kind of problem, how we did, and how plain CVXPY did if it was tried."""
    found = case(seed)
    kind = "other variants" if found.traits["form"] == "variant" else "six forms"
    signal.signal(signal.SIGVTALRM, _give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, LIMIT)
    try:
        with warnings.catch_warnings(action="error"):
            fit = lc.solve(found.build(), found.traits["solver"])
    except lc.InputError:
        return kind, "refused", None
    except lc.SolveError:
        return kind, "SolveError", None
    except Hang:
        return kind, "hang", None
    except Exception:
        return kind, "other error", None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    with warnings.catch_warnings(action="ignore"):
        ours = _by_textbook(found, fit) if kind == "six forms" else _by_clarabel(fit)
        return kind, ours, _plain(fit) if seed % 10 == 2 else None


def _by_textbook(found: Case, fit: lc.Solution) -> str:
    problem = fit.problem
    options = {name: getattr(problem, name) for name in ("fit_intercept", "standardize")}
    options |= {name: getattr(problem, name) for name in ("sample_weight", "penalty_weights")}
    options |= {"loss": found.traits["loss"], "q": getattr(problem.penalty, "q", 1), "pilot": fit.pilot}
    strength = {"t": fit.t, "multiplier": fit.lam} if problem.lam is None else {"lam": fit.lam}
    X = found.X.toarray() if hasattr(found.X, "toarray") else found.X  # which it centres more precisely
    report = textbook.check(X, found.y, fit.coef, fit.intercept, **strength, **options)
    if abs(report.relative_gap) <= 1e-10 and report.infeasibility <= 1e-9:
        return "exact"
    if abs(report.relative_gap) <= 1e-6 and report.infeasibility <= 1e-6:
        return "within 1e-6"
    return "false optimal" if _by_clarabel(fit) == "false optimal" else "unconfirmed"


def _by_clarabel(fit: lc.Solution) -> str:
    other = _solved(fit, "CLARABEL")
    if other is not None and other.infeasibility == 0 and _excess(fit.certificate, other) > 1e-6:
        return "false optimal"
    return "exact" if fit.certificate.relative_gap <= 1e-10 else "within 1e-6"


def _plain(fit: lc.Solution) -> str:
    other = _solved(fit, None)
    if other is None:
        return "error, or no claim of success"
    wrong = other.infeasibility > 1e-3 or _excess(other, fit.certificate) > 1e-3
    return 'said "optimal", off by over 1e-3' if wrong else "within 1e-3"


def _solved(fit: lc.Solution, solver: str | None) -> lc.Certificate | None:
    """The objective and feasibility of CVXPY's answer, if it claims to have one."""
    problem = fit.problem if fit.problem.s is None else fit.problem.at(t=fit.t)
    with contextlib.suppress(Exception):
        form = lc.to_cvxpy(problem)
        form.problem.solve(solver)
        if form.problem.status == cp.OPTIMAL:
            return lc.certify(problem, form.coef.value, float(form.intercept.value), tol=np.finfo(float).max)
    return None


def _excess(first: lc.Certificate, second: lc.Certificate) -> float:
    size = first.gap / first.relative_gap if first.relative_gap else max(first.objective, 1e-300)
    return (first.objective - second.objective) / size


def main(count: int = 20_000, first: int = 0) -> None:
    seeds = range(first, first + count)
    ours, plain = Counter(), Counter()
    for seed, (kind, result, other) in zip(
        seeds, Parallel(2, return_as="generator")(map(delayed(outcome), seeds))
    ):
        ours[kind, result] += 1
        plain[other] += other is not None
        if result not in ("exact", "refused"):
            print(seed, result, *case(seed).traits.values(), file=sys.stderr, flush=True)
    header = (*OUTCOMES, "unconfirmed")
    rows = [[kind, *(ours[kind, result] for result in header)] for kind in ("six forms", "other variants")]
    print_table(["problems", *header], rows)
    print_table(["plain CVXPY", "problems"], [row for row in plain.most_common() if row[0]])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
