"""The parts of a penalty that are neither piecewise linear nor quadratic, each known by its prox."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector


class Proximal(NamedTuple):
    """The minimiser z of lam * curve(z) + rho/2 * |z - v|^2.

    `slope` is the subgradient rho * (v - z), computed without that cancellation. Its Jacobian in v is
    diag(diagonal) - F F', where F has a column for each group and holds the entries of `factor`.
    """

    point: Vector
    slope: Vector
    diagonal: Vector
    factor: Vector | None = None


class ProxTerm(Protocol):
    """A convex function of the coefficients, least at zero. Leading axes of x hold several points."""

    @property
    def covered(self) -> Mask:
        """The columns that it depends on."""

    def value(self, x: Vector) -> Vector: ...

    def expression(self, x: cp.Expression, exact: bool) -> cp.Expression:
        """The curve in CVXPY. Unless `exact`, it may be approximated so that second-order cones suffice."""

    def prox(self, v: Vector, lam: float, rho: float) -> Proximal: ...

    def gradient(self, x: Vector) -> Vector:
        """A subgradient at x: the smallest, or close to it."""

    def conjugate(self, v: Vector, lam: float) -> tuple[float, float]:
        """A factor in [0, 1], and the conjugate of lam * curve at that multiple of v, where it is finite."""

    def inverse_scale(self, lam: float) -> Vector:
        """For each column alone, one over the size at which lam * curve reaches 1."""

    def scaled(self, factor: Vector) -> ProxTerm:
        """x -> curve(factor * x)."""

    def times(self, weight: float) -> ProxTerm: ...

    def take(self, columns: Indices) -> ProxTerm: ...


@dataclass(frozen=True, eq=False)
class Power:
    """sum_j |a_j x_j|^q."""

    a: Vector
    q: float

    @property
    def covered(self) -> Mask:
        return self.a > 0

    def value(self, x: Vector) -> Vector:
        return (np.abs(self.a * x) ** self.q).sum(-1)

    def expression(self, x: cp.Expression, exact: bool) -> cp.Expression:
        simple = float(Fraction(self.q).limit_denominator(16)) == self.q
        q = self.q if exact else float(Fraction(self.q).limit_denominator(256))
        return cp.sum(cp.power(cp.abs(cp.multiply(self.a, x)), q, approx=simple or not exact))

    def prox(self, v: Vector, lam: float, rho: float) -> Proximal:
        # z + c z^(q-1) = |v| in u = log z: there the left side's logarithm is convex and increasing, so
        # Newton's method falls to the root from above, and z may underflow while its slope does not.
        k = self.q - 1
        live = self.covered & (v != 0)
        log_v = np.log(np.abs(v[live]))
        log_c = np.log(lam * self.q / rho) + self.q * np.log(self.a[live])
        u = np.minimum(log_v, (log_v - log_c) / k)
        for _ in range(60):
            total = np.logaddexp(u, log_c + k * u)
            share = np.exp(u - total)
            residual = total - log_v
            u -= residual / (share + k * (1 - share))
            if not (residual > 1e-9 * min(k, 1)).any():
                break
        z, drift = np.exp(u), np.exp(log_c + k * u)
        drift, z = np.array([drift, z]) * (np.abs(v[live]) / (z + drift))
        point, slope = v.copy(), np.zeros_like(v)
        diagonal = np.where(self.covered, rho * (self.q < 2), 0.0)
        point[live], slope[live] = np.copysign(z, v[live]), rho * np.copysign(drift, v[live])
        diagonal[live] = rho * k * drift / (z + k * drift)
        return Proximal(point, slope, diagonal)

    def gradient(self, x: Vector) -> Vector:
        size = np.abs(self.a * x)
        return self.q * self.a * np.sign(x) * np.where(size > 0, size, 1) ** (self.q - 1)

    def conjugate(self, v: Vector, lam: float) -> tuple[float, float]:
        ratio = np.abs(v[self.covered]) / (lam * self.q * self.a[self.covered])
        with np.errstate(over="ignore"):
            return 1.0, lam * (self.q - 1) * float((ratio ** (self.q / (self.q - 1))).sum())

    def inverse_scale(self, lam: float) -> Vector:
        return self.a * lam ** (1 / self.q)

    def scaled(self, factor: Vector) -> Power:
        return Power(self.a * np.abs(factor), self.q)

    def times(self, weight: float) -> Power:
        return Power(self.a * weight ** (1 / self.q), self.q)

    def take(self, columns: Indices) -> Power:
        return Power(self.a[columns], self.q)


@dataclass(frozen=True, eq=False)
class GroupNorms:
    """The sum over groups of the Euclidean norm of a * x. `group` numbers them from 0, with no gaps."""

    a: Vector
    group: Indices

    @property
    def covered(self) -> Mask:
        return self.a > 0

    @cached_property
    def members(self) -> sp.csr_array:
        """The 0/1 matrix with a row for each group."""
        p = len(self.group)
        return sp.csr_array((np.ones(p), (self.group, np.arange(p))))

    def _sums(self, values: Vector) -> Vector:
        if values.ndim == 1:
            return np.bincount(self.group, values).astype(float, copy=False)
        return (self.members @ values.T).T

    def norms(self, x: Vector) -> Vector:
        """The norm of each group."""
        return np.sqrt(self._sums((self.a * x) ** 2))

    def dual_norms(self, v: Vector) -> Vector:
        """For each group, the least lam at which v is a subgradient of lam * curve at zero."""
        return np.sqrt(self._sums((v / np.where(self.covered, self.a, np.inf)) ** 2))

    def value(self, x: Vector) -> Vector:
        return self.norms(x).sum(-1)

    def expression(self, x: cp.Expression, exact: bool) -> cp.Expression:
        # One atom for all groups of a size: CVXPY's time grows with the number of atoms.
        sizes = np.bincount(self.group)[self.group]
        order = np.lexsort((self.group, sizes))
        totals = []
        for size in np.unique(sizes):
            columns = order[sizes[order] == size]
            block = cp.reshape(cp.multiply(self.a[columns], x[columns]), (size, len(columns) // size), "F")
            totals.append(cp.sum(cp.norm(block, 2, axis=0)))
        return sum(totals[1:], totals[0])

    def prox(self, v: Vector, lam: float, rho: float) -> Proximal:
        # z = v r / (r + c), where r = |a z| solves |a v / (r + c)| = 1. The reciprocal of that norm is
        # concave and nearly linear in r, so Newton's method climbs to the root in a few steps.
        c = np.where(self.covered, lam / rho * self.a**2, 1.0)
        alive = self.dual_norms(v) > lam / rho
        drift, r = (self.a * v) ** 2, np.zeros(len(alive))
        for _ in range(60):
            reach = r[self.group] + c
            share = drift / reach**2
            total, fall = self._sums(share), self._sums(share / reach)
            residual = np.where(alive, np.sqrt(total) - 1, 0)
            r += residual * total / np.where(alive, fall, 1)
            if not (residual > 1e-9).any():
                break
        reach = r[self.group] + c
        shrink = np.where(self.covered, c / reach, 0)
        point = np.where(self.covered, v * (r[self.group] / reach), v)
        fall = np.where(alive, self._sums(drift / reach**3), np.inf)
        factor = np.sqrt(lam / fall)[self.group] * self.a**2 * v / reach**2
        return Proximal(point, rho * v * shrink, rho * shrink, factor)

    def gradient(self, x: Vector) -> Vector:
        norms = self.norms(x)
        return self.a**2 * x / np.where(norms > 0, norms, 1)[..., self.group]

    def conjugate(self, v: Vector, lam: float) -> tuple[float, float]:
        return lam / max(lam, float(self.dual_norms(v).max())), 0.0

    def inverse_scale(self, lam: float) -> Vector:
        return lam * self.a

    def scaled(self, factor: Vector) -> GroupNorms:
        return GroupNorms(self.a * np.abs(factor), self.group)

    def times(self, weight: float) -> GroupNorms:
        return GroupNorms(self.a * weight, self.group)

    def take(self, columns: Indices) -> GroupNorms:
        return GroupNorms(self.a[columns], np.unique(self.group[columns], return_inverse=True)[1])


@dataclass(frozen=True, eq=False)
class SeparableSum:
    """sum_j weight_j * term(a_j x_j), for a user's `penalties.Separable` term."""

    term: Any
    weight: Vector
    a: Vector

    @property
    def covered(self) -> Mask:
        return self.weight > 0

    def value(self, x: Vector) -> Vector:
        return self.term.value(self.a * x) @ self.weight

    def expression(self, x: cp.Expression, exact: bool) -> cp.Expression:
        return self.weight @ self.term.expression(cp.multiply(self.a, x))

    def _shrunk(self, v: Vector, step: float) -> Vector:
        steps = step * np.where(self.covered, self.weight, 1) * self.a**2
        return np.where(self.covered, self.term.prox(self.a * v, steps) / self.a, v)

    def prox(self, v: Vector, lam: float, rho: float) -> Proximal:
        point = self._shrunk(v, lam / rho)
        h = 1e-5 * np.abs(v - point) + 1e-9 * np.abs(v) + 1e-100
        follows = (self._shrunk(v + h, lam / rho) - self._shrunk(v - h, lam / rho)) / ((v + h) - (v - h))
        return Proximal(point, rho * (v - point), rho * np.clip(1 - follows, 0, 1))

    def gradient(self, x: Vector) -> Vector:
        if x.ndim > 1:
            return np.array([self.gradient(point) for point in x])
        # The fixed point of g -> slope of the prox at x + step * g is a subgradient at x.
        step = 1e-3 * np.abs(x).max() / max(float(np.abs(self.weight * self.a).max()), 1e-300) or 1.0
        move = np.zeros_like(x)
        for _ in range(8):
            move = x + move - self._shrunk(x + move, step)
        return move / step

    def conjugate(self, v: Vector, lam: float) -> tuple[float, float]:
        weight = lam * self.weight[self.covered]
        u = v[self.covered] / (weight * self.a[self.covered])
        for factor in 1 - EPS * np.append(0, 4.0 ** np.arange(1, 27)):  # from 1 down to 0
            total = float(weight @ self.term.conjugate(factor * u))
            if np.isfinite(total):
                break
        return factor, total

    def inverse_scale(self, lam: float) -> Vector:
        return lam * self.weight * self.term.value(self.a)

    def scaled(self, factor: Vector) -> SeparableSum:
        return replace(self, a=self.a * factor)

    def times(self, weight: float) -> SeparableSum:
        return replace(self, weight=self.weight * weight)

    def take(self, columns: Indices) -> SeparableSum:
        return SeparableSum(self.term, self.weight[columns], self.a[columns])
