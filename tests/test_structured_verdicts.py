"""The judge of the structured terms accepts the library's answers, and refutes those to another problem."""

import numpy as np
import pytest

import lasso_cvx as lc
from checks import structured_cases, structured_verdicts
from checks.verdicts import CONFIRMED
from lasso_cvx.model.strength import Budget, Lam
from lasso_cvx.solving.engines.interior import InteriorPoint
from lasso_cvx.solving.engines.noise_search import ThroughSquares
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.preparation import prepare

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


def test_a_working_set_may_hold_no_latent_column():
    X = np.random.default_rng(0).normal(size=(30, 60)) * np.append(np.ones(2), np.full(58, 1e3))
    penalty = lc.penalties.OverlappingGroup([[0, 1]], latent=True)
    problem = lc.Problem(
        X, X[:, 5] + X[:, 0], penalty=penalty, penalty_weights=[1] * 12 + [np.inf] * 48, lam=1e4
    )
    assert lc.solve(problem, "CLARABEL").certificate


@pytest.mark.parametrize("penalty", [lc.penalties.Fused(), lc.penalties.Group(np.arange(12) // 3)])
@pytest.mark.parametrize("strength", [Lam(0.05), Budget(0.5)])
def test_the_interior_point_takes_the_square_root_loss(penalty, strength):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 12))
    given = {"t" if strength.budget else "lam": strength.value}
    problem = lc.Problem(
        X, X[:, 0] + rng.normal(size=40), loss=lc.losses.SquareRoot(), penalty=penalty, **given
    )
    scaled = prepare(problem)
    working, own = WorkingSet.of_all(scaled), strength.in_units(scaled.unit)
    with np.errstate(all="ignore"):  # as in the working-set loop
        points = ThroughSquares(InteriorPoint()).solve(working, own).points
    reached = working.objective(points, own.weights)[0] * scaled.unit
    assert reached == pytest.approx(lc.solve(problem).objective, rel=1e-8)
