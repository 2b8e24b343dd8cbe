"""A signal under a banded penalty: fused, trend filtering, or |D b|_1 for any band D."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.band import Band
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.signal import Signal
from lasso_cvx.model.statement import Statement


@dataclass(frozen=True, eq=False)
class BandedSignal:
    """In the user's units, with the columns in the band's order, minimise

        sum weights (b + shift - target)^2 / 2 + floor + lam * (sum costs |band b| + l1 * sum |b|).

    Attributes
    ----------
    shifts
        Whether there is a shift, which is the intercept over the signal's level. It is left out if the
        penalty ignores constants, as b can then do all that it would.
    divisor
        The band's multipliers are this many times those of the user's rows.
    """

    problem: Statement
    signal: Signal
    band: Band
    weights: Vector
    target: Vector
    costs: Vector
    l1: float
    shifts: bool
    divisor: Any

    @classmethod
    def of(cls, problem: Statement, signal: Signal, regulariser: Regulariser) -> BandedSignal | None:
        """None unless the problem has this form. Only an evenly weighted chain may have an l1 term."""
        rows, weights, target = regulariser.linear, signal.weights, signal.target
        others = regulariser.terms or regulariser.ridge is not None or regulariser.box is not None
        if rows is None or others or not regulariser.numeric or (found := rows.band) is None:
            return None
        band, multiples = found
        costs = rows.cost if np.ndim(multiples) == 0 and abs(multiples) == 1 else rows.cost * abs(multiples)
        if not (0 < costs.min() <= costs.max() < np.inf) or rows.lower.any() or rows.upper.any():
            return None
        l1 = float(regulariser.l1.max())
        if l1 and not (band.is_chain and regulariser.l1.min() == l1 and weights.min() == weights.max()):
            return None
        if problem.fit_intercept and (signal.level is None or not band.ignores_constants):
            return None
        if not (weights[0] or weights.any()):
            return None
        if band.columns is not None:
            weights, target = weights[band.columns], target[band.columns]
        shifts = problem.fit_intercept and l1 > 0
        return cls(problem, signal, band, weights, target, costs, l1, shifts, rows.divisor * multiples)

    @cached_property
    def null_objective(self) -> float:
        """The loss of the model with no columns."""
        y = self.target
        if self.problem.fit_intercept:
            y = y - np.average(y, weights=self.weights)
        return 0.5 * float(np.einsum("i,i,i", self.weights, y, y)) + self.signal.floor

    def in_user_order(self, values: Vector) -> Vector:
        """Values for the band's columns, put where the coefficients are."""
        if self.band.columns is None:
            return values
        placed = np.empty_like(values)
        placed[self.band.columns] = values
        return placed
