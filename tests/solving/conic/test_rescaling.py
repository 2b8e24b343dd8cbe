import cvxpy as cp
import numpy as np
import pytest

from lasso_cvx.model.expressions import number_at
from lasso_cvx.solving.conic.rescaling import Rescaling

ATOMS = {
    "abs": lambda b: cp.sum(cp.abs(b)),
    "norms": lambda b: cp.norm1(b) + cp.norm(b) + cp.norm_inf(b) + cp.norm(b, 1.5),
    "hinge": lambda b: cp.sum(cp.pos(b - 2)),
    "squares": cp.sum_squares,
    "ratio": lambda b: cp.quad_over_lin(b[1:], b[0]),
    "form": lambda b: cp.quad_form(b, 1e5 * (np.eye(4) + 1)),
    "power": lambda b: cp.sum(cp.power(b, np.pi / 2)),
    "inverse": lambda b: cp.sum(cp.inv_pos(b)),
    "huber": lambda b: cp.sum(cp.huber(b, 3)),
    "sorted": lambda b: cp.dotsort(cp.abs(b), [30, 20]) + cp.sum_largest(b, 2),
    "entropy": lambda b: -cp.sum(cp.entr(b)),
    "log": lambda b: -cp.sum(cp.log(b) + cp.log1p(b)),
    "divergence": lambda b: cp.sum(cp.kl_div(b, 2)),
    "logistic": lambda b: cp.sum(cp.logistic(b + 5)),
    "matrix": lambda b: cp.normNuc(cp.reshape(b, (2, 2), "F")),
}


@pytest.mark.parametrize("name", ATOMS)
@pytest.mark.parametrize("step", [1e-6, 1e6, np.array([1e-4, 1, 1e2, 1e5])], ids=["small", "large", "mixed"])
def test_rescaling_keeps_an_expressions_value_and_convexity(name, step):
    b, u, rng = cp.Variable(4), cp.Variable(4), np.random.default_rng(0)
    probes = [{b.id: step * rng.normal(size=4)} for _ in range(3)]
    original, point = ATOMS[name](b), rng.uniform(0.5, 2, 4)
    made = Rescaling({b.id: cp.multiply(step, u)}, probes).expression(original)
    assert made.is_convex()
    assert number_at(made, {u.id: point}) == pytest.approx(
        number_at(original, {b.id: step * point}), rel=1e-12, abs=0
    )
