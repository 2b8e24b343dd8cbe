"""Score a grid on held-out rows. Each fold is a problem of its own, so nothing leaks into it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lasso_cvx.errors import InputError, LassoCvxError
from lasso_cvx.model.arrays import Named, Vector
from lasso_cvx.model.design import CHUNK
from lasso_cvx.model.losses import Logistic, Poisson, Squared
from lasso_cvx.model.problem import Problem
from lasso_cvx.selection.folds import Fold, Folds
from lasso_cvx.selection.scores import Scores
from lasso_cvx.solving.custom.mean_loss import MeanLoss
from lasso_cvx.solving.parallel import run_jobs
from lasso_cvx.solving.path import Path, path_on
from lasso_cvx.solving.strengths import prepare

Score = Callable[..., float]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The mean, over the folds, of the weighted mean loss on the held-out rows."""

    folds: Folds
    stand_ins: list[Problem | None]
    score: Score | None
    solver: str | None
    tol: float
    n_jobs: int | None
    progress: bool

    def __call__(self, path: Path) -> Scores:
        problem, count = path.problem, len(self.folds)
        job = partial(_fold_scores, problem, path.over, path.grid, self.score, self.solver, self.tol)
        folds = zip(self.folds, self.stand_ins)
        table = np.array(run_jobs(job, folds, count, "folds", self.n_jobs, self.progress))
        shares = np.ones(count)
        if problem.sample_weight is not None and all(len(test) == 1 for _, test in self.folds):
            # The weight of a fold's only row cancels from its mean, so it weighs the fold.
            shares = problem.sample_weight[[test[0] for _, test in self.folds]]
        shares /= shares.sum()
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            mean = shares @ table
            errors = np.sqrt(shares**2 @ (table - mean) ** 2 * count / (count - 1))
        return Scores(mean, 1e-4 * abs(float(mean.min())), errors, table)


def _fold_scores(
    problem: Problem,
    over: str,
    grid: Vector,
    score: Score | None,
    solver: str | None,
    tol: float,
    fold: tuple[Fold, Problem | None],
) -> Vector:
    (train, test), stand_in = fold
    try:
        path = path_on(prepare(stand_in or problem.take(train)), over, grid, solver, tol)
    except LassoCvxError as error:
        raise type(error)(
            f"in a fold that trains on {len(train)} of {len(problem.y)} rows, {error}"
        ) from None
    eta, y = path.linear_predictor(Named(problem.X[test], None)).T, problem.y[test]
    weights = None if problem.sample_weight is None else problem.sample_weight[test]
    scores = _losses(problem, eta, y, weights) if score is None else _users(score, problem, eta, y, weights)
    if np.isnan(scores).any():
        raise InputError("a fold's score is NaN. Pass a score that is defined for every fold and fit.")
    return scores


def _losses(problem: Problem, eta: Vector, y: Vector, weights: Vector | None) -> Vector:
    loss, w = problem.loss, np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    if not loss.numeric:
        return np.array(list(map(MeanLoss(loss, y, w), eta)))
    blocks = np.array_split(eta, min(1 + eta.size // CHUNK, len(eta)))
    deviance = 2 if isinstance(loss, Squared | Logistic | Poisson) else 1
    return deviance * np.concatenate([loss.value(block, y) @ w for block in blocks])


def _users(score: Score, problem: Problem, eta: Vector, y: Vector, weights: Vector | None) -> Vector:
    options = {} if weights is None else {"sample_weight": weights}
    scores = np.array([score(y, problem.loss.mean(row), **options) for row in eta], dtype=float)
    if scores.ndim != 1:
        raise InputError("score returned an array. Return one number for the fold, lower being better.")
    return scores
