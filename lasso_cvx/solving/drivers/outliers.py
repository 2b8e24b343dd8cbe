"""Solving with clipped responses, and again with a wider clipping where the fit follows an outlier."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.outliers import FIRST_RADIUS, Clipping, clip
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.conic.mean_loss import MeanLoss

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def clipping_of(problem: Problem, radius: float = FIRST_RADIUS) -> Clipping | None:
    """The clipping of the rows that have weight, if the loss is robust and y has outliers."""
    loss, y, weights = problem.loss, problem.y, problem.sample_weight
    if problem.classes or (loss.numeric and all(np.isinf(side).all() for side in loss.slopes(y))):
        return None
    weights = np.ones(len(y)) if weights is None else weights
    bind = partial(MeanLoss, loss, w=weights[weights > 0] / weights.sum())
    return clip(y[weights > 0], problem.fit_intercept, bind, radius)


def widened(scaled: Scaled) -> Scaled:
    """The same problem with fewer responses moved, or moved less."""
    assert scaled.clipping is not None
    clipping = clipping_of(scaled.problem, scaled.clipping.radius**2)
    return Scaled.of(scaled.problem, lambda problem, choice: cast(Vector, scaled.pilot), clipping)


def covering(scaled: Scaled, coef: Vector, intercept: float) -> Scaled:
    """The problem, widened until it agrees with the user's at these coefficients."""
    while scaled.is_reached(*scaled.from_user(coef, intercept)):
        scaled = widened(scaled)
    return scaled


def widening(
    function: Callable[Concatenate[Scaled, Arguments], Result],
) -> Callable[Concatenate[Scaled, Arguments], Result]:
    """Run a function again on a wider clipping whenever it raises `Scaled.Reached`."""

    @wraps(function)
    def run(scaled: Scaled, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        while True:
            try:
                return function(scaled, *arguments, **options)
            except Scaled.Reached:
                scaled = widened(scaled)

    return run
