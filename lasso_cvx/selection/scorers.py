"""scikit-learn's scorers, applied to the points of a path. Imported only when one is used."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.solving.path import Path


def named(name: str) -> Callable[..., float]:
    try:
        return get_scorer(name)
    except ValueError:
        raise InputError(
            f"score is {name!r}. Pass one of sklearn.metrics.get_scorer_names(), a scorer, or a function of "
            "(y, prediction), lower being better."
        ) from None


def estimators(path: Path, offset: Any) -> list[Any]:
    """Each point as a fitted estimator of the rows that have this offset."""
    kind = _Regressor if not path.problem.classes else _Classifier if path.coefs.ndim == 2 else _Multiclass
    return [
        kind(coef, intercept + offset, path.problem.loss)
        for coef, intercept in zip(path.coefs, path.intercepts)
    ]


class _Point(BaseEstimator):
    def __init__(self, coef: Vector, intercept: Any, loss: Any) -> None:
        self.coef_, self.intercept_, self.loss_ = coef, intercept, loss

    def __repr__(self) -> str:
        return f"a fit with loss {self.loss_!r}"


class _Regressor(RegressorMixin, _Point):
    def predict(self, X: Any) -> Vector:
        return self.loss_.mean(X @ self.coef_ + self.intercept_)


class _Classifier(ClassifierMixin, _Point):
    classes_ = np.array([0, 1])

    def decision_function(self, X: Any) -> Vector:
        return X @ self.coef_ + self.intercept_

    def predict(self, X: Any) -> Any:
        return (self.decision_function(X) > 0).astype(int)

    @available_if(lambda self: self.loss_.likelihood)
    def predict_proba(self, X: Any) -> Vector:
        return self.loss_.mean(np.outer(self.decision_function(X), [-1, 1]))


class _Multiclass(ClassifierMixin, _Point):
    @property
    def classes_(self) -> Any:
        return np.arange(self.coef_.shape[1])

    def predict(self, X: Any) -> Any:
        return self.predict_proba(X).argmax(1)

    def predict_proba(self, X: Any) -> Vector:
        return self.loss_.mean(X @ self.coef_ + self.intercept_)
