"""Offsets, the hinge and Cox losses, and max_loss, through the estimators."""

import numpy as np
import pytest
from lasso_cvx.losses import Cox, Hinge, Poisson
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import lasso_cvx as lc
from lasso_cvx.estimators import LassoClassifier, LassoClassifierCV, LassoRegressor, LassoRegressorCV

RNG = np.random.default_rng(0)
X, OFFSET = RNG.normal(size=(90, 5)), RNG.normal(size=90)
COUNTS = RNG.poisson(np.exp(0.5 * X[:, 0] + OFFSET))
SURVIVAL = np.rec.fromarrays([RNG.uniform(size=90) < 0.8, RNG.exponential(np.exp(-X[:, 0]))])


def test_an_offset_is_needed_at_prediction_and_reaches_a_scorer():
    model = LassoRegressorCV([0.1], loss=Poisson(), scoring="neg_mean_poisson_deviance")
    model.fit(X, COUNTS, offset=OFFSET)
    assert model.predict(X, OFFSET).sum() == pytest.approx(COUNTS.sum())
    by_deviance = LassoRegressorCV([0.1], loss=Poisson()).fit(X, COUNTS, offset=OFFSET)
    assert_allclose(model.fold_scores_, by_deviance.fold_scores_)
    assert model.score(X, COUNTS, offset=OFFSET) > 0.5
    with pytest.raises(lc.InputError, match="predictions need one too"):
        model.predict(X)


def test_the_hinge_loss_classifies_but_gives_no_probabilities():
    labels = np.where(X[:, 0] + 0.3 * OFFSET > 0, "a", "b")
    model = LassoClassifierCV([0.1, 0.03], loss=Hinge(), scoring="roc_auc").fit(X, labels)
    assert model.score(X, labels) > 0.85 and not hasattr(model, "predict_proba")
    assert hasattr(LassoClassifier(), "predict_proba")
    with pytest.raises(lc.InputError, match="not a loss of classes"):
        LassoClassifier(loss=Poisson()).fit(X, labels)


def test_cox_takes_a_structured_y():
    model = LassoRegressorCV(10, loss=Cox()).fit(X, SURVIVAL)
    assert model.coef_[0] > 0.5 and model.certificate_
    weak, strong = (cross_val_score(LassoRegressor(a, loss=Cox()), X, SURVIVAL).mean() for a in (0.05, 5))
    assert weak > strong


def test_max_loss_takes_the_place_of_alpha():
    model = LassoRegressor(max_loss=0.05).fit(X, X[:, 0])
    assert np.mean((model.predict(X) - X[:, 0]) ** 2) / 2 == pytest.approx(0.05)
    assert_allclose(LassoRegressor(model.alpha_).fit(X, X[:, 0]).coef_, model.coef_, atol=1e-10)
