"""The problem that every other part of the library takes."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model import arrays, validation
from lasso_cvx.model.arrays import Matrix, Names, Vector
from lasso_cvx.model.constraints import Constraint, as_constraints
from lasso_cvx.model.display import Summary
from lasso_cvx.model.losses import Logistic, Loss, Squared
from lasso_cvx.model.penalties import L1, Adaptive, Bridge, Garotte, Penalty, as_penalty


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Problem(Summary):
    """Minimise mean_i loss(y_i, b0 + x_i'b) + lam * penalty(b), subject to constraints.

    Parameters
    ----------
    X, y
        Arrays, lists, SciPy sparse matrices or data frames. Float64 arrays are referred to, not copied.
    loss, penalty
        From `lc.losses` and `lc.penalties`, or functions of CVXPY expressions. By default, the lasso's.
    lam, t, s
        At most one: the penalty's multiplier; a budget, penalty(b) <= t; or that budget as a fraction of
        the unpenalised fit's penalty. Leave all out for a path or for selection.
    fit_intercept
        Whether there is a b0. It is never penalised.
    standardize
        Penalise the coefficients of unit-variance columns (divisor n). Results stay in the units of X.
    sample_weight
        Makes the mean a weighted mean.
    frequency_weights
        Whether each sample weight counts repeated rows. No fit depends on it, but standard errors and
        criteria such as BIC do, and ask for it when the weights are whole numbers.
    penalty_weights
        One per column, used as given: 0 frees a column and inf excludes it.
    constraints
        From `lc.constraints`, or functions of a CVXPY expression.
    split
        Formulate b as the difference of two non-negative vectors.

    Attributes
    ----------
    names
        The names of X's columns, or None.
    classes
        For logistic loss, the labels that y's 0 and 1 stand for.
    """

    X: Matrix
    y: Vector
    names: Names
    classes: tuple[Any, Any] | None
    loss: Loss
    penalty: Penalty
    lam: float | None
    t: float | None
    s: float | None
    fit_intercept: bool
    standardize: bool
    sample_weight: Vector | None
    penalty_weights: Vector | None
    constraints: tuple[Constraint, ...]
    split: bool
    frequency_weights: bool | None

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        loss: Any = None,
        penalty: Any = None,
        lam: float | None = None,
        t: float | None = None,
        s: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        sample_weight: Any = None,
        frequency_weights: bool | None = None,
        penalty_weights: Any = None,
        constraints: Any = (),
        split: bool = False,
    ) -> None:
        arrays.require_same_index(X, y, "y")
        arrays.require_same_index(X, sample_weight, "sample_weight")
        X, names = arrays.as_matrix(X)
        n, p = X.shape
        loss = Squared() if loss is None else validation.as_loss(loss)
        y, classes = (
            validation.labels(y, n) if isinstance(loss, Logistic) else (arrays.per_row(y, n, "y"), None)
        )
        vars(self).update(
            X=X,
            y=y,
            names=names,
            classes=classes,
            loss=loss,
            penalty=L1() if penalty is None else as_penalty(penalty),
            fit_intercept=validation.flag(fit_intercept, "fit_intercept"),
            standardize=validation.flag(standardize, "standardize"),
            sample_weight=validation.sample_weights(sample_weight, n),
            penalty_weights=validation.penalty_weights(penalty_weights, p, names),
            constraints=as_constraints(constraints),
            split=validation.flag(split, "split"),
        )
        vars(self).update(frequency_weights=validation.counting(frequency_weights, self.sample_weight))
        self._set_strength(lam, t, s)
        validation.check_terms(self)

    def _set_strength(self, lam: float | None, t: float | None, s: float | None) -> None:
        given = {name: value for name, value in {"lam": lam, "t": t, "s": s}.items() if value is not None}
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each set the strength. Pass only one of lam, t and s.")
        if given and lam is None and not self.convex:
            raise InputError("a bridge with q < 1 is not convex, so a budget has no multiplier. Pass lam.")
        vars(self).update(lam=None, t=None, s=None)
        vars(self).update({name: arrays.as_number(value, name) for name, value in given.items()})

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of X."""
        return self.X.shape

    @property
    def counts_rows(self) -> bool:
        """Whether the sample weights count repeated rows. Raises InputError if only the user can tell."""
        weights = self.sample_weight
        if weights is None or self.frequency_weights is not None:
            return weights is not None and bool(self.frequency_weights)
        if weights.max() > 1 and not (weights % 1).any():
            raise InputError(
                "this result depends on the sample size, and the sample weights are whole numbers. "
                "Pass frequency_weights=True if they count repeated rows, or False if they are only relative."
            )
        return False

    @property
    def sample_size(self) -> float:
        """The number of observations: the weights' total if they count rows, or else that of the rows."""
        weights = self.sample_weight
        if weights is None:
            return float(len(self.y))
        return float(weights.sum() if self.counts_rows else np.count_nonzero(weights))

    @property
    def largest_sample_size(self) -> float:
        """`sample_size` if whole-number weights may be counts. For defaults and guesses, which never ask."""
        weights = self.sample_weight
        if weights is None or self.frequency_weights is not None or (weights % 1).any():
            return self.sample_size
        return float(weights.sum())

    @property
    def labels(self) -> Sequence[Hashable]:
        """A label for each column: its name, or x0, x1, ..."""
        return arrays.labels_of(self.names, self.shape[1])

    @property
    def convex(self) -> bool:
        """False only for a bridge with q < 1."""
        return not any(isinstance(term, Bridge) and term.q < 1 for _, term in self.penalty._summands())

    @property
    def strength(self) -> tuple[str, float]:
        """Which of lam, t and s was given, and its value."""
        for name in ("lam", "t", "s"):
            if getattr(self, name) is not None:
                return name, getattr(self, name)
        raise InputError("the problem has no strength. Pass lam, t or s, or use lc.solve_path or lc.select.")

    @property
    def form(self) -> str:
        """The variant's name."""
        if isinstance(self.loss, Logistic) and isinstance(self.penalty, L1):
            return "logistic lasso"
        if isinstance(self.loss, Squared) and isinstance(self.penalty, L1):
            budget = self.t is not None or self.s is not None
            return "split lasso" if self.split else "constrained lasso" if budget else "lasso"
        named = {Garotte: "garotte", Adaptive: "adaptive lasso", Bridge: "bridge"}
        return (
            named.get(type(self.penalty), "lasso variant")
            if isinstance(self.loss, Squared)
            else "lasso variant"
        )

    def at(self, *, lam: float | None = None, t: float | None = None, s: float | None = None) -> Problem:
        """The same problem at another strength, or at none."""
        other = copy.copy(self)
        other._set_strength(lam, t, s)
        return other

    def take(self, rows: Any) -> Problem:
        """The same problem on these rows (positions, which may repeat, or a mask). Pilots are refitted."""
        other = copy.copy(self)
        weights = None if self.sample_weight is None else self.sample_weight[rows]
        y = self.y[rows]
        vars(other).update(X=self.X[rows], y=y, sample_weight=validation.sample_weights(weights, len(y)))
        return other

    def replace(self, **changes: Any) -> Problem:
        """A problem with some arguments changed. A new lam, t or s takes the place of the old strength."""
        arguments = {name: value for name, value in vars(self).items() if name not in ("names", "classes")}
        if changes.keys() & {"lam", "t", "s"}:
            arguments.update(lam=None, t=None, s=None)
        arguments.update(changes)
        if "X" not in changes:
            arguments["X"] = arrays.Named(self.X, self.names)
        other = Problem(**arguments)
        if "y" not in changes and other.classes and self.classes:
            vars(other).update(classes=self.classes)
        return other

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        lines: list[tuple[object, object]] = [("loss", self.loss), ("penalty", self.penalty)]
        lines += [
            (name, getattr(self, name)) for name in ("lam", "t", "s") if getattr(self, name) is not None
        ]
        if self.constraints:
            lines.append(("constraints", ", ".join(map(repr, self.constraints))))
        if self.classes:
            lines.append(("positive class", repr(self.classes[1])))
        options = [
            "intercept" if self.fit_intercept else "no intercept",
            *["standardised"] * self.standardize,
            *["sample weights"] * (self.sample_weight is not None),
            *["penalty weights"] * (self.penalty_weights is not None),
        ]
        n, p = self.shape
        return f"Problem: {self.form}, {n} rows × {p} columns", [*lines, ("options", ", ".join(options))]
