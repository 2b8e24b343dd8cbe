"""What a release pickled opens whole. `make.py` wrote the pickles, and the values that they gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lasso_cvx as lc

FOLDER = Path(__file__).parent / "0.1.0"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
X = pd.DataFrame(EXPECTED["X"], columns=list("abcd"))


def opened(kind, name):
    """The released object, then the same after it is pickled again by this version."""
    released = pickle.loads((FOLDER / f"{kind}.pickle").read_bytes())[name]
    return released, pickle.loads(pickle.dumps(released))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


def assert_solution(fit, expected):
    for name in ("coef", "intercept", "lam", "t", "s"):
        assert_close(getattr(fit, name), expected[name])
    assert fit.unique == expected["unique"]
    assert_close(fit.predict(X[:3]), expected["predict"])
    assert_close(fit.to_frame()["coef"], expected["coef"])
    assert_close(fit.certificate.to_frame()["coef"], expected["coef"])
    assert fit.certificate.dual.shape == (30,) and fit.certificate.multipliers is not None
    assert fit.certificate and all("optimal" in text for text in (repr(fit), repr(fit.certificate)))


def assert_path(path, expected):
    assert_close(path.to_frame(), expected["coefs"])
    assert_close(path.ss, expected["ss"])
    assert_solution(path[1], expected["second"])
    assert_close(path.predict(X[:3])[:, 1], expected["second"]["predict"])
    assert all(fit.certificate for fit in path) and "optimal" in repr(path) and len(path.events)


@pytest.mark.parametrize("name", EXPECTED["problems"])
def test_a_problem_gives_the_same_fit(name):
    expected = EXPECTED["problems"][name]
    for problem in opened("problems", name):
        assert problem.sample_size == expected["sample_size"] and "30 rows" in repr(problem)
        assert_solution(lc.solve(problem), expected)
    assert_close(lc.solve(problem.replace().take(np.arange(30)[::-1])).coef, expected["coef"])


def test_whole_number_weights_stay_counts():
    assert opened("problems", "counts")[0].frequency_weights is True
    assert not opened("problems", "fractional weights")[0].counts_rows


@pytest.mark.parametrize("name", EXPECTED["solutions"])
def test_a_solution_is_whole(name):
    for fit in opened("solutions", name):
        assert_solution(fit, EXPECTED["solutions"][name])
        assert fit.steps.empty
    assert lc.certify(fit.problem, fit)


@pytest.mark.parametrize("name", EXPECTED["paths"])
def test_a_path_is_whole(name):
    for path in opened("paths", name):
        assert_path(path, EXPECTED["paths"][name])
        assert path[1].steps.empty


@pytest.mark.parametrize("name", EXPECTED["selections"])
def test_a_selection_is_whole_and_can_be_repeated(name):
    expected = EXPECTED["selections"][name]
    for choice in opened("selections", name):
        assert choice.index == expected["index"] and "optimal" in repr(choice)
        assert_close(choice.to_frame()["score"], expected["scores"])
        assert_solution(choice.solution, expected["chosen"])
        assert_solution(choice.path[choice.index], expected["chosen"])
    again = lc.select(choice.solution.problem, choice.criterion, **choice.options)
    assert_close(again.scores, expected["scores"])
    assert_close(lc.bootstrap(choice, draws=5).draws, lc.bootstrap(again, draws=5).draws)


@pytest.mark.parametrize("name", EXPECTED["estimators"])
def test_an_estimator_predicts_and_refits(name):
    expected = EXPECTED["estimators"][name]
    for model in opened("estimators", name):
        assert_close(model.coef_, expected["coef"])
        assert model.certificate_ and list(model.feature_names_in_) == list(X) and "Lasso" in repr(model)
        if "classifier" in name:
            assert model.predict(X[:3]).tolist() == expected["predict"]
        else:
            assert_close(model.predict(X[:3]), expected["predict"])
    model.fit(X, EXPECTED["classes" if "classifier" in name else "y"])
    assert model.certificate_
    if "cv" not in name:  # the default grid is free to change
        assert_close(model.coef_, expected["coef"])
