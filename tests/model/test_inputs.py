"""Data as users hold it gives the fit of a clean array, and is never changed."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from tests.cases import SIX, Case, assert_same, base_fit, data, each

NAMES = [f"c{j}" for j in range(20)]


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


def with_repeats(X):
    """A CSC matrix whose entries are stored twice over, in halves, and out of order."""
    half, (n, p) = (X / 2)[::-1].T, X.shape
    rows = np.tile(np.arange(n)[::-1], 2 * p)
    return sp.csc_matrix((np.hstack([half, half]).ravel(), rows, 2 * n * np.arange(p + 1)), shape=(n, p))


HOLDERS = {
    "lists": lambda X, y: (X.tolist(), y.tolist()),
    "integers": lambda X, y: (X.astype(np.int8), y.astype(np.int64)),
    "float32": lambda X, y: (X.astype(np.float32), y.astype(np.float32)),
    "objects": lambda X, y: (X.astype(object), y.astype(object)),
    "big-endian": lambda X, y: (X.astype(">f8"), y.astype(">f8")),
    "read-only": lambda X, y: (read_only(X), read_only(y)),
    "Fortran": lambda X, y: (np.asfortranarray(X), y),
    "strided": lambda X, y: (X.repeat(2, 1)[:, ::2], y[::-1].copy()[::-1]),
    "np.matrix": lambda X, y: (sp.csr_matrix(X).todense(), y),
    "column y": lambda X, y: (X, y[:, None]),
    "csr_matrix": lambda X, y: (sp.csr_matrix(X), y),
    "csc_array": lambda X, y: (sp.csc_array(X), y),
    "integer coo": lambda X, y: (sp.coo_array(X.astype(int)), y),
    "float32 csc": lambda X, y: (sp.csc_array(X.astype(np.float32)), y),
    "lil": lambda X, y: (sp.lil_matrix(X), y),
    "repeated entries": lambda X, y: (with_repeats(X), y),
    "pandas": lambda X, y: (pd.DataFrame(X, columns=NAMES), pd.DataFrame(y)),
    "nullable": lambda X, y: (pd.DataFrame(X).astype("Int64"), pd.Series(y, dtype="Float64")),
    "mixed types": lambda X, y: (pd.DataFrame(X).astype({0: int, 1: "Float32", 2: object}), pd.Series(y)),
    "sparse frame": lambda X, y: (pd.DataFrame(X).astype(pd.SparseDtype(float, 0)), y),
    "polars": lambda X, y: (pl.DataFrame(X, schema=NAMES).cast({"c0": pl.Int32}), pl.Series(y)),
}


def contents(held):
    if isinstance(held, pd.DataFrame | pd.Series):
        return held.to_csv(), str(held.dtypes)
    parts = ("data", "indices", "indptr") if sp.issparse(held) and held.format in ("csr", "csc") else ()
    return pickle.dumps([getattr(held, part) for part in parts] or held)


@each(SIX)
@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_same_fit_and_is_left_alone(form, holder):
    X, y = data(form)
    case = Case(form, np.round(2 * X), np.round(y), standardize=True)  # whole numbers fit every type
    held, expected = HOLDERS[holder](case.X, case.y), case.solve()
    before = [contents(part) for part in held]
    fit = case.confirm(lc.solve(case.posed(*held), None if form == "lasso" else "ACTIVE_SET"))
    assert_same(fit.coef, expected.coef)
    assert type(fit.coef) is np.ndarray and fit.coef.dtype == float and type(fit.intercept) is float
    np.testing.assert_allclose(fit.predict(held[0]), expected.predict(case.X), atol=1e-9, strict=True)
    assert [contents(part) for part in held] == before


@each(SIX)
def test_boolean_columns_are_zeros_and_ones(form):
    X, y = data(form)
    case = Case(form, X > 0, y)
    frame = pd.DataFrame(X > 0)
    for held in (X > 0, sp.csr_array(X > 0), frame, frame.astype("boolean"), pl.DataFrame(X > 0)):
        case.confirm(lc.solve(case.posed(held, y), "ACTIVE_SET"))


@each(SIX)
def test_weights_and_grids_are_left_alone(form):
    weights = {"sample_weight": np.arange(60.0), "penalty_weights": np.r_[0, np.inf, np.ones(18)]}
    options = {name: read_only(values) for name, values in weights.items()}
    case = Case(form, *map(read_only, data(form)), standardize=True, **options)
    case.confirm(lc.solve_path(case.problem, lams=read_only(np.array([0.01, 0.1])))[0])
    assert lc.certify(case.problem, read_only(case.solve(None).coef))


@pytest.mark.parametrize("holder", [np.array, list, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (False, True), ("absent", "present")])
def test_any_two_labels_give_the_same_fit_and_the_positive_one_is_stated(classes, holder):
    case = Case("logistic")
    fit = lc.solve(case.posed(case.X, holder([classes[int(label)] for label in case.y])), "ACTIVE_SET")
    assert_same(fit.coef, base_fit("logistic").coef)
    assert fit.problem.classes == classes
    for summary in (fit, fit.problem):
        assert any(
            line.split() == ["positive", "class", repr(classes[1])] for line in repr(summary).split("\n")
        )


@each(SIX)
def test_frames_and_series_are_matched_by_name(form):
    case = Case(form, penalty_weights=np.linspace(0.5, 2, 20))
    frame, expected = pd.DataFrame(case.X, columns=NAMES), case.solve()
    weights = pd.Series(case.options["penalty_weights"], NAMES)[::-1]
    fit = lc.solve(case.posed(frame, case.y, penalty_weights=weights))
    assert_same(fit.coef, expected.coef)
    for reordered in (
        frame[NAMES[::-1]],
        pl.DataFrame(case.X, schema=NAMES)[NAMES[::-1]],
        frame.assign(id="a"),
    ):
        np.testing.assert_allclose(fit.predict(reordered), expected.predict(case.X), atol=1e-9)
    coef = fit.to_frame()["coef"]
    assert list(coef.index) == NAMES
    assert lc.certify(fit.problem, coef[::-1]) and not lc.certify(fit.problem, coef[::-1].to_numpy())


def test_a_pilot_is_matched_by_name():
    case = Case("garotte")
    pilot = pd.Series(case.model.pilot, NAMES)[::-1]
    fit = lc.solve(case.posed(pd.DataFrame(case.X, columns=NAMES), case.y, pilot=pilot))
    assert_same(fit.coef, base_fit("garotte").coef)


def test_a_problem_is_immutable():
    X, y = data()
    problem = lc.lasso(X, y, lam=0.1)
    with pytest.raises(AttributeError):
        problem.lam = 1
    assert problem.at(t=1).strength == ("t", 1) and problem.strength == ("lam", 0.1)


def test_a_path_is_complete_when_it_is_returned():
    case = Case("lasso", *data(n=30, p=200))
    path = lc.solve_path(case.posed(X := case.X.copy(), y := case.y.copy()), lams=20)
    X[:], y[:] = 0, 0
    gradient = case.X.T @ (case.y - case.confirm(path[10]).predict(case.X)) / 30
    np.testing.assert_allclose(path[10].certificate.gradient, gradient, atol=1e-10)
