"""The judge of the structured terms accepts the library's answers, and refutes those to another problem."""

import pytest

import lasso_cvx as lc
from checks import structured_cases, structured_verdicts
from checks.verdicts import CONFIRMED

SEEDS = [
    ("graph", "logistic", 15),
    ("l1", "root", 1492),
    ("latent", "logistic", 209),
    ("overlapping", "squared", 57),
    ("slope", "squared", 995),
    ("slope + l1", "huber", 830),
    ("sparse graph", "logistic", 659),
    ("trend", "squared", 29),
    ("two groups", "logistic", 1126),
]


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize(("penalty", "loss", "seed"), SEEDS)
def test_a_right_answer_is_accepted_and_one_for_another_lam_is_refuted(penalty, loss, seed):
    found = structured_cases.case(seed)
    assert (found.traits["penalty"], found.traits["loss"]) == (penalty, loss)
    problem = found.build()
    assert structured_verdicts.verdict(found, lc.solve(problem)) in (*CONFIRMED, structured_verdicts.MATCHES)
    other = lc.solve(problem.at(lam=1.2 * problem.lam))
    judge = structured_verdicts.ByHand(found, lam=problem.lam)
    assert judge.judge(other.coef, other.intercept) == "false optimal"
