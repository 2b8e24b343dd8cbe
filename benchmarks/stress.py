"""Solve many seeded problems, and judge each answer without the library's certificate.

    python -m benchmarks.stress [count] [first seed]

The judge is checks/verdicts.py, whose checkers share no code with the library. One problem in ten is also
solved as plain CVXPY would by default. Any seed that is not exact is printed. Seeds from 1000000 on give
larger shapes, which reach the methods for wide and sparse data.
"""

import contextlib
import signal
import sys
import warnings
from collections import Counter
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import lasso_cvx as lc
from benchmarks.common import print_table
from checks.stress_cases import case
from checks.verdicts import CONFIRMED, by_cvxpy, verdict

LIMIT = 60  # seconds of processor time, after which a solve counts as hung
OUTCOMES = (*CONFIRMED, "refused", "SolveError", "hang", "other error", "false optimal", "unconfirmed")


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
        return kind, verdict(found, fit), _plain(fit) if seed % 10 == 2 else None


def _plain(fit: lc.Solution) -> str:
    problem, answer = by_cvxpy(fit, None)
    if answer is not None:
        with contextlib.suppress(lc.LassoCvxError):
            other = lc.certify(problem, *answer, tol=np.finfo(float).max)
            wrong = other.infeasibility > 1e-3 or _excess(other, fit.certificate) > 1e-3
            return 'said "optimal", off by over 1e-3' if wrong else "within 1e-3"
    return "error, or no claim of success"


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
    rows = [[kind, *(ours[kind, result] for result in OUTCOMES)] for kind in ("six forms", "other variants")]
    print_table(["problems", *OUTCOMES], rows)
    print_table(["plain CVXPY", "problems"], [row for row in plain.most_common() if row[0]])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
