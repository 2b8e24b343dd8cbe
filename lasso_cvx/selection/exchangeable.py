"""Folds and resamples move rows, so they need a loss that knows a row only by its eta and y."""

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.data_fit import bind
from lasso_cvx.model.expressions import COMPILING
from lasso_cvx.model.losses import BaseLoss, Huber, Logistic, Loss, Poisson, Quantile, Squared
from lasso_cvx.model.problem import Problem


def require_exchangeable(problem: Problem) -> None:
    """Refuse a loss that holds a value for each row, such as an offset, which would stay behind."""
    if type(problem.loss) in (Squared, Logistic, Poisson, Huber, Quantile):
        return
    cause = None
    try:
        if _follows_rows(problem.loss, problem.y):
            return
    except Exception as error:  # a user's function may raise anything on rows that it did not expect
        cause = error
    raise InputError(
        f"the loss {problem.loss!r} is not the same function of other rows, or of these in another order, so "
        "they cannot be split into folds or resampled. If it holds a value for each row, move that into the "
        "data: an offset is a column of X with penalty weight 0 and bounds that fix its coefficient at 1, a "
        "weight is sample_weight, and Poisson exposure is y / exposure with sample_weight=exposure."
    ) from cause


def _follows_rows(loss: BaseLoss, y: Vector) -> bool:
    """Whether the losses move with their rows, and are defined for fewer rows."""
    eta = np.linspace(0.1, 0.9, len(y))  # within the domains of logarithms, roots and probabilities
    # Only a constant is unchanged when it is moved along by one row.
    losses, moved = _losses(loss, eta, y), _losses(loss, np.roll(eta, 1), np.roll(y, 1))
    if not np.allclose(np.roll(losses, 1), moved, rtol=1e-9, atol=0, equal_nan=True):
        return False
    return len(y) == 1 or _losses(loss, eta[1:], y[1:]).shape in ((), (len(y) - 1,))


@np.errstate(all="ignore")
def _losses(loss: BaseLoss, eta: Vector, y: Vector) -> Vector:
    """The loss of each row, or one number if that is all the user's function gives."""
    if not isinstance(loss, Loss):
        return np.asarray(bind(loss, y, np.full(len(y), 1 / len(y))).value(eta))
    if loss.numeric:
        return np.asarray(loss.value(eta, y))
    with COMPILING:
        return np.asarray(loss.expression(cp.Variable(len(y), value=eta), y).value)
