"""The scikit-learn estimators."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import lasso_cvx as lc
from lasso_cvx.estimators import LassoClassifier, LassoClassifierCV, LassoRegressor, LassoRegressorCV

X, Y = lc.datasets.prostate()
LABELS = pd.Series(np.where(Y.median() < Y, "high", "low"))


@parametrize_with_checks(
    [LassoRegressor(), LassoClassifier(), LassoRegressorCV(3, eps=0.01), LassoClassifierCV(3, eps=0.01)]
)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("held", [pd.DataFrame, np.asarray, sp.csr_matrix])
def test_the_default_is_scikit_learns_lasso(held):
    weights = 1 + np.arange(97) % 3
    ours = LassoRegressor(0.05).fit(held(X), Y, sample_weight=weights)
    theirs = Lasso(0.05, tol=1e-13, max_iter=10**5).fit(X, Y, sample_weight=weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-8)
    assert ours.predict(held(X)) == pytest.approx(theirs.predict(X))
    assert ours.certificate_ and ours.solver_ == "ACTIVE_SET"


@pytest.mark.parametrize(
    "options",
    [
        {"t": 0.8},
        {"s": 0.44, "standardize": True},
        {"t": 0.8, "split": True},
        {"t": 3.0, "penalty": lc.penalties.Garotte()},
        {"lam": 0.1, "penalty": lc.penalties.Bridge(1.5)},
        {"lam": 0.1, "penalty": lc.penalties.Bridge(0.5)},
        {"lam": 0.1, "penalty": lambda b: cp.norm(b, "inf"), "fit_intercept": False},
        {"lam": 0.1, "loss": lc.losses.Huber(0.5), "constraints": lc.constraints.Bounds(lower=0)},
        {"lam": 0.1, "loss": lc.losses.Poisson()},
        {"lam": 0.1, "penalty_weights": pd.Series(np.arange(8.0), X.columns[::-1])},
    ],
)
def test_every_form_equals_solve(options):
    fit = lc.solve(lc.Problem(X, Y + 1, **options))
    model = LassoRegressor(**{"alpha" if k == "lam" else k: v for k, v in options.items()}).fit(X, Y + 1)
    assert model.predict(X) == pytest.approx(fit.predict(X), abs=1e-5)
    assert [model.alpha_, model.t_] == pytest.approx([fit.lam, fit.t], rel=1e-4)
    assert model.certificate_.verdict == fit.certificate.verdict
    assert list(model.certificate_.to_frame().index) == list(model.feature_names_in_) == list(X.columns)


def test_the_classifier_is_the_logistic_lasso():
    fit = lc.solve(lc.logistic_lasso(X, LABELS, 0.02))
    model = LassoClassifier(0.02, solver="CLARABEL").fit(X, LABELS)
    assert model.solver_ == "CLARABEL" and list(model.classes_) == ["high", "low"]
    assert model.predict_proba(X)[:, 1] == pytest.approx(fit.predict(X))
    assert (model.predict(X) == np.where(fit.predict(X) > 0.5, "low", "high")).all()


def test_cross_validation_is_scikit_learns():
    alphas = np.geomspace(1, 1e-3, 12)
    ours, theirs = LassoRegressorCV(alphas).fit(X, Y), LassoCV(alphas=alphas, tol=1e-13, max_iter=10**5)
    assert ours.fold_scores_ == pytest.approx(theirs.fit(X, Y).mse_path_, rel=1e-7)
    assert ours.alpha_ == theirs.alpha_ == ours.alphas_[ours.index_]
    assert ours.coef_path_[:, ours.index_] == pytest.approx(theirs.coef_, abs=1e-7)


@pytest.mark.parametrize(
    ("options", "groups"), [({"criterion": "gcv", "ss": 11}, None), ({"rule": "1se"}, np.arange(97) % 10)]
)
def test_options_reach_select(options, groups):
    choice = lc.select(lc.lasso(X, Y), **options, groups=groups)
    assert LassoRegressorCV(**options).fit(X, Y, groups=groups).coef_ == pytest.approx(choice.solution.coef)


def test_a_searched_pipeline_survives_pickling():
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), LassoRegressor())
    search = GridSearchCV(
        pipeline, {"lassoregressor__s": [0.0, 0.7]}, cv=ShuffleSplit(3, random_state=0)
    ).fit(X, Y)
    copy = pickle.loads(pickle.dumps(search))
    assert copy.best_params_ == {"lassoregressor__s": 0.7}
    assert np.array_equal(copy.predict(X), search.predict(X))
    assert copy.best_estimator_[-1].certificate_


@pytest.mark.parametrize("model", [LassoRegressor(0.1), LassoRegressorCV(5)])
def test_a_pickle_holds_no_training_data(model):
    rows = np.random.default_rng(0).normal(size=(20_000, 4))
    assert len(pickle.dumps(model.fit(rows[:, :3], rows.sum(1)))) < 20_000


def test_columns_with_numbers_for_names_are_matched_by_name():
    numbered = pd.DataFrame(X.to_numpy())
    model = LassoRegressor(0.05).fit(numbered, Y)
    assert model.predict(numbered.iloc[:, ::-1]) == pytest.approx(model.predict(numbered))


def test_a_loss_of_two_classes_takes_more_through_one_against_the_rest():
    thirds = pd.qcut(Y, 3, labels=False)
    with pytest.raises(lc.InputError, match="OneVsRestClassifier"):
        LassoClassifier(loss=lc.losses.Hinge()).fit(X, thirds)
    assert OneVsRestClassifier(LassoClassifier()).fit(X, thirds).score(X, thirds) > 0.55


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (LassoRegressor(-1), (X, Y), "alpha is -1"),
        (LassoRegressor(0.3, s=0.5), (X, Y), "only one"),
        (LassoRegressor(loss=lc.losses.Logistic()), (X, Y > 2), "LassoClassifier"),
        (LassoRegressor(), (X, Y[::-1]), "indexes"),
        (LassoRegressor(), (X * np.nan, Y), "NaN"),
        (LassoRegressor(), (np.ma.masked_greater(X.to_numpy(), 70), Y.to_numpy()), "NaN"),
        (LassoRegressor(), (X.assign(site="a"), Y), "'site'"),
        (LassoRegressorCV(), (X, Y, None, X["age"][::-1]), "groups have different indexes"),
        (LassoRegressorCV(cv=1), (X, Y), "at least 2"),
    ],
)
def test_bad_input_is_refused(model, data, message):
    with pytest.raises(lc.InputError, match=message):
        model.fit(*data)
