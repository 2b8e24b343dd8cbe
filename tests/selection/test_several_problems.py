"""Several problems are scored on the same folds, and only where their scores mean the same."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.linear_model import ElasticNetCV
from sklearn.model_selection import KFold

import lasso_cvx as lc

P, L = lc.penalties, lc.losses
X, Y = lc.datasets.prostate()
X = (X - X.mean()) / X.std()
NETS = {ratio: lc.Problem(X, Y, penalty=P.ElasticNet(ratio)) for ratio in (1.0, 0.1, 0.5)}
LAMS = np.geomspace(2, 0.005, 12)


def absolute(y, prediction):
    return np.abs(y - prediction).mean()


def test_the_choice_among_elastic_nets_is_scikit_learns():
    folds = KFold(5, shuffle=True, random_state=1)
    choice = lc.select(NETS, cv=folds.split(X), lams=LAMS)  # a generator, which can be read only once
    peer = ElasticNetCV(l1_ratio=list(NETS), alphas=LAMS, cv=folds, tol=1e-12, max_iter=10**5).fit(X, Y)
    assert (choice.label, choice.solution.lam) == (peer.l1_ratio_, peer.alpha_)
    np.testing.assert_allclose(choice.solution.coef, peer.coef_, atol=1e-8)
    table = choice.comparison()
    np.testing.assert_allclose(table["least_score"], peer.mse_path_.mean(2).min(1), rtol=1e-8)
    assert table.index.tolist() == list(NETS) and table.query("chosen").index.tolist() == [choice.label]


@pytest.mark.parametrize("options", [{}, {"rule": "1se"}, {"criterion": "gcv"}, {"relax": [0, 1]}])
def test_each_is_selected_as_it_is_alone_and_the_least_score_wins(options):
    choice = lc.select(NETS, lams=LAMS, **options)
    alone = {label: lc.select(problem, lams=LAMS, **options) for label, problem in NETS.items()}
    assert choice.label == min(alone, key=lambda label: alone[label].least_score)
    for label, own in choice.selections.items():
        assert own.to_frame().equals(alone[label].to_frame())
    np.testing.assert_array_equal(choice.solution.coef, alone[choice.label].solution.coef)
    again = lc.select(NETS, choice.criterion, **choice.options)
    assert repr(again) == repr(choice) == repr(pickle.loads(pickle.dumps(choice)))


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0)])
def test_a_random_seed_still_gives_one_set_of_folds_and_the_first_wins_a_tie(seed):
    choice = lc.select({("b", 1): NETS[1], ("a", 2): NETS[1]}, seed=seed, lams=5)
    np.testing.assert_array_equal(*(own.fold_scores for own in choice.selections.values()))
    assert choice.label == ("b", 1)


def test_folds_are_stratified_if_any_problem_has_classes():
    problems = {"linear": lc.lasso(X, 1.0 * (Y > 3)), "logistic": lc.logistic_lasso(X, Y > 3)}
    together = lc.select(problems, score=absolute, lams=LAMS).selections["logistic"]
    np.testing.assert_array_equal(
        together.scores, lc.select(problems["logistic"], score=absolute, lams=LAMS).scores
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lc.lasso(X[:50], Y[:50]), "numbers of rows"),
        (lc.lasso(X[::-1], Y[::-1]), "row labels"),
        (lc.lasso(X, Y + 1), "values of y"),
        (lc.lasso(X, Y, sample_weight=np.linspace(1, 2, 97)), "sample weights"),
        ((X, Y), "for the problem 'other', expected a Problem"),
    ],
)
def test_other_rows_are_refused(other, message):
    with pytest.raises(lc.InputError, match=message):
        lc.select({"first": NETS[1], "other": other})


def test_no_problems_are_refused_and_one_has_no_comparison():
    with pytest.raises(lc.InputError, match="no problems"):
        lc.select({})
    with pytest.raises(lc.InputError, match="one problem"):
        lc.select(NETS[1], lams=3).comparison()


@pytest.mark.parametrize(
    "losses", [(L.Squared(), L.Huber()), (L.Huber(1), L.Huber(0.1)), (L.Quantile(0.5), L.Quantile(0.05))]
)
def test_different_losses_need_one_score(losses):
    problems = {k: lc.Problem(X, Y, loss=loss) for k, loss in enumerate(losses)}
    with pytest.raises(lc.InputError, match=r"different losses.*one score"):
        lc.select(problems)
    choice = lc.select(problems, score=absolute, lams=[0.1, 0.01], cv=3)
    alone = [lc.select(one, score=absolute, lams=[0.1, 0.01], cv=3).least_score for one in problems.values()]
    assert choice.label == np.argmin(alone)


def test_strata_change_the_loss_and_so_must_be_the_same():
    pooled = lc.Problem(X, np.c_[np.exp(Y), np.ones(97)], loss=L.Cox())
    with pytest.raises(lc.InputError, match="different row_data"):
        lc.select({0: pooled, 1: pooled.replace(row_data={"strata": X["svi"] > 0})})


def test_an_outlier_does_not_hide_the_better_problem():
    y = np.where(np.arange(97) == 3, 1e30, Y)
    problems = {
        k: lc.Problem(X[columns], y, loss=L.Huber(1)) for k, columns in enumerate([["age"], ["lcavol"]])
    }
    assert lc.select(problems, lams=[0.1, 0.01]).label == 1


def test_information_criteria_share_one_sigma():
    problems = {"few": lc.lasso(X[["age", "lbph"]], Y), "all": NETS[1]}
    choice, sigma = lc.select(problems, "bic", lams=LAMS), lc.select(NETS[1], "bic").sigma
    assert choice.label == "all" and {own.sigma for own in choice.selections.values()} == {sigma}
    by_hand = lc.select(problems["few"], "bic", lams=LAMS, sigma=sigma)
    np.testing.assert_allclose(choice.selections["few"].scores, by_hand.scores)


def test_criteria_refuse_what_they_cannot_compare():
    wide = np.random.default_rng(0).normal(size=(97, 120))
    for criterion, other, message in [
        ("aic", lc.lasso(X, Y, fit_intercept=False), "intercept"),
        ("gcv", lc.lasso(wide, Y), "formula changes"),
        ("stein", lc.lasso(X[["age"]], Y), "own columns"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            lc.select({0: NETS[1], 1: other}, criterion)
    weighted = lc.lasso(sp.csr_array(X.to_numpy()), Y, penalty_weights=np.arange(8))
    assert len(lc.select({0: lc.lasso(X, Y), 1: weighted}, "stein").comparison()) == 2


def test_the_bootstrap_takes_the_winner_alone():
    choice = lc.select(NETS, lams=4, cv=3)
    with pytest.raises(lc.InputError, match=r"choice.selections\[choice.label\]"):
        lc.standard_errors(choice)
    assert lc.bootstrap(choice.selections[choice.label], draws=3).draws.shape == (3, 8)


def test_html_escapes_labels():
    html = lc.select({"<script>": NETS[1], "<img>": NETS[0.5]}, lams=3)._repr_html_()
    assert "&lt;script&gt;" in html and "<script>" not in html and "<img>" not in html
