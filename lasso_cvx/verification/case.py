"""One problem of the audit, and how a solver does on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector, as_number
from lasso_cvx.model.display import Summary
from lasso_cvx.model.problem import Problem
from lasso_cvx.optimality.certificate import Certificate
from lasso_cvx.solving.dispatch import given_strength
from lasso_cvx.solving.preparation import prepare
from lasso_cvx.solving.solve import solve
from lasso_cvx.verification.candidate import returned_candidate
from lasso_cvx.verification.diagnosis import diagnose
from lasso_cvx.verification.subject import Subject
from lasso_cvx.verification.verdict import explained

Solver = Callable[[Vector, Vector, float], Any]


class Outcome(NamedTuple):
    """`verdict` is the certificate's, or "exception", "malformed", "changed input" or "too far"."""

    passed: bool
    verdict: str
    cause: str = ""
    diagnosis: str = ""
    certificate: Certificate | None = None
    distance: float = np.nan  # from a planted optimum, as a share of its largest standardised coefficient


@dataclass(frozen=True, eq=False, repr=False)
class Case(Summary):
    """A problem, and the arguments with which a solver is called on it: `solver(*case.arguments)`.

    Attributes
    ----------
    kind
        What the case tests, shared with a few others.
    strength
        lam in the solver's convention, or t.
    expected
        The only optimum, for a case that is judged by distance too. Otherwise None.
    """

    name: str
    kind: str
    problem: Problem
    strength: float
    expected: Vector | None = None

    @property
    def __name__(self) -> str:  # pytest names a parameter by this
        return self.name.replace(" ", "-")

    @property
    def X(self) -> Vector:
        """A fresh copy."""
        return self.problem.X.copy()

    @property
    def y(self) -> Vector:
        """A fresh copy. For logistic loss it holds 0 and 1."""
        return self.problem.y.copy()

    @property
    def arguments(self) -> tuple[Vector, Vector, float]:
        """X, y and the strength."""
        return self.X, self.y, self.strength

    def check(self, solver: Solver, tol: float = 1e-6) -> None:
        """Raise AssertionError, with the diagnosis, unless the solver passes. Its exceptions go through."""
        __tracebackhide__ = True
        X, y, strength = self.arguments
        outcome = self._judge(solver(X, y, strength), X, y, as_number(tol, "tol", positive=True))
        if not outcome.passed:
            details = f"\n{outcome.certificate!r}" if outcome.certificate is not None else ""
            raise AssertionError(f"{self.name}: {outcome.verdict}. {outcome.diagnosis}{details}")

    def run(self, solver: Solver, tol: float) -> Outcome:
        """Call the solver and judge what it does."""
        X, y, strength = self.arguments
        try:
            answer = solver(X, y, strength)
        except Exception as error:  # other people's code may raise anything
            return Outcome(False, "exception", "exception", f"it raises {type(error).__name__}: {error}")
        return self._judge(answer, X, y, tol)

    def _judge(self, answer: Any, X: Vector, y: Vector, tol: float) -> Outcome:
        problem = self.problem
        changed = [
            name for name, now in {"X": X, "y": y}.items() if not np.array_equal(now, getattr(problem, name))
        ]
        if changed:
            words = f"it changes {' and '.join(changed)} in place: work on a copy"
            return Outcome(False, "changed input", "changed input", words)
        try:
            candidate = returned_candidate(problem, answer)
        except InputError as error:
            words = str(error).replace("build the problem", "audit")
            return Outcome(False, "malformed", "malformed", words)
        scaled = prepare(problem)
        subject = Subject(scaled, given_strength(scaled), candidate, tol)
        certificate, distance = explained(subject), np.nan
        if self.expected is not None:
            best = self.expected / scaled.factor
            distance = float(np.abs(subject.x - best).max() / np.abs(best).max())
        found = Outcome(
            False, certificate.verdict, certificate.cause, certificate.diagnosis, certificate, distance
        )
        if certificate.verdict == "stationary":
            return _unless_trivial(subject, found)
        if not certificate:
            return found
        # The gap is quadratic in the error, so it alone forgives an error of about sqrt(tol).
        if not distance > np.sqrt(tol) / 10:
            return found._replace(passed=True)
        cause, words = diagnose(Subject(scaled, subject.given, candidate, 1e-13))
        far = f"its gap passes, but it is off the known optimum by {distance:.1e} of the largest coefficient"
        return found._replace(verdict="too far", cause=cause, diagnosis=words or far)

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        n, p = self.problem.shape
        lines: list[tuple[object, object]] = [("form", self.problem.form), ("strength", self.strength)]
        return f"Case: {self.name}, {n} rows × {p} columns", lines


def _unless_trivial(subject: Subject, outcome: Outcome) -> Outcome:
    """With q < 1 zero is stationary at every lam, so it passes only where nothing is much better."""
    if (
        subject.support.any()
        or solve(subject.scaled.problem, "ACTIVE_SET").objective > subject.certificate.objective / 2
    ):
        return outcome._replace(passed=True)
    words = "all zero, which is stationary at any lam, although another fit halves the objective"
    return outcome._replace(cause="all zero", diagnosis=words)
