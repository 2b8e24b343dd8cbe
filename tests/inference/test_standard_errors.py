import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lasso_cvx as lc
from lasso_cvx.inference import bootstrap, resampling, ridge_covariance
from lasso_cvx.reference.baselines import least_squares


def data(n=40, p=5, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X[:, :2] @ [2, -1] + rng.normal(size=n)


def solved(problem):
    return lc.solve(problem, "ACTIVE_SET")


@pytest.fixture(scope="module")
def prostate():
    X, y = lc.datasets.prostate()
    return solved(lc.constrained_lasso((X - X.mean()) / X.std(), y, s=0.44))


def test_ridge_formula_on_prostate(prostate):
    table = lc.standard_errors(prostate, "ridge")
    assert table.index.tolist() == list(prostate.problem.names)
    assert_allclose(table.se, [0.0536, 0.0245, 0, 0, 0.0312, 0, 0, 0], atol=5e-5)
    assert_allclose(table.z * table.se, prostate.coef)


def test_bootstrap_on_prostate_with_s_fixed(prostate):
    table = lc.standard_errors(prostate, "bootstrap", draws=200, seed=0)
    assert_allclose(table.se, [0.087, 0.068, 0.010, 0.040, 0.084, 0.021, 0.019, 0.038], atol=0.02)
    assert table.frequency["lcavol"] == 1
    assert table.frequency["age"] < 0.2


def test_bootstrap_on_prostate_with_s_chosen_again(prostate):
    table = lc.standard_errors(prostate, "bootstrap", draws=200, seed=0, reselect="gcv", ss=10)
    assert_allclose(table.se, [0.096, 0.081, 0.079, 0.077, 0.098, 0.097, 0.069, 0.084], atol=0.02)


def test_ridge_formula_is_exact_for_ridge():
    X, y = data()
    X = X * [1, 10, 0.1, 1, 1]
    G = (X - X.mean(0)).T @ (X - X.mean(0))
    M = np.linalg.inv(G + 2 * 40 * 0.3 * np.eye(5))
    assert_allclose(
        ridge_covariance(solved(lc.bridge(X, y, 2, lam=0.3)), sigma=2)[1], 4 * M @ G @ M, rtol=1e-7
    )


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 4, 40)])
def test_with_no_penalty_the_errors_are_those_of_least_squares(weights):
    X, y = data()
    X = X * [1, 1e3, 1e-3, 1, 1]
    fit, expected = (
        solved(lc.lasso(X, y, 0, sample_weight=weights)),
        least_squares(X, y, sample_weight=weights).se,
    )
    assert_allclose(lc.standard_errors(fit, "ridge").se, expected, rtol=1e-7)
    assert_allclose(lc.standard_errors(fit, draws=400).se, expected, rtol=0.12)


def test_pairs_see_the_unequal_noise_that_residuals_miss():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1))
    y = X[:, 0] ** 2 * rng.normal(size=400)
    fit, x = solved(lc.lasso(X, y, 0)), X[:, 0] - X.mean()
    sandwich = np.linalg.norm(x * (y - fit.predict(X))) / (x @ x)
    assert lc.standard_errors(fit, resample="pairs").se.item() == pytest.approx(sandwich, rel=0.15)
    assert lc.standard_errors(fit, draws=50).se.item() < 0.7 * sandwich


def test_the_strength_stays_as_it_was_given():
    problem = lc.lasso(*data())
    by_lam, by_t, by_s = (bootstrap(solved(problem.at(**{k: 0.5})), draws=5) for k in ("lam", "t", "s"))
    assert np.ptp(by_lam.lams) == np.ptp(by_t.ts) == 0
    assert min(np.ptp(by_lam.ts), np.ptp(by_t.lams), np.ptp(by_s.ts)) > 0


def test_a_selection_is_chosen_again_and_its_solution_is_not():
    choice = lc.select(lc.lasso(*data()), lams=20)
    assert np.ptp(bootstrap(choice, draws=4).lams) > 0
    assert np.ptp(bootstrap(choice.solution, draws=4).lams) == 0


def test_no_row_is_tested_against_its_own_copy(monkeypatch):
    shared = []

    def watched(problem, criterion, *, cv, **options):
        folds = list(cv)
        shared.extend(np.intersect1d(problem.y[train], problem.y[test]).size for train, test in folds)
        return lc.select(problem, criterion, cv=folds, **options)

    monkeypatch.setattr(resampling, "select", watched)
    bootstrap(lc.select(lc.lasso(*data()), lams=5), draws=2, resample="pairs")
    assert shared == [0] * 10


def test_whole_weights_act_as_repeated_rows():
    X, y = data()
    weights = np.random.default_rng(1).integers(0, 5, 40)
    weighted = solved(lc.lasso(X, y, 0.05, sample_weight=weights, frequency_weights=True))
    repeated = solved(lc.lasso(np.repeat(X, weights, 0), np.repeat(y, weights), 0.05))
    for options in ({"method": "ridge"}, {"draws": 10}):
        assert_allclose(lc.standard_errors(weighted, **options), lc.standard_errors(repeated, **options))
    pairs = [lc.standard_errors(fit, resample="pairs").se[:2] for fit in (weighted, repeated)]
    assert_allclose(*pairs, rtol=0.2)


def test_wide_data_and_rare_classes_resample_pairs():
    X, y = data(20, 50)
    wide, rare = solved(lc.lasso(X, y, 0.3)), solved(lc.logistic_lasso(X, np.arange(20) < 2, 0.05))
    assert lc.standard_errors(wide, "ridge").se.iloc[0] > 0
    for fit in wide, rare:
        result = bootstrap(fit, draws=20)
        assert (result.resample, result.redrawn, result.draws.shape) == ("pairs", 0, (20, 50))
        with pytest.raises(lc.InputError, match='resample="pairs"'):
            bootstrap(fit, resample="residuals")


def test_resamples_with_no_solution_are_replaced_and_reported():
    fit = solved(lc.garotte(*data(10), t=2))
    with pytest.warns(RuntimeWarning, match="no solution"):
        assert bootstrap(fit, draws=30, resample="pairs").redrawn > 0


def test_the_seed_fixes_the_draws_and_the_data_is_unchanged():
    X, y = data()
    fit = solved(lc.lasso(X, y, 0.1))
    first, again, other = (bootstrap(fit, draws=3, seed=seed).draws for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert_array_equal(np.c_[X, y], np.column_stack(data()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jackknife"}, "method"),
        ({"draws": 1}, "at least 2"),
        ({"draws": 10**9}, "limit"),
        ({"resample": "wild"}, "resample"),
        ({"reselect": "best"}, "criterion"),
        ({"ss": 10}, "reselect"),
        ({"method": "ridge", "reselect": "cv"}, "takes no reselect"),
    ],
)
def test_bad_options_are_refused(prostate, options, message):
    with pytest.raises(lc.InputError, match=message):
        lc.standard_errors(prostate, **options)


def test_the_ridge_formula_refuses_other_losses():
    X, y = data()
    with pytest.raises(lc.InputError, match="bootstrap"):
        lc.standard_errors(solved(lc.logistic_lasso(X, y > 0, 0.1)), "ridge")


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0.1},
        {"t": 1.5, "sample_weight": np.linspace(0.5, 2, 40)},
        {"s": 0.6, "standardize": True, "penalty_weights": [0, 1, 2, 1, np.inf]},
        {"t": 50.0, "fit_intercept": False},
        {"lam": 0.2, "penalty": lc.penalties.ElasticNet(0.5), "constraints": lc.constraints.Bounds(lower=0)},
    ],
)
def test_draws_that_are_solved_together_equal_those_solved_alone(options, monkeypatch):
    X, y = data()
    fit = solved(lc.Problem(X + 3, y + 100, **options))
    singles, draw = [], resampling._draw
    monkeypatch.setattr(resampling, "_draw", lambda *arguments: singles.append(1) or draw(*arguments))
    together = bootstrap(fit, draws=8)
    assert len(singles) < 4
    monkeypatch.setattr(resampling.Responses, "suits", lambda scaled: False)
    alone = bootstrap(fit, draws=8)
    for name in ("draws", "intercepts", "lams", "ts"):
        assert_allclose(getattr(together, name), getattr(alone, name), rtol=1e-8, atol=1e-12)
