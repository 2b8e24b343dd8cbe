"""For each kind of failure that benchmarks/stress.py can show, its smallest problems."""

import pytest

import lasso_cvx as lc
from checks.stress_cases import case
from checks.verdicts import CONFIRMED, verdict

SEEDS = {
    "a linear constraint on mixed units": [8048, 15674, 3998, 18560, 19712],
    "a fused penalty on mixed units": [6650, 9482, 14498, 10856],
    "a generalised penalty on mixed units": [3788, 98, 14486],
    "a constraint that needs a constant column": [11726, 2858],
    "a budget with a degenerate multiplier": [7850, 8528],
    "separable classes under a huge budget": [4283, 662],
    "duplicate columns far from zero": [9453, 9322, 12549],
    "quantile loss far from zero": [15836, 488],
    "dependent columns": [365, 1642, 4850, 4532],
    "wide data with a faint penalty or none": [30527, 4805, 4974, 4720, 2327],
    "a budget's search": [10986, 4175, 11819],
    "rows on one column, or beside constant ones": [1172, 2132, 2408],
}


@pytest.mark.parametrize("seed", [pytest.param(s, id=f"{kind}: {s}") for kind in SEEDS for s in SEEDS[kind]])
def test_the_answer_is_confirmed_independently_and_by_certify(seed):
    found = case(seed)
    fit = lc.solve(found.build(), found.traits["solver"])
    assert verdict(found, fit) in CONFIRMED
    assert lc.certify(fit.problem, fit.coef, fit.intercept)


def test_an_optimum_that_floats_cannot_hold_is_not_certified():
    """The constraint needs a constant column so far out that the intercept cannot cancel it."""
    problem = case(17486).build()
    with pytest.raises(lc.SolveError, match="Centre the columns"):
        lc.solve(problem)
    assert lc.solve(problem.replace(X=problem.X - problem.X[0])).certificate
