"""A solver's record over the whole battery."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import as_number
from lasso_cvx.model.display import Summary
from lasso_cvx.verification.battery import cases
from lasso_cvx.verification.case import Case, Outcome, Solver
from lasso_cvx.verification.diagnosis import SYMPTOMS

if TYPE_CHECKING:
    import pandas as pd

_FAULTS = ("changed input", "exception", "malformed")  # facts about a call, not guesses about an answer


@dataclass(frozen=True, eq=False, repr=False)
class Audit(Summary):
    """An outcome for each case. It is true if every case passed.

    Attributes
    ----------
    diagnosis, cause
        What the failures have in common, in words and as a label. Both are empty where that is unclear.
    """

    cases: tuple[Case, ...]
    outcomes: tuple[Outcome, ...]
    cause: str
    diagnosis: str

    def __bool__(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[Case]:
        """The cases that failed."""
        return [case for case, outcome in zip(self.cases, self.outcomes) if not outcome.passed]

    @property
    def smallest_failure(self) -> Case | None:
        """The failing case with the least data. Rerun it with `solver(case.X, case.y, case.strength)`."""
        return min(self.failures, key=lambda case: case.problem.X.size, default=None)

    def to_frame(self) -> pd.DataFrame:
        """A row for each case."""
        import pandas as pd

        rows = [
            {
                "rows": case.problem.shape[0],
                "columns": case.problem.shape[1],
                "passed": outcome.passed,
                "verdict": outcome.verdict,
                "relative_gap": getattr(outcome.certificate, "relative_gap", np.nan),
                "distance": outcome.distance,
                "cause": outcome.cause,
                "diagnosis": outcome.diagnosis,
            }
            for case, outcome in zip(self.cases, self.outcomes)
        ]
        return pd.DataFrame(rows, pd.Index([case.name for case in self.cases], name="case"))

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        failures, smallest, count = self.failures, self.smallest_failure, len(self.cases)
        if smallest is None:
            return f"Audit: passed all {count} cases", []
        lines: list[tuple[object, object]] = [("diagnosis", self.diagnosis)] * bool(self.diagnosis)
        more = f"; and {len(failures) - 5} more in .to_frame()" if len(failures) > 5 else ""
        lines.append(("failed", "; ".join(case.name for case in failures[:5]) + more))
        n, p = smallest.problem.shape
        lines.append(("smallest failure", f"{smallest.name} ({n} × {p}), in .smallest_failure"))
        return f"Audit: failed {len(failures)} of {count} cases", lines


def audit(
    solver: Solver | Mapping[str, Any],
    form: Any = "lasso",
    *,
    fit_intercept: bool = False,
    convention: str | Callable[[float, int], float] = "lasso_cvx",
    tol: float = 1e-6,
    strength: str | None = None,
    standardize: bool = False,
    q: float = 1.5,
    seed: Any = 0,
) -> Audit:
    """Run a solver over a seeded battery of small problems, chosen to reveal bugs.

    Parameters
    ----------
    solver
        A function of (X, y, strength) that returns coef, (coef, intercept) or the split's (positive,
        negative). Or its answers by case name, if it was run elsewhere on `lc.testing.cases`.
    form
        "lasso", "constrained_lasso", "split_lasso", "garotte", "bridge" or "logistic_lasso".
    fit_intercept, standardize
        What the solver means to do. It is given uncentred, unscaled data either way.
    convention
        How it scales lam: one of `lc.reference.CONVENTIONS`, or a function of (our lam, n).
    tol
        The relative gap allowed. A planted optimum must also be matched to sqrt(tol) / 10.
    strength
        Whether it takes "lam" or a budget "t". By default t for the constrained form, split and garotte.
    q
        The bridge's exponent. Below 1, a stationary answer passes.
    """
    if not (callable(solver) or isinstance(solver, Mapping)):
        raise InputError(f"the solver is a {type(solver).__name__}. Pass a function of (X, y, lam).")
    tol = as_number(tol, "tol", positive=True)
    battery = cases(
        form,
        fit_intercept=fit_intercept,
        convention=convention,
        strength=strength,
        standardize=standardize,
        q=q,
        seed=seed,
    )
    if isinstance(solver, Mapping) and (absent := [case.name for case in battery if case.name not in solver]):
        raise InputError(
            f"there is no answer for {absent}. Make the cases with the same options as the audit."
        )
    outcomes = [
        case.run(solver if callable(solver) else _constant(solver[case.name]), tol) for case in battery
    ]
    return Audit(tuple(battery), tuple(outcomes), *_overall(battery, outcomes))


def _constant(answer: Any) -> Solver:
    return lambda X, y, strength: answer


def _overall(battery: list[Case], outcomes: list[Outcome]) -> tuple[str, str]:
    """The cause that the failures agree on, any faulty calls, and whether one kind of case holds them all."""
    failed = [(case, outcome) for case, outcome in zip(battery, outcomes) if not outcome.passed]
    counts = Counter(outcome.cause for _, outcome in failed)
    faults = [fault for fault in _FAULTS if counts[fault]]
    causes = (
        _common_cause(Counter({key: count for key, count in counts.items() if key not in faults})) + faults
    )
    sentences = []
    for cause in causes:
        [(words, repeats)] = Counter(o.diagnosis for _, o in failed if o.cause == cause).most_common(1)
        example = next(case.name for case, outcome in failed if outcome.diagnosis == words)
        where = f"{counts[cause]} cases" if repeats == counts[cause] > 1 else f'"{example}"'
        where += f" and {counts[cause] - 1} more" if repeats < counts[cause] else ""
        sentences.append(f"In {where}: {words}" + ("" if words.endswith((".", "?")) else "."))
    kinds = {case.kind for case, _ in failed}
    if kinds == {"units"}:
        sentences.append("It fails only in small or large units: is a tolerance or threshold absolute?")
    elif kinds and kinds <= {"ties", "duplicates"}:
        sentences.append("It fails only where columns tie or repeat.")
    return causes[0] if causes else "", " ".join(sentences)


def _common_cause(counts: Counter[str]) -> list[str]:
    """A signature that recurs and has no close rival; failing that, a symptom of most wrong answers."""
    total = counts.total()
    if counts["intercept penalised"]:  # a large enough lam penalises it down to zero
        counts["intercept penalised"] += counts.pop("intercept omitted", 0)
    signatures = [item for item in counts.most_common() if item[0] not in ("", *SYMPTOMS)]
    if signatures:
        (cause, count), rival = signatures[0], signatures[1][1] if len(signatures) > 1 else 0
        recurs = count >= max(2, counts["stopped early"] / 2) or count == total
        if recurs and count >= 2 * rival:
            return [cause]
    return [cause for cause, count in counts.most_common() if cause in SYMPTOMS and 2 * count >= total][:1]
