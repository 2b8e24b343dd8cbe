"""A problem with users' own terms as CVXPY expressions, with the units that probing them reveals."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy
from cvxpy.constraints import Inequality

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.terms import Terms
from lasso_cvx.solving import backends
from lasso_cvx.solving.custom.trees import growth, number_at, typical, value_at, violation

FLOOR = 1e-6  # of the loss's spread: the least that a gap is relative to


class Units(NamedTuple):
    """Predictions are about shift + scale * (order one), and fitting them lowers the loss by `spread`."""

    shift: float
    scale: float
    null: float
    spread: float


class Fit(NamedTuple):
    """A point of the scaled problem, and what the terms make of it."""

    x: Vector
    x0: float
    eta: Vector
    loss: float
    penalty: float
    violation: float


class Symbolic:
    """The loss in terms of `eta`; the penalty and the users' constraints in terms of `x`."""

    def __init__(self, scaled: Scaled) -> None:
        self.scaled, terms, (n, p) = scaled, scaled.terms, scaled.design.shape
        with backends.COMPILING:
            self.x, self.eta = cp.Variable(p), cp.Variable(n)
            self.loss = scaled.loss.average(self.eta, scaled.y, scaled.w)
            self.functions = Terms(0 * terms.kink, functions=terms.functions).expression(self.x)
            made = Terms(0 * terms.kink, restrictions=terms.restrictions).constraints(self.x)
            # An atom's formula may give a number outside its domain, as 1 / b does for inv_pos.
            sides = [self.functions, self.loss, *(arg for constraint in made for arg in constraint.args)]
            domains = [limit for side in sides for limit in side.domain if limit.variables()]
            self._limits = made + domains
            self._edges = [limit.expr for limit in self.loss.domain if isinstance(limit, Inequality)]
        self.units = self._units()
        shift, scale, rng = self.units.shift, self.units.scale, np.random.default_rng(0)
        self._probes = [
            {self.x.id: scale * rng.normal(size=p), self.eta.id: shift + scale * rng.normal(size=n)}
            for _ in range(3)
        ]

    def loss_at(self, eta: Vector) -> float:
        if self.scaled.loss.numeric:
            with np.errstate(over="ignore", invalid="ignore"):
                return float(self.scaled.w @ self.scaled.loss.value(eta, self.scaled.y))
        point = {self.eta.id: eta}
        outside = any(np.max(value_at(edge, point)) > 1e-9 * np.abs(eta).max() for edge in self._edges)
        return np.inf if outside else number_at(self.loss, point)

    def penalty_at(self, x: Vector) -> float:
        return float(self.scaled.terms.value(x)) + number_at(self.functions, {self.x.id: x})

    def fit(self, x: Vector, x0: float) -> Fit:
        eta = self.scaled.design.times(x) + x0
        point = {self.x.id: x, self.eta.id: eta}
        misses = [violation(limit, point, self._probes) for limit in self._limits]
        worst = max([float(self.scaled.terms.violation(x)) / self.units.scale, *misses])
        return Fit(x, x0, eta, self.loss_at(eta), self.penalty_at(x), worst)

    def best_shift(self, eta: Vector, guess: float, scale: float) -> float:
        """The constant that suits eta best. `guess` is near it, in steps of about `scale`."""
        if self.scaled.loss.numeric:
            return self.scaled.loss.best_shift(eta, self.scaled.y, self.scaled.w)

        def loss(move: float) -> float:
            return self.loss_at(eta + (guess + move * scale))

        moves = [0.0]
        with np.errstate(all="ignore"), suppress(RuntimeError):  # a flat loss has no bracket
            found = scipy.optimize.minimize_scalar(loss, bracket=(0, 1e-2), options={"xtol": 1e-12})
            moves += [found.x] * bool(abs(found.x) < 1e15)  # and one that falls for ever has no minimum
        return float(guess + min(moves, key=loss) * scale)

    def size(self, objective: float) -> float:
        """What a gap is relative to: the objective, unless a constant in the terms makes that misleading."""
        spread = max(self.units.spread, abs(objective - self.units.null))
        return float(np.clip(abs(objective), FLOOR * spread, spread)) if np.isfinite(objective) else 1.0

    @cached_property
    def _growth(self) -> list[tuple[Vector, float]]:
        return growth(self.functions, self.x, np.full(self.x.size, self.units.scale))

    def stretch(self, strength: float, budget: bool) -> Vector:
        """For each column, the share of `units.scale` that the penalty lets it reach."""
        terms = self.scaled.terms
        weight = strength and (1 / strength if budget else strength / self.units.spread)
        steep = terms.scaled(np.full(self.x.size, self.units.scale)).steepness(weight)
        for costs, degree in self._growth if weight and self.functions.is_nonneg() else ():
            steep = np.maximum(steep, (weight * costs) ** (1 / degree))
        return 1 / np.maximum(steep, 1) if terms.admits_zero else np.ones_like(steep)

    @cached_property
    def pull(self) -> Vector:
        """Each column's covariance with y, which ranks the columns before anything is solved."""
        y, w = self.scaled.y, self.scaled.w
        return self.scaled.design.transposed(w * (y - self.scaled.intercept * (w @ y)))

    @cached_property
    def typical_penalty(self) -> float:
        """The penalty of a fit that lowers the loss by about its spread, using the cheapest columns."""
        size, scale = np.abs(self.pull), self.units.scale
        merit = size / np.abs(self.scaled.factor)
        base, costs = self.penalty_at(0 * size), []
        for j in {*np.argsort(-merit)[:4], *np.argsort(-size)[:4]}:
            x = np.zeros_like(size)
            x[j] = scale
            rise = max(self.penalty_at(x), 0) - base if np.isfinite(base) else 0
            costs.append(rise * (size.max() / size[j] if size[j] else 1))
        return min((cost for cost in costs if 0 < cost < np.inf), default=1.0)

    def _units(self) -> Units:
        """Try the usual links between eta and y, and keep the one under which the loss fits y best."""
        y, w, intercept = self.scaled.y, self.scaled.w, self.scaled.intercept
        mean, middle = float(w @ y), float(np.median(y)) * intercept
        spread = float(w @ np.abs(y - middle)) or abs(middle) or 1.0
        links = [(middle, spread, y), (0.0, 1.0, (y - mean * intercept) / spread)]
        if y.min() >= 0 and mean > 0:
            ratio = (y / mean + 0.01) / 1.01
            links += [(np.log(mean), 1.0, np.log(mean * ratio))]
            links += [(sign / mean, 1 / mean, sign / (mean * ratio)) for sign in (1, -1)]
        shift, scale, eta = min(links, key=lambda link: self.loss_at(link[2]))
        if intercept:
            move, shift = eta - shift, self.best_shift(0 * y, shift, scale)
        else:
            move, shift, scale = eta, 0.0, max(scale, abs(shift))
        null = self.loss_at(np.full_like(y, shift))

        # The loss may have units of its own, so go as far towards y as keeps paying.
        def fall(multiple: float) -> float:
            return null - self.loss_at(shift + multiple * move)

        ladder = np.outer([1, -1], 4.0 ** -np.arange(25)).ravel()
        multiple = 1.0 if fall(1) > max(fall(0.25), 0) else max(ladder, key=fall)
        while 0 < 3 * fall(multiple) < fall(4 * multiple) < np.inf and abs(multiple) < 1e12:
            multiple *= 4
        if 1e-14 * abs(null) < (gained := fall(multiple)) < np.inf and abs(multiple) < 1e12:
            return Units(shift, abs(multiple) * scale, null, gained)
        # No such move helps, as with a constant y, or zero lies outside the loss's domain.
        moved = [self.loss_at(np.full_like(y, shift + step * scale)) for step in (-1, 1, 2)]
        null = next((value for value in [null, *moved] if np.isfinite(value)), 0.0)
        return Units(shift, scale, null, float(typical([value - null for value in moved])))
