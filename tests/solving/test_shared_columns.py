"""A few columns of summed groups, with a split of the others' correlations, prove the whole optimum."""

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.model.strength import Lam
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import evaluate
from lasso_cvx.solving import plan
from lasso_cvx.solving.engines.shared_columns import SharedColumns
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.preparation import prepare

N, P = 50, 400
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, P))
Y = X[:, :5] @ np.full(5, 2.0) + RNG.normal(size=N)
SETS = [range(j, j + 5) for j in range(0, P, 5)] + [RNG.choice(range(5, P), 5, False) for _ in range(60)]
PENALTY = lc.penalties.OverlappingGroup(SETS)
CASES = {
    "plain": {},
    "weights": {"penalty_weights": np.r_[0, np.inf, RNG.uniform(0.5, 2, P - 2)]},
    "elastic net": {"penalty": PENALTY + 0.2 * lc.penalties.ElasticNet(0.5)},
    "bounds": {"constraints": [lc.constraints.Bounds(0, 1.5)]},
    "logistic": {"y": 1.0 * (Y > 0), "loss": lc.losses.Logistic()},
    "quantile": {"loss": lc.losses.Quantile(0.5)},
}


@pytest.mark.parametrize("name", CASES)
def test_the_gap_closes_without_taking_all_columns(name):
    scaled = prepare(lc.Problem(**{"X": X, "y": Y, "penalty": PENALTY, **CASES[name]}))
    working, widths = WorkingSet.of_all(scaled), []
    unit = np.abs(scaled.null_correlation[2:5] / scaled.regulariser.inverse_scale(1.0)[2:5]).mean()

    def engine_for(inner):
        widths.append(len(inner.columns))
        return plan.safeguarded(inner)

    point = working.last
    for lam in unit * np.array([[100], [1.5], [1]]):
        point = SharedColumns(engine_for).solve(working, lam, point, False).points
        eta = scaled.predictions(point.x, point.x0)
        assert evaluate(scaled, point, eta, dual_point(scaled, point, eta), Lam(lam)).errors[0] <= 1e-10
    assert point.x[0, 2:5].all()
    assert max(widths) < P / 2
