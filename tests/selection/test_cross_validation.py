import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LassoCV
from sklearn.metrics import log_loss, mean_absolute_error
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import lasso_cvx as lc
from lasso_cvx.selection import make_folds
from lasso_cvx.selection.moments import condensed
from lasso_cvx.solving.preparation import prepare


def data(n=62, p=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, :5] @ [3, -2, 1.5, -1, 0.5] + rng.normal(size=n)


def by_hand(build, X, y, folds, over, grid, error=lambda y, fit: np.mean((y - fit) ** 2)):
    """Every fold and strength as a problem of its own."""
    return [
        [
            error(y[test], lc.solve(build(X[train], y[train], **{over: value})).predict(X[test]))
            for value in grid
        ]
        for train, test in folds
    ]


@pytest.mark.parametrize("shape", [(62, 8), (31, 50), (5003, 50)])
@pytest.mark.parametrize("weighted", [False, True])
def test_scores_equal_scikit_learns(shape, weighted):
    X, y = data(*shape)
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y)) if weighted else None
    folds = KFold(5, shuffle=True, random_state=0)
    choice = lc.select(lc.lasso(X, y, sample_weight=weights), cv=folds, lams=25, ratio=0.01)
    peer = LassoCV(alphas=choice.grid, cv=folds, tol=1e-14, max_iter=10**6).fit(X, y, sample_weight=weights)
    assert_allclose(choice.fold_scores, peer.mse_path_.T, rtol=1e-9)
    assert_allclose(choice.scores, peer.mse_path_.mean(1), rtol=1e-9)
    assert_allclose(choice.errors, peer.mse_path_.std(1, ddof=1) / np.sqrt(5), rtol=1e-7)
    assert choice.solution.lam == peer.alpha_
    assert_allclose(choice.solution.coef, peer.coef_, atol=1e-9)
    assert choice.solution.certificate


@pytest.mark.parametrize(
    ("build", "over", "grid"),
    [
        (lambda X, y, **k: lc.lasso(X, y, standardize=True, **k), "lam", [0.5, 0.05]),
        (lc.constrained_lasso, "s", [0.3, 0.9]),
        (lc.garotte, "t", [1.0, 4.0]),
        (lambda X, y, **k: lc.adaptive_lasso(X, y, pilot="ridge", **k), "lam", [0.5, 0.05]),
        (lambda X, y, **k: lc.bridge(X, y, 0.5, **k), "lam", [0.5, 0.05]),
    ],
)
def test_each_fold_refits_what_depends_on_the_data(build, over, grid):
    X, y = data()
    X[0] *= 10  # it would move every fold's scales and pilots if it leaked
    folds = list(KFold(3).split(X))
    choice = lc.select(build(X, y), cv=folds, **{f"{over}s": grid})
    assert_allclose(choice.fold_scores, by_hand(build, X, y, folds, over, grid), rtol=1e-7)


@pytest.mark.parametrize("options", [{"standardize": True}, {"fit_intercept": False}])
def test_tall_folds_give_the_same_scores_from_their_moments(options):
    X, y = data(5000, 50)
    X = (X + 3) * np.logspace(-3, 3, 50)
    X[:1000, 7], X[1000:, 7] = y[:1000], 0  # dead in the first fold, which must fall back to its rows
    problem, folds = lc.lasso(X, y, **options), list(KFold(5).split(X))
    assert [small is None for small in condensed(prepare(problem), folds)] == [True] + [False] * 4
    alone = [lc.select(problem, cv=[fold], ss=[0.2, 0.9]).scores for fold in folds]
    assert_allclose(lc.select(problem, cv=folds, ss=[0.2, 0.9]).fold_scores, alone, rtol=1e-8)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
def test_folds_that_are_no_partition_keep_their_rows(cv):
    problem = lc.lasso(*data(5000, 50))
    assert condensed(prepare(problem), make_folds(problem, cv)) == [None] * 3


def test_classes_are_stratified_and_scored_by_deviance():
    X, y = data(60)
    labels = np.where(y > np.sort(y)[-7], "ill", "well")
    problem = lc.logistic_lasso(X, labels)
    folds = list(make_folds(problem, 3))
    assert [(len(test), np.sum(labels[test] == "ill")) for _, test in folds] == [(20, 2)] * 3
    expected = by_hand(lc.logistic_lasso, X, labels, folds, "lam", [0.05], lambda y, p: 2 * log_loss(y, p))
    assert_allclose(lc.select(problem, cv=3, lams=[0.05]).fold_scores, expected, rtol=1e-7)


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_stay_whole(cv):
    groups = np.arange(62) % 9
    folds = list(make_folds(lc.lasso(*data()), cv, groups=groups))
    assert all(not set(groups[train]) & set(groups[test]) for train, test in folds)
    assert_array_equal(np.sort(np.concatenate([test for _, test in folds])), np.arange(62))


def test_whole_weights_act_as_repeated_rows():
    X, y = data()
    weights = np.random.default_rng(2).integers(0, 4, len(y))
    rows, folds = np.repeat(np.arange(len(y)), weights), list(KFold(4).split(X))
    repeated = lc.select(lc.lasso(X[rows], y[rows]), cv=[[np.isin(rows, side) for side in f] for f in folds])
    assert_allclose(lc.select(lc.lasso(X, y, sample_weight=weights), cv=folds).scores, repeated.scores)


def test_rows_of_weight_zero_are_as_if_absent():
    X, y = data()
    kept = np.arange(len(y)) % 3 > 0
    assert_allclose(
        lc.select(lc.lasso(X, y, sample_weight=kept)).scores, lc.select(lc.lasso(X[kept], y[kept])).scores
    )


def test_leave_one_out_keeps_the_weights():
    X, y = data(15)
    weights = np.linspace(0.1, 3, 15)
    choice = lc.select(lc.lasso(X, y, sample_weight=weights), cv=LeaveOneOut(), lams=[0.3])
    assert_allclose(choice.scores, np.average(choice.fold_scores, axis=0, weights=weights))


@pytest.mark.parametrize("grid", [{}, {"ss": 30}, {"lams": np.geomspace(0.01, 3, 30)}])
def test_one_standard_error_rule_takes_the_strongest_penalty_within_reach(grid):
    choice = lc.select(lc.lasso(*data()), rule="1se", **grid)
    within = choice.scores <= choice.scores.min() + choice.errors[choice.scores.argmin()]
    assert choice.best_index == choice.scores.argmin() != choice.index
    assert choice.solution.lam == pytest.approx(choice.path.lams[within].max())


def test_a_users_loss_and_score_are_used():
    X, y = data()
    own = lc.select(lc.Problem(X, y, loss=lambda eta, y: cp.square(eta - y) / 2), cv=2, lams=[0.5, 0.1])
    assert_allclose(2 * own.scores, lc.select(lc.lasso(X, y), cv=2, lams=[0.5, 0.1]).scores, rtol=1e-4)
    folds = list(KFold(2).split(X))
    choice = lc.select(lc.lasso(X, y), cv=folds, lams=[0.1], score=mean_absolute_error)
    assert_allclose(choice.fold_scores, by_hand(lc.lasso, X, y, folds, "lam", [0.1], mean_absolute_error))


@pytest.mark.parametrize("hold", [pd.DataFrame, sp.csr_array, np.ndarray.tolist])
def test_data_as_users_hold_it_scores_the_same(hold):
    X, y = data()
    assert_allclose(lc.select(lc.lasso(hold(X), y)).scores, lc.select(lc.lasso(X, y)).scores)


def test_a_prediction_outside_a_users_loss_scores_inf_and_not_what_its_formula_gives():
    x = np.append(np.linspace(1, 2, 10), -5)
    problem = lc.Problem(x[:, None], np.abs(x), loss=lambda eta, y: eta + cp.multiply(y, cp.inv_pos(eta)))
    choice = lc.select(problem, cv=[(np.arange(10), [10])], lams=[10, 1e-4])
    assert choice.index == 0 and choice.scores[1] == np.inf


@pytest.mark.parametrize(
    "terms",
    [{"penalty": lambda b: cp.norm1(b)}, {"loss": lambda eta, y: cp.square(y - eta) / 2}],
    ids=["penalty", "loss"],
)
def test_the_grid_of_a_users_terms_reaches_a_column_in_small_units(terms):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60, 4))
    X, y = Z * [1e-5, 1, 1, 1], Z[:, :2] @ [3, 2] + rng.normal(size=60) / 2
    assert lc.select(lc.Problem(X, y, **terms), cv=2, lams=8).solution.coef[0] == pytest.approx(3e5, rel=0.1)


def test_the_table_marks_the_choice():
    choice = lc.select(lc.lasso(*data()), lams="knots")
    table = choice.to_frame()
    assert table.index[table.chosen].tolist() == [choice.solution.lam]
    assert_array_equal(table[["score", "se"]].T, [choice.scores, choice.errors])
    assert "5-fold" in repr(choice)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": 63}, "fewer folds"),
        ({"cv": "five"}, "number of folds"),
        ({"cv": []}, "no folds"),
        ({"cv": [1, 2]}, "not a pair"),
        ({"cv": KFold(100)}, "cannot split"),
        ({"cv": [([0, 1], [99])]}, "rows that X lacks"),
        ({"cv": [([0, 1], [1, 2])]}, "trains and tests on row 1"),
        ({"cv": [([0, 1], [2])], "rule": "1se"}, "one fold"),
        ({"groups": np.arange(62) % 2}, "number of groups"),
        ({"rule": "2se"}, "rule"),
        ({"score": "mse"}, "function"),
        ({"score": lambda y, fit: y - fit}, "one number"),
        ({"sigma": 1.0}, "sigma"),
        ({"criterion": "loo"}, "criterion"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.select(lc.lasso(*data()), **options)


def test_a_fold_that_cannot_be_fitted_says_so():
    with pytest.raises(lc.InputError, match=r'in a fold.*pilot="ridge"'):
        lc.select(lc.garotte(*data(10)), cv=2)
