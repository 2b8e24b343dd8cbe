"""Losses: functions of one prediction eta and one response y. None of them sees X."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy
from scipy.special import expit, xlog1py, xlogy

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import EPS, Vector, as_number

__all__ = ["Huber", "Logistic", "Loss", "Poisson", "Quantile", "Squared"]


class Response(NamedTuple):
    """A loss and y of order one: loss(shift + scale * eta, y) = unit * self.loss(eta, self.y)."""

    loss: "Loss"
    y: Vector
    shift: float = 0.0
    scale: float = 1.0
    unit: float = 1.0


class Loss:
    """A convex loss. `expression` is enough to solve with it.

    A differentiable loss that also has `value`, `derivative`, `curvature` and `conjugate` gets the
    active-set solver and a duality gap computed in NumPy. All work entry by entry and broadcast, and a
    perfect fit must score 0. Add `slopes` if the derivative is bounded.
    """

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        """The loss of each row, in CVXPY."""
        raise NotImplementedError

    def value(self, eta: Vector, y: Vector) -> Vector:
        """The loss of each row."""
        raise NotImplementedError

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        """The first derivative in eta."""
        raise NotImplementedError

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        """The second derivative in eta."""
        raise NotImplementedError

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        """sup over eta of u * eta - value(eta, y), for u within `slopes`."""
        raise NotImplementedError

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        """The least and the greatest value that the derivative approaches."""
        return -np.inf, np.inf

    def mean(self, eta: Vector) -> Vector:
        """What eta predicts on the scale of y."""
        return eta

    @property
    def numeric(self) -> bool:
        """Whether the loss has all its numeric methods."""
        methods = ("value", "derivative", "curvature", "conjugate")
        return all(getattr(type(self), name) is not getattr(Loss, name) for name in methods)

    def average(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        """The weighted mean of the loss, in CVXPY. The weights sum to 1."""
        losses = self.expression(eta, y)
        return losses if losses.ndim == 0 else w @ losses

    def check(self, y: Vector, intercept: bool) -> None:
        """Refuse a response that the loss cannot fit."""

    def normalise(self, y: Vector, w: Vector, intercept: bool) -> Response:
        """The same loss in units where y is of order one, as far as the loss allows."""
        return Response(self, y)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def best_constant(self, y: Vector, w: Vector) -> float:
        """The intercept of the model with no columns."""
        return self.best_shift(np.zeros_like(y), y, w)

    def best_shift(self, eta: Vector, y: Vector, w: Vector) -> float:
        """The constant that, added to eta, minimises the mean loss."""

        def slope(shift: float) -> float:
            return float(np.clip(w @ self.derivative(eta + shift, y), -1e300, 1e300))

        with np.errstate(over="ignore"):
            reach = 1.0 + np.abs(eta).max()
            while (slope(-reach) > 0 or slope(reach) < 0) and reach < 1e150:
                reach *= 8
            if slope(-reach) > 0 or slope(reach) < 0:
                raise InputError(f"{self!r} has no best intercept for this y. Pass fit_intercept=False.")
            return float(scipy.optimize.brentq(slope, -reach, reach, xtol=1e-17, maxiter=2000, disp=False))


def _quantile(values: Vector, w: Vector, level: float) -> float:
    return float(np.quantile(values, level, weights=w, method="inverted_cdf"))


def _robust_units(y: Vector, w: Vector, intercept: bool) -> tuple[float, float]:
    shift = _quantile(y, w, 0.5) if intercept else 0.0
    spread = np.abs(y - shift)
    typical = max(_quantile(spread, w, 0.75), 1e-3 * float(w @ spread))
    return shift, typical or abs(shift) or 1.0


@dataclass(frozen=True)
class Squared(Loss):
    """(y - eta)^2 / 2."""

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return cp.square(y - eta) / 2

    def average(self, eta: cp.Expression, y: Vector, w: Vector) -> cp.Expression:
        if np.ptp(w) == 0:
            return cp.sum_squares(y - eta) / (2 * len(y))
        return cp.sum_squares(cp.multiply(np.sqrt(w), y - eta)) / 2

    def value(self, eta: Vector, y: Vector) -> Vector:
        return 0.5 * (eta - y) ** 2

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return eta - y

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return np.ones_like(eta)

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        return u * (0.5 * u + y)

    def normalise(self, y: Vector, w: Vector, intercept: bool) -> Response:
        shift = 0.0
        if intercept:  # in two steps, so that the mean is exactly zero however far y is from zero
            shift, y = float(y[0]), y - y[0]
            rest = float(w @ y)
            shift, y = shift + rest, y - rest
        scale = float(np.sqrt(w @ (y * y))) or abs(shift) or 1.0
        return Response(self, y / scale, shift, scale, scale**2)

    def best_shift(self, eta: Vector, y: Vector, w: Vector) -> float:
        return float(w @ (y - eta))


@dataclass(frozen=True)
class Logistic(Loss):
    """log(1 + exp(eta)) - y * eta, for y in {0, 1}."""

    # Written in the margin (1 - 2y) * eta, so that well-classified rows keep their relative precision.

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return cp.logistic(cp.multiply(1 - 2 * y, eta))

    def value(self, eta: Vector, y: Vector) -> Vector:
        return np.maximum((1 - 2 * y) * eta, 0) + np.log1p(np.exp(-np.abs(eta)))

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        sign = 2 * y - 1
        return -sign / (1 + np.exp(np.minimum(sign * eta, 700)))

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        odds = np.exp(-np.abs(eta))
        return odds / (1 + odds) ** 2

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        miss = np.clip(np.abs(u), 1e-300, 1 - EPS / 2)
        return miss * np.log(miss) + (1 - miss) * np.log1p(-miss)

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        return -y, 1 - y

    def mean(self, eta: Vector) -> Vector:
        return expit(eta)

    def check(self, y: Vector, intercept: bool) -> None:
        if y.min() == y.max():
            raise InputError("y has only one class among the rows that count. Include rows of both classes.")

    def best_constant(self, y: Vector, w: Vector) -> float:
        return float(np.log((w @ y) / (w @ (1 - y))))


@dataclass(frozen=True)
class Poisson(Loss):
    """exp(eta) - y * eta, less its least value y - y log y: half the deviance. Any y >= 0."""

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return cp.exp(eta) - cp.multiply(y, eta) - (y - xlogy(y, y))

    def value(self, eta: Vector, y: Vector) -> Vector:
        miss = np.minimum(eta - np.log(np.where(y > 0, y, 1)), 700)
        return np.where(y > 0, y * (np.expm1(miss) - miss), np.exp(miss))

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return self.curvature(eta, y) - y

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return np.exp(np.minimum(eta, 300))

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        base = np.where(y > 0, y, 1)
        return np.where(y > 0, xlog1py(y + u, u / base) + u * np.log(base), xlogy(np.abs(u), np.abs(u))) - u

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        return -y, np.inf

    def mean(self, eta: Vector) -> Vector:
        return np.exp(eta)

    def check(self, y: Vector, intercept: bool) -> None:
        if y.min() < 0:
            raise InputError(f"Poisson loss needs y >= 0, but y holds {y.min():g}. Pass counts or rates.")
        if intercept and y.max() == 0:
            raise InputError("y is all zero, so no finite Poisson fit exists. Include a positive count.")

    def normalise(self, y: Vector, w: Vector, intercept: bool) -> Response:
        rate = float(w @ y) if intercept else 1.0
        return Response(self, y / rate, float(np.log(rate)), 1.0, rate)

    def best_constant(self, y: Vector, w: Vector) -> float:
        return float(np.log(w @ y))


@dataclass(frozen=True)
class Huber(Loss):
    """r^2 / 2 for a residual r within `delta`, and delta * (|r| - delta / 2) beyond it."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        as_number(self.delta, "Huber's delta", positive=True)

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return cp.huber(y - eta, self.delta) / 2

    def value(self, eta: Vector, y: Vector) -> Vector:
        slope = self.derivative(eta, y)
        return slope * (eta - y - 0.5 * slope)

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return np.clip(eta - y, -self.delta, self.delta)

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return (np.abs(eta - y) <= self.delta).astype(float)

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        return u * (0.5 * u + y)

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        return -self.delta, self.delta

    def normalise(self, y: Vector, w: Vector, intercept: bool) -> Response:
        shift, scale = _robust_units(y, w, intercept)
        return Response(Huber(self.delta / scale), (y - shift) / scale, shift, scale, scale**2)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss: tau * r for a residual r = y - eta above 0, and (tau - 1) * r below."""

    tau: float = 0.5

    def __post_init__(self) -> None:
        if as_number(self.tau, "the quantile tau", positive=True) >= 1:
            raise InputError(f"the quantile tau is {self.tau}. Pass a number between 0 and 1.")

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return cp.abs(y - eta) / 2 + (self.tau - 0.5) * (y - eta)

    def value(self, eta: Vector, y: Vector) -> Vector:
        return self.derivative(eta, y) * (eta - y)

    def derivative(self, eta: Vector, y: Vector) -> Vector:
        return (1 - self.tau) * (eta > y) - self.tau * (eta < y)

    def curvature(self, eta: Vector, y: Vector) -> Vector:
        return np.zeros_like(eta)

    def conjugate(self, u: Vector, y: Vector) -> Vector:
        return u * y

    def slopes(self, y: Vector) -> tuple[Any, Any]:
        return -self.tau, 1 - self.tau

    def normalise(self, y: Vector, w: Vector, intercept: bool) -> Response:
        shift, scale = _robust_units(y, w, intercept)
        return Response(self, (y - shift) / scale, shift, scale, scale)

    def best_shift(self, eta: Vector, y: Vector, w: Vector) -> float:
        return _quantile(y - eta, w, self.tau)


@dataclass(frozen=True)
class FunctionLoss(Loss):
    """A user's function of (eta, y) that returns a CVXPY vector, or a scalar to be used as it is."""

    function: Callable[[cp.Expression, Vector], cp.Expression]

    def expression(self, eta: cp.Expression, y: Vector) -> cp.Expression:
        return self.function(eta, y)

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))
