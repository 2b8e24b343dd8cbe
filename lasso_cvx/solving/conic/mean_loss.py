"""The mean of a loss on some rows as a function of their predictions, with or without numeric methods."""

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Inequality

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.losses import Loss
from lasso_cvx.solving import backends
from lasso_cvx.solving.conic.trees import dense, number_at, value_at


class MeanLoss:
    """w'loss(eta, y), for weights that sum to 1. `expression` is the same in the variable `eta`."""

    def __init__(self, loss: Loss, y: Vector, w: Vector) -> None:
        self._loss, self._y, self._w = loss, y, w
        with backends.COMPILING:
            self.eta = cp.Variable(len(y))
            self.expression = loss.average(self.eta, y, w)
            self._edges = [limit.expr for limit in self.expression.domain if isinstance(limit, Inequality)]

    def __call__(self, eta: Vector) -> float:
        """inf outside the domain, where an atom's formula may give a number, as 1 / eta does for inv_pos."""
        if self._loss.numeric:
            with np.errstate(over="ignore", invalid="ignore"):
                return float(self._w @ self._loss.value(eta, self._y))
        point = {self.eta.id: eta}
        outside = any(np.max(value_at(edge, point)) > 1e-9 * np.abs(eta).max() for edge in self._edges)
        return np.inf if outside else number_at(self.expression, point)

    def derivative(self, eta: Vector) -> Vector:
        """Each row's slope; zeros where CVXPY has none for some atom, or at the domain's edge."""
        if self._loss.numeric:
            return self._loss.derivative(eta, self._y)
        self.eta.value = eta
        try:
            with np.errstate(all="ignore"):
                gradient = self.expression.grad.get(self.eta)
        except NotImplementedError:
            gradient = None
        return np.zeros_like(eta) if gradient is None else dense(gradient).ravel() / self._w
