"""The exact answers on a working set at given lams, by the engines that the plan names."""

from time import perf_counter

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving import plan
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.working_set import WorkingSet


def refine(
    working: WorkingSet, lams: Vector, start: Points | None = None, engines: list[Refiner] | None = None
) -> Points:
    """The optimum for each lam. `start` is another solver's answer; by default the last one serves."""
    engines = engines or plan.refiners(working, lams)
    working.last, batch, found = start or working.last, engines[0].batch, []
    for first in range(0, len(lams), batch):
        found.append(_batch(working, lams[first : first + batch], engines, start is not None and not first))
        working.advance(found[-1])
    return Points.stack(found)


def _batch(working: WorkingSet, lams: Vector, engines: list[Refiner], external: bool) -> Points:
    """All lams by the first engine, and one at a time by the last for those that it leaves."""
    last = working.last
    points, _, converged = _run(engines[0], working, lams, last, external)
    if converged is None or converged.all():
        return points
    working.hessian = None  # steps that diverged may have spoilt its factor
    found = []
    for k in range(len(lams)):
        if converged[k] or (engines[0].descends and np.isfinite(points.x[k]).all()):
            last = points.take([k])
        if not converged[k]:
            last = _run(engines[-1], working, lams[k : k + 1], last, external).points
        found.append(last)
    return Points.stack(found)


def _run(engine: Refiner, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
    started = perf_counter()
    result = engine.solve(working, lams, start, external)
    working.log.add(engine.name, result.iterations, started)
    return result
