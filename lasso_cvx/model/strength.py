"""How strongly the penalty acts: as a multiplier lam, through a budget, or through a limit on the loss."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector


class Strength:
    """One or several strengths of one kind. Each method takes a figure for each of them."""

    budget: ClassVar[bool]

    def __init__(self, values: Any) -> None:
        self.values: Vector = np.array(values, float, ndmin=1, copy=None)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, places: Any) -> Self:
        return type(self)(self.values[places])

    @property
    def value(self) -> float:
        """The first strength."""
        return self.values.item(0)

    @property
    def weights(self) -> Vector:
        """The penalty's multiplier in the objective."""
        raise NotImplementedError

    def in_units(self, unit: float) -> Self:
        """The same strengths for an objective that is divided by `unit`."""
        raise NotImplementedError

    def strongest_first(self) -> Indices:
        """The order in which a path is solved."""
        raise NotImplementedError

    def objective(self, loss: Any, penalty: Any) -> Vector:
        raise NotImplementedError

    def excess(self, penalty: Any) -> Any:
        """How far the penalty is over its limit, relatively; negative if under, and 0 if it has none."""
        return 0.0

    def dual_term(self, lam: Vector) -> Any:
        """What the dual objective pays for the limit, whose multiplier is lam."""
        return 0.0


class Lam(Strength):
    """Minimise loss + lam * penalty."""

    budget = False

    @property
    def weights(self) -> Vector:
        return self.values

    def in_units(self, unit: float) -> Self:
        return type(self)(self.values / unit)

    def strongest_first(self) -> Indices:
        return np.argsort(-self.values, kind="stable")

    def objective(self, loss: Any, penalty: Any) -> Vector:
        return loss + self.values * penalty


class Budget(Strength):
    """Minimise the loss, subject to penalty <= t."""

    budget = True

    @property
    def weights(self) -> Vector:
        return np.zeros_like(self.values)

    def in_units(self, unit: float) -> Self:
        return self

    def strongest_first(self) -> Indices:
        return np.argsort(self.values, kind="stable")

    def objective(self, loss: Any, penalty: Any) -> Vector:
        return loss + self.weights

    def excess(self, penalty: Any) -> Vector:
        return (penalty - self.values) / np.maximum(self.values, 1e-300)

    def dual_term(self, lam: Vector) -> Vector:
        return lam * self.values


class LossLimit(Strength):
    """Minimise the penalty, subject to loss <= max_loss. It is met through budgets, so no engine sees it."""

    budget = False
