"""Losses: functions of the predictions eta and the response y. None of them sees X."""

from lasso_cvx.model.losses.base import BaseLoss, Kink, Loss, Response
from lasso_cvx.model.losses.cox import Cox
from lasso_cvx.model.losses.function import FunctionLoss
from lasso_cvx.model.losses.hinge import Hinge
from lasso_cvx.model.losses.huber import Huber
from lasso_cvx.model.losses.joint import JointLoss
from lasso_cvx.model.losses.logistic import Logistic
from lasso_cvx.model.losses.multinomial import Multinomial
from lasso_cvx.model.losses.poisson import Poisson
from lasso_cvx.model.losses.quantile import Quantile
from lasso_cvx.model.losses.square_root import SquareRoot
from lasso_cvx.model.losses.squared import Squared

__all__ = [
    "BaseLoss", "Cox", "FunctionLoss", "Hinge", "Huber", "JointLoss", "Kink", "Logistic", "Loss",
    "Multinomial", "Poisson", "Quantile", "Response", "SquareRoot", "Squared",
]  # fmt: skip
