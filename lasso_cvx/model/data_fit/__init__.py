"""A loss bound to y and the row weights. Solvers and certificates know a loss only as a `DataFit`."""

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.data_fit.base import DataFit, HessianProduct
from lasso_cvx.model.data_fit.by_expression import ExpressionFit
from lasso_cvx.model.data_fit.by_row import RowFit
from lasso_cvx.model.data_fit.joint import JointFit
from lasso_cvx.model.data_fit.root_mean_square import RootMeanSquareFit
from lasso_cvx.model.data_fit.several import SoftmaxFit
from lasso_cvx.model.losses import BaseLoss, JointLoss, Loss
from lasso_cvx.model.losses.multinomial import Softmax

__all__ = ["DataFit", "HessianProduct", "RowFit", "bind"]


def bind(loss: BaseLoss, y: Vector, w: Vector) -> DataFit:
    """The data fit of a loss, for weights that sum to 1."""
    if isinstance(loss, Softmax):
        return SoftmaxFit(loss, y, w)
    if isinstance(loss, JointLoss) and loss.root_mean_square:
        return RootMeanSquareFit(loss, y, w)
    if not isinstance(loss, Loss):
        return JointFit(loss, y, w) if loss.numeric else ExpressionFit(loss, y, w)
    return RowFit(loss, y, w) if loss.quadratic or loss.numeric else ExpressionFit(loss, y, w)
