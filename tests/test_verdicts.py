"""The stress run's judge, on the library's answers and on spoilt ones."""

from types import SimpleNamespace

import pytest

from checks.verdicts import verdict
from tests.hard_cases import named, solved


@pytest.mark.parametrize("name", named("duplicates that differ by rounding"))
def test_duplicates_that_differ_by_rounding_are_optimal_to_the_last_digit(name):
    assert verdict(*solved(name)) == "to the last digit"


@pytest.mark.parametrize("name", named("many corners"))
def test_hints_confirm_answers_at_many_corners(name):
    assert verdict(*solved(name)) == "exact"


@pytest.mark.parametrize("name", named("ordinary"))
def test_answers_are_confirmed_and_spoilt_ones_are_refuted(name):
    case, fit = solved(name)
    assert verdict(case, fit) == "exact"
    kept = {
        field: getattr(fit, field) for field in ("problem", "intercept", "lam", "t", "pilot", "certificate")
    }
    assert verdict(case, SimpleNamespace(coef=1e-3 - fit.coef, **kept)) == "false optimal"
