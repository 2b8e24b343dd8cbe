"""What a reference returns: its own answer, and our verdict on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.display import Summary
from lasso_cvx.model.problem import Problem
from lasso_cvx.optimality.certificate import Certificate
from lasso_cvx.solving.dispatch import given_strength
from lasso_cvx.solving.judge import judge
from lasso_cvx.solving.preparation import prepare


class Unsupported(InputError):
    """A reference cannot express this problem."""


class Missing(InputError):
    """A reference needs something that is not installed."""


class Raw(NamedTuple):
    """An answer that has not been judged. An intercept of None stands for the best one."""

    coef: Vector
    intercept: float | None = None
    iterations: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Result(Summary):
    """A reference's answer, unrefined and in the units of X. It can be wrong: read the certificate."""

    method: str
    coef: Vector
    intercept: float
    iterations: int | None
    certificate: Certificate

    @classmethod
    def of(cls, method: str, problem: Problem, raw: Raw) -> Result:
        if not np.isfinite(raw.coef).all():
            raise SolveError(f"{method} returned NaN or inf. Use another reference, or lc.solve.")
        scaled = prepare(problem)
        certificate, evidence, _ = judge(scaled, given_strength(scaled), raw.coef, raw.intercept, 1e-6)
        return cls(method, raw.coef, float(evidence.intercept[0]), raw.iterations, certificate)

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        lines: list[tuple[object, object]] = [("relative gap", f"{self.certificate.relative_gap:.1e}")]
        lines += [] if self.iterations is None else [("iterations", self.iterations)]
        lines.append(("non-zeros", f"{np.count_nonzero(self.coef)} of {len(self.coef)}"))
        return f"Reference: {self.method}, {self.certificate.verdict}", lines


def certified(method: Callable[..., Raw]) -> Callable[..., Result]:
    """The method with a certificate on its answer. `__wrapped__` is the method alone, for timing."""

    @wraps(method, assigned=("__module__", "__name__", "__qualname__", "__doc__"))
    def run(problem: Problem, *arguments: Any, **options: Any) -> Result:
        return Result.of(method.__name__, problem, method(problem, *arguments, **options))

    return run


def require(condition: Any, reason: str) -> None:
    """Refuse a problem that the reference cannot express."""
    if not condition:
        raise Unsupported(f"{reason}. Use another reference, or lc.solve.")
