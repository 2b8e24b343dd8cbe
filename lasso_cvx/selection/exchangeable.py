"""Folds and resamples move rows, so they need a loss that knows a row only by its eta and y."""

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.data_fit import bind
from lasso_cvx.model.expressions import COMPILING
from lasso_cvx.model.losses import FunctionLoss, Loss
from lasso_cvx.model.own_variables import own_loss
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.rows import rows_of


def require_exchangeable(problem: Problem) -> None:
    """Refuse a loss that holds a value for each row itself, which would stay behind."""
    if type(problem.loss).__module__.startswith("lasso_cvx.") and not isinstance(problem.loss, FunctionLoss):
        return
    cause = None
    try:
        if _follows_rows(problem):
            return
    except Exception as error:  # a user's function may raise anything on rows that it did not expect
        cause = error
    raise InputError(
        f"the loss {problem.loss!r} is not the same function of other rows, or of these in another order, so "
        "they cannot be split into folds or resampled. If it holds a value for each row, pass that as "
        'offset, as sample_weight, or as row_data={"name": values} and take it by keyword.'
    ) from cause


def _follows_rows(problem: Problem) -> bool:
    """Whether the losses move with their rows, and are defined for fewer rows."""
    if problem.sample_weight is not None:
        problem = problem.replace(sample_weight=None)
    rows = np.arange(len(problem.y))
    # Only a constant is unchanged when it is moved along by one row.
    losses, moved = _losses(problem, rows), _losses(problem, np.roll(rows, 1))
    if not np.allclose(np.roll(losses, 1), moved, rtol=1e-9, atol=0, equal_nan=True):
        return False
    return len(rows) == 1 or _losses(problem, rows[1:]).shape in ((), (len(rows) - 1,))


@np.errstate(all="ignore")
def _losses(problem: Problem, rows: Indices) -> Vector:
    """The loss of each of these rows, or one number if that is all the user's function gives."""
    eta = np.linspace(0.1, 0.9, len(problem.y))[rows]  # within the domains of logarithms and probabilities
    loss, y, w, _ = rows_of(problem, rows, response=0)
    if not isinstance(loss, Loss):
        return np.asarray(bind(loss, y, w).value(eta))
    if loss.numeric:
        return np.asarray(loss.value(eta, y))
    with COMPILING:
        variable = cp.Variable(len(y), value=eta)
        written = loss.expression(variable, y)
        if own_loss(variable, written, y) is None:
            return np.asarray(written.value)
    # Its own variables may tie the rows together, so take one mean, under weights that tell them apart.
    return np.asarray(bind(loss, y, eta / eta.sum()).value(eta))
