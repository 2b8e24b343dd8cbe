"""The stress run's judge, on the library's answers and on spoilt ones."""

from dataclasses import replace

import pytest

import lasso_cvx as lc
from checks.stress_cases import case
from checks.verdicts import verdict


def solved(seed):
    found = case(seed)
    return found, lc.solve(found.build(), found.traits["solver"])


@pytest.mark.parametrize("seed", [3933, 9322, 9364, 12549, 15328, 4850])
def test_duplicates_that_differ_by_rounding_are_optimal_to_the_last_digit(seed):
    assert verdict(*solved(seed)) == "to the last digit"


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 4, 5, 14, 20])
def test_answers_are_confirmed_and_spoilt_ones_are_refuted(seed):
    found, fit = solved(seed)
    assert verdict(found, fit) == "exact"
    spoilt = replace(fit, coef=1e-3 - fit.coef)
    assert verdict(found, spoilt) == "false optimal"
