"""The group lasso (Yuan and Lin, 2006)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import (
    Indices,
    Mask,
    Vector,
    as_floats,
    with_entries,
)
from lasso_cvx.model.labels import Labelled, as_vector
from lasso_cvx.model.ownership import OwnsFields
from lasso_cvx.model.penalties.base import Columns, Penalty, group_labels
from lasso_cvx.model.prox_terms import Proximal, ProxTerm, Roots
from lasso_cvx.model.regulariser import Regulariser


@dataclass(frozen=True, eq=False, repr=False)
class Group(OwnsFields, Penalty):
    """The sum over groups of weight_g * |w * b|_2, with a label for each column.

    `weights` maps each label to its weight, or lists the weights in sorted order of the labels. By
    default a group weighs the square root of its size.
    """

    groups: Any
    weights: Any = None

    def regulariser(self, columns: Columns) -> Regulariser:
        labels, group = group_labels(self.groups, columns, "groups")
        weights = np.sqrt(np.bincount(group)) if self.weights is None else self._given_weights(labels)
        return Regulariser(
            0 * columns.weights, prox_terms=(GroupNorms(columns.weights * weights[group], group),)
        )

    def _given_weights(self, labels: Any) -> Vector:
        given = self.weights
        if isinstance(given, Labelled):
            vector = as_vector(given, tuple(labels))
            given = vector.values
            if vector.index is not None:
                by_label = dict(zip(vector.index, given))
                given = [by_label.get(label, np.nan) for label in labels]
        weights = as_floats(given, "the groups' weights")
        if weights.shape != labels.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError(f"there are {len(labels)} groups. Pass a finite weight >= 0 for each of them.")
        return weights

    def __repr__(self) -> str:
        return "Group()"


@dataclass(frozen=True, eq=False)
class GroupNorms(ProxTerm):
    """The sum over groups of the Euclidean norm of a * x. `group` numbers them from 0, with no gaps."""

    a: Vector
    group: Indices

    absolute = True
    homogeneous = True

    @property
    def blocks(self) -> Indices:
        return self.group

    @property
    def cones(self) -> tuple[Vector, Indices]:
        return self.a, self.group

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
        """For each group, the least lam at which v is a subgradient of lam * term at zero."""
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
        energy, r = (self.a * v) ** 2, np.zeros(len(alive))
        for _ in range(60):
            denominator = r[self.group] + c
            squares = energy / denominator**2
            total, fall = self._sums(squares), self._sums(squares / denominator)
            residual = np.where(alive, np.sqrt(total) - 1, 0)
            r += residual * total / np.where(alive, fall, 1)
            if not (residual > 1e-9).any():
                break
        denominator = r[self.group] + c
        shrink = np.where(self.covered, c / denominator, 0)
        point = np.where(self.covered, v * (r[self.group] / denominator), v)

        def roots() -> Roots:
            fall = np.where(alive, self._sums(energy / denominator**3), np.inf)
            entries = np.sqrt(lam / fall)[self.group] * self.a**2 * v / denominator**2
            return [(-1.0, with_entries(self.members, entries[self.members.indices]))]

        return Proximal(point, rho * v * shrink, rho * shrink, roots)

    def violation(self, v: Vector, lam: float) -> Vector:
        return (self.dual_norms(v) - lam)[self.group] * self.a

    def hessian(self, x: Vector, columns: Indices) -> tuple[Vector, Vector]:
        # Within a group it is (diag(a²) - slope slope') / norm.
        slope, group = self.gradient(x)[columns], self.group[columns]
        norms = np.maximum(self.norms(x)[group], 1e-300)
        return slope / x[columns], -np.outer(slope / norms, slope) * (group[:, None] == group)

    def rays(self, x: Vector, v: Vector, lam: float) -> sp.csr_array:
        # A norm is linear along rays from zero, and only there.
        active, tight = self.norms(x) > 0, self.dual_norms(v) >= lam * (1 - 1e-9)
        entering = tight[self.group] * v / np.where(self.covered, self.a, 1) ** 2
        rays = np.where(active[self.group], x, entering) * self.covered
        length = np.sqrt(self.members @ rays**2)
        return sp.csr_array(sp.diags_array(1 / length[length > 0]) @ self.members[length > 0].multiply(rays))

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
