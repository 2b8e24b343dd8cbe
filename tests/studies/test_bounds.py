"""The Monte Carlo study of the error bounds."""

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.studies.bounds import NOISES, error_bounds


def test_coverage_is_at_least_one_minus_delta_for_every_noise():
    table = error_bounds([(100, 40, 2)], 200, delta=0.2, sigma=2).to_frame()
    assert list(table.index.get_level_values("noise")) == ["gaussian", "rademacher", "uniform"]
    assert table["noise_event"].between(0.8, 0.995).all()
    for event in ("slow_rate", "cone", "fast_rate", "l2_bound"):
        assert (table[event] >= table["noise_event"]).all()
    assert not table["broken"].any()
    assert table["oracle_error"].to_numpy() == pytest.approx(4 * 2 / 100, rel=0.25)


def test_the_simulated_lam_covers_with_little_to_spare():
    table = error_bounds([(30, 20, 1)], 500, noises="gaussian", delta=0.3, gaussian=True).to_frame()
    assert 0.7 <= table["noise_event"].item() <= 0.82


def test_the_error_scales_as_k_log_p_over_n():
    shapes = [(200, 50, 2), (800, 50, 2), (200, 800, 2), (200, 50, 4)]
    powers = error_bounds(shapes, 20, noises="uniform").exponents()
    assert powers[["n", "k"]].tolist() == pytest.approx([-1, 1], abs=0.2)
    assert 0.3 < powers["log p"] < 1.1  # lam² grows as log(2p / delta), which is slower


def test_an_infinite_bound_is_not_counted_as_holding():
    study = error_bounds([(8, 60, 3)], 3)
    assert study.records["fast_rate"].isna().all()
    assert study.exponents().isna().all()


@pytest.mark.parametrize("name", NOISES)
def test_each_noise_is_sub_gaussian_with_variance_one(name):
    noise = NOISES[name](np.random.default_rng(0), 200_000)
    assert [noise.mean(), noise.var()] == pytest.approx([0, 1], abs=0.01)
    assert np.exp(noise).mean() <= 1.01 * np.exp(0.5)


@pytest.mark.parametrize(
    "options", [{"shapes": (10, 5, 2)}, {"shapes": [(10, 5, 6)]}, {"noises": "cauchy"}, {"replicates": 1}]
)
def test_bad_input_is_refused(options):
    with pytest.raises(lc.InputError, match="Pass"):
        error_bounds(**options)
