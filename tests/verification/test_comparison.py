"""`compare` gives every entry a row."""

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.reference import fista, registry

PROBLEM, COEF, INTERCEPT, T = lc.testing.planted(40, 10, 4, fit_intercept=True)


def crashes(X, y, lam):
    X[:] = 0
    raise ZeroDivisionError("oops")


def test_each_kind_of_entry_gets_its_verdict():
    before = PROBLEM.X.copy()
    entries = ["OSQP", crashes, fista, COEF, (COEF, INTERCEPT + 1), COEF[1:], "NO_SUCH", "irls"]
    table = lc.compare(PROBLEM, entries)
    assert table["verdict"].tolist() == [
        "optimal", "failed", "optimal", "optimal", "suboptimal", "failed", "missing", "unsupported",
    ]  # fmt: skip
    assert table.loc["crashes", "reason"] == "ZeroDivisionError: oops"
    assert table.loc["answer 2", "suboptimality"] == pytest.approx(0.5)
    assert table.loc["fista", "distance"] < 1e-8 and table.loc["fista", "same_support"]
    assert np.array_equal(PROBLEM.X, before)


def test_a_solver_that_returns_an_intercept_is_judged_on_the_raw_data():
    def centres(X, y, lam):
        coef = fista(X - X.mean(0), y - y.mean(), lam)
        return coef, np.mean(y - X @ coef)

    def forgets_to_centre(X, y, lam):
        coef = lc.solve(lc.lasso(X, y, lam, fit_intercept=False)).coef
        return coef, np.mean(y - X @ coef)

    problem = lc.lasso(PROBLEM.X + 3, PROBLEM.y + 10, PROBLEM.lam)
    table = lc.compare(problem, [centres, forgets_to_centre, fista])
    assert table["verdict"].tolist() == ["optimal", "suboptimal", "optimal"]


def test_a_wrong_solver_is_diagnosed():
    row = lc.compare(PROBLEM, lambda X, y, lam: fista(X, y, lam / 40)).iloc[0]
    assert "RSS/2?" in row["reason"] and row["false_nonzeros"] > 0 and not row["same_support"]


def test_with_no_list_all_that_apply_are_used():
    table = lc.compare(PROBLEM.at(t=T))
    assert {"lasso_cvx", "OSQP", "CLARABEL", "sign_constraints"} <= set(table.index)
    assert not {"sklearn", "irls", "SCIPY"} & set(table.index)
    assert set(table["verdict"]) <= {"optimal", "suboptimal", "infeasible"}


def test_a_peer_that_is_not_installed_gets_the_reason(monkeypatch):
    monkeypatch.setitem(registry._MODULES, "celer", "celer_that_is_absent")
    monkeypatch.setenv("PATH", "")
    table = lc.compare(PROBLEM, ["celer", "glmnet"])
    assert table["verdict"].tolist() == ["missing"] * 2
    assert "r-cran-glmnet" in table.loc["glmnet", "reason"]


def test_a_peer_that_compiles_itself_is_called_before_it_is_timed(monkeypatch):
    calls = []
    monkeypatch.setattr(registry, "method", lambda name: lambda _: calls.append(name) or (COEF, None, 1))
    assert (lc.compare(PROBLEM, ["skglm", "celer"])["verdict"] == "optimal").all()
    assert calls == ["skglm", "skglm", "celer"]
