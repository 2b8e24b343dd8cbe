"""A user's penalty or constraint, as a regulariser holds it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.own_variables import attach


@dataclass(frozen=True, eq=False)
class Function:
    """weight * function(factor * x): a penalty or constraint that is known only through CVXPY."""

    function: Callable[[cp.Expression], Any]
    factor: Vector
    weight: float = 1.0

    def __call__(self, x: cp.Expression) -> Any:
        result = attach(self.function(x if (self.factor == 1).all() else cp.multiply(self.factor, x)))
        return result if self.weight == 1 else self.weight * result
