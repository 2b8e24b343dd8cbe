"""What a release pickled opens whole. `make.py` wrote the pickles, and the values that they gave."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lasso_cvx as lc

HERE = Path(__file__).parent
EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in sorted(HERE.glob("*/expected.json"))}
DATA = EXPECTED["0.1.0"]  # the same in every folder
X = pd.DataFrame(DATA["X"], columns=list("abcd"))


def each(kind):
    """Parametrises a test by every pickled object of a kind, and the values that it gave."""
    cases = [
        pytest.param((folder, kind, name), values, id=f"{folder} {name}")
        for folder, kinds in EXPECTED.items()
        for name, values in kinds.get(kind, {}).items()
    ]
    return pytest.mark.parametrize(("place", "expected"), cases)


def opened(folder, kind, name):
    """The released object, then the same after it is pickled again by this version."""
    released = pickle.loads((HERE / folder / f"{kind}.pickle").read_bytes())[name]
    return released, pickle.loads(pickle.dumps(released))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


def assert_solution(fit, expected):
    for name in ("coef", "intercept", "lam", "t"):
        assert_close(getattr(fit, name), expected[name])
    assert_close(np.array(fit.s, float), np.array(expected["s"], float))  # None becomes NaN
    assert fit.unique == expected["unique"]
    assert_close(fit.predict(X[:3]), expected["predict"])
    one, verdict = fit.problem.responses == 1, "optimal" if fit.problem.convex else "stationary"
    assert_close(fit.to_frame()["coef"] if one else fit.to_frame(), expected["coef"])
    assert_close(fit.certificate.to_frame()["coef"], np.ravel(expected["coef"]))
    if fit.problem.convex:
        assert fit.certificate.dual.shape == fit.predict(X).shape and fit.certificate.multipliers is not None
    assert fit.certificate.verdict == verdict and all(
        verdict in repr(each) for each in (fit, fit.certificate)
    )


def assert_path(path, expected):
    assert_close(path.to_frame(), expected["coefs"])
    assert_close(path.ss, expected["ss"])
    assert_solution(path[1], expected["second"])
    assert_close(path.predict(X[:3])[:, 1], expected["second"]["predict"])
    assert all(fit.certificate for fit in path) and "optimal" in repr(path) and len(path.events)


@each("problems")
def test_a_problem_gives_the_same_fit(place, expected):
    for problem in opened(*place):
        assert problem.sample_size == expected["sample_size"] and "30 rows" in repr(problem)
        assert_solution(lc.solve(problem), expected)
    assert_close(lc.solve(problem.replace().take(np.arange(30)[::-1])).coef, expected["coef"])


def test_whole_number_weights_stay_counts():
    assert opened("0.1.0", "problems", "counts")[0].frequency_weights is True
    assert not opened("0.1.0", "problems", "fractional weights")[0].counts_rows


@each("solutions")
def test_a_solution_is_whole(place, expected):
    for fit in opened(*place):
        assert_solution(fit, expected)
        assert list(fit.steps.engine) == expected.get("engines", [])  # 0.1.0 kept no steps
    assert lc.certify(fit.problem, fit).verdict == fit.certificate.verdict


@each("paths")
def test_a_path_is_whole(place, expected):
    for path in opened(*place):
        assert_path(path, expected)
        assert list(path[1].steps.engine) == expected["second"].get("engines", [])


@each("selections")
def test_a_selection_is_whole_and_can_be_repeated(place, expected):
    for choice in opened(*place):
        assert choice.index == expected["index"] and "optimal" in repr(choice)
        assert_close(choice.to_frame()["score"], expected["scores"])
        assert_solution(choice.solution, expected["chosen"])
        assert_solution(choice.path[choice.index], expected["chosen"])
    again = lc.select(choice.solution.problem, choice.criterion, **choice.options)
    assert_close(again.scores, expected["scores"])
    assert_close(lc.bootstrap(choice, draws=5).draws, lc.bootstrap(again, draws=5).draws)


@each("certificates")
def test_a_certificate_keeps_its_dual_point(place, expected):
    for certificate in opened(*place):
        assert (certificate.verdict, certificate.gap) == (expected["verdict"], expected["gap"])
        assert_close(certificate.dual, expected["dual"])


@each("bootstraps")
def test_a_bootstrap_is_whole(place, expected):
    for result in opened(*place):
        assert_close(result.to_frame().se, expected["se"])
        assert_solution(result.solution, expected["solution"])


@each("estimators")
def test_an_estimator_predicts_and_refits(place, expected):
    name = place[-1]
    for model in opened(*place):
        assert_close(model.coef_, expected["coef"])
        assert model.certificate_ and list(model.feature_names_in_) == list(X) and "Lasso" in repr(model)
        if "classifier" in name:
            assert model.predict(X[:3]).tolist() == expected["predict"]
        else:
            assert_close(model.predict(X[:3]), expected["predict"])
    model.fit(X, DATA["classes" if "classifier" in name else "y"])
    assert model.certificate_
    if "cv" not in name:  # the default grid is free to change
        assert_close(model.coef_, expected["coef"])
