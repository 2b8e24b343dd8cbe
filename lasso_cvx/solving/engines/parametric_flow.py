"""Total variation on a graph for a signal, which is one prox. See `graph_prox`."""

from collections.abc import Callable
from functools import cache

import numpy as np
import scipy

from lasso_cvx.model.arrays import EPS, Vector
from lasso_cvx.model.graph import Graph
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.graph_prox import graph_prox
from lasso_cvx.solving.engines.working_set import WorkingSet


class ParametricFlow(Refiner):
    """On all columns. An intercept shifts the prox's argument, and is found by Brent's method."""

    name = "PARAMETRIC_FLOW"

    def __init__(self, graph: Graph, scaled: Scaled) -> None:
        assert scaled.signal is not None
        self.graph = graph
        self.mass = scaled.signal.weights * (scaled.factor / graph.scale) ** 2 / scaled.unit
        self.supply = scaled.design.transposed(scaled.w * scaled.y) / graph.scale
        self.means = scaled.columns.centre / (scaled.columns.scale * graph.scale)  # zero with no intercept

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        scaled, graph, mass, lam = working.scaled, self.graph, self.mass, float(lams[0])
        up, down, limit = graph.costs(scaled.regulariser, lam)
        flows = graph.flows(start.nu) * (lam / start.lam[0] if start.lam[0] > 0 else 1.0)
        z = start.x[0] * graph.scale

        def mean_residual(shift: float) -> float:
            """At the best z for this intercept of the uncentred columns. It sets z and the flows."""
            nonlocal z, flows
            z, flows = graph_prox(graph, mass, self.supply - shift * self.means, up, down, limit, flows)
            mean = shift + float(self.means @ z)
            return mean if abs(mean) > 8 * EPS * (1 + np.abs(self.means) @ np.abs(z)) else 0.0

        _settle(mean_residual, -float(self.means @ z))
        x = z / graph.scale

        # Residuals lose digits where the penalty is weak, so the slopes are corrected to balance the flows.
        u = scaled.design.times(x) - scaled.y
        excess = scaled.design.transposed(u * -scaled.w) / graph.scale - graph.outflow(flows)
        excess -= np.clip(excess, np.where(z > 0, up, -down), np.where(z < 0, -down, up))
        u += scaled.design.times(np.divide(excess, mass * graph.scale, out=np.zeros(len(z)), where=mass > 0))
        return Result(Points.one(x, 0.0, lam, u, graph.multipliers(flows)), 1)


def _settle(residual: Callable[[float], float], guess: float) -> None:
    """Call a rising function, whose slope is at most 1, until its last call is at a root."""
    known = cache(residual)
    if not (first := known(guess)):
        return
    step = -2 * first
    while known(guess + step) * first > 0:
        step *= 4
    residual(scipy.optimize.brentq(known, guess, guess + step, xtol=EPS, disp=False))
