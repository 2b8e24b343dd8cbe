"""scikit-learn reaches the terms' parameters, and never changes the caller's term."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import lasso_cvx as lc
from lasso_cvx.estimators import LassoClassifier, LassoRegressor, LassoRegressorCV

P, L, C = lc.penalties, lc.losses, lc.constraints
X, Y = lc.datasets.prostate()


@dataclass
class Mine(P.Penalty):
    """Mutable, and with a field that is no argument."""

    ridge: float
    half: float = field(init=False)

    def __post_init__(self):
        self.half = self.ridge / 2

    def regulariser(self, columns):
        return P.Regulariser(l1=columns.weights, ridge=0 * columns.weights + 2 * self.half)


@pytest.mark.parametrize(
    ("given", "key", "value", "expected"),
    [
        (P.ElasticNet(0.5), "penalty__l1_ratio", 0.2, P.ElasticNet(0.2)),
        (P.Bridge(2), "penalty__q", 1.5, P.Bridge(1.5)),
        (P.Garotte(), "penalty__pilot", "ridge", P.Garotte("ridge")),
        (Mine(1.0), "penalty__ridge", 3.0, Mine(3.0)),
        (L.Huber(), "loss__delta", 0.3, L.Huber(0.3)),
        (L.Quantile(), "loss__tau", 0.8, L.Quantile(0.8)),
        (P.L1() + 2 * P.Bridge(2), "penalty__1__q", 1.5, P.L1() + 2 * P.Bridge(1.5)),
        (P.L1() + 2 * P.Bridge(2), "penalty__weight_1", 5, P.L1() + 5 * P.Bridge(2)),
        (P.L1() + 2 * P.Bridge(2), "penalty__0", Mine(1.0), Mine(1.0) + 2 * P.Bridge(2)),
        (C.Bounds(0), "constraints__upper", 0.1, C.Bounds(0, 0.1)),
        ([C.Bounds(0)], "constraints__0__upper", 0.1, [C.Bounds(0, 0.1)]),
    ],
)
def test_a_parameter_is_listed_and_set_on_a_new_term(given, key, value, expected):
    name = key.partition("__")[0]
    model, other = LassoRegressor(0.05, **{name: given}), LassoRegressor(0.05, **{name: given})
    before = model.get_params()[key]
    assert model.set_params(**{key: value}).get_params()[key] == value
    assert other.get_params()[key] == before != value
    assert key not in model.get_params(deep=False)
    by_hand = LassoRegressor(0.05, **{name: expected}).fit(X, Y)
    np.testing.assert_allclose(clone(model).fit(X, Y).coef_, by_hand.coef_, atol=1e-10)


def test_a_search_through_a_pipeline_scores_each_value():
    def pipeline(ratio):
        return make_pipeline(StandardScaler(), LassoClassifier(0.05, penalty=P.ElasticNet(ratio)))

    grid = {"lassoclassifier__penalty__l1_ratio": [0.1, 0.9]}
    search = GridSearchCV(pipeline(0.5), grid, scoring="neg_log_loss").fit(X, Y > 2.5)
    by_hand = [cross_val_score(pipeline(r), X, Y > 2.5, scoring="neg_log_loss").mean() for r in (0.1, 0.9)]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], by_hand)


def test_a_term_and_its_parameter_can_be_set_together():
    model = LassoRegressorCV().set_params(penalty__l1_ratio=0.3, penalty=P.ElasticNet(), cv=3)
    assert (model.penalty, model.cv) == (P.ElasticNet(0.3), 3)


def test_a_labelled_term_keeps_its_labels_when_every_parameter_is_set_again():
    groups = dict(zip(X.columns[::-1], "aabbccdd"))
    model = LassoRegressor(0.05, penalty=P.Group(groups) + P.L1())
    again = clone(model).set_params(**model.get_params())
    np.testing.assert_allclose(again.fit(X, Y).coef_, model.fit(X, Y).coef_, atol=1e-10)


@pytest.mark.parametrize(
    ("penalty", "changes", "message"),
    [
        (None, {"penalty__l1_ratio": 0.5}, "penalty is None. Set penalty to"),
        (P.ElasticNet(), {"penalty__q": 2}, "Pass one of penalty__l1_ratio"),
        (P.ElasticNet(), {"penalty__l1_ratio": 2}, "l1_ratio is 2"),
        (P.L1() + P.Fused(), {"penalty__weight_0": -1}, "multiplier"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(penalty, changes, message):
    model = LassoRegressor(penalty=penalty)
    with pytest.raises(lc.InputError, match=message):
        model.set_params(alpha=0.5, **changes)
    assert model.penalty is penalty and model.alpha == 1
