"""The estimators inside scikit-learn's tools, and on data as users hold it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Lasso, LassoCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, cross_validate, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lasso_cvx as lc
from lasso_cvx.estimators import LassoClassifier, LassoClassifierCV, LassoRegressor, LassoRegressorCV

X, Y = lc.datasets.prostate()
GROUPS, ALPHAS, TIGHT = np.arange(97) % 12, [0.3, 0.1, 0.01], {"tol": 1e-12, "max_iter": 10**5}
WEIGHTS = pd.Series(np.arange(8.0), X.columns)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def fold_scores(model, **params):
    fitted = cross_validate(model, X, Y, cv=GroupKFold(2), params=params, return_estimator=True)["estimator"]
    return [each.mse_path_ if isinstance(each, LassoCV) else each.fold_scores_ for each in fitted]


@pytest.mark.parametrize("cv", [3, KFold(3), GroupKFold(3)])
def test_groups_are_routed_as_to_lasso_cv(routing, cv):
    expected = fold_scores(LassoCV(alphas=ALPHAS, cv=cv, **TIGHT), groups=GROUPS)
    assert_allclose(fold_scores(LassoRegressorCV(ALPHAS, cv=cv), groups=GROUPS), expected, rtol=1e-6)


def test_groups_are_routed_under_an_alias_or_on_request(routing):
    plain = fold_scores(LassoRegressorCV(ALPHAS, cv=GroupKFold(3)), groups=GROUPS)
    aliased = LassoRegressorCV(ALPHAS, cv=GroupKFold(3).set_split_request(groups="sites"))
    assert_allclose(fold_scores(aliased, groups=GROUPS, sites=GROUPS), plain)
    with pytest.raises(ValueError, match="number of groups"):
        fold_scores(LassoRegressorCV(ALPHAS, cv=7).set_fit_request(groups=True), groups=GROUPS)


def test_a_permutation_test_on_frames_is_scikit_learns():
    ours, theirs = (
        permutation_test_score(model, X, Y, n_permutations=3)[1]
        for model in (LassoRegressor(0.1), Lasso(0.1, **TIGHT))
    )
    assert_allclose(ours, theirs, rtol=1e-6)


def test_a_permutation_within_groups_needs_a_y_without_labels():
    """Whole groups of such a y have X's labels in another order, just as a misaligned y has."""
    options = {"groups": GROUPS, "cv": GroupKFold(3), "n_permutations": 3}
    with pytest.raises(lc.InputError, match="to_numpy"):
        permutation_test_score(LassoRegressor(0.1), X, Y, **options)
    ours = permutation_test_score(LassoRegressor(0.1), X, Y.to_numpy(), **options)[1]
    assert_allclose(ours, permutation_test_score(Lasso(0.1, **TIGHT), X, Y, **options)[1], rtol=1e-6)


@pytest.mark.parametrize("grid", [{"alphas": 1}, {"alphas": 1, "eps": 1}, {"alphas": 3, "eps": 1}])
def test_the_shortest_grids_are_lasso_cvs(grid):
    ours, theirs = LassoRegressorCV(**grid).fit(X, Y), LassoCV(**grid, **TIGHT).fit(X, Y)
    assert_allclose(ours.alphas_, theirs.alphas_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-12)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize(
    ("model", "y"),
    [(LassoRegressor(), Y), (LassoClassifier(), Y > 2), (LassoClassifier(), np.where(Y > 2, "a", "b"))],
)
@pytest.mark.filterwarnings("ignore:A column-vector y")
def test_a_masked_y_is_refused(model, y, shape):
    with pytest.raises(lc.InputError, match="NaN"):
        model.fit(X, np.ma.masked_array(y, GROUPS == 3).reshape(shape))


@pytest.mark.parametrize("hold", [pa.table, pl.DataFrame])
def test_other_frames_give_their_names_and_leave_no_data(hold):
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    table, y = hold(dict(zip("abc", rows.T))), rows.sum(1)
    model = LassoRegressor(0.1, penalty_weights={"c": 100}).fit(table, y)
    assert model.certificate_.names == tuple(model.feature_names_in_) == ("a", "b", "c")
    assert_allclose(model.predict(table), LassoRegressor(0.1).fit(rows[:, :2], y).predict(rows[:, :2]))
    assert len(pickle.dumps(model)) < 5000


def test_named_weights_behind_a_scaler_are_matched_or_refused():
    pipeline = make_pipeline(StandardScaler(), LassoRegressor(0.02, penalty_weights=WEIGHTS[::-1]))
    with pytest.raises(lc.InputError, match="set_output"):
        pipeline.fit(X, Y)
    expected = LassoRegressor(0.02, penalty_weights=WEIGHTS.to_numpy(), standardize=True).fit(X, Y)
    assert_allclose(pipeline.set_output(transform="pandas").fit(X, Y).predict(X), expected.predict(X))


@pytest.mark.parametrize("order", [["low", "high"], [2, 1]])
@pytest.mark.parametrize("model", [LassoClassifier(), LassoClassifierCV(5, scoring="roc_auc")])
def test_ordered_categories_follow_classes(model, order):
    y = pd.Series(pd.Categorical.from_codes((Y > 2.5).astype(int), order, ordered=True))
    model.fit(X, y)
    assert list(model.classes_) == sorted(order)
    assert model.score(X, y) > 0.75
    assert roc_auc_score(y == model.classes_[1], model.predict_proba(X)[:, 1]) > 0.8


@pytest.mark.parametrize("name", ["y", "sample_weight", "groups"])
@pytest.mark.parametrize("hold", [pd.DataFrame, np.asarray])
def test_a_labelled_argument_in_another_order_is_refused(name, hold):
    arguments = {"y": Y, "sample_weight": X["age"], "groups": pd.Series(GROUPS)}
    arguments[name] = arguments[name][::-1]
    with pytest.raises(lc.InputError, match="different indexes"):
        LassoRegressorCV(3).fit(hold(X), **arguments)


def test_scoring_and_frequency_weights_reach_select():
    scored = LassoRegressorCV(ALPHAS, scoring="r2").fit(X, Y)
    assert_allclose(scored.scores_, lc.select(lc.lasso(X, Y), cv=KFold(5), lams=ALPHAS, score="r2").scores)
    model, counts = LassoRegressorCV(ALPHAS, criterion="bic"), GROUPS % 3
    with pytest.raises(lc.InputError, match="frequency_weights"):
        model.fit(X, Y, counts)
    repeated = clone(model).fit(np.repeat(X, counts, 0), np.repeat(Y, counts))
    assert_allclose(model.set_params(frequency_weights=True).fit(X, Y, counts).scores_, repeated.scores_)


def test_a_pickle_that_lacks_the_newer_parameters_is_whole():
    model = LassoRegressorCV(ALPHAS).fit(X, Y)
    expected = model.get_params()
    del model.scoring, model.frequency_weights
    opened = pickle.loads(pickle.dumps(model))
    assert opened.get_params() == expected
    assert_allclose(clone(opened).fit(X, Y).predict(X), opened.predict(X))


def test_the_default_grid_reaches_columns_that_matter_only_jointly():
    noise = np.random.default_rng(0).normal(size=(4, 200))
    columns = np.column_stack([20_000 * noise[0], 15 * noise[1], 15 * noise[1] + 1.5 * noise[2]])
    assert LassoRegressorCV().fit(columns, [4, 0, 3, 0.5] @ noise).scores_.min() < 0.3
