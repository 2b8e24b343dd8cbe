from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import log_loss

import lasso_cvx as lc
from lasso_cvx.reference.subsets import backward_stepwise, best_subset


def data(n, p, seed=0, shared=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))
    return X, X @ rng.normal(size=p) / 3 + rng.normal(size=n)


def rss(X, y, columns):
    A = np.c_[np.ones(len(y)), X[:, list(columns)]]
    return np.sum((y - A @ np.linalg.lstsq(A, y)[0]) ** 2)


def test_best_three_on_prostate():
    X, y = lc.datasets.prostate()
    table = best_subset((X - X.mean()) / X.std(), y, 3).to_frame().query("coef != 0")
    assert table.index.tolist() == ["lcavol", "lweight", "svi"]
    assert_allclose(table[["coef", "se"]].T, [[0.6502, 0.2526, 0.2758], [0.0880, 0.0746, 0.0868]], atol=5e-5)


def test_stepwise_on_kyphosis():
    X, y = lc.datasets.kyphosis()
    X = pd.concat([X, ((X - X.mean()) ** 2).add_suffix("²")], axis=1)
    fit = backward_stepwise((X - X.mean()) / X.std(), y, loss=lc.losses.Logistic())
    expected = [-2.645280, 0.836017, 0.800423, -2.280904, -1.541606, 0, -1.160363]
    assert_allclose([fit.intercept, *fit.coef], expected, atol=1e-6)


@pytest.mark.parametrize("kind", ["correlated", "independent", "duplicate", "wide"])
@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_equals_enumeration(kind, seed):
    X, y = data(7 if kind == "wide" else 30, 9, seed, {"correlated": 3, "independent": 0}.get(kind, 1))
    if kind == "duplicate":
        X[:, 1], X[:, 2] = X[:, 0], X[:, 3] - X[:, 4]
    least = [min(rss(X, y, columns) for columns in combinations(range(9), k)) for k in range(10)]
    assert_allclose([fit.deviance for fit in best_subset(X, y, range(10))], least, atol=1e-8)
    assert_allclose([best_subset(X, y, k).deviance for k in range(10)], least, atol=1e-8)
    if kind != "wide":
        aic = 30 * np.log(least) + 2 * np.arange(10)
        assert best_subset(X, y).deviance == pytest.approx(least[aic.argmin()])


def test_logistic_best_subset_equals_enumeration():
    X, y = data(80, 6)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    for k in (2, 4):
        designs = [X[:, columns] for columns in combinations(range(6), k)]
        least = min(160 * log_loss(y > 0, peer.fit(A, y > 0).predict_proba(A)) for A in designs)
        assert best_subset(X, y > 0, k, loss=lc.losses.Logistic()).deviance == pytest.approx(least)


def test_poisson_errors_come_from_the_information_matrix():
    X, y = data(80, 3)
    counts = np.random.default_rng(0).poisson(np.exp(y / 2 + 1))
    fit = best_subset(X, counts, 3, loss=lc.losses.Poisson())
    peer = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, counts)
    A = np.c_[X, np.ones(80)]
    assert_allclose(fit.coef, peer.coef_, atol=1e-8)
    assert_allclose(fit.se**2, np.linalg.inv(A.T * peer.predict(X) @ A).diagonal()[:3], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_stepwise_drops_while_aic_falls(seed):
    X, y = data(40, 10, seed)
    kept = set(range(10))
    while True:
        options = [kept, *(kept - {j} for j in kept)]
        best = min(options, key=lambda columns: 40 * np.log(rss(X, y, columns)) + 2 * len(columns))
        if best == kept:
            break
        kept = best
    assert set(backward_stepwise(X, y).support) == kept


def test_stepwise_drops_a_duplicate_column():
    X, y = data(40, 6)
    doubled, plain = backward_stepwise(np.c_[X, X], y), backward_stepwise(X, y)
    assert (len(doubled.support), doubled.deviance) == (len(plain.support), pytest.approx(plain.deviance))


def test_what_cannot_be_done_is_refused():
    X, y = data(40, 4)
    for call, message in [
        (lambda: best_subset(*data(50, 26), 3), "at most 25 columns"),
        (lambda: best_subset(X, y, 5), "size"),
        (lambda: best_subset(X, y, 1.5), "whole number"),
        (lambda: best_subset(X, y, loss=lc.losses.Huber()), "likelihood"),
        (lambda: backward_stepwise(*data(5, 8)), "exactly"),
        (lambda: backward_stepwise(X, X[:, 0] > 0, loss=lc.losses.Logistic()), "separate"),
    ]:
        with pytest.raises(lc.InputError, match=message):
            call()
