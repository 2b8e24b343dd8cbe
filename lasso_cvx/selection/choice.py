"""The public `select`, and its result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector, as_number
from lasso_cvx.model.display import Summary
from lasso_cvx.model.labels import as_array
from lasso_cvx.model.ownership import owned
from lasso_cvx.model.pickling import Versioned
from lasso_cvx.model.problem import Problem
from lasso_cvx.selection.criteria import Gcv, Information
from lasso_cvx.selection.cross_validation import CrossValidation
from lasso_cvx.selection.exchangeable import require_exchangeable
from lasso_cvx.selection.folds import make_folds
from lasso_cvx.selection.metrics import Metric, Score
from lasso_cvx.selection.moments import condensed
from lasso_cvx.selection.residuals import ScoreTest
from lasso_cvx.selection.scores import Criterion, Scores
from lasso_cvx.selection.search import search
from lasso_cvx.selection.stein import Stein
from lasso_cvx.solving.backends import solver_name
from lasso_cvx.solving.parallel import is_whole
from lasso_cvx.solving.path import Path, make_grid, path_on, solve_path
from lasso_cvx.solving.preparation import prepare
from lasso_cvx.solving.solution import Solution

if TYPE_CHECKING:
    import pandas as pd

CRITERIA = ("cv", "gcv", "stein", "aic", "bic")


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Summary, Versioned):
    """The chosen fit, and how every strength scored.

    Attributes
    ----------
    solution, path
        Fitted to all the rows. The solution is `path[index]`.
    index, best_index
        The chosen point, and the one of least score. They differ only under the one-standard-error rule.
    scores
        One for each point of `grid`, which is over `path.over`. Lower is better.
    errors, fold_scores
        For cross-validation, the scores' standard errors, and a row of scores for each fold. Otherwise None.
    df, sigma
        Each point's degrees of freedom, less the intercept, and the noise level, if the criterion uses them.
    options
        The arguments that make `select` repeat this choice on other data.
    """

    __module__ = "lasso_cvx"

    criterion: str
    rule: str
    solution: Solution
    path: Path
    index: int
    best_index: int
    scores: Vector
    errors: Vector | None
    fold_scores: Vector | None
    df: Vector | None
    sigma: float | None
    options: dict[str, Any]

    @property
    def grid(self) -> Vector:
        """The strengths that were scored."""
        return self.path.grid

    def to_frame(self) -> pd.DataFrame:
        """A row for each point, indexed by the grid: its score, se or df, and number of non-zeros."""
        import pandas as pd

        table = {"score": self.scores, "se": self.errors, "df": self.df}
        frame = pd.DataFrame({name: column for name, column in table.items() if column is not None})
        frame["nonzeros"], frame["chosen"] = (
            np.count_nonzero(self.path.coefs, axis=1),
            frame.index == self.index,
        )
        return frame.set_index(pd.Index(self.grid, name=self.path.over))

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        fit, k = self.solution, self.index
        error = "" if self.errors is None else f" ± {self.errors[k]:.3g}"
        lines: list[tuple[object, object]] = [
            (self.path.over, float(self.grid[k])),
            ("point", f"{k + 1} of {len(self.grid)}, from {self.grid[0]:.6g} to {self.grid[-1]:.6g}"),
            ("score", f"{self.scores[k]:.6g}{error}"),
            ("non-zeros", f"{len(fit.support)} of {len(fit.coef)}"),
            ("verdict", fit.certificate.verdict),
        ]
        how = self.criterion if self.fold_scores is None else f"{len(self.fold_scores)}-fold cv ({self.rule})"
        return f"Selection: {fit.problem.form}, by {how}", lines


def select(
    problem: Problem,
    criterion: str = "cv",
    *,
    cv: Any = 5,
    rule: str = "min",
    seed: Any = 0,
    groups: Any = None,
    score: Score | None = None,
    sigma: float | None = None,
    lams: Any = None,
    ts: Any = None,
    ss: Any = None,
    ratio: float | None = None,
    solver: str | None = None,
    tol: float = 1e-6,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Selection:
    """Score a grid of strengths, and return the fit at the best. The problem's own strength is ignored.

    Parameters
    ----------
    criterion
        "cv" suits any problem. "gcv" needs squared loss, "stein" a plain lasso with more rows than columns,
        and "aic" and "bic" squared, logistic or Poisson loss.
    cv, seed, groups
        A number of folds, shuffled by `seed`, stratified for classes, and keeping each of `groups` whole;
        a splitter, which is anything with scikit-learn's `split`; or (train, test) pairs of positions.
    rule
        "min", or "1se" for the strongest penalty within one standard error of the least score.
    score
        score(y, prediction), lower being better; it gets `sample_weight=` too if there are weights. Or a
        scikit-learn scorer or its name, such as "roc_auc", whose values are negated. The default is the mean
        deviance (for squared loss, the mean squared error), or else the mean loss.
    sigma
        The noise's standard deviation, for "stein", "aic" and "bic". By default it is estimated.
    lams, ts, ss, ratio, solver, tol
        As for `lc.solve_path`. Unless values or `ratio` fix the end of the lams, it moves down until it
        cuts off no better score. The default grid of "stein" holds the budgets at which it can be least.
    n_jobs, progress
        joblib's number of workers for the folds, and whether a slow run shows a bar.
    """
    solver, tol = solver_name(solver), as_number(tol, "tol", positive=True)
    scaled = prepare(problem)
    _check(criterion, rule, groups, score, sigma, scaled.quadratic)
    sigma = None if sigma is None else as_number(sigma, "sigma", positive=True)
    grids = {"lams": lams, "ts": ts, "ss": ss, "ratio": ratio}
    options = {name: _copied(values, name) for name, values in grids.items()}
    options |= {"rule": rule, "score": score, "sigma": sigma, "solver": solver, "tol": tol}
    scorer: Criterion
    stand_ins: list[Problem | None] = [None]
    if criterion == "cv":
        require_exchangeable(problem)
        metric = None if score is None else Metric.of(score, problem)
        folds = make_folds(problem, cv, seed, groups)
        if rule == "1se" and len(folds) < 2:
            raise InputError('one fold gives no standard error. Pass more folds, or rule="min".')
        options |= {"cv": cv, "groups": _copied(groups, "groups")} if is_whole(cv) else {"cv": folds}
        stand_ins = condensed(scaled, folds)
        scorer = CrossValidation(folds, stand_ins, scaled.clipping, metric, solver, tol, n_jobs, progress)
    elif criterion == "stein":
        scorer = stein = Stein(scaled, sigma)
        grids = {"ts": stein.budgets} if all(value is None for value in grids.values()) else grids
    else:
        scorer = Gcv(scaled) if criterion == "gcv" else Information(scaled, criterion, sigma)

    if isinstance(lams, str):
        path = solve_path(problem, **grids, solver=solver, tol=tol)
        scores = scorer(path)
    else:
        over, grid = make_grid(scaled, **grids)
        if over == "lam" and ratio is None and (lams is None or is_whole(lams)) and len(grid) > 1:
            path, scores = search(ScoreTest(scaled, stand_ins[0]), grid, lams is None, scorer, solver, tol)
        else:
            path = path_on(scaled, over, grid, solver, tol)
            scores = scorer(path)
    index, best = _choose(path, scores, rule)
    return Selection(
        criterion, rule, path[index], path, index, best,
        scores.values + scores.constant, scores.errors, scores.folds, scores.df, scores.sigma, options,
    )  # fmt: skip


def _copied(values: Any, what: str) -> Any:
    """An argument that its owner can no longer change. Its labels have no further use."""
    return values if values is None or np.isscalar(values) else owned(as_array(values, what), what)


def _check(criterion: Any, rule: Any, groups: Any, score: Any, sigma: Any, squared: bool) -> None:
    if not isinstance(criterion, str) or criterion not in CRITERIA:
        raise InputError(f"the criterion is {criterion!r}. Pass one of {', '.join(map(repr, CRITERIA))}.")
    if rule not in ("min", "1se"):
        raise InputError(f'rule is {rule!r}. Pass "min" or "1se".')
    if criterion != "cv" and (rule == "1se" or groups is not None or score is not None):
        raise InputError(f'{criterion!r} has no folds, so it takes no rule, groups or score. Use "cv".')
    if sigma is not None and (criterion in ("cv", "gcv") or not squared):
        raise InputError('sigma serves only "stein", "aic" and "bic" with squared loss. Leave it out.')


def _choose(path: Path, scores: Scores, rule: str) -> tuple[int, int]:
    """The chosen point and the best. Of those that tie, the most strongly penalised."""
    order = np.argsort(-path.grid if path.over == "lam" else path.grid, kind="stable")
    values = scores.values[order]
    if not np.isfinite(least := values.min()):
        raise InputError('no strength on this grid has a finite score. Pass stronger ones, or use "cv".')
    best = int(order[np.argmax(values <= least + 1e-13 * abs(least))])
    if rule == "min" or scores.errors is None:
        return best, best
    return int(order[np.argmax(values <= scores.values[best] + scores.errors[best])]), best
