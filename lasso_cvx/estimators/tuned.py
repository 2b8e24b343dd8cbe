"""Estimators that choose their strength."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from lasso_cvx.estimators.base import Classifier, Linear, Regressor
from lasso_cvx.model.problem import Problem
from lasso_cvx.selection import select
from lasso_cvx.solving.parallel import as_count, is_whole
from lasso_cvx.solving.path import make_grid
from lasso_cvx.solving.preparation import prepare


class Tuned(Linear):
    """Fits at the strength that `lc.select` chooses."""

    scoring: Any = None  # for pickles from before this parameter

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        row_data: Any = None,
    ) -> Self:
        """Choose the strength, and fit all the rows at it. With a count as `cv`, `groups` are kept whole."""
        problem = self._pose(X, y, sample_weight, groups, offset=offset, row_data=row_data)
        cv = 5 if self.cv is None else self.cv
        if is_whole(cv) and groups is None:
            cv = check_cv(as_count(cv, "cv", 2), problem.y, classifier=is_classifier(self))
        options = {name: getattr(self, name) for name in ("ts", "ss", "rule", "solver", "tol", "n_jobs")}
        options |= {"cv": cv, "groups": groups, "score": self.scoring} | self._lams(problem)
        choice = select(problem, self.criterion, **options, progress=False)
        self._keep(choice.solution)
        self.alphas_, self.ts_, self.coef_path_ = choice.path.lams, choice.path.ts, choice.path.coefs.T
        self.scores_, self.index_ = choice.scores, choice.index
        self.fold_scores_ = None if choice.fold_scores is None else choice.fold_scores.T
        return self

    def _lams(self, problem: Problem) -> dict[str, Any]:
        """`select`'s arguments for the grid. As in `LassoCV`, eps=1 repeats the largest alpha."""
        if self.eps != 1 or not (self.alphas is None or is_whole(self.alphas)):
            return {"lams": self.alphas, "ratio": self.eps}
        _, lams = make_grid(prepare(problem, several=True), lams=self.alphas)
        return {"lams": np.full_like(lams, lams[0])}

    def get_metadata_routing(self) -> Any:
        """Unless `set_fit_request` says otherwise, ask for `groups` just when the splitter does."""
        request = deepcopy(super().get_metadata_routing())
        if request.fit.requests["groups"] is None:
            wanted = get_routing_for_object(self.cv).split.requests.get("groups", False)
            request.fit.add_request(param="groups", alias=wanted)
        return request


class LassoRegressorCV(Tuned, Regressor):
    """`LassoRegressor` at the strength that scores best. Scaling and pilots are refitted in each fold.

    Parameters
    ----------
    alphas, ts, ss
        At most one: a count, or values. By default, 100 alphas, and more if the best may lie beyond them.
    eps
        The last alpha over the first.
    criterion, rule, n_jobs
        As in `lc.select`: "cv", "gcv", "stein", "aic" or "bic", and "min" or "1se".
    cv
        As in scikit-learn: a number of unshuffled folds, a splitter, or (train, test) pairs.
    scoring
        The `score` of `lc.select`, such as "r2" or a scorer. By default, the deviance.
    loss, penalty, constraints, penalty_weights, frequency_weights, fit_intercept, standardize, split
        As in `LassoRegressor`, whose attributes it has too.
    solver, tol
        As in `LassoRegressor`.

    Attributes
    ----------
    alphas_, ts_, scores_
        A value for each point of the grid. Lower scores are better. `index_` is the chosen point.
    fold_scores_
        (points, folds), or None if the criterion has no folds. For squared loss, `LassoCV`'s `mse_path_`.
    coef_path_
        (p, points), or with K responses or classes (K, p, points).
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        ts: Any = None,
        ss: Any = None,
        eps: float | None = None,
        criterion: str = "cv",
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        loss: Any = None,
        penalty: Any = None,
        constraints: Any = (),
        penalty_weights: Any = None,
        frequency_weights: bool | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        split: bool = False,
        solver: str | None = None,
        tol: float = 1e-6,
    ) -> None:
        self._remember(locals())


class LassoClassifierCV(Tuned, Classifier):
    """`LassoClassifier` at the strength of least deviance on stratified folds. See `LassoRegressorCV`."""

    def __init__(
        self,
        alphas: Any = None,
        *,
        ts: Any = None,
        ss: Any = None,
        eps: float | None = None,
        criterion: str = "cv",
        cv: Any = 5,
        scoring: Any = None,
        rule: str = "min",
        n_jobs: int | None = None,
        loss: Any = None,
        penalty: Any = None,
        constraints: Any = (),
        penalty_weights: Any = None,
        frequency_weights: bool | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        split: bool = False,
        solver: str | None = None,
        tol: float = 1e-6,
    ) -> None:
        self._remember(locals())
