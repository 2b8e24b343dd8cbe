"""A score is scikit-learn's scorer, its name, or a function for which lower is better."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.model_selection import KFold, cross_val_score

import lasso_cvx as lc
from lasso_cvx.estimators import LassoClassifier, LassoRegressor

X, Y = (np.asarray(part) for part in lc.datasets.prostate())
HIGH = np.median(Y) < Y
FOLDS, LAMS = KFold(3, shuffle=True, random_state=0), [0.3, 0.01]


@pytest.mark.parametrize(
    ("score", "classes"),
    [
        ("r2", False),
        ("neg_mean_absolute_error", False),
        (metrics.make_scorer(metrics.max_error, greater_is_better=False), False),
        (lambda estimator, X, y: estimator.score(X, y), False),
        ("roc_auc", True),
        ("accuracy", True),
        ("neg_log_loss", True),
        (metrics.make_scorer(metrics.fbeta_score, beta=2), True),
    ],
)
def test_scorers_give_minus_what_scikit_learn_gives(score, classes):
    model, build, y = (LassoClassifier, lc.logistic_lasso, HIGH) if classes else (LassoRegressor, lc.lasso, Y)
    choice = lc.select(build(X, y), cv=FOLDS, lams=LAMS, score=score)
    expected = [cross_val_score(model(lam), X, y, cv=FOLDS, scoring=score) for lam in LAMS]
    assert_allclose(choice.fold_scores.T, -np.array(expected), rtol=1e-6)


def test_a_scorer_gets_the_weights_and_the_same_grid_in_other_processes():
    problem = lc.lasso(X, Y, sample_weight=np.linspace(0.1, 3, len(Y)))
    scored = lc.select(problem, lams=6, score="neg_mean_squared_error", n_jobs=2)
    assert_allclose(scored.scores, lc.select(problem, lams=6).scores)


@pytest.mark.parametrize(
    ("score", "y"),
    [(metrics.r2_score, Y), (metrics.roc_auc_score, HIGH), (lambda y, fit: np.corrcoef(y, fit)[0, 1], Y)],
)
def test_a_function_that_ranks_a_perfect_prediction_worse_is_refused(score, y):
    build = lc.logistic_lasso if y is HIGH else lc.lasso
    with pytest.raises(lc.InputError, match=r"lower must be better.*make_scorer"):
        lc.select(build(X, y), score=score)


@pytest.mark.parametrize(
    "score", [metrics.log_loss, metrics.brier_score_loss, lambda y, fit: abs(np.mean(y - fit))]
)
def test_losses_and_scores_that_ignore_the_order_are_accepted(score):
    train, test = next(FOLDS.split(X))
    fit = lc.solve(lc.logistic_lasso(X[train], HIGH[train], 0.01))
    choice = lc.select(lc.logistic_lasso(X, HIGH), cv=[(train, test)], lams=[0.01], score=score)
    assert choice.scores[0] == pytest.approx(score(HIGH[test], fit.predict(X[test])))


@pytest.mark.parametrize(
    ("score", "message"),
    [("mse", "get_scorer_names"), (3, "function"), ("roc_auc", "suits"), (metrics.accuracy_score, "suits")],
)
def test_a_score_that_cannot_apply_is_refused(score, message):
    with pytest.raises(lc.InputError, match=message):
        lc.select(lc.lasso(X, Y), score=score)
