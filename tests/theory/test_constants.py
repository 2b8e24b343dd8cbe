"""The compatibility constant and the restricted eigenvalue."""

from itertools import product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import lasso_cvx as lc
from lasso_cvx.theory import compatibility, restricted_eigenvalue
from lasso_cvx.theory.cone import Cone

S = [0, 1, 2]


def design(n, p, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, p))
    return X / np.sqrt((X**2).mean(0))


def check_witness(X, support, constant, alpha=3):
    witness = constant.witness
    on = np.abs(witness[support]).sum()
    size = on**2 / len(support) if constant.name == "Compatibility constant" else witness @ witness
    assert 0 <= constant.lower <= constant.upper
    assert np.abs(np.delete(witness, support)).sum() <= alpha * on
    assert np.mean((X @ witness) ** 2) / size == pytest.approx(constant.upper, rel=1e-6, abs=1e-20 * X.var())


@pytest.mark.parametrize(
    ("n", "seed", "phi", "lower", "upper"),
    [(40, 0, 0.00706353, 0.0032418, 0.0032641), (50, 0, 0.04494344, 0.0211537, 0.0212174), (40, 9, 0, 0, 0)],
)
def test_the_reference_table(n, seed, phi, lower, upper):
    X = design(n, 60, seed)
    exact, bracket = compatibility(X, S), restricted_eigenvalue(X, S)
    assert [exact.lower, exact.upper] == pytest.approx([phi, phi], abs=5e-9)
    assert bracket.lower >= lower
    assert upper * (1 - 1e-4) <= bracket.upper <= upper + 1e-20
    assert bracket.method == "semidefinite programs" or bracket.lower == exact.lower == 0
    check_witness(X, S, exact)
    check_witness(X, S, bracket)


@pytest.mark.parametrize("function", [compatibility, restricted_eigenvalue])
@pytest.mark.parametrize("support", [[3], S, range(6)])
def test_an_orthonormal_design_scores_one(function, support):
    constant = function(np.sqrt(6) * np.eye(6), support)
    assert [constant.lower, constant.upper] == pytest.approx([1, 1], abs=1e-12)


@pytest.mark.parametrize("solver", [None, "CLARABEL", "ACTIVE_SET"])
@pytest.mark.parametrize("alpha", [0, 1, 3])
def test_compatibility_equals_the_programs_written_by_hand(solver, alpha):
    X, support = design(70, 90, 1) * np.linspace(0.5, 2, 90), [4, 80]
    D, values = cp.Variable(90), []
    for g in np.array([[1, 1], [1, -1]]):
        cone = [cp.multiply(g, D[support]) >= 0, g @ D[support] == 1, cp.norm1(D) <= 1 + alpha]
        values.append(cp.Problem(cp.Minimize(2 * cp.sum_squares(X @ D) / 70), cone).solve("CLARABEL"))
    constant = compatibility(X, support, alpha=alpha, solver=solver)
    assert constant.lower == pytest.approx(min(values), rel=1e-5)
    assert constant.lower == pytest.approx(constant.upper, rel=1e-9)


def test_the_proof_can_be_checked_with_numpy_alone():
    X = design(200, 250)
    constant = compatibility(X, S)
    assert {tuple(g) for g, _ in constant.proof} == {(1, *rest) for rest in product([1, -1], repeat=2)}
    for g, u in constant.proof:
        c = X.T @ u / (np.sqrt(200) * np.linalg.norm(u))
        assert 3 * max(0, (g * c[:3]).min() - 3 * np.abs(c[3:]).max()) ** 2 >= constant.lower
    assert constant.lower == pytest.approx(constant.upper, rel=1e-9)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 30), st.integers(1, 9), st.integers(1, 3), st.integers(0, 10**6), st.integers(0, 5))
def test_no_direction_in_the_cone_beats_a_lower_bound(n, p, k, seed, kind):
    rng = np.random.default_rng(seed)
    X, support = rng.normal(size=(n, p)), rng.permutation(p)[:k]
    X = [
        X,
        X + 30 * rng.normal(size=(n, 1)),
        X * 10.0 ** rng.integers(-6, 7, p),
        X[:, rng.integers(p, size=p)],
        X * rng.integers(2, size=p),
        np.sign(X),
    ][kind]
    exact, bracket = compatibility(X, support), restricted_eigenvalue(X, support, sdp=seed % 4 == 0)
    check_witness(X, support, exact)
    check_witness(X, support, bracket)
    assert bracket.lower <= exact.upper
    assert Cone(X, np.sort(support), 3).incoherence() <= exact.upper
    D = rng.normal(size=(p, 500)) ** 3
    D = D[:, np.abs(D).sum(0) <= 4 * np.abs(D[support]).sum(0)]
    energy = ((X @ D) ** 2).mean(0)
    assert (energy >= bracket.lower * (D**2).sum(0)).all()
    assert (len(support) * energy >= exact.lower * np.abs(D[support]).sum(0) ** 2).all()


@pytest.mark.parametrize("function", [compatibility, restricted_eigenvalue])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_constants_follow_the_units(function, unit):
    X = design(12, 8)
    plain, scaled = function(X, [0, 1]), function(X * unit, [0, 1])
    assert [scaled.lower / unit**2, scaled.upper / unit**2] == pytest.approx([plain.lower, plain.upper], 1e-4)


def test_data_as_users_hold_it_gives_the_same_constant():
    X = design(30, 12)
    frame, expected = pd.DataFrame(X, columns=list("abcdefghijkl")), compatibility(X, [1, 4]).lower
    mask = np.isin(np.arange(12), [1, 4])
    held = [(frame, ["e", "b"]), (sp.csr_array(X), mask), (X.tolist(), {4, 1})]
    for data, support in [*held, (frame, pd.Series(mask, frame.columns)[::-1])]:
        assert compatibility(data, support).lower == pytest.approx(expected, rel=1e-9)


def test_larger_designs_say_which_cheap_bound_they_used():
    wide, tall = design(100, 150), design(400, 100)
    bracket = restricted_eigenvalue(wide, S)
    assert bracket.method == "compatibility constant"
    assert bracket.lower == pytest.approx(compatibility(wide, S).lower / 30)
    check_witness(wide, S, bracket)
    bracket = restricted_eigenvalue(tall, range(20))
    assert bracket.method == "smallest eigenvalue"
    assert bracket.lower == pytest.approx(np.linalg.eigvalsh(tall.T @ tall / 400)[0])
    check_witness(tall, list(range(20)), bracket)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: compatibility(X, range(13)), "limit of 2048 patterns"),
        (lambda X: restricted_eigenvalue(X, range(12), sdp=True), "sdp=False"),
        (lambda X: compatibility(X, []), "empty"),
        (lambda X: compatibility(X, [1, 1]), "twice"),
        (lambda X: compatibility(X, [60]), "0 to 59"),
        (lambda X: compatibility(X, [1.5]), "coef != 0"),
        (lambda X: compatibility(X, [True, False]), "one value per column"),
        (lambda X: compatibility(X, S, alpha=-1), "alpha"),
        (lambda X: compatibility(X * np.nan, S), "NaN"),
        (lambda X: compatibility(X, S, solver="none such"), "not installed"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(lc.InputError, match=message):
        call(design(40, 60))
