"""The latent group norm (Obozinski, Jacob and Vert, 2011).

Give each set a size t_g >= 0, and let s_j be the total size of the sets that hold column j. The norm of u is

    min over t of  sum_j u_j² / (2 s_j) + sum_g weight_g² t_g / 2,

and set g takes the share t_g / s_j of u_j. The prox solves the same with a constant added to each s_j.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import cvxpy as cp
import numpy as np
import scipy
import scipy.sparse as sp

from lasso_cvx.model.arrays import Indices, Mask, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.model.penalties.group import renumbered, sum_of_norms
from lasso_cvx.model.prox_terms import Pieces, Proximal, ProxTerm, Roots

PRECISION = 4e-15  # of each set's dual norm, relative to its weight
DEPARTURES = 20  # sets that may leave in one Newton step, each at the cost of a factorisation
SWEEPS, ROUNDS = 25, 200  # of coordinate descent before each Newton step, and the most such steps


@dataclass(frozen=True, eq=False)
class LatentNorm(ProxTerm):
    """The least sum over sets of weight_g |z_g|_2, where the z_g add up to a * x.

    `column` and `group` list the sets' members, set by set. They hold just the columns where a > 0.
    """

    a: Vector
    column: Indices
    group: Indices
    weight: Vector

    absolute = True
    homogeneous = True

    @classmethod
    def terms(cls, sets: list[Indices], weights: Vector, w: Vector) -> tuple[LatentNorm, ...]:
        """The term, unless it penalises nothing. A set of weight zero frees all its columns."""
        column, group = np.concatenate(sets), np.repeat(np.arange(len(sets)), [len(one) for one in sets])
        a = np.zeros(len(w))
        a[column] = w[column]
        a[column[weights[group] == 0]] = 0
        return (cls(a, column, group, weights).take(np.arange(len(w))),) if a.any() else ()

    @cached_property
    def covered(self) -> Mask:
        return self.a > 0

    @cached_property
    def _members(self) -> sp.csr_array:
        """The 0/1 matrix with a row for each set."""
        ends = np.searchsorted(self.group, np.arange(len(self.weight) + 1))
        return sp.csr_array((np.ones(len(self.column)), self.column, ends), (len(self.weight), len(self.a)))

    @cached_property
    def _home(self) -> Indices:
        """For each covered column, its entry in the lightest set that holds it."""
        order = np.argsort(self.weight[self.group], kind="stable")
        return order[np.unique(self.column[order], return_index=True)[1]]

    @cached_property
    def blocks(self) -> Indices:
        first = self.column[self._members.indptr[:-1]][self.group]
        links = sp.coo_array((np.ones(len(first)), (first, self.column)), (len(self.a),) * 2)
        return scipy.sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)

    @cached_property
    def pieces(self) -> Pieces:
        free = np.flatnonzero(~self.covered)
        return Pieces(
            np.append(self.column, free),
            np.append(self.a[self.column] * self.weight[self.group], np.zeros(len(free))),
            np.append(self.group, len(self.weight) + np.arange(len(free))),
        )

    def _sizes(self, u: Vector, constant: Vector) -> tuple[Vector, Vector]:
        """The best t, and its s."""
        largest = np.abs(u).max(initial=0)
        t = np.zeros(len(self.weight))
        if 0 < largest < np.inf:
            t = largest * _minimiser(self._members, self.weight, np.abs(u) / largest, constant / largest)
        return t, np.bincount(self.column, t[self.group], len(u)).astype(float, copy=False)

    def split(self, x: Vector) -> Vector:
        t, s = self._sizes(self.a * x, np.zeros(len(x)))
        shares = t[self.group] / np.where(s > 0, s, 1)[self.column]
        shares[self._home[s[self.covered] == 0]] = 1  # zeros, and entries that vanish beside the others
        return np.append(x[self.column] * shares, x[~self.covered])

    def value(self, x: Vector) -> Vector:
        # The sum at an explicit split: never below the norm, however inexact the sizes.
        _, a, group = self.pieces
        points = x.reshape(-1, x.shape[-1]) if x.size else np.zeros((np.prod(x.shape[:-1], dtype=int), 0))
        totals = [np.sqrt(np.bincount(group, (a * self.split(point)) ** 2)).sum() for point in points]
        return np.reshape(totals, x.shape[:-1])[()]

    def gradient(self, x: Vector) -> Vector:
        if x.ndim > 1:
            return np.array([self.gradient(point) for point in x])
        s = self._sizes(self.a * x, np.zeros(len(x)))[1]
        return self.a**2 * x / np.where(s > 0, s, np.inf)

    def expression(self, x: cp.Expression, exact: bool) -> cp.Expression:
        """Its least value over a new variable, which is in the penalty's units, is the norm.

        The variable holds all entries but each column's home, which takes what the others leave.
        """
        count, home = len(self.column), np.zeros(len(self.a), np.intp)
        home[self.covered] = self._home
        copies = np.setdiff1d(np.arange(count), self._home)
        identity = sp.eye_array(count, format="csc")
        z = identity[:, home] @ cp.multiply(self.a, x)
        if len(copies):
            moves = identity[:, copies] - identity[:, home[self.column[copies]]]
            z = z + moves @ (cp.Variable(len(copies), name="latent") / self.weight[self.group[copies]])
        return sum_of_norms(z, self.weight[self.group], self.group)

    def prox(self, v: Vector, lam: float, rho: float) -> Proximal:
        constant = lam / rho * self.a**2
        t, s = self._sizes(self.a * v, constant)
        denominator = np.where(self.covered, s + constant, 1)
        point, shrink = np.where(self.covered, v * (s / denominator), v), constant / denominator

        def roots() -> Roots:
            columns = np.flatnonzero((s > 0) & (v != 0))
            rows = np.sqrt(lam) * self._root(v, t, denominator, columns)
            places = np.tile(columns, len(rows)), np.arange(len(rows) + 1) * len(columns)
            root = sp.csr_array((rows.ravel(), *places), (len(rows), len(v)))
            root.eliminate_zeros()
            return [(-1.0, root)]

        return Proximal(point, rho * v * shrink, rho * shrink, roots)

    def _root(self, x: Vector, t: Vector, s: Vector, columns: Indices) -> Vector:
        """R such that the Hessian on these columns is diag(a² / s) - R'R, once t is minimised out."""
        a, x, s = self.a[columns], x[columns], s[columns]
        rows = self._members[t > 0][:, columns].toarray() * (a * x / s**1.5)
        rows /= np.maximum(np.linalg.norm(rows, axis=1), 1e-300)[:, None]
        if not rows.size:
            return np.zeros((0, len(columns)))
        basis, triangle, _ = scipy.linalg.qr(rows.T, mode="economic", pivoting=True, check_finite=False)
        return basis[:, np.abs(triangle.diagonal()) > 1e-12].T * (a / np.sqrt(s))

    def hessian(self, x: Vector, columns: Indices) -> tuple[Vector, Vector]:
        t, s = self._sizes(self.a * x, np.zeros(len(x)))
        s, support = np.where(s > 0, s, np.inf), np.union1d(columns, np.flatnonzero(x))
        root = self._root(x, t, s, support)[:, np.searchsorted(support, columns)]
        return (self.a**2 / s)[columns], -root.T @ root

    def _dual_norms(self, v: Vector) -> Vector:
        ratios = v[self.column] / self.a[self.column]
        return np.sqrt(np.bincount(self.group, ratios**2)) / self.weight

    def violation(self, v: Vector, lam: float) -> Vector:
        worst = np.full(len(v), -np.inf)
        np.maximum.at(worst, self.column, ((self._dual_norms(v) - lam) * self.weight)[self.group])
        return np.where(self.covered, worst, 0) * self.a

    def conjugate(self, v: Vector, lam: float) -> tuple[float, float]:
        return lam / max(lam, float(self._dual_norms(v).max(initial=0))), 0.0

    def inverse_scale(self, lam: float) -> Vector:
        inverse = lam * self.a
        inverse[self.covered] *= self.weight[self.group[self._home]]
        return inverse

    def scaled(self, factor: Vector) -> LatentNorm:
        return replace(self, a=self.a * np.abs(factor))

    def times(self, weight: float) -> LatentNorm:
        return replace(self, a=self.a * weight)

    def take(self, columns: Indices) -> LatentNorm:
        place = np.full(len(self.a), -1)
        place[columns] = np.arange(len(columns))
        kept = ((place >= 0) & self.covered)[self.column]
        group = self.group[kept]
        return LatentNorm(
            self.a[columns], place[self.column[kept]], renumbered(group), self.weight[np.unique(group)]
        )


def _minimiser(members: sp.csr_array, weight: Vector, u: Vector, constant: Vector) -> Vector:
    """The sizes t, by coordinate descent, with Newton steps where heavy overlap makes that slow."""
    t, error = np.zeros(len(weight)), np.inf
    ends, column = members.indptr.astype(np.intp), members.indices.astype(np.intp)
    for _ in range(ROUNDS):
        previous, error = error, _sweeps(ends, column, weight, u, constant, t)
        if not error > PRECISION or previous <= error <= 100 * PRECISION:
            break
        _newton_step(members, weight, u, constant, t)
    return t


@compiled
def _sweeps(ends: Indices, column: Indices, weight: Vector, u: Vector, constant: Vector, t: Vector) -> float:
    """Give each set in turn its best size. Return the worst error of a dual norm in the last sweep."""
    s, worst = np.zeros(len(u)), 0.0
    for _ in range(SWEEPS):
        for j in range(len(u)):
            s[j] = constant[j]
        for g in range(len(t)):
            for j in column[ends[g] : ends[g + 1]]:
                s[j] += t[g]
        worst = 0.0
        for g in range(len(t)):
            members, least = column[ends[g] : ends[g + 1]], 0.0
            for j in members:
                s[j] = max(s[j] - t[g], constant[j])
                least = max(least, u[j] / weight[g] - s[j])
                if u[j] > 1e-100:
                    worst = max(worst, 1 - weight[g] * (s[j] + t[g]) / u[j])
            # The size solves |u / (s + size)| = weight. The reciprocal of that norm is concave in the size.
            size = max(t[g], least)
            for step in range(50):
                total = fall = 0.0
                for j in members:
                    if u[j] > 1e-100:
                        inverse = 1 / (s[j] + size)
                        total += (u[j] * inverse) ** 2
                        fall += (u[j] * inverse) ** 2 * inverse
                residual = np.sqrt(total) / weight[g] - 1
                if size == 0 and residual <= 0:
                    break
                if step == 0:
                    worst = max(worst, abs(residual))
                size = max(size + residual * total / fall, least) if fall > 0 else 0.0
                if not abs(residual) > 1e-8:
                    break
            t[g] = size
            for j in members:
                s[j] += size
        if worst <= PRECISION:
            break
    return worst


def _newton_step(members: sp.csr_array, weight: Vector, u: Vector, constant: Vector, t: Vector) -> None:
    """Improve the positive sizes in place. A set whose size reaches zero leaves, and the others go on."""
    live = np.flatnonzero(t)
    rows = members[live]
    s = t[live] @ rows + constant
    seen = (u > 1e-100) & (s > 0)
    rows, u, s = rows[:, seen], u[seen], s[seen]
    prices, ratios = weight[live] ** 2, (u / s) ** 2
    hessian = (rows.multiply(ratios / s) @ rows.T).toarray()
    scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
    hessian = hessian * scale * scale[:, None] + 1e-12 * np.eye(len(live))  # sets may be linearly dependent
    descent, room = 0.5 * scale * (rows @ ratios - prices), t[live] / scale
    step, free = np.zeros(len(live)), np.arange(len(live))
    for _ in range(min(len(live), DEPARTURES)):
        direction = np.linalg.solve(hessian[np.ix_(free, free)], (descent - hessian @ step)[free])
        lengths = np.where(direction < 0, (room + step)[free] / np.maximum(-direction, 1e-200), np.inf)
        first = lengths.argmin()
        step[free] += min(lengths[first], 1.0) * direction
        if lengths[first] >= 1:
            break
        step[free[first]], free = -room[free[first]], np.delete(free, first)
    step = np.where(np.isin(np.arange(len(live)), free), np.maximum(step * scale, -t[live]), -t[live])
    for _ in range(30):
        change = step @ rows
        if (s + change > 0).all() and prices @ step < ratios @ (change * s / (s + change)):
            t[live] += step
            return
        step /= 2
