"""Someone's answer, in whatever shape they hold it, as checked arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.labels import fitted_coefficients
from lasso_cvx.model.objective import as_coefficients, as_intercept
from lasso_cvx.model.problem import Problem
from lasso_cvx.reference.baselines import Baseline
from lasso_cvx.reference.result import Result
from lasso_cvx.solving.solution import Solution


class Candidate(NamedTuple):
    """An intercept of None stands for the best one. `overlap` is the smaller of the split's two parts."""

    coef: Vector
    intercept: float | None = None
    overlap: Vector | None = None


def as_candidate(problem: Problem, coef: Any, intercept: Any = None) -> Candidate:
    """Read coefficients, a `Solution`, a reference's answer, or the split's pair (positive, negative)."""
    if isinstance(coef, Solution | Baseline | Result):
        if intercept is None and (isinstance(coef, Result) or coef.problem.fit_intercept):
            intercept = coef.intercept
        coef = fitted_coefficients(coef)
    if not is_split_pair(problem, coef):
        return Candidate(_coefficients(problem, coef, "coef"), as_intercept(problem, intercept))
    positive, negative = (
        _coefficients(problem, part, f"the {name} part") for part, name in zip(coef, ("positive", "negative"))
    )
    return Candidate(positive - negative, as_intercept(problem, intercept), np.minimum(positive, negative))


def is_split_pair(problem: Problem, answer: Any) -> bool:
    """Whether this is the split's two vectors, rather than two coefficients."""
    return (
        problem.split
        and is_pair(answer)
        and np.size(answer[1]) == problem.shape[1] * (np.ndim(answer[1]) > 0)
    )


def is_pair(answer: Any) -> bool:
    """Whether this holds two things, of which the first is not a plain number."""
    two = isinstance(answer, tuple | list) and len(answer) == 2
    return two and (hasattr(answer[0], "__len__") and getattr(answer[0], "ndim", 1) > 0)


def _coefficients(problem: Problem, values: Any, what: str) -> Vector:
    if values is None:
        raise InputError(f"{what} is None. Pass one coefficient per column of X.")
    if is_pair(values) and np.size(values[0]) > 1:
        raise InputError(
            f"{what} is a pair. Pass the intercept as its own argument; only lc.split_lasso takes the pair "
            "(positive, negative), with one value per column in each."
        )
    if sp.issparse(values):
        values = values.toarray()
    return as_coefficients(problem, values, what)


def returned_candidate(problem: Problem, answer: Any) -> Candidate:
    """Read what a solver returned: anything that `as_candidate` takes, alone or paired with an intercept."""
    if not is_pair(answer) or is_split_pair(problem, answer):
        return as_candidate(problem, answer)
    return as_candidate(problem, *answer)
