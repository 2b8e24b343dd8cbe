"""Each built-in term under another name, written against the public protocols alone."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from scipy.special import expit, xlogy

import lasso_cvx as lc

L, P, C = lc.losses, lc.penalties, lc.constraints


class Gaussian(L.Loss):
    likelihood = quadratic = smooth = True
    max_curvature = 1.0

    def expression(self, eta, y):
        return cp.square(y - eta) / 2

    def value(self, eta, y):
        return (eta - y) ** 2 / 2

    def derivative(self, eta, y):
        return eta - y

    def curvature(self, eta, y):
        return np.ones_like(eta)

    def conjugate(self, u, y):
        return u * (u / 2 + y)


class Bernoulli(L.Loss):
    binary = likelihood = smooth = compilable = True
    max_curvature = 0.25

    def expression(self, eta, y):
        return cp.logistic(eta) - cp.multiply(y, eta)

    def value(self, eta, y):
        return np.logaddexp(0, (1 - 2 * y) * eta)

    def derivative(self, eta, y):
        return (1 + np.tanh(eta / 2)) / 2 - y

    def curvature(self, eta, y):
        return (1 - np.tanh(eta / 2) ** 2) / 4

    def conjugate(self, u, y):
        return xlogy(u + y, u + y) + xlogy(1 - y - u, 1 - y - u)

    def slopes(self, y):
        return -y, 1 - y

    def mean(self, eta):
        return expit(eta)


class Counts(L.Loss):
    likelihood = smooth = compilable = True

    def expression(self, eta, y):
        return cp.exp(eta) - cp.multiply(y, eta) - y + xlogy(y, y)

    def value(self, eta, y):
        return np.exp(eta) - y * eta - y + xlogy(y, y)

    def derivative(self, eta, y):
        return np.exp(eta) - y

    def curvature(self, eta, y):
        return np.exp(eta)

    def conjugate(self, u, y):
        return xlogy(u + y, u + y) - u - xlogy(y, y)

    def slopes(self, y):
        return -y, np.inf

    def mean(self, eta):
        return np.exp(eta)


@dataclass
class Clipped(L.Loss):
    limit: float
    smooth = True
    max_curvature = 1.0

    def expression(self, eta, y):
        return cp.huber(y - eta, self.limit) / 2

    def value(self, eta, y):
        return self.derivative(eta, y) * (eta - y - self.derivative(eta, y) / 2)

    def derivative(self, eta, y):
        return np.clip(eta - y, -self.limit, self.limit)

    def curvature(self, eta, y):
        return 1.0 * (np.abs(eta - y) <= self.limit)

    def conjugate(self, u, y):
        return u * (u / 2 + y)

    def slopes(self, y):
        return -self.limit, self.limit

    def kink(self, y):
        return L.Kink(y, 1.0)


@dataclass
class Pinball(L.Loss):
    level: float
    smooth = False

    def expression(self, eta, y):
        return cp.maximum(self.level * (y - eta), (1 - self.level) * (eta - y))

    def value(self, eta, y):
        return self.derivative(eta, y) * (eta - y)

    def derivative(self, eta, y):
        return (1 - self.level) * (eta > y) - self.level * (eta < y)

    def curvature(self, eta, y):
        return np.zeros_like(eta)

    def conjugate(self, u, y):
        return u * y

    def slopes(self, y):
        return -self.level, 1 - self.level

    def kink(self, y):
        return L.Kink(y)


class Absolute(P.Penalty):
    def regulariser(self, columns):
        return P.Regulariser(columns.weights)


@dataclass
class Blend(P.Penalty):
    share: float

    def regulariser(self, columns):
        return P.Regulariser(self.share * columns.weights, ridge=(1 - self.share) * columns.weights)


@dataclass
class Rows(P.Penalty):
    matrix: np.ndarray

    def regulariser(self, columns):
        return P.Regulariser.absolute(self.matrix, columns.weights)


class Jumps(P.Penalty):
    def regulariser(self, columns):
        return P.Regulariser.absolute(np.diff(np.eye(len(columns.weights)), axis=0), columns.weights)


class Reweighted(P.Penalty):
    def regulariser(self, columns):
        return P.Regulariser(columns.weights / np.abs(columns.pilot("ols")))


class Shrunken(Reweighted):
    shrinks_pilot = True

    def regulariser(self, columns):
        positive = columns.pilot("ols") > 0
        signs = np.where(positive, 0, -np.inf), np.where(positive, np.inf, 0)
        return replace(super().regulariser(columns), box=signs)


def bisect(is_past, high):
    """For each entry, where in [0, high] a condition turns true; exactly 0 if it is true from there."""
    low = np.zeros_like(high)
    for _ in range(60):
        middle = (low + high) / 2
        past = is_past(middle)
        low, high = np.where(past, low, middle), np.where(past, middle, high)
    return low


@dataclass(frozen=True, eq=False)
class Powers:
    """sum_j |a_j x_j|^q."""

    a: np.ndarray
    q: float

    @property
    def covered(self):
        return self.a > 0

    def value(self, x):
        return (np.abs(self.a * x) ** self.q).sum(-1)

    def gradient(self, x):
        return self.q * self.a**self.q * np.sign(x) * np.abs(np.where(x, x, 1)) ** (self.q - 1)

    def hessian(self, x, columns):
        return (self.q - 1) * self.gradient(x)[columns] / x[columns], None

    def inverse_scale(self, lam):
        return self.a * lam ** (1 / self.q)

    def scaled(self, factor):
        return replace(self, a=self.a * np.abs(factor))

    def times(self, weight):
        return replace(self, a=self.a * weight ** (1 / self.q))

    def take(self, columns):
        return replace(self, a=self.a[columns])


class ConvexPowers(Powers, P.ProxTerm):
    entrywise = absolute = smooth_at_zero = dense = True

    @property
    def power(self):
        return self.a, self.q

    def expression(self, x, exact):
        return cp.sum(cp.abs(cp.multiply(self.a, x)) ** self.q)

    def prox(self, v, lam, rho):
        z = np.sign(v) * bisect(lambda z: z + lam / rho * self.gradient(z) > np.abs(v), np.abs(v))
        slope = lam * self.gradient(z)
        curvature = (self.q - 1) * np.abs(slope) + 1e-300
        return P.Proximal(z, slope, rho * curvature / (rho * np.abs(z) + curvature))

    def conjugate(self, v, lam):
        ratio = np.abs(v) / (lam * self.q * self.a)
        return 1.0, lam * (self.q - 1) * (ratio ** (self.q / (self.q - 1))).sum()


class ConcavePowers(Powers, P.ConcaveTerm):
    def threshold(self, lam):
        q = self.q
        return (2 - q) / (2 - 2 * q) * (2 * lam * self.a**q * (1 - q)) ** (1 / (2 - q))

    def lam_max(self, lasso_lam_max, gain):
        return lasso_lam_max(self.a) ** self.q * gain ** (1 - self.q)


@dataclass
class Exponent(P.Penalty):
    exponent: float

    @property
    def convex(self):
        return self.exponent > 1

    def regulariser(self, columns):
        none, a = 0 * columns.weights, columns.weights ** (1 / self.exponent)
        if self.convex:
            return P.Regulariser(none, prox_terms=(ConvexPowers(a, self.exponent),))
        return P.Regulariser(none, concave=ConcavePowers(a, self.exponent))


@dataclass(frozen=True, eq=False)
class Lengths(P.ProxTerm):
    """The sum over blocks of |a * x|_2."""

    a: np.ndarray
    labels: np.ndarray

    absolute = homogeneous = True
    covered = property(lambda self: self.a > 0)
    blocks = property(lambda self: self.labels)
    cones = property(lambda self: (self.a, self.labels))
    members = property(lambda self: 1.0 * (self.labels == np.unique(self.labels)[:, None]))

    def lengths(self, values):
        return np.sqrt(values**2 @ self.members.T)

    def value(self, x):
        return self.lengths(self.a * x).sum(-1)

    def expression(self, x, exact):
        return sum(cp.norm2(cp.multiply(self.a, x)[np.flatnonzero(row)]) for row in self.members)

    def gradient(self, x):
        return self.a**2 * x / np.maximum(self.lengths(self.a * x), 1e-300)[..., self.labels]

    def hessian(self, x, columns):
        slope, labels = self.gradient(x)[columns], self.labels[columns]
        outer = np.outer(slope / self.lengths(self.a * x)[labels], slope)
        return slope / x[columns], -outer * (labels[:, None] == labels)

    def prox(self, v, lam, rho):
        # z = v r / (r + c), where r is the length of z's block.
        c = lam / rho * self.a**2
        r = bisect(lambda r: self.lengths(self.a * v / (r[self.labels] + c)) < 1, self.lengths(self.a * v))
        total = r[self.labels] + c
        fall = np.where(r > 0, self.members @ ((self.a * v) ** 2 / total**3), np.inf)
        root = sp.csr_array(np.sqrt(lam / fall)[:, None] * self.members * self.a**2 * v / total**2)
        return P.Proximal(
            v * r[self.labels] / total, rho * v * c / total, rho * c / total, lambda: [(-1, root)]
        )

    def conjugate(self, v, lam):
        return lam / max(lam, self.lengths(v / self.a).max()), 0.0

    def violation(self, v, lam):
        return (self.lengths(v / self.a) - lam)[self.labels] * self.a

    def inverse_scale(self, lam):
        return lam * self.a

    def scaled(self, factor):
        return replace(self, a=self.a * np.abs(factor))

    def times(self, weight):
        return replace(self, a=self.a * weight)

    def take(self, columns):
        return Lengths(self.a[columns], np.unique(self.labels[columns], return_inverse=True)[1])


@dataclass
class Bundles(P.Penalty):
    labels: np.ndarray

    def regulariser(self, columns):
        a = columns.weights * np.sqrt(np.bincount(self.labels))[self.labels]
        return P.Regulariser(0 * a, prox_terms=(Lengths(a, self.labels),))


@dataclass
class Box(C.Constraint):
    low: float
    high: float

    def regulariser(self, p, names):
        return C.Regulariser(np.zeros(p), box=(np.full(p, self.low), np.full(p, self.high)))


class SumsToZero(C.Constraint):
    def regulariser(self, p, names):
        row = C.LinearTerm(sp.csr_array(np.ones((1, p))), np.zeros(1), np.zeros(1), np.full(1, np.inf))
        return C.Regulariser(np.zeros(p), linear=row)
