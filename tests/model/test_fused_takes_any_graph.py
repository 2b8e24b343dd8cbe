"""`Fused(edges)` penalises the pairs that it is given, however they are held."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import lasso_cvx as lc
from lasso_cvx.model.penalties import Fused

rng = np.random.default_rng(0)
X = rng.normal(size=(30, 4))
y = X @ [1, 1.1, -1, 1] + rng.normal(size=30)
EDGES = [(0, 1), (3, 0), (1, 3), (2, 3)]
NAMED = [("abcd"[i], "abcd"[j]) for i, j in EDGES]


def fit(edges, columns=None):
    data = X if columns is None else pd.DataFrame(X, columns=columns)
    return lc.solve(lc.Problem(data, y, penalty=Fused(edges), lam=0.1))


def test_the_fit_is_that_of_cvxpy_by_hand():
    b, b0 = cp.Variable(4), cp.Variable()
    penalty = sum(cp.abs(b[i] - b[j]) for i, j in EDGES)
    cp.Problem(cp.Minimize(cp.sum_squares(y - b0 - X @ b) / 60 + 0.1 * penalty)).solve("CLARABEL")
    np.testing.assert_allclose(fit(EDGES).coef, b.value, atol=1e-5)


@pytest.mark.parametrize(
    ("edges", "columns"),
    [
        (np.array(EDGES, float), None),
        (np.array(EDGES, np.uint8), None),
        (set(EDGES), None),
        (EDGES, list("abcd")),
        (EDGES, range(4)),
        (NAMED, list("abcd")),
        (np.array(NAMED), list("abcd")),
        (pd.DataFrame(NAMED, columns=["from", "to"]), list("abcd")),
        (np.array(EDGES) + 2000, range(2000, 2004)),
    ],
)
def test_edges_may_be_held_in_any_way(edges, columns):
    np.testing.assert_allclose(fit(edges, columns).coef, fit(EDGES).coef, atol=1e-10)


def test_the_default_is_neighbours_and_no_edges_is_no_penalty():
    np.testing.assert_allclose(fit(None).coef, fit(zip(range(3), range(1, 4))).coef, atol=1e-10)
    np.testing.assert_allclose(fit([]).coef, np.linalg.lstsq(X - X.mean(0), y)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("edges", "columns", "message"),
    [
        ([(0, 4)], None, "holds 4, which is not a column"),
        ([(0, -1)], None, "holds -1"),
        ([(0, 1.5)], None, "holds 1.5"),
        ([(0, np.nan)], None, "holds nan"),
        ([(True, False)], None, "holds True"),
        (NAMED, None, "data frame"),
        ([("a", "z")], list("abcd"), "holds 'z'"),
        ([("a", 1)], list("abcd"), "mixes"),
        ([(1, 2)], [1, 2, 3, 4], "ambiguous"),
        ([(2, 2)], None, "column 2 with itself"),
        ([("b", "b")], list("abcd"), "column 'b' with itself"),
        ([0, 1], None, "not a pair"),
        (["ab"], list("abcd"), "not a pair"),
        ([(0, 1, 2)], None, "not a pair"),
        (np.array(EDGES).T, None, r"shape \(2, 4\)"),
        (sp.eye_array(4), None, "adjacency"),
        ({(0, 1): 2.0}, None, "weights"),
        (3, None, "edges is 3"),
    ],
)
def test_bad_edges_are_refused(edges, columns, message):
    with pytest.raises(lc.InputError, match=message):
        fit(edges, columns)


def test_it_owns_its_edges_and_compares_by_them():
    edges = np.array(EDGES)
    penalty = Fused(edges)
    edges[0] = 2, 1
    copy = pickle.loads(pickle.dumps(penalty))
    assert penalty == copy == Fused(EDGES) != Fused(edges)
    assert not penalty.edges.flags.writeable and not copy.edges.flags.writeable
    assert len({Fused(), Fused(), penalty, copy}) == 2


def test_a_released_pickle_has_no_edges_and_opens():
    released = pickle.loads(b"\x80\x02classo_cvx.model.penalties\nFused\n)\x81.")
    assert released == Fused() and released.edges is None and repr(released) == "Fused()"
