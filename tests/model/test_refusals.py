"""Bad input gets an `InputError` that names the cause, and then the remedy."""

import re
from contextlib import contextmanager

import cvxpy as cp
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import SIX, Case, data, each, pairs

X, Y = data("logistic")  # a y of zeros and ones suits every form
FRAME = pd.DataFrame(X).add_prefix("c")


@contextmanager
def refused(*words):
    with pytest.raises(lc.InputError) as caught:
        yield
    message = str(caught.value)
    assert all(word in message for word in words), message
    assert re.search(r"(\. \S| must be ).*\.$", message, re.DOTALL), f"no remedy is given: {message}"


def spoiled(values, value, *places):
    values = values.copy()
    for place in places:
        values[place] = value
    return values


HOLED = spoiled(X, np.nan, (40, 1), (7, 3))
BAD = {
    "NaN in X": ({"X": HOLED}, ["NaN", "column 3", "row 7"]),
    "NaN in Fortran X": ({"X": np.asfortranarray(HOLED)}, ["column 3", "row 7"]),
    "NaN in sparse X": ({"X": sp.csr_array(HOLED)}, ["column 3", "row 7"]),
    "NaN in a frame": ({"X": pd.DataFrame(HOLED).add_prefix("c")}, ["'c3'", "row 7"]),
    "NA in a frame": ({"X": pd.DataFrame(HOLED).add_prefix("c").astype("Float64")}, ["'c3'", "row 7"]),
    "null in polars": ({"X": pl.DataFrame(HOLED).fill_nan(None)}, ["'column_3'", "row 7"]),
    "masked X": ({"X": np.ma.masked_array(X, np.isnan(HOLED))}, ["column 3", "row 7"]),
    "inf in X": ({"X": spoiled(X, -np.inf, (5, 2))}, ["inf", "column 2", "row 5"]),
    "NaN in y": ({"y": spoiled(Y, np.nan, 9, 30)}, ["y", "row 9"]),
    "inf in y": ({"y": spoiled(Y, np.inf, 9)}, ["y", "row 9"]),
    "text columns": ({"X": FRAME.assign(town="a", kind=pd.Categorical(Y))}, ["'town'", "'kind'"]),
    "digits as text": ({"X": FRAME.astype({"c4": str})}, ["'c4'"]),
    "dates": ({"X": FRAME.assign(day=pd.Timestamp(0))}, ["'day'"]),
    "text in polars": ({"X": pl.DataFrame(X).with_columns(town=pl.lit("a"))}, ["'town'"]),
    "text array": ({"X": X.astype(str)}, ["text"]),
    "complex X": ({"X": X + 1j}, ["complex"]),
    "complex frame": ({"X": FRAME + 1j}, ["complex"]),
    "complex sparse X": ({"X": sp.csr_array(X + 1j)}, ["complex"]),
    "complex y": ({"y": Y + 1j}, ["complex"]),
    "no rows": ({"X": X[:0], "y": Y[:0]}, ["empty"]),
    "no columns": ({"X": X[:, :0]}, ["empty"]),
    "empty frame": ({"X": pd.DataFrame()}, ["empty"]),
    "flat X": ({"X": X[:, 0]}, ["reshape"]),
    "ragged X": ({"X": [[1, 2], [3]], "y": [0, 1]}, ["equal length"]),
    "short y": ({"y": Y[:50]}, ["50", "60"]),
    "two responses of other rows": ({"y": np.column_stack([Y, Y])[1:]}, ["(59, 2)"]),
    "other index": ({"X": FRAME, "y": pd.Series(Y)[::-1]}, ["index"]),
    "weights on another index": ({"X": FRAME, "sample_weight": pd.Series(Y + 1)[::-1]}, ["index"]),
    "negative weight": ({"sample_weight": spoiled(Y, -1, 4)}, ["sample_weight", "row 4"]),
    "NaN weight": ({"sample_weight": spoiled(Y, np.nan, 4)}, ["sample_weight", "row 4"]),
    "inf weight": ({"sample_weight": spoiled(Y, np.inf, 4)}, ["sample_weight", "row 4"]),
    "no weight": ({"sample_weight": 0 * Y}, ["sample_weight"]),
    "short weights": ({"sample_weight": [1, 2]}, ["sample_weight", "60"]),
    "negative penalty weight": ({"penalty_weights": -np.ones(20)}, ["penalty_weights", "column 0"]),
    "NaN penalty weight": ({"penalty_weights": np.full(20, np.nan)}, ["penalty_weights", "column 0"]),
    "short penalty weights": ({"penalty_weights": [1, 2]}, ["penalty_weights", "20"]),
    "lam and t": ({"lam": 1, "t": 1}, ["lam and t"]),
    "t and s": ({"t": 0, "s": 0}, ["t and s"]),
    "a flag as text": ({"standardize": "False"}, ["standardize"]),
    "constant column, standardised with no intercept": (
        {"X": FRAME.assign(one=1.0), "standardize": True, "fit_intercept": False},
        ["'one'", "constant"],
    ),
}


def build(form, **arguments):
    case = Case(form)
    return case.build(**{"X": X, "y": Y} | case.options | arguments)


@pytest.mark.parametrize(("arguments", "words"), BAD.values(), ids=BAD)
def test_bad_data_is_refused_as_each_form_is_built(arguments, words):
    for form in SIX:
        with refused(*words):
            build(form, **arguments)


@pytest.mark.parametrize("name", ["lam", "t", "s"])
@pytest.mark.parametrize("value", [-1e-300, np.nan, np.inf, "0.1", [0.1, 0.2], 1j])
def test_bad_strengths_are_refused(name, value):
    for form in SIX:
        with refused(f"{name} is"):
            build(form, **{name: value})


@pytest.mark.parametrize("q", [0, -1, np.nan, np.inf, "2"])
def test_a_bad_exponent_is_refused(q):
    with refused("q is"):
        lc.bridge(X, Y, q=q, lam=0.1)


def test_a_concave_bridge_takes_only_lam_and_is_no_cvxpy_problem():
    problem = lc.bridge(X, Y, q=0.5, lam=0.1)
    for call in (problem.at, problem.replace):
        with refused("q < 1", "lam"):
            call(t=1)
    with refused("q < 1"):
        lc.solve_path(problem, ss=3)
    with refused("q < 1"):
        lc.to_cvxpy(problem)


def test_logistic_loss_needs_exactly_two_classes():
    with refused("one class"):
        lc.logistic_lasso(X, np.ones(60))
    with refused("3 classes"):
        lc.logistic_lasso(X, np.arange(60) % 3)
    with refused("one class"):
        lc.logistic_lasso(X, Y, sample_weight=Y)
    with refused("missing", "row 0"):
        lc.logistic_lasso(X, [None, *["a", "b"] * 29, "a"])


@pairs(["logistic"])
@pytest.mark.parametrize("kind", ["complete", "quasi-complete", "wide"])
def test_separable_classes_with_no_penalty_are_refused(form, solver, kind):
    A, y = {
        "complete": (X, X[:, 0] > 0),
        "quasi-complete": (np.column_stack([Y * (np.arange(60) < 20), X[:, :3]]), Y),
        "wide": data(form, 30, 80),
    }[kind]
    free = np.arange(A.shape[1]) >= (40 if kind == "wide" else 1)
    for options in ({"lam": 0}, {"s": 0.5}, {"lam": 0.1, "penalty_weights": free}):
        with refused("separable", "no finite solution"):
            lc.solve(lc.logistic_lasso(A, y, **options), solver)


def test_separable_classes_are_refused_without_refinement_and_on_a_path():
    problem = lc.logistic_lasso(X, X[:, 0] > 0, lam=0)
    with refused("separable"):
        lc.solve(problem, refine=False)
    with refused("separable"):
        lc.solve_path(problem, lams=[0.1, 0])


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_least_squares_pilot_that_is_not_unique_is_refused(layout):
    dummies = np.eye(3)[np.arange(60) % 3]
    for A in (data(p=80)[0], data(p=60)[0], np.column_stack([X, 3 * X[:, 0] + 1]), np.hstack([X, dummies])):
        with refused("not unique", 'pilot="ridge"'):
            lc.garotte(layout(A), Y, t=1)


@pytest.mark.parametrize("pilot", ["lasso", np.ones(3), np.full(20, np.nan), np.full(20, np.inf)])
def test_a_bad_pilot_is_refused(pilot):
    with refused("pilot"):
        lc.garotte(X, Y, t=1, pilot=pilot)


@each(SIX)
def test_constraints_that_cannot_hold_together_are_refused(form):
    bounds, total = lc.constraints.Bounds(lower=0), lc.constraints.Linear(np.ones((1, 20)), upper=-1)
    with refused("cannot"):
        build(form, constraints=[bounds, total])
    with refused("cannot", "budget"):
        lc.solve(build(form, t=1e-3, constraints=[total]))


def test_a_term_that_is_not_convex_is_named():
    terms = {
        "penalty": {"penalty": lambda b: -cp.norm1(b)},
        "loss": {"loss": lambda eta, y: cp.sqrt(cp.abs(eta - y))},
        "constraint": {"constraints": [lambda b: cp.norm2(b) >= 1]},
    }
    for name, term in terms.items():
        with refused(name, "convex"):
            lc.Problem(X, Y, lam=0.1, **term)


@pytest.mark.parametrize("call", [lc.solve, lc.solve_path])
def test_a_solver_that_is_missing_or_unable_is_refused_with_those_that_can(call):
    with refused("NO_SUCH", "OSQP", "CLARABEL", "ACTIVE_SET"):
        call(build("lasso", lam=0.1), solver="NO_SUCH")
    for form in ("logistic", "bridge"):
        for lam in (0.01, 1e3):
            with refused("OSQP cannot", "CLARABEL"):
                call(build(form, lam=lam), solver="OSQP")


def test_solve_needs_a_problem_a_strength_and_a_sound_request():
    with refused("Problem"):
        lc.solve(X)
    with refused("no strength"):
        lc.solve(build("lasso"))
    with refused("ACTIVE_SET"):
        lc.solve(build("lasso", lam=0.1), "ACTIVE_SET", refine=False)
    with refused("tol"):
        lc.solve(build("lasso", lam=0.1), tol=np.nan)


@pytest.mark.parametrize("grid", [0, -3, [], [0.1, -0.1], [np.nan], [np.inf], [[1, 2], [3, 4]], "all"])
def test_a_bad_grid_is_refused(grid):
    for name in ("lams", "ts", "ss"):
        with refused(name):
            lc.solve_path(build("lasso"), **{name: grid})


def test_two_grids_and_knots_of_a_curved_path_are_refused():
    with refused("only one"):
        lc.solve_path(build("lasso"), lams=3, ts=3)
    for form in ("logistic", "bridge"):
        with refused("knots"):
            lc.solve_path(build(form), lams="knots")


def test_new_data_and_coefficients_that_do_not_match_are_refused():
    fit = lc.solve(lc.lasso(FRAME, Y, lam=0.1))
    with refused("c3"):
        fit.predict(FRAME.drop(columns="c3"))
    with refused("19", "20"):
        fit.predict(X[:, 1:])
    with refused("NaN"):
        fit.predict(HOLED)
    with refused("20"):
        lc.certify(fit.problem, np.zeros(19))


def test_errors_share_a_root():
    assert issubclass(lc.InputError, lc.LassoCvxError) and issubclass(lc.InputError, ValueError)
    assert issubclass(lc.SolveError, lc.LassoCvxError)
