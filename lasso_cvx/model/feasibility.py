"""Whether bounds and linear constraints can hold together."""

import numpy as np
import scipy
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.regulariser import Regulariser


def feasible_point(regulariser: Regulariser) -> Vector:
    """A point with few non-zeros that meets the box and the constrained rows."""
    lower, upper = regulariser.bounds
    x = np.clip(0.0, lower, upper)
    miss = float(regulariser.violation(x))
    if miss == 0:
        return x
    if regulariser.linear is not None and (lower <= upper).all():
        # The smallest move from x, as a linear program in units of the miss, with a part for each sign.
        hard = regulariser.linear.hard
        A = regulariser.linear.matrix[hard]
        low, high = (
            (side[hard] - A @ x) / miss for side in (regulariser.linear.lower, regulariser.linear.upper)
        )
        move = scipy.optimize.milp(
            np.ones(2 * len(x)),
            constraints=scipy.optimize.LinearConstraint(sp.hstack([A, -A]), low, high),
            bounds=scipy.optimize.Bounds(0, np.append(upper - x, x - lower) / miss),
        ).x
        if move is not None:
            return x + miss * (move[: len(x)] - move[len(x) :])
    raise InputError(
        "the constraints cannot hold together: no coefficients meet all bounds and linear constraints "
        "(excluded columns are held at 0, and the garotte keeps its pilot's signs). Relax or drop one."
    )
