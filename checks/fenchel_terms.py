"""The convex functions that checks/fenchel.py adds up, each with its conjugate, in extended precision."""

import numpy as np

from checks.precision import extended


class Term:
    """f(x) at x = matrix @ (intercept, b). Its conjugate is finite only for low <= z <= high.

    `value`, `violation`, `conjugate`, `low`, `high` and `reach` make the proof. The rest helps to find z:
    `slopes(x, blur)` is the least and the greatest subgradient within `blur` of x, and `ease(x, blur, cost)`
    is about how far each entry of z can leave them before f(x) + f*(z) - x'z grows to `cost`.
    """

    def __init__(self, matrix, low=-np.inf, high=np.inf):
        self.matrix = matrix
        self.low, self.high = (extended(np.zeros(len(matrix))) + side for side in (low, high))

    def clip(self, z):
        """The nearest point of the conjugate's domain, or one that `reach` can mend at little cost."""
        return np.clip(z, self.low, self.high)

    def reach(self, z):
        """A factor of at most 1 that brings z into the conjugate's domain, if it is within low and high."""
        return 1

    def violation(self, x):
        """How far each entry is outside the domain of f. `value` leaves that out."""
        return np.zeros_like(x)


class Hinge(Term):
    """sum_i max(low_i (x_i - knot_i), high_i (x_i - knot_i)). An infinite slope makes a constraint."""

    def __init__(self, matrix, knot, low, high):
        super().__init__(matrix, low, high)
        self.knot = extended(np.zeros(len(matrix))) + knot

    def _slope(self, x):
        return np.where(x > self.knot, self.high, self.low)

    def value(self, x):
        return np.nan_to_num(self._slope(x), posinf=0, neginf=0) @ (x - self.knot)

    def violation(self, x):
        return np.abs(x - self.knot) * np.isinf(self._slope(x))

    def conjugate(self, z):
        return z @ self.knot

    def slopes(self, x, blur):
        tied = (np.abs(x - self.knot) <= blur) | np.isinf(self._slope(x))
        return np.where(tied, self.low, self._slope(x)), np.where(tied, self.high, self._slope(x))

    def ease(self, x, blur, cost):
        return cost / np.maximum(np.abs(x - self.knot), blur)


class Smooth(Term):
    def slopes(self, x, blur):
        return self.derivative(x), self.derivative(x)

    def ease(self, x, blur, cost):
        return np.sqrt(cost * self.curvature(x))


class Huber(Smooth):
    """sum_i w_i (r_i^2 / 2 within delta, and delta (|r_i| - delta / 2) beyond), for r = x - y."""

    def __init__(self, matrix, y, w, delta):
        super().__init__(matrix, -w * delta, w * delta)
        self.y, self.w, self.delta = y, w, extended(delta)

    def value(self, x):
        size = np.abs(x - self.y)
        inner = np.minimum(size, self.delta)
        return self.w @ (inner * (size - inner / 2))

    def conjugate(self, z):
        return z @ (self.y + z / self.w / 2)

    def derivative(self, x):
        return self.w * np.clip(x - self.y, -self.delta, self.delta)

    def ease(self, x, blur, cost):
        return cost / np.maximum(np.abs(x - self.y) - self.delta, np.sqrt(cost / self.w))


def _xlogx(x):
    return x * np.log(x + (x == 0))


class Logistic(Smooth):
    """sum_i w_i log(1 + exp(sign_i x_i)), where the sign is 1 - 2y."""

    def __init__(self, matrix, y, w):
        super().__init__(matrix, -w * y, w * (1 - y))
        self.sign, self.w = 1 - 2 * y, w

    def value(self, x):
        return self.w @ np.logaddexp(0, self.sign * x)

    def conjugate(self, z):
        miss = np.abs(z) / self.w
        return self.w @ (_xlogx(miss) + (1 - miss) * np.log1p((miss == 1) - miss))

    def derivative(self, x):
        return self.w * self.sign * np.exp(-np.logaddexp(0, -self.sign * x))

    def curvature(self, x):
        return self.w * np.exp(-np.logaddexp(0, x) - np.logaddexp(0, -x))


class Poisson(Smooth):
    """sum_i w_i (exp(x_i) - y_i x_i - y_i + y_i log y_i)."""

    def __init__(self, matrix, y, w):
        super().__init__(matrix, -w * y)
        self.y, self.w = y, w

    def value(self, x):
        return self.w @ (np.exp(x) - self.y * x - self.y + _xlogx(self.y))

    def conjugate(self, z):
        return self.w @ (_xlogx((z - self.low) / self.w) - _xlogx(self.y)) - z.sum()

    def derivative(self, x):
        return self.w * (np.exp(x) - self.y)

    def curvature(self, x):
        return self.w * np.exp(x)


class Power(Smooth):
    """sum_i weight_i |x_i|^q, for q > 1 and positive weights."""

    def __init__(self, matrix, weight, q):
        super().__init__(matrix)
        self.weight, self.q = weight, extended(q)

    def value(self, x):
        return self.weight @ np.abs(x) ** self.q

    def conjugate(self, z):
        return (self.q - 1) * self.weight @ (np.abs(z) / self.weight / self.q) ** (self.q / (self.q - 1))

    def derivative(self, x):
        return self.q * self.weight * np.sign(x) * np.abs(x) ** (self.q - 1)

    def ease(self, x, blur, cost):
        size = np.maximum(np.abs(x), (cost / self.weight) ** (1 / self.q))
        return np.sqrt(cost * self.weight * size ** (self.q - 2))


class Norms(Term):
    """weight times the sum of the groups' Euclidean norms. Its conjugate is 0 if no norm exceeds weight."""

    def __init__(self, matrix, weight, labels):
        super().__init__(matrix)
        self.members, self.weight = np.unique(labels)[:, None] == labels, weight

    def _norms(self, x):
        return np.sqrt(self.members @ x**2)

    def value(self, x):
        return self.weight * self._norms(x).sum()

    def conjugate(self, z):
        return 0

    def clip(self, z):
        excess = self._norms(z) @ self.members / self.weight
        return z / np.where(excess > 1 + 1e-12, excess, 1)

    def reach(self, z):
        return self.weight / self._norms(z).max(initial=self.weight)

    def slopes(self, x, blur):
        norm = self._norms(x) @ self.members
        slope, tied = self.weight * x / (norm + (norm == 0)), norm <= blur
        return np.where(tied, -self.weight, slope), np.where(tied, self.weight, slope)

    def ease(self, x, blur, cost):
        return cost / np.maximum(self._norms(x) @ self.members, blur)
