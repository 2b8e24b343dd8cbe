"""A user's `score`: a function of (y, prediction), or one of scikit-learn's scorers."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from inspect import signature
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Matrix, Vector
from lasso_cvx.model.problem import Problem
from lasso_cvx.solving.path import Path

Score = Callable[..., float] | str


@dataclass(frozen=True)
class Metric:
    """A scorer takes (estimator, X, y), and greater is better. Otherwise lower is."""

    function: Callable[..., float]
    is_scorer: bool

    @classmethod
    def of(cls, score: Any, problem: Problem) -> "Metric":
        if isinstance(score, str):
            if find_spec("sklearn") is None:
                raise InputError("a score's name needs scikit-learn. Run: pip install 'lasso_cvx[sklearn]'")
            from lasso_cvx.selection.scorers import named

            return cls(named(score), True)
        if not callable(score):
            raise InputError(
                f"score is {score!r}. Pass a function of (y, prediction), a scikit-learn scorer, or its name."
            )
        metric = cls(score, _required_arguments(score) == 3)
        if not (metric.is_scorer or problem.loss.compares_rows):  # a risk is not on the scale of y
            metric._require_lower_is_better(problem)
        return metric

    def __call__(
        self, path: Path, X: Matrix, y: Vector, eta: Vector, weights: Vector | None, offset: Any
    ) -> Vector:
        """Each point's score on these rows, lower being better. `eta` has a row for each point."""
        if not self.is_scorer:
            return np.array([self._evaluate(weights, y, path.problem.loss.mean(row)) for row in eta])
        from lasso_cvx.selection.scorers import estimators

        return -np.array([self._evaluate(weights, estimator, X, y) for estimator in estimators(path, offset)])

    def _evaluate(self, weights: Vector | None, *arguments: Any) -> float:
        try:
            value = self.function(*arguments, **({} if weights is None else {"sample_weight": weights}))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"the score {self._name} failed ({error}). Pass one that suits this loss and these weights. "
                "Classes come as 0 and 1, and a function of (y, prediction) gets their probabilities."
            ) from error
        if np.ndim(value) != 0:
            raise InputError("score returned an array. Return one number for the fold, lower being better.")
        return float(value)

    def _require_lower_is_better(self, problem: Problem) -> None:
        """Compare an almost perfect prediction with the same values in the opposite order."""
        y = np.sort(problem.y, axis=0)
        weights = None if problem.sample_weight is None else np.ones(len(y))
        right = 0.99 * y + 0.01 * (y[0] + np.ptp(y, axis=0) / 3)  # in y's range, where logarithms are finite
        if problem.loss.multiclass:
            right = 0.99 * (y[:, None] == np.arange(problem.responses)) + 0.01 / problem.responses
        good, bad = self._evaluate(weights, y, right), self._evaluate(weights, y, right[::-1])
        if good > bad + 1e-6 * abs(bad):
            raise InputError(
                f"the score {self._name} is higher for a perfect prediction ({good:.3g}) than for a wrong "
                f"one ({bad:.3g}), but lower must be better. Pass a scikit-learn scorer's name, such as "
                'score="r2" or "roc_auc", wrap the function in sklearn.metrics.make_scorer, or negate it.'
            )

    @property
    def _name(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


def _required_arguments(function: Callable[..., Any]) -> int:
    """How many arguments must be given by position, apart from the weights."""
    return sum(
        each.default is each.empty
        and each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
        and each.name != "sample_weight"
        for each in signature(function).parameters.values()
    )
