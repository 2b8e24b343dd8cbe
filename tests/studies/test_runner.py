import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

import lasso_cvx as lc
from lasso_cvx import studies
from lasso_cvx.reference.baselines import least_squares
from lasso_cvx.studies.runner import median_error


def test_draws_have_the_stated_covariance_and_noise():
    stated = studies.example(4)
    X, y = studies.Scenario(40_000, stated.coef, stated.sigma, stated.covariance).draw(0)
    assert_allclose(np.cov(X.T), np.eye(40) + 1, atol=0.06)
    assert np.std(y - X @ stated.coef) == pytest.approx(15, rel=0.02)


def test_known_answers_get_their_known_scores():
    scenario = studies.example(1)
    answers = {"true": scenario.coef, "extra": scenario.coef + np.eye(8)[2], "null": np.zeros(8)}
    table = studies.run(scenario, {name: lambda X, y, b=b: b for name, b in answers.items()}, 3).to_frame()
    figures = ["median_error", "zeros", "false_positives", "false_negatives", "exact", "contains"]
    assert_allclose(table[figures], [[0, 5, 0, 0, 1, 1], [1, 4, 1, 0, 0, 1], [21.25, 8, 0, 3, 0, 0]])


def test_least_squares_has_its_theoretical_mean_error():
    row = studies.run(studies.example(2), {"ols": least_squares}, 500).to_frame().loc["ols"]
    assert abs(row.mean_error - 9 * 8 / (20 - 8 - 2)) < 3 * row.mean_error_se < 1


def test_every_method_sees_the_same_data_whatever_it_returns():
    def spoiler(X, y):
        coef = least_squares(X, y).coef
        X[:] = 0
        return coef, 0.0

    methods = {"pair": spoiler, "fit": least_squares, "peer": lambda X, y: LinearRegression().fit(X, y)}
    coefs = studies.run(studies.example(3), methods, 3).coefs
    assert_array_equal(coefs["pair"], coefs["fit"])
    assert_allclose(coefs["peer"], coefs["fit"])


def test_the_medians_error_matches_its_spread():
    samples = np.random.default_rng(0).exponential(size=(300, 200))
    assert np.mean([median_error(row) for row in samples]) == pytest.approx(
        np.median(samples, 1).std(), rel=0.1
    )


def test_bad_input_is_refused():
    for call, message in [
        (lambda: studies.example(5), "1, 2, 3 or 4"),
        (lambda: studies.Scenario(10, [1, 2], 1, [[1, 2], [2, 1]]), "semidefinite"),
        (lambda: studies.run(studies.example(1), [least_squares]), "map names"),
        (lambda: studies.run(studies.example(1), {"short": lambda X, y: [1, 2]}), "'short'"),
        (lambda: studies.run(studies.example(1), {"ols": least_squares}, 1), "replicates"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            call()
