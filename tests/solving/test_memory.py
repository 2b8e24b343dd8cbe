"""Sparse X is never made dense, and wide X never gives a p × p matrix."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import SIX, Case, data, each


def peak(function):
    """A function's result, and the most bytes that it held beyond that result."""
    tracemalloc.start()
    try:
        result = function()
        kept, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return result, most - kept


def sparse_case(form, n, p):
    rng = np.random.default_rng(0)
    strong = sp.csc_array(rng.uniform(1, 2, (n, 5)) * (rng.random((n, 5)) < 0.3))
    X = sp.hstack([strong, sp.random_array((n, p - 5), density=4 / n, rng=rng)], format="csr")
    y = strong @ [3, -2, 2, -3, 2] + rng.normal(size=n)
    options = {"sample_weight": rng.integers(0, 4, n), "standardize": True}
    options |= {"pilot": rng.normal(size=p) + 3} if form == "garotte" else {}
    strength = {"t": 0.5} if form in ("constrained", "split") else {"share": 0.5}
    return Case(form, X, (y > 1).astype(float) if form == "logistic" else y, **options, **strength)


@each(SIX)
def test_sparse_x_is_never_made_dense(form):
    """The fit goes through CVXPY, and the path through the active set."""
    Case(form).solve(None)  # so that imports and compilation are not counted
    n, p = 3000, 5000
    case = sparse_case(form, n, p)

    def work():
        fit = lc.solve(case.posed(case.X, case.y))
        assert fit.unique is not False and lc.certify(fit.problem, 0.9 * fit.coef).verdict == "suboptimal"
        fit.predict(case.X)
        return fit, lc.solve_path(fit.problem, lams=[fit.lam, 2 * fit.lam])

    (fit, _), most = peak(work)
    case.confirm(fit)
    assert most < 8 * n * p / 4


def test_the_cvxpy_formulation_of_sparse_x_is_sparse():
    case = sparse_case("lasso", 4000, 6000)
    matrices = lc.to_cvxpy(case.problem).problem.get_problem_data("CLARABEL", ignore_dpp=True)[0]
    assert matrices["A"].nnz < 3 * case.X.nnz + 10 * sum(case.X.shape)


@each(["lasso", "constrained", "bridge", "logistic"])
@pytest.mark.parametrize("shape", [(100, 20_000), (40_000, 50)])
def test_dense_work_takes_no_more_than_one_copy_of_x(form, shape):
    Case(form).solve()
    X, y = data(form, *shape)
    problem = Case(form).posed(X, y, sample_weight=np.arange(len(y)) % 3 + 1, standardize=True)
    fit, most = peak(lambda: lc.solve(problem, "ACTIVE_SET"))
    vectors = 8 * 25 * sum(shape)
    assert fit.certificate and most < X.nbytes + vectors
