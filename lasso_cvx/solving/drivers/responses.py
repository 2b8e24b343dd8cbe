"""One problem for many responses at once. They share a Gram matrix, and products with X certify them all."""

from dataclasses import replace

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.data_fit import bind
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Budget, Lam
from lasso_cvx.optimality.dual import dual_point
from lasso_cvx.optimality.evidence import Evidence, evaluate
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.drivers.budget_range import is_determined
from lasso_cvx.solving.drivers.root_finding import NEGLIGIBLE_LAM, typical_lam
from lasso_cvx.solving.engines.gram_factor import kernel_table
from lasso_cvx.solving.engines.kernels import SHIFT
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.plan import COMPILED_BUDGET


class Responses:
    """A problem that `suits`, at its own strength, with other values of y. `near` is a scaled x and lam."""

    def __init__(self, scaled: Scaled, near: tuple[Vector, float]) -> None:
        self.scaled, self.near, self.working = scaled, near, WorkingSet.of_all(scaled)

    @staticmethod
    def suits(scaled: Scaled) -> bool:
        """Whether the compiled solver takes the problem, and y enters it only through X'y."""
        regulariser, (over, strength) = scaled.regulariser, scaled.problem.strength
        if not (scaled.quadratic and regulariser.simple and scaled.pilot is None):
            return False
        linear = (
            regulariser.ridge is None and strength > 0 and regulariser.admits_zero and regulariser.l1.any()
        )
        fits = over == "lam" or (linear and (over == "t" or is_determined(scaled, scaled.w)))
        return bool(fits) and scaled.design.shape[1] <= COMPILED_BUDGET

    @np.errstate(all="ignore")
    def solve(self, responses: Vector) -> tuple[Evidence, Vector]:
        """The evidence for each row of responses, which the caller must check, and each one's t."""
        scaled, regulariser, active = self.scaled, self.scaled.regulariser, self.working.gram_factor()
        (over, strength), (start, lam), count = scaled.problem.strength, self.near, len(responses)
        y = (responses - scaled.response.shift) / scaled.response.scale
        x0 = y @ scaled.w * scaled.intercept
        linears = -scaled.design.transposed((y - x0[:, None]) * scaled.w)
        table, budgets = kernel_table(regulariser, linears[0]), None
        if over == "lam":
            lams = np.full(count, strength / scaled.unit)
            table[SHIFT] = 0 if regulariser.ridge is None else lams[0] * regulariser.ridge
            x = active.solve(table, lams, start, 1.0, linears=linears)
        else:
            budgets, negligible_lam = (
                np.full(count, strength),
                NEGLIGIBLE_LAM * typical_lam(regulariser, scaled.null_correlation),
            )
            if over == "s":
                budgets *= regulariser.value(
                    active.solve(table, np.zeros(count), start, 1.0, linears=linears)
                )
            x, lams = active.meet(
                table, budgets, start, max(lam, negligible_lam), negligible_lam, linears=linears
            )
        points = Points(x, x0, lams)
        self.working.round_to_structure(points)
        # Gaps are relative to at least a share of the null objective, so the least of those serves all.
        null = 0.5 * float(((y - x0[:, None]) ** 2 @ scaled.w).min())
        batch, eta = (
            replace(scaled, data_fit=bind(scaled.loss, y, scaled.w), null_objective=null),
            scaled.design.times(x) + x0[:, None],
        )
        given = Lam(lams) if budgets is None else Budget(budgets)
        evidence = evaluate(batch, points, eta, dual_point(batch, points, eta), given)
        return evidence, evidence.penalty if budgets is None else budgets
