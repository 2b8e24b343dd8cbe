"""The default grid goes on for as long as a weaker penalty can score better, and no further."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lasso_cvx as lc
from lasso_cvx.selection import residuals, search
from lasso_cvx.selection.residuals import ScoreTest
from lasso_cvx.solving.preparation import prepare


def before_and_after(n=200, others=0, unit=1.0, seed=0):
    """A column in large units, and two that matter only through their difference. The noise is 0.25."""
    rng = np.random.default_rng(seed)
    income, before = rng.normal(60_000, 20_000, n), rng.normal(80, 15, n)
    after = before + rng.normal(0, 1.5, n)
    y = income / 5000 + 2 * (after - before) + rng.normal(0, 0.5, n)
    return np.column_stack([income, before, after, unit * rng.normal(size=(n, others))]), y


def assert_nothing_is_cut_off(problem, criterion="cv"):
    choice = lc.select(problem, criterion)
    step = choice.grid[1] / choice.grid[0]
    deep = lc.select(problem, criterion, lams=choice.grid[0] * step ** np.arange(len(choice.grid) + 70))
    assert choice.scores.min() == pytest.approx(deep.scores.min(), rel=0.01)
    return choice


@pytest.mark.parametrize("criterion", ["cv", "gcv", "aic", "bic"])
@pytest.mark.parametrize(("n", "others", "unit"), [(200, 0, 1), (60, 35, 30), (60, 100, 1)])
def test_columns_that_matter_only_jointly_are_reached(criterion, n, others, unit):
    choice = assert_nothing_is_cut_off(lc.lasso(*before_and_after(n, others, unit)), criterion)
    assert choice.solution.coef[1:3] == pytest.approx([-2, 2], abs=0.4)


@pytest.mark.parametrize(
    ("options", "coef"),
    [
        ({"loss": lc.losses.Huber(1)}, 2),
        ({"loss": lc.losses.Quantile()}, 2),
        ({"loss": lambda eta, y: cp.square(y - eta)}, 2),
        ({"penalty": lc.penalties.Bridge(2)}, 2),
        ({"penalty": lc.penalties.Group([0, 1, 1])}, 2),
        ({"penalty": cp.norm1}, 2),
        ({"constraints": lc.constraints.Bounds(-1, 1)}, 1),
    ],
)
def test_other_terms_reach_them_too(options, coef):
    choice = lc.select(lc.Problem(*before_and_after(60), **options), cv=2, lams=8)
    assert choice.solution.coef[1:] == pytest.approx([-coef, coef], abs=0.2)


def test_classes_reach_them_too():
    X, y = before_and_after()
    assert len(assert_nothing_is_cut_off(lc.logistic_lasso(X, y > 12)).solution.support) == 3


def test_a_cubic_in_the_year_is_reached():
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2021, 100).astype(float)
    y = ((year - 2005) / 15) ** 3 + rng.normal(0, 0.05, 100)
    problem = lc.lasso(year[:, None] ** [1, 2, 3], y, standardize=True)
    assert lc.select(problem, cv=2, lams=12).scores.min() < 0.004


def test_a_rounded_total_does_not_draw_the_grid_to_its_rounding_errors():
    rng = np.random.default_rng(0)
    dummies, amounts = np.eye(40)[rng.integers(40, size=600)], rng.lognormal(9, 0.5, (600, 3))
    y = dummies @ rng.normal(size=40) + amounts @ [1e-4, 2e-4, -1e-4] + rng.normal(0, 0.5, 600)
    choice = lc.select(lc.lasso(np.column_stack([dummies, amounts, amounts.sum(1).round(2)]), y))
    assert choice.scores.min() < 0.3
    assert choice.grid[-1] > 0.01 * choice.solution.lam


@pytest.mark.parametrize("shape", [(100, 10), (50, 300)])
def test_ordinary_data_keeps_the_grid_of_a_path(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    problem = lc.lasso(X, X[:, :3].sum(1) + rng.normal(size=len(X)))
    assert_allclose(lc.select(problem).grid, lc.solve_path(problem).lams)


@pytest.mark.parametrize("criterion", ["cv", "gcv", "aic"])
def test_a_grid_that_grew_scores_as_if_given_whole(criterion):
    problem = lc.Problem(*before_and_after(), penalty=lc.penalties.ElasticNet(0.5))
    grown = lc.select(problem, criterion)
    whole = lc.select(problem, criterion, lams=grown.grid)
    assert len(grown.grid) > 200
    assert_allclose(np.diff(np.log(grown.grid)), np.log(1e-3) / 99)
    assert_allclose(grown.scores, whole.scores, rtol=1e-7)
    assert_allclose(grown.path.coefs, whole.path.coefs, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("largest_gram", [3000, 0])
def test_the_score_test_gives_the_share_that_least_squares_removes(largest_gram, monkeypatch):
    monkeypatch.setattr(residuals, "MAX_FREE", largest_gram)
    X, y = before_and_after(others=3)
    problem = lc.lasso(np.column_stack([X, X[:, 3] + X[:, 4]]), y)
    path = lc.solve_path(problem, lams=[10.0])
    left = lc.reference.least_squares(X, y).deviance / np.sum((y - path.predict(problem.X)[:, 0]) ** 2)
    assert ScoreTest(prepare(problem), None).explainable(path) == pytest.approx(1 - left, rel=1e-6)


def test_a_grid_that_cannot_go_far_enough_says_so(monkeypatch):
    monkeypatch.setattr(search, "MAX_DECADES", 4)
    with pytest.warns(RuntimeWarning, match="may score better"):
        lc.select(lc.lasso(*before_and_after()))


def test_a_score_that_falls_for_ever_is_followed_to_a_billionth_of_lam_max():
    rng = np.random.default_rng(0)
    classes = np.arange(40) % 2
    X = np.column_stack([classes + rng.uniform(0, 0.5, 40), rng.normal(size=40)])
    choice = lc.select(lc.logistic_lasso(X, classes), cv=2)
    assert 0.9e-10 < choice.solution.lam / choice.grid[0] < 1.1e-9


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("seed", range(4))
def test_the_deviance_is_followed_down_where_a_few_columns_separate_the_classes(criterion, seed):
    X = np.random.default_rng(seed).normal(size=(300, 6))
    assert_nothing_is_cut_off(lc.logistic_lasso(X, X[:, 0] + 0.1 * X[:, 1] > 0), criterion)
