"""Total variation on a graph for a signal, which is one prox. See `graph_prox`."""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.graph import Graph
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.graph_prox import graph_prox
from lasso_cvx.solving.engines.working_set import WorkingSet


class ParametricFlow(Refiner):
    """On all columns. An intercept must be the same as a shift of all of b that costs nothing."""

    name = "PARAMETRIC_FLOW"

    def __init__(self, graph: Graph, scaled: Scaled) -> None:
        assert scaled.signal is not None
        self.graph = graph
        self.mass = scaled.signal.weights * (scaled.factor / graph.scale) ** 2 / scaled.unit
        self.supply = scaled.design.transposed(scaled.w * scaled.y) / graph.scale

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        scaled, graph, mass, lam = working.scaled, self.graph, self.mass, float(lams[0])
        up, down, limit = graph.costs(scaled.regulariser, lam)
        guess = graph.flows(start.nu) * (lam / start.lam[0] if start.lam[0] > 0 else 1.0)
        z, flows = graph_prox(graph, mass, self.supply, up, down, limit, guess)
        x = z / graph.scale

        # Residuals lose digits where the penalty is weak, so the slopes are corrected to balance the flows.
        u = scaled.design.times(x) - scaled.y
        excess = scaled.design.transposed(u * -scaled.w) / graph.scale - graph.outflow(flows)
        excess -= np.clip(excess, np.where(z > 0, up, -down), np.where(z < 0, -down, up))
        u += scaled.design.times(np.divide(excess, mass * graph.scale, out=np.zeros(len(z)), where=mass > 0))
        return Result(Points.one(x, 0.0, lam, u, graph.multipliers(flows)), 1)
