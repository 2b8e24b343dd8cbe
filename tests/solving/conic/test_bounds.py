import clarabel
import cvxpy as cp
import numpy as np
import pytest

from lasso_cvx.solving import backends
from lasso_cvx.solving.conic import bounds

TARGET = np.array([0.9, -0.4, 0.3, 0.1])
PENALTIES = {
    "linear": cp.norm1,
    "second-order": cp.norm2,
    "exponential": lambda x: cp.sum(cp.logistic(x)),
    "power": lambda x: cp.sum(cp.power(cp.abs(x), 1.3, approx=False)),
    "semidefinite": lambda x: cp.normNuc(cp.reshape(x, (2, 2), "F")),
}
ABLE = {"CLARABEL": 5, "SCS": 5, "ECOS": 3, "OSQP": 1}
ROUGH = {
    "CLARABEL": {"max_iter": 3},
    "SCS": {"eps_abs": 0.03, "eps_rel": 0.03},
    "ECOS": {"max_iters": 3},
    "OSQP": {"max_iter": 5, "polishing": False},
}


@pytest.mark.parametrize(
    ("solver", "cone"),
    [(s, cone) for s in ABLE if s in backends.installed() for cone in [*PENALTIES][: ABLE[s]]],
)
def test_the_bound_is_tight_at_the_end_and_valid_on_the_way(monkeypatch, solver, cone):
    def problem():
        x = cp.Variable(4)
        return cp.Problem(
            cp.Minimize(cp.sum_squares(x - TARGET) + PENALTIES[cone](x) / 4 + 5), [cp.sum(x) == 1]
        )

    optimum = problem().solve("CLARABEL")
    assert bounds.run(problem(), solver, {}).bound == pytest.approx(optimum, abs=1e-6)
    monkeypatch.setitem(bounds._TIGHT, solver, ROUGH[solver])
    assert optimum - 20 * bounds.MARGIN < bounds.run(problem(), solver, {}).bound <= optimum + 1e-7


def test_a_panic_in_clarabel_is_a_failure_like_any_other(monkeypatch):
    """Its Rust code asserts that a power cone's exponents sum to 1."""
    power = clarabel.GenPowerConeT
    monkeypatch.setattr(clarabel, "GenPowerConeT", lambda exponents, size: power([0.3, 0.3, 0.3], size))
    x = cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) - cp.geo_mean(x, approx=False)))
    assert bounds.run(problem, "CLARABEL", {}).failure == "failed"
