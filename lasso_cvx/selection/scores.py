"""What every criterion returns for a path."""

from typing import NamedTuple, Protocol

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.problem import Problem
from lasso_cvx.solving.path import Path


class Scores(NamedTuple):
    """A score for each point, lower being better, and the least difference that is worth pursuing.

    `risks` are the criterion's estimates of the mean loss on new rows, in the units of the training loss.
    Outliers under a robust loss add a `constant` to every score, which would swamp the differences. It is
    left out of `values` and `risks`, but not out of `folds`.
    """

    values: Vector
    resolution: float
    risks: Vector
    errors: Vector | None = None
    folds: Vector | None = None
    df: Vector | None = None
    sigma: float | None = None
    constant: float = 0.0
    least_loss: float = 0.0  # no fit has a training loss below this
    relaxed: tuple["Scores", ...] = ()  # those of the blends, for each gamma below 1


class Criterion(Protocol):
    def __call__(self, path: Path, known: Scores | None = None) -> Scores:
        """Score a path. `known` are the scores of its first points, whose work need not be done again."""


def lead_in(problem: Problem, solved: Vector) -> Vector:
    """A few of the solved lams, as warm starts for the next. Classes that separate are slow from cold."""
    return solved[::8] if problem.classes else solved[:0]
