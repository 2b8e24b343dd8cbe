"""Nothing that the caller does later changes a problem or a result."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.constraints import Bounds, Linear
from lasso_cvx.model.moments import checksum, moments
from lasso_cvx.model.ownership import MAX_COPIED
from lasso_cvx.model.penalties import Adaptive, Garotte, Generalized, Group


def data(n=40, p=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    return X, X[:, :3] @ [2, -1, 0.5] + rng.normal(size=n)


VALUES, MATRIX = np.array([1.0, 0.2, 3.0, 3.0]), np.triu(np.ones((3, 4)))
ARGUMENTS = {
    "X": (data()[0], lambda X: {"X": X}),
    "y": (data()[1], lambda y: {"y": y}),
    "sample_weight": (np.linspace(0.5, 2, 40), lambda weights: {"sample_weight": weights}),
    "penalty_weights": (VALUES, lambda weights: {"penalty_weights": weights}),
    "groups": (VALUES, lambda groups: {"penalty": Group(groups)}),
    "group weights": (VALUES, lambda weights: {"penalty": 2 * Group(range(4), weights)}),
    "D": (MATRIX, lambda D: {"penalty": Generalized(D)}),
    "adaptive pilot": (VALUES, lambda pilot: {"penalty": Adaptive(pilot)}),
    "garotte pilot": (VALUES, lambda pilot: {"penalty": Garotte(pilot)}),
    "bounds": (VALUES, lambda upper: {"constraints": Bounds(upper=upper)}),
    "A": (MATRIX, lambda A: {"constraints": Linear(A, upper=0.1)}),
    "limits": (VALUES[:3], lambda upper: {"constraints": Linear(MATRIX, upper=upper)}),
}


def overwrite(held):
    if isinstance(held, list):
        held[0] = (-np.array(held[0]) + 7).tolist()
        held.reverse()
    elif sp.issparse(held):
        held.data[:] = np.arange(held.nnz)
    else:
        (held if isinstance(held, np.ndarray) else held.iloc)[:] = np.arange(held.size).reshape(held.shape)


def holders(values):
    yield values.copy()
    yield values.tolist()
    if values.ndim == 1:
        yield pd.Series(values.copy())
    else:
        yield from (pd.DataFrame(values.copy()), sp.csr_array(values), sp.csc_array(values))


@pytest.mark.parametrize("name", ARGUMENTS)
def test_an_argument_may_be_overwritten_once_the_problem_is_built(name):
    values, options = ARGUMENTS[name]
    X, y = data()

    def posed(held):
        return lc.Problem(**{"X": X, "y": y, "lam": 0.1} | options(held))

    expected = lc.solve(posed(values), "ACTIVE_SET")
    for held in holders(values):
        problem = posed(held)
        fit = lc.solve(problem, "ACTIVE_SET")
        overwrite(held)
        np.testing.assert_allclose(lc.solve(problem, "ACTIVE_SET").coef, expected.coef, atol=1e-9)
        assert fit.s == pytest.approx(expected.s) and fit.unique == expected.unique


def test_a_problems_arrays_are_read_only_and_the_callers_are_not():
    X, y = data()
    options = {"sample_weight": np.ones(40), "penalty_weights": np.ones(4), "constraints": Bounds(-VALUES)}
    built = lc.Problem(X, y, penalty=Group(VALUES), **options)
    for problem in (built, built.take([0, 1, 2]), built.replace(lam=1), pickle.loads(pickle.dumps(built))):
        held = [problem.X, problem.y, problem.sample_weight, problem.penalty_weights]
        held += [problem.penalty.groups, problem.constraints[0].lower]
        assert not any(array.flags.writeable for array in held)
    assert X.flags.writeable and y.flags.writeable and VALUES.flags.writeable


def test_results_share_nothing_that_can_be_written():
    lams = np.array([1, 0.1])
    pilot = lc.solve(lc.lasso(*data(), 0.01))
    problem = lc.garotte(*data(), pilot=pilot, lam=0.1)
    path = lc.solve_path(problem, lams=lams)
    first, expected = path[1], copy.deepcopy(path[1])
    certificate, table = first.certificate, path.to_frame()
    for array in (lams, pilot.coef, first.coef, first.pilot, certificate.coef, certificate.gradient):
        array[:] = 9
    table.iloc[:] = 9
    for fit in (path[1], lc.solve(problem)):
        np.testing.assert_allclose(fit.to_frame(), expected.to_frame())
        np.testing.assert_allclose(fit.certificate.gradient, expected.certificate.gradient)
    np.testing.assert_array_equal(path.coefs[1], expected.coef)
    assert not any(strengths.flags.writeable for strengths in (path.grid, path.lams, path.ts))


def large(layout="C"):
    X, y = data(MAX_COPIED // 5 + 1, 5)
    return sp.csc_array(X) if layout == "sparse" else np.asarray(X, order=layout), y


READERS = {
    "solve": lambda fit: lc.solve(fit.problem),
    "at": lambda fit: lc.solve(fit.problem.at(t=1)),
    "solve_path": lambda fit: lc.solve_path(fit.problem),
    "lam_max": lambda fit: lc.lam_max(fit.problem),
    "take": lambda fit: fit.problem.take([0, 1]),
    "replace": lambda fit: fit.problem.replace(lam=1),
    "s": lambda fit: fit.s,
    "unique": lambda fit: fit.unique,
    "pickle": pickle.dumps,
    "deepcopy": copy.deepcopy,
    "to_cvxpy": lambda fit: lc.to_cvxpy(fit.problem),
    "certify": lambda fit: lc.certify(fit.problem, fit),
    "compare": lambda fit: lc.compare(fit.problem, {"mine": lambda X, y, lam: fit.coef}),
    "select": lambda fit: lc.select(fit.problem),
    "bootstrap": lc.bootstrap,
    "ridge errors": lambda fit: lc.standard_errors(fit, "ridge"),
    "explain": lambda fit: lc.theory.explain(fit, fit.coef),
    "laplace_prior": lc.reference.laplace_prior,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_a_large_x_is_shared_and_whatever_reads_it_refuses_a_change(layout, reader):
    X, y = large(layout)
    fit = lc.solve(lc.lasso(X, y, 0.1), "ACTIVE_SET")
    entries = X.data if layout == "sparse" else X.ravel(order="K")
    entries[-1] = np.nextafter(entries[-1], 9)
    with pytest.raises(lc.InputError, match="X has changed"):
        READERS[reader](fit)
    assert "optimal" in repr(fit) and fit.predict(X).shape == y.shape


@pytest.mark.parametrize("layout", ["C", "sparse"])
def test_a_formulation_does_not_follow_a_change_to_a_large_x(layout):
    X, y = large(layout)
    form = lc.to_cvxpy(lc.lasso(X, y, 0.1))
    form.coef.value, form.intercept.value = np.ones(5), 0.0
    before = form.loss.value
    X *= 2
    assert form.loss.value == before


def test_a_change_is_found_in_a_frame_and_in_a_row_of_no_weight():
    X, y = large()
    frame = pd.DataFrame(X, copy=False)
    problem = lc.lasso(frame, y, 0.1, sample_weight=np.arange(len(y)) > 0)
    X[0, 0] = 0
    with pytest.raises(lc.InputError, match="X has changed"):
        lc.solve(problem)


@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_a_pickled_or_taken_problem_no_longer_shares(layout):
    X, y = large(layout)
    problem = lc.lasso(X, y, 0.1)
    expected = lc.solve(problem, "ACTIVE_SET").coef
    others = pickle.loads(pickle.dumps(problem)), problem.take(slice(None))
    X *= 2
    for other in others:
        np.testing.assert_allclose(lc.solve(other, "ACTIVE_SET").coef, expected)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e200])
@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
@pytest.mark.parametrize("place", [(0, 0), (MAX_COPIED // 10, 2), (-1, -1)])
def test_a_large_x_is_checked_for_values_that_are_not_finite(layout, place, value):
    X, y = large(layout)
    X[place] = value
    with pytest.raises(lc.InputError, match=r"NaN or inf|too large"):
        lc.lasso(X, y)


def rearrangements(X):
    """X after changes that leave sums, or sums of bits, as they were."""
    n, p = X.shape
    yield from (X[:, np.r_[j, 1:j, 0, j + 1 : p]] for j in range(1, p))
    yield from (X[np.r_[i, 1:i, 0, i + 1 : n]] for i in range(1, n))
    yield from (X * np.where(np.arange(p) == j, -1, 1) for j in range(p))
    rng = np.random.default_rng(0)
    yield from (np.column_stack([rng.permutation(X[:, 0]), X[:, 1:]]) for _ in range(200))


@pytest.mark.parametrize("hold", [np.ascontiguousarray, np.asfortranarray, sp.csc_array])
@pytest.mark.parametrize("shape", [(20, 6), (21, 7)])
def test_the_checksum_tells_rearranged_zeros_and_ones_apart(hold, shape):
    X = (data(*shape)[0] > 0).astype(float)
    distinct = {other.tobytes(): other for other in [X, *rearrangements(X)]}.values()
    assert len({checksum(hold(other))[0] for other in distinct}) == len(distinct) > 200


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 3), (20, 6), (21, 7)])
def test_the_moments_and_the_checksum_come_from_one_pass(order, shape):
    X, u = data(*shape)
    X, w = np.asarray(X, order=order), np.linspace(1, 2, len(X))
    sums, total = moments(X, w, u)
    np.testing.assert_allclose(sums, [w @ X, w @ X**2, u @ X])
    assert total == checksum(X)[0]
