"""Each adapter and convention, confirmed against its peer."""

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx import reference
from lasso_cvx.reference import convert_strength

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 6)) * np.geomspace(0.5, 2, 6) + 0.5
y = X @ [3, -2, 1, 0, 0, 0] + rng.normal(size=50)
w = rng.integers(0, 4, 50)
ONES = np.column_stack([np.ones(50), X])
PROBLEMS = {
    "lasso": lc.lasso(X, y, 0.2),
    "weighted": lc.lasso(
        X, y, 0.2, sample_weight=w, standardize=True, penalty_weights=[1, 2, 3, np.inf, 1, 1]
    ),
    "sparse": lc.lasso(sp.csr_array(X * (X > 0)), y, 0.2, penalty_weights=[1, 2, 3, 1, 1, 1]),
    "free": lc.lasso(
        sp.csr_array(X),
        y,
        0.2,
        penalty_weights=[1, 0, 3, np.inf, 1, 1],
        constraints=lc.constraints.Bounds(-1, 2),
    ),
    "net": lc.Problem(X, y, penalty=lc.penalties.ElasticNet(0.3), lam=0.3, sample_weight=w, standardize=True),
    "garotte": lc.garotte(X, y, lam=0.2),
    "logistic": lc.logistic_lasso(X, y > 1, 0.03, fit_intercept=False),
    "weighted logistic": lc.logistic_lasso(X, y > 1, 0.03, sample_weight=w),
    "quantile": lc.Problem(X, y, loss=lc.losses.Quantile(0.3), lam=0.05),
    "ones": lc.lasso(ONES, y + 5, 0.2, fit_intercept=False, penalty_weights=[0, 1, 1, 1, 1, 1, 1]),
    "sparse ones": lc.logistic_lasso(sp.csr_array(ONES), y > 5, 0.01, fit_intercept=False, sample_weight=w),
    "poisson ones": lc.Problem(ONES, w + 5, loss=lc.losses.Poisson(), lam=0.05, fit_intercept=False),
}
TAKES = {
    "sklearn": [name for name in PROBLEMS if name != "free" and "ones" not in name],
    "sklearn_lars": ["weighted"],
    "fista": ["weighted", "sparse"],
    "celer": ["lasso", "sparse", "net", "garotte", "logistic"],
    "skglm": ["weighted"],  # it compiles for seconds at each new kind of problem
    "glmnet": ["free", "net", "weighted logistic", "ones", "sparse ones", "poisson ones"],
    "CLARABEL": ["free"],
}


@pytest.mark.parametrize(("peer", "name"), [(peer, name) for peer in TAKES for name in TAKES[peer]])
def test_an_adapter_poses_our_problem(peer, name):
    try:
        found = reference.run(PROBLEMS[name], peer)
    except reference.Missing as error:
        pytest.skip(str(error))
    assert found.certificate
    np.testing.assert_allclose(found.coef, lc.solve(PROBLEMS[name], "ACTIVE_SET").coef, atol=1e-5)


def test_a_references_answer_can_be_judged_as_it_is():
    problem = PROBLEMS["lasso"]
    assert lc.certify(problem, reference.run(problem, "fista"))
    assert lc.certify(problem, reference.least_squares(X, y)).cause == "unpenalised"


@pytest.mark.parametrize("solver", [reference.fista, reference.coordinate_descent])
def test_the_textbook_solvers_check_their_input(solver):
    assert solver(X, y[:, None], 0.2) == pytest.approx(solver(X, y, 0.2))
    for data, cause in [
        ((X, y, -1), "negative"),
        ((X * np.nan, y, 1), "NaN"),
        ((sp.csr_array(X), y, 1), "dense"),
    ]:
        with pytest.raises(lc.InputError, match=cause):
            solver(*data)


def test_a_problem_that_a_peer_lacks_is_refused():
    for problem in (PROBLEMS["free"], PROBLEMS["lasso"].at(t=1), lc.bridge(X, y, 1.5, lam=0.1)):
        with pytest.raises(reference.Unsupported):
            reference.sklearn(problem)


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        ("glmnet", {}, 0.5),
        ("MATLAB", {}, 0.5),
        ("genlasso", {}, 50),
        ("asgl", {}, 1),
        ("cvxpy", {}, 100),
        ("lars", {}, 50),
        ("lars", {"standardize": True}, 5),
        ("lasso2", {"standardize": True}, 0.5 * np.sqrt(9900)),
        ("scikit-learn", {"logistic": True}, 0.02),
        ("skglm", {"logistic": True}, 0.5),
    ],
)
def test_strengths_convert_both_ways(target, options, expected):
    assert convert_strength(0.5, 100, target=target, **options) == pytest.approx(expected)
    assert convert_strength(expected, 100, source=target, **options) == pytest.approx(0.5)
