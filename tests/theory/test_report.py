"""The steps of the argument on real fits, and the irrepresentable condition."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import lasso_cvx as lc
from lasso_cvx.theory import explain, irrepresentable

rng = np.random.default_rng(0)
X, TRUTH = rng.normal(size=(60, 20)), np.append([3.0, -2.0], np.zeros(18))
NOISE = rng.normal(size=60)
Y = X @ TRUTH + NOISE


def fitted(X=X, y=Y, lam=0.9, **options):
    return lc.solve(lc.lasso(X, y, lam, **options), "ACTIVE_SET")


def figures(report):
    return report.to_frame()[["observed", "bound"]].to_numpy()


def test_the_report_holds_the_errors_actually_made():
    fit = fitted(fit_intercept=False)
    report, error = explain(fit, TRUTH), fit.coef - TRUTH
    prediction, level = np.mean((X @ error) ** 2), np.abs(X.T @ NOISE).max() / 60
    basic = NOISE @ X @ error / 60 + 0.9 * (5 - np.abs(fit.coef).sum())
    phi = lc.theory.compatibility(X, [0, 1]).lower
    assert report["noise event"][:2] == pytest.approx((level, 0.9))
    assert report["basic inequality"][:2] == pytest.approx((prediction / 2, basic))
    assert report["slow rate"][:2] == pytest.approx((prediction, 18))
    assert report["cone"][:2] == pytest.approx((np.abs(error[2:]).sum(), 3 * np.abs(error[:2]).sum()))
    assert report["fast rate"][:2] == pytest.approx((prediction, 18 * 0.81 / phi))
    assert report["L2 error"].observed == pytest.approx(np.linalg.norm(error))
    assert report and report.signs_recovered and report["fast rate"].guaranteed


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.integers(2, 50),
    st.integers(1, 40),
    st.integers(0, 4),
    st.integers(0, 10**6),
    st.sampled_from([0.3, 1.0001, 1.5, 2.0001, 3, 30]),
    st.sampled_from([0, 1, 10]),
    st.sampled_from([1e-4, 1, 1e4]),
)
def test_no_bound_is_broken_while_its_event_holds(n, p, k, seed, multiple, shared, unit):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))) * rng.uniform(0.3, 3, p) * unit
    truth = rng.standard_cauchy(p) * (rng.permutation(p) < k)
    noise = rng.standard_t(3, n) * unit
    lam = multiple * np.abs(X.T @ noise).max() / n
    report = explain(fitted(X, X @ truth + noise, lam, fit_intercept=False), truth)
    assert report["slow rate"].guaranteed == report["noise event"].holds == (multiple > 1)
    assert report["cone"].guaranteed == report["doubled noise event"].holds == (multiple > 2)
    assert report, report


def test_a_wrong_fit_breaks_the_report():
    report = explain(replace(fitted(), coef=TRUTH + 0.5), TRUTH)
    assert not report
    assert not report["basic inequality"].holds and not report["cone"].holds
    assert "BROKEN" in repr(report)


def test_options_are_reduced_to_the_plain_lasso():
    counts, weights = np.arange(60) % 3, np.linspace(1, 2, 20)
    options = {"standardize": True, "sample_weight": counts, "penalty_weights": weights}
    report = explain(fitted(sp.csr_array(X + 5), Y + 100, **options), TRUTH)
    rows, y = np.repeat(X, counts, axis=0), np.repeat(Y, counts)
    scale = rows.std(0) * weights
    plain = fitted((rows - rows.mean(0)) / scale, y - y.mean(), fit_intercept=False)
    assert figures(report) == pytest.approx(figures(explain(plain, TRUTH * scale)))


def test_a_budget_is_explained_at_its_multiplier():
    budget = lc.solve(lc.constrained_lasso(X, Y, fitted().t))
    assert figures(explain(budget, TRUTH)) == pytest.approx(figures(explain(fitted(), TRUTH)))


@pytest.mark.parametrize(("lean", "recovered"), [(0.4, True), (0.6, False)])
def test_the_irrepresentable_condition_decides_sign_recovery(lean, recovered):
    X = np.sqrt(3) * np.array([[1, 0, lean], [0, 1, lean], [0, 0, np.sqrt(1 - 2 * lean**2)]])
    frame, truth = pd.DataFrame(X, columns=["a", "b", "c"]), np.array([2.0, 3.0, 0.0])
    condition = irrepresentable(frame, truth)
    assert (condition.value, condition.column) == (pytest.approx(2 * lean), "c")
    report = explain(fitted(frame, X @ truth, 0.01, fit_intercept=False), truth)
    assert bool(condition) == bool(report.irrepresentable) == report.signs_recovered == recovered
    assert irrepresentable(X, [2, -3, 0]).value == pytest.approx(0)


def test_copies_of_a_true_column_fail_the_condition():
    assert not irrepresentable(X[:, [0, 1, 0]], [1, 1, 0])
    assert irrepresentable(X[:, [0, 0, 1]], [1, 1, 0]).value == np.inf


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explain(lc.solve(lc.bridge(X, Y, 2, lam=1)), TRUTH), "L1 penalty"),
        (lambda: explain(fitted(penalty_weights=np.arange(20)), TRUTH), "free or"),
        (lambda: explain(lc.lasso(X, Y, 1), TRUTH), "lc.solve"),
        (lambda: explain(fitted(), TRUTH[1:]), "one value per column"),
        (lambda: irrepresentable(X, TRUTH + np.inf), "inf"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(lc.InputError, match=message):
        call()
