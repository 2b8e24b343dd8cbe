"""Penalties. Each writes itself once as `Regulariser`; add them with + and weight them with *."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Names, Vector, as_floats, as_number, categories, operator_matrix
from lasso_cvx.model.labels import Labelled, as_vector, fitted_coefficients, in_order
from lasso_cvx.model.linear import LinearTerm
from lasso_cvx.model.ownership import OwnsFields
from lasso_cvx.model.prox_terms import GroupNorms, Power, SeparableSum
from lasso_cvx.model.regulariser import Function, Regulariser

__all__ = [
    "L1",
    "Adaptive",
    "Bridge",
    "ElasticNet",
    "Fused",
    "Garotte",
    "Generalized",
    "Group",
    "Penalty",
    "Separable",
]


class Columns(NamedTuple):
    """What a penalty may know about X: finite penalty weights, names, and how to get a pilot fit."""

    weights: Vector
    names: Names
    pilot: Callable[[Any], Vector]


class Penalty:
    """A function of the coefficients that the strength multiplies, or the budget bounds."""

    __array_ufunc__ = None  # so that a NumPy number times a penalty reaches __rmul__

    def regulariser(self, columns: Columns) -> Regulariser:
        """The penalty in the common form."""
        raise NotImplementedError

    def __add__(self, other: Any) -> Sum:
        return Sum(self._summands() + as_penalty(other)._summands())

    def __radd__(self, other: Any) -> Sum:
        return as_penalty(other) + self

    def __mul__(self, weight: float) -> Sum:
        weight = as_number(weight, "a penalty's multiplier")
        return Sum(tuple((weight * factor, penalty) for factor, penalty in self._summands()))

    __rmul__ = __mul__

    def _summands(self) -> tuple[tuple[float, Penalty], ...]:
        return ((1.0, self),)


@dataclass(frozen=True)
class L1(Penalty):
    """sum_j w_j |b_j|."""

    def regulariser(self, columns: Columns) -> Regulariser:
        return Regulariser(columns.weights)


@dataclass(frozen=True)
class ElasticNet(OwnsFields, Penalty):
    """sum_j w_j (l1_ratio * |b_j| + (1 - l1_ratio) * b_j^2 / 2), as in scikit-learn."""

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        if as_number(self.l1_ratio, "l1_ratio") > 1:
            raise InputError(f"l1_ratio is {self.l1_ratio}. Pass a number from 0 (ridge) to 1 (lasso).")
        super().__post_init__()

    def regulariser(self, columns: Columns) -> Regulariser:
        ridge = (1 - self.l1_ratio) * columns.weights if self.l1_ratio < 1 else None
        return Regulariser(self.l1_ratio * columns.weights, ridge)


@dataclass(frozen=True)
class Bridge(OwnsFields, Penalty):
    """sum_j w_j |b_j|^q, for q > 0. It is convex for q >= 1."""

    q: float

    def __post_init__(self) -> None:
        as_number(self.q, "the bridge exponent q", positive=True)
        super().__post_init__()

    def regulariser(self, columns: Columns) -> Regulariser:
        w = columns.weights
        if self.q == 1:
            return Regulariser(w)
        if self.q == 2:
            return Regulariser(0 * w, ridge=2 * w)
        return Regulariser(0 * w, curve=Power(w ** (1 / self.q), float(self.q)))


@dataclass(frozen=True, eq=False, repr=False)
class Group(OwnsFields, Penalty):
    """The sum over groups of weight_g * |w * b|_2, with a label for each column.

    `weights` maps each label to its weight, or lists the weights in sorted order of the labels. By
    default a group weighs the square root of its size.
    """

    groups: Any
    weights: Any = None

    def regulariser(self, columns: Columns) -> Regulariser:
        p = len(columns.weights)
        given = categories(in_order(self.groups, p, columns.names, "groups"), p, "groups", "column")
        try:
            labels, group = np.unique(given, return_inverse=True)
        except (TypeError, ValueError):
            raise InputError("groups must hold one label per column, all numbers or all text.") from None
        weights = np.sqrt(np.bincount(group)) if self.weights is None else self._given_weights(labels)
        return Regulariser(np.zeros(p), curve=GroupNorms(columns.weights * weights[group], group))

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


def _absolute_rows(D: Any, columns: Columns) -> Regulariser:
    D = sp.csr_array(D)
    # A weight of 0 frees a column. A difference that lost it would pull the other side to zero, so it goes.
    differences = np.abs(D.sum(1)) <= 1e-12 * abs(D).sum(1)
    kept = ~(differences & (abs(D) @ (columns.weights == 0) > 0))
    matrix = sp.csr_array(D[kept] @ sp.diags_array(columns.weights))
    zeros = np.zeros(matrix.shape[0])
    return Regulariser(
        0 * columns.weights, linear=LinearTerm(matrix, zeros, zeros, zeros + 1) if len(zeros) else None
    )


@dataclass(frozen=True)
class Fused(Penalty):
    """The sum of the absolute differences between neighbouring entries of w * b."""

    def regulariser(self, columns: Columns) -> Regulariser:
        identity = sp.eye_array(len(columns.weights), format="csr")
        return _absolute_rows(identity[1:] - identity[:-1], columns)


@dataclass(frozen=True, eq=False, repr=False)
class Generalized(OwnsFields, Penalty):
    """|D (w * b)|_1, for a dense or sparse matrix D with a column for each column of X."""

    D: Any

    def regulariser(self, columns: Columns) -> Regulariser:
        return _absolute_rows(operator_matrix(self.D, len(columns.weights), columns.names, "D"), columns)

    def __repr__(self) -> str:
        return "Generalized()"


@dataclass(frozen=True, eq=False, repr=False)
class Adaptive(OwnsFields, Penalty):
    """sum_j w_j |b_j| / |pilot_j|^gamma. A zero in the pilot excludes its column.

    The pilot is "ols", "ridge", coefficients, or a fit whose coefficients are taken.
    """

    pilot: Any = "ols"
    gamma: float = 1.0

    def __post_init__(self) -> None:
        gamma = as_number(self.gamma, "gamma", positive=True)
        vars(self).update(pilot=fitted_coefficients(self.pilot), gamma=gamma)
        super().__post_init__()

    def regulariser(self, columns: Columns) -> Regulariser:
        size = np.abs(columns.pilot(self.pilot)) ** self.gamma
        return Regulariser(columns.weights / np.where(size > 0, size, np.inf)).pinned(size == 0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(pilot={repr(self.pilot) if isinstance(self.pilot, str) else '...'})"


class Garotte(Adaptive):
    """sum_j w_j c_j, where b_j = c_j * pilot_j and c >= 0: an adaptive lasso that keeps the pilot's signs."""

    def __init__(self, pilot: Any = "ols") -> None:
        super().__init__(pilot)

    def regulariser(self, columns: Columns) -> Regulariser:
        pilot = columns.pilot(self.pilot)
        signs = np.where(pilot < 0, -np.inf, 0), np.where(pilot > 0, np.inf, 0)
        return super().regulariser(columns) + Regulariser(0 * pilot, box=signs)


class Separable(Penalty):
    """Base of a user's penalty sum_j w_j f(b_j), where f is convex, and f(0) = 0 is its least value.

    All four methods work entry by entry. With them the penalty gets working sets, the active-set solver
    and a duality gap computed in NumPy.
    """

    def expression(self, b: cp.Expression) -> cp.Expression:
        """f of each entry, in CVXPY."""
        raise NotImplementedError

    def value(self, b: Vector) -> Vector:
        """f of each entry."""
        raise NotImplementedError

    def prox(self, v: Vector, step: Vector) -> Vector:
        """The z that minimises step * f(z) + (z - v)^2 / 2."""
        raise NotImplementedError

    def conjugate(self, u: Vector) -> Vector:
        """sup over b of u * b - f(b); inf where that is unbounded."""
        raise NotImplementedError

    def regulariser(self, columns: Columns) -> Regulariser:
        w = columns.weights
        if any(
            getattr(type(self), name) is getattr(Separable, name) for name in ("value", "prox", "conjugate")
        ):
            return Regulariser(
                0 * w, functions=(Function(lambda b: w @ self.expression(b), np.ones_like(w)),)
            )
        return Regulariser(0 * w, curve=SeparableSum(self, w, np.ones_like(w)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@dataclass(frozen=True, repr=False)
class FunctionPenalty(Penalty):
    """A user's function of w * b that returns a CVXPY scalar."""

    function: Callable[[cp.Expression], cp.Expression]

    def regulariser(self, columns: Columns) -> Regulariser:
        return Regulariser(0 * columns.weights, functions=(Function(self.function, columns.weights),))

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


@dataclass(frozen=True, repr=False)
class Sum(Penalty):
    """A weighted sum of penalties."""

    summands: tuple[tuple[float, Penalty], ...]

    def regulariser(self, columns: Columns) -> Regulariser:
        parts = [
            penalty.regulariser(columns).times(weight) for weight, penalty in self.summands if weight > 0
        ]
        if len(parts) > 1 and not all(part.convex for part in parts):
            raise InputError("a bridge penalty with q < 1 cannot be added to another. Use it alone.")
        return sum(parts, Regulariser(0 * columns.weights))

    def _summands(self) -> tuple[tuple[float, Penalty], ...]:
        return self.summands

    def __repr__(self) -> str:
        return " + ".join(f"{weight:g} * {term!r}".removeprefix("1 * ") for weight, term in self.summands)


def as_penalty(penalty: Any) -> Penalty:
    """A penalty, from a penalty or a function of a CVXPY expression."""
    if isinstance(penalty, Penalty):
        return penalty
    if not callable(penalty) or (isinstance(penalty, type) and not issubclass(penalty, cp.Expression)):
        raise InputError(
            f"{penalty!r} is not a penalty. Pass one such as lc.penalties.L1(), with the brackets, "
            "or a function of a CVXPY expression."
        )
    return FunctionPenalty(penalty)
