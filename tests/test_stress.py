"""For each kind of failure that benchmarks/stress.py can show, its smallest problems."""

import pytest

import lasso_cvx as lc
from checks.verdicts import CONFIRMED, verdict
from tests.hard_cases import CASES, named, solved

(IMPOSSIBLE,) = named("an optimum that floats cannot hold")


@pytest.mark.parametrize("name", [name for name in CASES if name != IMPOSSIBLE])
def test_the_answer_is_confirmed_independently_and_by_certify(name):
    case, fit = solved(name)
    assert verdict(case, fit) in CONFIRMED
    assert lc.certify(fit.problem, fit.coef, fit.intercept)


def test_an_optimum_that_floats_cannot_hold_is_not_certified():
    """The constraint needs a constant column so far out that the intercept cannot cancel it."""
    problem = CASES[IMPOSSIBLE].build()
    with pytest.raises(lc.SolveError, match="Centre the columns"):
        lc.solve(problem)
    assert lc.solve(problem.replace(X=problem.X - problem.X[0])).certificate
