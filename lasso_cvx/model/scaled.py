"""A problem after the change of variables that makes its columns and response of order one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lasso_cvx.errors import InputError
from lasso_cvx.model import pilots
from lasso_cvx.model.arrays import EPS, Indices, Vector, column_label, per_column, require_finite
from lasso_cvx.model.design import Conditioned, Design, condition
from lasso_cvx.model.losses import Loss, Quantile, Response, Squared
from lasso_cvx.model.moments import moments
from lasso_cvx.model.outliers import Clipping
from lasso_cvx.model.ownership import read_only
from lasso_cvx.model.penalties import Columns
from lasso_cvx.model.regulariser import Regulariser

if TYPE_CHECKING:
    from lasso_cvx.model.problem import Problem

PilotFit = Callable[["Problem", str], Vector]


@dataclass(frozen=True, eq=False)
class Scaled:
    """Minimise w'loss(x0 + Z x, y) + (lam / unit) * terms(x), where the user's b is factor * x.

    The weights w are positive and sum to 1: rows of weight zero are dropped. Objectives are the user's
    divided by `unit`; the penalty, and so a budget, keeps the user's value.
    """

    problem: Problem
    design: Design
    loss: Loss
    y: Vector
    w: Vector
    intercept: bool
    regulariser: Regulariser
    columns: Conditioned
    response: Response
    factor: Vector
    user_regulariser: Regulariser  # the same terms as functions of b
    pilot: Vector | None  # in the units of X
    null_intercept: float  # the x0 of the model with no columns; these three need a numeric loss
    null_objective: float
    null_correlation: Vector  # minus the loss's gradient in x there
    clipping: Clipping | None = None
    gram_error: float = 0.0  # relative error of the Gram matrix that stands in for the rows, if one does

    class Reached(Exception):
        """A fit came near a clipped response, so it says nothing about the user's problem."""

    @classmethod
    def of(
        cls, problem: Problem, fit_pilot: PilotFit | None = None, clipping: Clipping | None = None
    ) -> Scaled:
        """Condition a problem. `fit_pilot` gives the named pilot for a loss other than squared."""
        X, y, weights = problem.X, problem.y, problem.sample_weight
        if weights is not None and not weights.all():
            X, y, weights = X[weights > 0], read_only(y[weights > 0]), weights[weights > 0]
        w = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        problem.loss.check(y, problem.fit_intercept)
        response = problem.loss.normalise(y if clipping is None else clipping.y, w, problem.fit_intercept)
        null_intercept, null_objective, slope = _null_model(
            response.loss, response.y, w, problem.fit_intercept
        )
        u = w * -slope
        sums, checksum = moments(X, w, u)
        problem.require_unchanged(checksum if X is problem.X else None)
        columns, correlation = condition(
            X, w, u, sums, problem.fit_intercept, problem.names, problem.standardize
        )
        p, factor = X.shape[1], response.scale / columns.scale
        given = np.ones(p) if problem.penalty_weights is None else problem.penalty_weights
        excluded = np.isinf(given)
        sd = _standard_deviations(problem, columns) if problem.standardize else None
        pilot = None

        def pilot_for(choice: Any) -> Vector:
            nonlocal pilot
            if pilot is None and not isinstance(choice, str):
                pilot = per_column(choice, p, problem.names, "the pilot")
                require_finite(pilot, None, "the pilot")
            elif pilot is None and choice not in ("ols", "ridge"):
                raise InputError(f'the pilot is {choice!r}. Pass "ols", "ridge", coefficients or a fit.')
            elif pilot is None and fit_pilot and not isinstance(problem.loss, Squared):
                pilot = fit_pilot(problem, choice)
            elif pilot is None:
                pilot = factor * _squared_pilot(choice, problem, columns, excluded, response.y, w)
            return pilot if sd is None else pilot * sd

        regulariser = problem.penalty.regulariser(
            Columns(np.where(excluded, 1, given), problem.names, pilot_for)
        )
        regulariser = (regulariser if sd is None else regulariser.scaled(sd)).pinned(excluded)
        for constraint in problem.constraints:
            regulariser += constraint.regulariser(p, problem.names)
        return cls(
            problem, columns.design, response.loss, response.y, w, problem.fit_intercept,
            regulariser.scaled(factor), columns, response, factor, regulariser, pilot,
            null_intercept, null_objective, correlation, clipping,
        )  # fmt: skip

    @property
    def unit(self) -> float:
        """The user's objective, and lam, per unit of the scaled ones."""
        return self.response.unit

    @property
    def quadratic(self) -> bool:
        return type(self.loss) is Squared

    @property
    def numeric(self) -> bool:
        """Whether every term has its numeric methods."""
        return self.regulariser.numeric and (self.quadratic or self.loss.numeric)

    @cached_property
    def data_precision(self) -> float:
        """The relative error that centring uncovers: a column far from zero has lost digits of its spread."""
        columns = self.columns
        return min(
            EPS * float((np.abs(columns.centre) / columns.scale).max(initial=0, where=~columns.dead)), 1e-9
        )

    @property
    def least_objective(self) -> float:
        """The loss of a perfect fit."""
        return 0.0 if self.quadratic else -float(self.w @ self.loss.conjugate(np.zeros_like(self.y), self.y))

    def size(self, objective: Any) -> Any:
        """What a gap is relative to. The last floor serves a y that the null model fits exactly."""
        share = 1e-6
        if isinstance(self.loss, Quantile):  # it pays in proportion for rounding a far intercept
            digit = self.data_precision + EPS * abs(self.response.shift) / self.response.scale
            share = min(max(share, 3e7 * digit), 1e-2)
        return np.maximum(objective, max(share * self.null_objective, 1e-20))

    def is_reached(self, x: Vector, x0: float) -> bool:
        """Whether this fit comes near a clipped response."""
        if self.clipping is None:
            return False
        eta = self.design.times(x)[self.clipping.rows] + x0
        return self.clipping.is_reached(self.response.shift + self.response.scale * eta)

    def require_unreached(self, x: Vector, x0: float) -> None:
        if self.is_reached(x, x0):
            raise self.Reached

    @property
    def constant(self) -> float:
        """What the clipped responses add to the user's objective."""
        return 0.0 if self.clipping is None else self.clipping.constant

    def with_regulariser(self, regulariser: Regulariser) -> Scaled:
        """The same data under other terms of x."""
        return replace(self, regulariser=regulariser)

    def compressed(self) -> Scaled:
        """For squared loss, p + 1 rows with the same Gram matrix, if that is well enough conditioned."""
        p = self.design.shape[1]
        gram = np.zeros((p + 1, p + 1))
        gram[:p, :p] = self.design.gram(self.w, np.zeros(p))
        gram[:p, p], gram[p, p] = self.null_correlation, 2 * self.null_objective
        dead = np.flatnonzero(self.columns.dead)
        gram[dead, dead] = 1
        factor, info = la.lapack.dpotrf(gram)
        if info != 0 or factor.diagonal().min() < 1e-3:
            return self
        factor[dead, dead] = 0
        factor *= np.sqrt(p + 1)
        design, w = Design(factor[:, :p]), np.full(p + 1, 1 / (p + 1))
        return replace(self, design=design, y=factor[:, p], w=w, intercept=False, gram_error=1e-15)

    def to_user(self, x: Vector, x0: Any, columns: Indices | slice = slice(None)) -> tuple[Vector, Any]:
        """These columns' coefficients, and the intercept, in X's units. Bounds and ties hold exactly."""
        coef = x * self.factor[columns]
        if self.user_regulariser.couples:
            for point, b in zip(np.atleast_2d(x), np.atleast_2d(coef)):
                self._tie(point, b)
        if self.user_regulariser.box is not None:
            for side, user_side in zip(self.regulariser.bounds, self.user_regulariser.box):
                np.copyto(coef, user_side[columns], where=(x == side[columns]) & (x != 0))
        coef += 0.0  # no negative zeros
        return coef, self.response.shift + self.response.scale * x0 - coef @ self.columns.centre[columns]

    def from_user(self, coef: Vector, intercept: float) -> tuple[Vector, float]:
        """The inverse of `to_user`."""
        x0 = (intercept + coef @ self.columns.centre - self.response.shift) / self.response.scale
        return coef / self.factor, float(x0)

    def _tie(self, x: Vector, b: Vector) -> None:
        """Give neighbours that differ only by rounding one value: that of the one nearest to zero."""
        rows = self.user_regulariser.linear
        assert rows is not None and self.regulariser.linear is not None
        starts, entries = rows.matrix.indptr[:-1], rows.matrix.data
        pairs = np.flatnonzero((np.diff(rows.matrix.indptr) == 2) & ~rows.hard)
        level = np.abs(self.regulariser.linear.matrix @ x) <= 1e-13 * (
            self.regulariser.linear.magnitude @ np.abs(x)
        )
        first = starts[pairs[level[pairs] & (entries[starts[pairs]] == -entries[starts[pairs] + 1])]]
        ends = rows.matrix.indices[first], rows.matrix.indices[first + 1]
        count, part = connected_components(sp.coo_array((np.ones(len(first)), ends), (len(b),) * 2), False)
        order, chosen = np.argsort(-np.abs(b)), np.zeros(count)
        chosen[part[order]] = b[order]
        b[:] = chosen[part]


def _null_model(loss: Loss, y: Vector, w: Vector, intercept: bool) -> tuple[float, float, Vector]:
    """The intercept, the mean loss and the slopes of the model with no columns."""
    if type(loss) is Squared:  # y is centred already
        return 0.0, 0.5 * float((w * y) @ y), -y
    if not loss.numeric:
        return 0.0, np.nan, np.zeros_like(y)
    eta = np.full_like(y, loss.best_constant(y, w) if intercept else 0.0)
    return float(eta[0]), float(w @ loss.value(eta, y)), loss.derivative(eta, y)


def _standard_deviations(problem: Problem, columns: Conditioned) -> Vector:
    constant = (columns.sd == 0) & ~columns.dead
    if constant.any():
        raise InputError(
            f"column {column_label(problem.names, constant.argmax())} is constant, so standardize=True "
            "cannot scale it. Drop it and pass fit_intercept=True, or pass standardize=False."
        )
    return np.where(columns.sd > 0, columns.sd, 1.0)


def _squared_pilot(
    choice: str, problem: Problem, columns: Conditioned, excluded: Any, y: Vector, w: Vector
) -> Vector:
    x = np.zeros(len(excluded))
    live = np.flatnonzero(~(columns.dead | excluded))
    if len(live):
        design = columns.design if len(live) == len(x) else columns.design.take(live)
        if choice == "ols":
            x[live] = pilots.least_squares(design, y, w)
        else:
            x[live] = pilots.ridge(design, y, w, problem.sample_size)
    return x
