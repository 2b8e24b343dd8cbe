"""Terms with numeric methods, written as a user would."""

import cvxpy as cp
import numpy as np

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
