"""Candidate answers to a scaled problem."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.model.arrays import Vector


class Points(NamedTuple):
    """Primal points, a row each, with whatever is known of their dual points."""

    x: Vector
    x0: Vector
    lam: Vector
    u: Vector | None = None  # the loss's slope at each row; by default its derivative at the fit
    nu: Vector | None = None  # the multipliers of the linear term's rows
    mu: Vector | None = None  # those of a composite regulariser's prox terms: points × terms × columns

    @classmethod
    def one(cls, x: Vector, x0: float, lam: float, u: Any = None, nu: Any = None, mu: Any = None) -> Points:
        duals = (None if part is None else part[None] for part in (u, nu, mu))
        return cls(x[None], np.array([x0], dtype=float), np.array([lam], dtype=float), *duals)

    @classmethod
    def stack(cls, batches: Sequence[Points]) -> Points:
        if len(batches) == 1:
            return batches[0]
        parts: Any = (
            None if any(one is None for one in part) else np.concatenate(part) for part in zip(*batches)
        )
        return cls(*parts)

    def take(self, rows: Any) -> Points:
        parts: Any = (None if part is None else part[rows] for part in self)
        return Points(*parts)

    def between(self, other: Points, share: float) -> Points:
        """The points that lie `share` of the way to the other ones."""
        parts: Any = (None if a is None or b is None else a + share * (b - a) for a, b in zip(self, other))
        return Points(*parts)
