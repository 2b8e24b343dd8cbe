"""The theoretical lam, the two rates and the oracle."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import hadamard
from scipy.stats import norm

import lasso_cvx as lc
from lasso_cvx.theory import compatibility, fast_rate, noise_level, oracle, restricted_eigenvalue, slow_rate

X = np.random.default_rng(0).normal(size=(80, 100)) * np.linspace(1, 2, 100)
LAM = 1.5 * np.sqrt(2 * (X**2).mean(0).max() * np.log(200 / 0.1) / 80)


@pytest.mark.parametrize("held", [np.asarray, sp.csr_array])
def test_each_rate_follows_its_formula_at_its_own_lam(held):
    slow = slow_rate(held(X), sigma=1.5, l1_norm=7, delta=0.1)
    assert [slow.lam, slow.prediction] == pytest.approx([LAM, 28 * LAM])
    fast, phi = fast_rate(held(X), [0, 99], sigma=1.5, delta=0.1), compatibility(X, [0, 99]).lower
    lam = 2 * LAM
    expected = [lam, 18 * lam**2 / phi, 3 * np.sqrt(2) * lam / (phi / 20), 24 * lam / phi]
    assert [fast.lam, fast.prediction, fast.estimation, fast.estimation_l1] == pytest.approx(expected)
    assert not fast.reason


def test_the_simulated_level_is_just_above_the_true_quantile():
    quantile = norm.ppf((1 + 0.95 ** (1 / 64)) / 2) / 8
    levels = [noise_level(hadamard(64), sigma=1, gaussian=True, seed=seed) for seed in range(10)]
    assert quantile <= min(levels) < max(levels) <= 1.04 * quantile < noise_level(hadamard(64), sigma=1)


@pytest.mark.parametrize("held", [np.asarray, sp.csr_array])
def test_the_simulated_level_counts_copies_of_a_column_once(held):
    level = noise_level(held(np.ones((100, 50))), sigma=2, gaussian=True)
    assert 1.96 <= level * 10 / 2 <= 2.15


def test_tight_uses_the_semidefinite_bound():
    small = X[:14, :16]
    quick, tight = (fast_rate(small, [15], sigma=1, tight=tight) for tight in (False, True))
    assert tight.estimation < quick.estimation / 2
    assert tight.restricted_eigenvalue <= restricted_eigenvalue(small, [15]).upper


def test_a_large_support_is_bounded_through_incoherence():
    wide = np.hstack([32 * np.eye(1024), hadamard(1024)])[:, [*range(14), *range(1000, 2048)]]
    wide[:14, 14:] *= 0.25
    rate = fast_rate(wide, range(14), sigma=1)
    assert rate.compatibility == pytest.approx((1 - 3 * 14 * 0.25 / 32) ** 2)


@pytest.mark.parametrize(
    ("data", "support", "reason"),
    [
        (X[:10], [0, 1, 2], "constant is 0"),
        (X[:, [0, 1, 0]], [0], "constant is 0"),
        (X, range(12), "tight=True"),
        (X, range(20), "past the limit"),
    ],
)
def test_no_guarantee_gives_infinite_bounds_and_the_reason(data, support, reason):
    rate = fast_rate(data, support, sigma=1)
    assert rate.prediction == rate.estimation == rate.estimation_l1 == np.inf
    assert reason in rate.reason
    assert reason in repr(oracle(data, support, sigma=1))


def test_an_empty_support_is_estimated_without_error():
    rate = fast_rate(X, [], sigma=1)
    assert rate.prediction == rate.estimation == 0


def test_the_oracle_is_least_squares_on_the_support():
    noise = 2 * np.random.default_rng(1).normal(size=(80, 20_000))
    fitted = X[:, :3] @ np.linalg.lstsq(X[:, :3], noise)[0]
    assert oracle(X, [0, 1, 2], sigma=2).oracle == pytest.approx((fitted**2).mean(), rel=0.02)
    assert oracle(X[:, [0, 0, 1]], [0, 1], sigma=2).oracle == 4 / 80
    assert oracle(hadamard(64), [0, 1], sigma=3).factor == pytest.approx(72 * np.log(128 / 0.05))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": -1}, "sigma"),
        ({"delta": 0}, "delta"),
        ({"delta": 1}, "below 1"),
        ({"gaussian": True, "draws": 50}, "too few"),
        ({"gaussian": True, "draws": 2.5}, "whole number"),
        ({"gaussian": True, "delta": 1e-9}, "limit"),
        ({"gaussian": True, "seed": -1}, "seed"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(lc.InputError, match=message):
        slow_rate(X, **{"sigma": 1, "l1_norm": 1, **options})
