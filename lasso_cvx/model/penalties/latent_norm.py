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
from lasso_cvx.model.penalties.group import renumbered, sum_of_norms
from lasso_cvx.model.penalties.latent_sizes import best_sizes
from lasso_cvx.model.prox_terms import Pieces, Proximal, ProxTerm, Roots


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
    def _ends(self) -> Indices:
        return np.searchsorted(self.group, np.arange(len(self.weight) + 1))

    @cached_property
    def _members(self) -> sp.csr_array:
        """The 0/1 matrix with a row for each set."""
        entries = np.ones(len(self.column)), self.column.copy(), self._ends.copy()  # SciPy may sort them
        return sp.csr_array(entries, (len(self.weight), len(self.a)))

    @cached_property
    def _home(self) -> Indices:
        """For each covered column, its entry in the lightest set that holds it."""
        order = np.argsort(self.weight[self.group], kind="stable")
        return order[np.unique(self.column[order], return_index=True)[1]]

    @cached_property
    def blocks(self) -> Indices:
        first = self.column[self._ends[:-1]][self.group]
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
            t = largest * best_sizes(
                self._ends, self.column, self.weight, np.abs(u) / largest, constant / largest
            )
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
        if not count:  # a working set of free columns alone
            return cp.Constant(0.0)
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
