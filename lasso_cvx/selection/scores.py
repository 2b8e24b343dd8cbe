"""What every criterion returns for a path."""

from typing import NamedTuple

from lasso_cvx.model.arrays import Vector


class Scores(NamedTuple):
    """A score for each point, lower being better, and the least difference that is worth pursuing."""

    values: Vector
    resolution: float
    errors: Vector | None = None
    folds: Vector | None = None
    df: Vector | None = None
    sigma: float | None = None
