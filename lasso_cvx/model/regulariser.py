"""The one form that every penalty and constraint is written in, and that every layer reads.

    penalty(x) = kink'|x| + ridge'x^2 / 2 + curve(x) + sum_k cost_k |row_k'x| + users' functions

subject to lower <= x <= upper, to bounds on the rows whose cost is infinite, and to users' constraints.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.model.arrays import Indices, Mask, Vector
from lasso_cvx.model.linear import LinearTerm
from lasso_cvx.model.prox_terms import GroupNorms, Power, ProxTerm


def soft(v: Vector, threshold: Any) -> Vector:
    """Soft thresholding."""
    return v - np.minimum(np.maximum(v, -threshold), threshold)


@dataclass(frozen=True, eq=False)
class Function:
    """weight * function(factor * x): a penalty or constraint that is known only through CVXPY."""

    function: Callable[[cp.Expression], Any]
    factor: Vector
    weight: float = 1.0

    def __call__(self, x: cp.Expression) -> Any:
        result = self.function(x if (self.factor == 1).all() else cp.multiply(self.factor, x))
        return result if self.weight == 1 else self.weight * result


@dataclass(frozen=True, eq=False)
class Regulariser:
    """A penalty and constraints on p coefficients. Leading axes of x hold several points."""

    l1: Vector
    ridge: Vector | None = None
    curve: ProxTerm | None = None
    box: tuple[Vector, Vector] | None = None
    linear: LinearTerm | None = None
    functions: tuple[Function, ...] = ()
    restrictions: tuple[Function, ...] = ()

    @property
    def numeric(self) -> bool:
        """Whether every part has numeric methods."""
        return not (self.functions or self.restrictions)

    @property
    def convex(self) -> bool:
        return not (isinstance(self.curve, Power) and self.curve.q < 1)

    @property
    def simple(self) -> bool:
        """Whether this is an elastic net in a box, which the compiled solver takes as it is."""
        return self.curve is None and self.linear is None and self.numeric

    @property
    def smooth(self) -> bool:
        """Whether the penalty has no corner at zero, and so leaves no coefficient there.

        A power with q near 1 does not count: most of its coefficients underflow.
        """
        if self.l1.any() or self.couples:
            return False
        if self.curve is None:
            return self.ridge is not None
        return isinstance(self.curve, Power) and self.curve.q >= 1.05

    @property
    def couples(self) -> bool:
        """Whether the penalty has rows, so that it does not separate by column or group."""
        return self.linear is not None and not self.linear.hard.all()

    @cached_property
    def bounds(self) -> tuple[Vector, Vector]:
        """The box, with infinite sides where there is none."""
        return self.box or (np.full(len(self.l1), -np.inf), np.full(len(self.l1), np.inf))

    @cached_property
    def penalised(self) -> Mask:
        """The columns that the penalty holds near zero by itself, without the help of rows."""
        mask = self.l1 > 0
        if self.ridge is not None:
            mask |= self.ridge > 0
        return mask if self.curve is None else mask | self.curve.covered

    @cached_property
    def has_exact_zeros(self) -> Mask:
        """The columns whose zeros are exact: zero is allowed, and no smooth penalty alone acts on them."""
        mask = (self.l1 > 0) | ~self.penalised
        if isinstance(self.curve, GroupNorms):
            mask |= self.curve.covered
        return mask if self.box is None else mask & (self.box[0] <= 0) & (self.box[1] >= 0)

    @cached_property
    def admits_zero(self) -> bool:
        """Whether x = 0 meets the box and the rows."""
        return (self.box is None and self.linear is None) or bool(self.violation(np.zeros_like(self.l1)) == 0)

    def value(self, x: Vector) -> Any:
        """The penalty, less users' functions."""
        total = np.abs(x) @ self.l1
        if self.ridge is not None:
            total = total + 0.5 * (x * x) @ self.ridge
        if self.curve is not None:
            total = total + self.curve.value(x)
        if self.linear is not None and self.couples:
            total = total + self.linear.outside(x) @ self.linear.price
        return total

    def overlap(self, shared: Vector) -> float:
        """What the penalty gains when both parts of the split hold `shared` on top of x."""
        return 2 * float(self.l1 @ np.maximum(shared, 0))

    def gradient(self, x: Vector) -> Vector:
        """The smallest subgradient of the penalty, less its rows and users' functions."""
        slope = self.l1 * np.sign(x)
        if self.ridge is not None:
            slope += self.ridge * x
        return slope if self.curve is None else slope + self.curve.gradient(x)

    def violation(self, x: Vector) -> Any:
        """The largest distance from a bound or a constrained row."""
        worst = np.zeros(x.shape[:-1])
        if self.box is not None:
            worst = np.maximum(self.box[0] - x, x - self.box[1]).max(-1, initial=0)
        if self.linear is not None:
            worst = np.maximum(worst, self.linear.outside(x)[..., self.linear.hard].max(-1, initial=0))
        return worst

    def relative_infeasibility(self, x: Vector, lam: Vector) -> Vector:
        """The constrained rows' worst miss, relative to the moves that lam * penalty prices at about 1.

        By `violation` alone, a column in tiny units would excuse any miss, however dear or pinned it is.
        """
        worst = np.zeros(len(x))
        if self.linear is not None and self.linear.hard.any():
            for k, misses in enumerate(self.linear.outside(x) * self.linear.hard):
                if misses.any():
                    reach = np.minimum(self.variable_scale(lam[k]), 1e9 * np.abs(x[k]))
                    worst[k] = (misses / np.maximum(self.linear.magnitude @ reach, misses + 1e-300)).max()
        return worst

    def variable_scale(self, lam: float) -> Vector:
        """How far each column can move alone, up to 1, before lam * penalty, rows too, reaches about 1."""
        steep = self.inverse_scale(lam)
        if self.linear is not None:
            steep = steep + self.linear.magnitude.T @ (lam * self.linear.price)
        return 1 / np.maximum(steep, 1)

    def inverse_scale(self, lam: float) -> Vector:
        """For each column alone, one over the size at which lam * penalty reaches about 1."""
        steep = lam * self.l1
        if self.ridge is not None:
            steep = np.maximum(steep, np.sqrt(lam * self.ridge))
        return steep if self.curve is None else np.maximum(steep, self.curve.inverse_scale(lam))

    def expression(
        self, x: cp.Expression, size: Any = None, exact: bool = True, values: Any = None
    ) -> cp.Expression:
        """The penalty in CVXPY. A formulation may have its own `size` for |x|, and `values` for the rows."""
        parts = [function(x) for function in self.functions]
        if self.l1.any():
            size = cp.abs(x) if size is None else size
            parts.append(cp.sum(size) if (self.l1 == 1).all() else self.l1 @ size)
        if self.ridge is not None and self.ridge.any():
            parts.append(cp.sum_squares(cp.multiply(np.sqrt(self.ridge / 2), x)))
        if self.curve is not None:
            parts.append(self.curve.expression(x, exact))
        if self.linear is not None and self.couples:
            soft = ~self.linear.hard
            parts.append(self.linear.cost[soft] @ cp.abs(self.linear.expression(x, soft, values)))
        return sum(parts[1:], parts[0]) if parts else cp.Constant(0.0)

    def constraints(self, x: cp.Expression, values: Any = None) -> list[cp.Constraint]:
        """The constraints in CVXPY."""
        found = [] if self.box is None else _between(x, *self.box)
        if self.linear is not None and self.linear.hard.any():
            hard = self.linear.hard
            found += _between(
                self.linear.expression(x, hard, values), self.linear.lower[hard], self.linear.upper[hard]
            )
        for restriction in self.restrictions:
            made = restriction(x)
            found += list(made) if isinstance(made, list | tuple) else [made]
        return found

    def scaled(self, factor: Vector) -> Regulariser:
        """The terms of x, where these are the terms of factor * x. No factor is zero."""
        box, rows = self.box, self.linear
        if box is not None:
            ends = box[0] / factor, box[1] / factor
            box = np.minimum(*ends), np.maximum(*ends)
        if rows is not None:
            rows = replace(rows, matrix=sp.csr_array(rows.matrix @ sp.diags_array(factor))).normalised()
        return Regulariser(
            self.l1 * np.abs(factor),
            None if self.ridge is None else self.ridge * factor**2,
            self.curve and self.curve.scaled(factor),
            box,
            rows,
            tuple(replace(f, factor=f.factor * factor) for f in self.functions),
            tuple(replace(f, factor=f.factor * factor) for f in self.restrictions),
        )

    def times(self, weight: float) -> Regulariser:
        """The penalty multiplied by a positive number, under the same constraints."""
        return replace(
            self,
            l1=self.l1 * weight,
            ridge=None if self.ridge is None else self.ridge * weight,
            curve=self.curve and self.curve.times(weight),
            linear=self.linear and replace(self.linear, cost=self.linear.cost * weight),
            functions=tuple(replace(f, weight=f.weight * weight) for f in self.functions),
        )

    def closed(self, columns: Indices) -> Indices:
        """These columns, with the rest of their groups."""
        if not isinstance(self.curve, GroupNorms):
            return columns
        return np.flatnonzero(np.isin(self.curve.group, self.curve.group[columns]))

    def take(self, columns: Indices) -> Regulariser:
        """The numeric terms of these columns, with all others held at zero."""
        return Regulariser(
            self.l1[columns],
            None if self.ridge is None else self.ridge[columns],
            self.curve and self.curve.take(columns),
            self.box and (self.box[0][columns], self.box[1][columns]),
            self.linear and replace(self.linear, matrix=sp.csr_array(self.linear.transpose[columns].T)),
        )

    def pinned(self, columns: Mask) -> Regulariser:
        """The same terms, with these columns constrained to zero."""
        if not np.count_nonzero(columns):
            return self
        reach = np.where(columns, 0, np.inf)
        return self + Regulariser(np.zeros_like(self.l1), box=(-reach, reach))

    def unpenalised(self) -> Regulariser:
        """The constraints alone."""
        rows = self.linear and replace(self.linear, cost=np.where(self.linear.hard, np.inf, 0))
        return Regulariser(np.zeros_like(self.l1), box=self.box, linear=rows, restrictions=self.restrictions)

    def held_at_zero(self) -> Regulariser:
        """No penalty, and the constraint that the numeric penalty is zero."""
        rows = self.linear and replace(self.linear, cost=np.full_like(self.linear.cost, np.inf))
        return Regulariser(np.zeros_like(self.l1), box=self.box, linear=rows).pinned(self.penalised)

    def __add__(self, other: Regulariser) -> Regulariser:
        functions = self.functions + other.functions
        if self.curve is not None and other.curve is not None:  # a sum of two curves has no simple prox
            functions += (
                Function(Regulariser(0 * self.l1, curve=other.curve).expression, np.ones_like(self.l1)),
            )
        return Regulariser(
            self.l1 + other.l1,
            _merged(self.ridge, other.ridge, np.add),
            self.curve or other.curve,
            _merged(self.box, other.box, lambda a, b: (np.maximum(a[0], b[0]), np.minimum(a[1], b[1]))),
            _merged(self.linear, other.linear, LinearTerm.__add__),
            functions,
            self.restrictions + other.restrictions,
        )


def _merged(first: Any, second: Any, merge: Callable[[Any, Any], Any]) -> Any:
    return second if first is None else first if second is None else merge(first, second)


def _between(values: cp.Expression, lower: Vector, upper: Vector) -> list[cp.Constraint]:
    def part(mask: Mask) -> cp.Expression:
        return values if mask.all() else values[np.flatnonzero(mask)]

    fixed = lower == upper
    above, below = np.isfinite(lower) & ~fixed, np.isfinite(upper) & ~fixed
    found = [part(fixed) == lower[fixed]] if fixed.any() else []
    found += [part(above) >= lower[above]] if above.any() else []
    return found + ([part(below) <= upper[below]] if below.any() else [])
