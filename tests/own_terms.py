"""Terms with numeric methods, written as a user would."""

import cvxpy as cp
import numpy as np
from scipy.optimize import isotonic_regression

import lasso_cvx as lc


class PseudoHuber(lc.losses.Loss):
    """sqrt(1 + r^2) - 1."""

    def expression(self, eta, y):
        return cp.norm(cp.vstack([np.ones(len(y)), eta - y]), axis=0) - 1

    def value(self, eta, y):
        return np.hypot(1, eta - y) - 1

    def derivative(self, eta, y):
        return (eta - y) / np.hypot(1, eta - y)

    def curvature(self, eta, y):
        return np.hypot(1, eta - y) ** -3

    def conjugate(self, u, y):
        return u * y + 1 - np.sqrt(1 - u**2)

    def slopes(self, y):
        return -1, 1


class HuberPenalty(lc.penalties.Separable):
    """b^2 / 2 within 1, and |b| - 1/2 beyond."""

    def expression(self, b):
        return cp.huber(b, 1) / 2

    def value(self, b):
        return np.where(np.abs(b) <= 1, b**2 / 2, np.abs(b) - 0.5)

    def prox(self, v, step):
        return v - step * np.clip(v / (1 + step), -1, 1)

    def conjugate(self, u):
        return np.where(np.abs(u) <= 1, u**2 / 2, np.inf)


class Euclidean(lc.penalties.Norm):
    """|b|_2."""

    def expression(self, b):
        return cp.norm2(b)

    def value(self, b):
        return np.linalg.norm(b)

    def prox(self, v, step):
        return v * max(0, 1 - step / (np.linalg.norm(v) or 1))

    def dual_norm(self, v):
        return np.linalg.norm(v)


class Largest(lc.penalties.Norm):
    """max |b_j|."""

    def expression(self, b):
        return cp.norm_inf(b)

    def value(self, b):
        return np.abs(b).max()

    def prox(self, v, step):
        levels = (np.cumsum(np.sort(np.abs(v))[::-1]) - step) / np.arange(1, len(v) + 1)
        level = max(levels.max(), 0)
        return np.clip(v, -level, level)

    def dual_norm(self, v):
        return np.abs(v).sum()


class Ranked(lc.penalties.Norm):
    """The sorted |b_j|, times weights that fall from 2 to 1."""

    def expression(self, b):
        return cp.dotsort(cp.abs(b), np.linspace(2, 1, b.size))

    def value(self, b):
        return np.sort(np.abs(b))[::-1] @ np.linspace(2, 1, len(b))

    def prox(self, v, step):
        order, z = np.argsort(-np.abs(v)), np.empty_like(v)
        shrunk = np.abs(v)[order] - step * np.linspace(2, 1, len(v))
        z[order] = np.maximum(isotonic_regression(shrunk, increasing=False).x, 0)
        return z * np.sign(v)

    def dual_norm(self, v):
        return (np.cumsum(np.sort(np.abs(v))[::-1]) / np.cumsum(np.linspace(2, 1, len(v)))).max()


class Triples(lc.penalties.Norm):
    """The sum of the Euclidean norms of consecutive triples. It declares its blocks and its Jacobian."""

    def __init__(self, p=60):
        self.blocks = np.arange(p) // 3

    def _lengths(self, b):
        return np.linalg.norm(b.reshape(-1, 3), axis=1)

    def _factors(self, v, step):
        return np.repeat(1 - step / np.maximum(self._lengths(v), step), 3)

    def expression(self, b):
        return cp.sum(cp.norm(cp.reshape(b, (b.size // 3, 3), "C"), 2, axis=1))

    def value(self, b):
        return self._lengths(b).sum()

    def prox(self, v, step):
        return v * self._factors(v, step)

    def dual_norm(self, v):
        return self._lengths(v).max()

    def jacobian(self, v, step):
        factors, triple = self._factors(v, step), np.arange(len(v)) // 3
        radial = (factors > 0) * v / np.repeat(np.maximum(self._lengths(v), step), 3) ** 1.5
        return np.diag(factors) + step * np.outer(radial, radial) * (triple[:, None] == triple)


class Insensitive(lc.losses.Loss):
    """max(|r| - 1/2, 0), which has two corners."""

    def expression(self, eta, y):
        return cp.pos(cp.abs(eta - y) - 0.5)

    def value(self, eta, y):
        return np.maximum(np.abs(eta - y) - 0.5, 0)

    def derivative(self, eta, y):
        return np.sign(eta - y) * (np.abs(eta - y) > 0.5)

    def curvature(self, eta, y):
        return np.zeros_like(eta - y)

    def conjugate(self, u, y):
        return u * y + 0.5 * np.abs(u)

    def slopes(self, y):
        return -1, 1


class RootMeanSquare(lc.losses.JointLoss):
    """The loss of the square-root lasso."""

    def expression(self, eta, y, w):
        return cp.norm2(cp.multiply(np.sqrt(w), eta - y))

    def value(self, eta, y, w):
        return np.sqrt(w @ (eta - y) ** 2)

    def gradient(self, eta, y, w):
        return w * (eta - y) / (self.value(eta, y, w) or 1)

    def conjugate(self, g, y, w):
        return g @ y if (g * g / w).sum() <= 1 else np.inf


class WorstResidual(lc.losses.JointLoss):
    """max |r_i|, whatever the weights. It has corners, and so a prox."""

    def expression(self, eta, y, w):
        return cp.norm_inf(eta - y)

    def value(self, eta, y, w):
        return np.abs(eta - y).max()

    def gradient(self, eta, y, w):
        return np.sign(eta - y) * (np.arange(len(y)) == np.abs(eta - y).argmax())

    def conjugate(self, g, y, w):
        return g @ y if np.abs(g).sum() <= 1 else np.inf

    def prox(self, v, y, w, step):
        return y + Largest().prox(v - y, step)
