"""What several problems must share for their scores to be compared."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError, LassoCvxError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.reference.baselines import usable_columns
from lasso_cvx.selection.criteria import is_crowded


@contextmanager
def naming(label: Any) -> Iterator[None]:
    """Say which problem an error came from."""
    try:
        yield
    except LassoCvxError as error:
        raise type(error)(f"for the problem {label!r}, {error}") from error.__cause__


def require_comparable(problems: Mapping[Any, Scaled], criterion: str, scored: bool) -> None:
    """Refuse problems whose scores would measure different things. `scored` says if there is a `score`."""
    if not problems:
        raise InputError("there are no problems to choose from. Pass a dict such as {label: problem}.")
    (name, first), *others = problems.items()
    for label, other in others:
        pair = f"the problems {name!r} and {label!r}"
        if difference := _difference_in_rows(first.problem, other.problem):
            raise InputError(
                f"{pair} have different {difference}, so their scores cannot be compared. Build them on the "
                "same rows, y and sample weights; only the columns and the terms may differ."
            )
        losses = first.problem.loss, other.problem.loss
        if not (scored or _is_same_loss(*losses)):
            raise InputError(
                f"{pair} have different losses, {losses[0]!r} and {losses[1]!r}, and each would be scored by "
                'its own. Use "cv" with one score for all, such as score="neg_mean_absolute_error" or a '
                "function of (y, prediction)."
            )
        if not (scored or _are_equal(first.problem.row_data, other.problem.row_data)):
            raise InputError(
                f"{pair} have different row_data, so their losses measure different things. Give them the "
                'same, or use "cv" with one score for all.'
            )
        if criterion != "cv" and (difference := _difference_in_formula(first, other, criterion)):
            raise InputError(f'{criterion!r} cannot compare {pair}, because {difference}. Use "cv".')


def _difference_in_rows(first: Problem, other: Problem) -> str | None:
    if first.shape[0] != other.shape[0]:
        return f"numbers of rows ({first.shape[0]} and {other.shape[0]})"
    labels = first.row_labels, other.row_labels
    if labels[0] is not None and labels[1] is not None and not labels[0].equals(labels[1]):
        return "row labels"
    if not np.array_equal(first.y, other.y):
        return "values of y"
    if first.classes and other.classes and first.classes != other.classes:
        return "classes"
    if not np.array_equal(_weights(first), _weights(other)):
        return "sample weights"
    return None


def _weights(problem: Problem) -> Vector:
    return np.ones(problem.shape[0]) if problem.sample_weight is None else problem.sample_weight


def _is_same_loss(first: Any, other: Any) -> bool:
    """Whether they have one type and equal attributes. A user's class need not define equality."""
    return type(first) is type(other) and _are_equal(vars(first), vars(other))


def _are_equal(first: dict[str, Any], other: dict[str, Any]) -> bool:
    if first.keys() != other.keys():
        return False
    pairs = ((value, other[name]) for name, value in first.items())
    return all(a is b or np.array_equal(a, b) for a, b in pairs)


def _difference_in_formula(first: Scaled, other: Scaled, criterion: str) -> str | None:
    if first.problem.sample_size != other.problem.sample_size:
        return "their frequency_weights give different sample sizes"
    if first.intercept != other.intercept:
        return "only one has an intercept, which its degrees of freedom leave out"
    if criterion == "gcv" and is_crowded(first) != is_crowded(other):
        return "only one has so many columns that its formula changes"
    if criterion == "stein" and not _has_same_columns(first, other):
        return "it estimates the error from the best fit on a problem's own columns, and theirs differ"
    return None


def _has_same_columns(first: Scaled, other: Scaled) -> bool:
    A, B = first.problem.X, other.problem.X
    same_matrix = A.shape == B.shape and not (A != B).sum()
    return same_matrix and np.array_equal(usable_columns(first), usable_columns(other))
