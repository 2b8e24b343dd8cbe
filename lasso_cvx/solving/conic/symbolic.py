"""A problem with users' own terms as CVXPY expressions, with the units that probing them reveals."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.scale import Residuals, Scale, strict_scale
from lasso_cvx.solving import backends
from lasso_cvx.solving.conic.mean_loss import MeanLoss
from lasso_cvx.solving.conic.trees import growth, number_at, ties, typical, violation

FLOOR = 1e-6  # of the loss's spread: the least that a gap is relative to
MAX_TIED = 2000  # columns, for the dense factor that finds how far tied ones can go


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
        self.scaled, regulariser, (n, p) = scaled, scaled.regulariser, scaled.design.shape
        self.loss_at = MeanLoss(scaled.loss, scaled.y, scaled.w)
        with backends.COMPILING:
            self.x, self.eta, self.loss = cp.Variable(p), self.loss_at.eta, self.loss_at.expression
            self.functions = Regulariser(0 * regulariser.l1, functions=regulariser.functions).expression(
                self.x
            )
            made = Regulariser(0 * regulariser.l1, restrictions=regulariser.restrictions).constraints(self.x)
            sides = [self.functions, self.loss, *(arg for constraint in made for arg in constraint.args)]
            domains = [limit for side in sides for limit in side.domain if limit.variables()]
            self._limits = made + domains
        self.units = self._units()
        rng = np.random.default_rng(0)
        self._noise = [
            (rng.normal(size=p), self.units.shift + self.units.scale * rng.normal(size=n)) for _ in range(3)
        ]

    def penalty_at(self, x: Vector) -> float:
        return float(self.scaled.regulariser.value(x)) + number_at(self.functions, {self.x.id: x})

    @cached_property
    def base_penalty(self) -> float:
        """The penalty of zero coefficients, if they are in its domain."""
        return float(np.nan_to_num(self.penalty_at(np.zeros(self.x.size)), posinf=0))

    def inverse_scale(self, x: Vector) -> Vector:
        """For each column, at least the size of the penalty's slope: its steeper chord within the domain."""
        here, moved, chords = self.penalty_at(x), x.copy(), np.empty((len(x), 2))
        for j, side in np.ndindex(chords.shape):
            moved[j] += (2 * side - 1) * self.units.scale
            chords[j, side], moved[j] = abs(self.penalty_at(moved) - here) / self.units.scale, x[j]
        return chords.max(1, initial=0, where=np.isfinite(chords))

    def fit(self, x: Vector, x0: float, strength: float, budget: bool) -> Fit:
        eta = self.scaled.design.times(x) + x0
        fit = Fit(x, x0, eta, self.loss_at(eta), self.penalty_at(x), 0.0)
        regulariser = self.scaled.regulariser
        if not self._limits and regulariser.box is None and regulariser.linear is None:
            return fit
        # A miss is relative to what the coefficients can be: one that is small beside a column's units
        # may still be large beside all that the penalty allows.
        reach = self.variable_scale(strength, budget, fit) * self.units.scale
        sizes = np.minimum(np.maximum(np.abs(x), reach), self.units.scale)
        point = {self.x.id: x, self.eta.id: eta}
        probes = [{self.x.id: sizes * noise, self.eta.id: other} for noise, other in self._noise]
        misses = [violation(limit, point, probes) for limit in self._limits]
        lower, upper = regulariser.bounds
        misses.append((np.maximum(lower - x, x - upper) / sizes).max(initial=0))
        if (rows := regulariser.linear) is not None:
            lengths = np.maximum(rows.magnitude @ sizes, 1e-300)
            misses.append((rows.outside(x) / lengths).max(initial=0, where=rows.hard))
        return fit._replace(violation=float(max(misses)))

    def infeasibility(self, fit: Fit, limit: float | None) -> float:
        """The worst violation of a constraint, or of the budget if there is one."""
        over = 0 if limit is None else (fit.penalty - limit) / (limit or self.typical_penalty)
        return max(fit.violation, over)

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

    def prediction_scale(self, eta: Vector, rise: float) -> float:
        """About how far these predictions can move at random before the loss has risen by `rise`."""
        noise, here = (self._noise[0][1] - self.units.shift) / self.units.scale, self.loss_at(eta)
        moves = self.units.scale * 2.0 ** -np.arange(11)
        bends = ((self.loss_at(eta + move * noise) + self.loss_at(eta - move * noise)) / 2 for move in moves)
        return float(next((move for move, bent in zip(moves, bends) if bent - here <= rise), moves[-1]))

    def size(self, objective: float) -> float:
        """What a gap is relative to: the objective, unless a constant in the terms makes that misleading."""
        spread = max(self.units.spread, abs(objective - self.units.null))
        return float(np.clip(abs(objective), FLOOR * spread, spread)) if np.isfinite(objective) else 1.0

    def scale_at(self, fit: Fit, lam: float, usual: float) -> Scale:
        """The strict scale at a fit near the optimum, where its residuals can be told."""
        scaled, perfect = self.scaled, self.loss_at(self.scaled.y)
        if scaled.loss.numeric:
            residuals = Residuals.of(scaled.loss, fit.eta, scaled.y, scaled.w)
        elif perfect <= fit.loss < np.inf:  # y itself is a prediction, and perhaps the best
            loss, size = fit.loss - perfect, float(scaled.w @ np.abs(fit.eta - scaled.y))
            residuals = Residuals(loss, size, 2 * loss / size if size else 0.0)
        else:
            return Scale(usual)
        unit = self.units.scale
        if residuals.loss > 1e-3 * usual or residuals.size > 1e-3 * unit:  # no coefficient dominates
            return Scale(usual)
        return strict_scale(
            usual,
            fit.x / unit,
            len(fit.eta),
            Residuals(residuals.loss, residuals.size / unit, residuals.slope * unit),
            lambda x: lam and lam * abs(self.penalty_at(x * unit) - self.base_penalty),
            lambda move: abs(self.loss_at(fit.eta + move * unit) - fit.loss),
            scaled.data_precision,
        )

    @cached_property
    def _growth(self) -> list[tuple[Vector, float]]:
        return growth(self.functions, self.x, np.full(self.x.size, self.units.scale))

    @cached_property
    def _in_units(self) -> Regulariser:
        return self.scaled.regulariser.scaled(np.full(self.x.size, self.units.scale))

    def _weight(self, strength: float, budget: bool, around: Fit | None) -> float:
        """One over the most penalty that is worth paying: the budget, or all that there is to gain."""
        if budget or not strength:
            return strength and 1 / strength
        room = self.units.spread
        if around is not None and np.isfinite(objective := around.loss + strength * around.penalty):
            room = min(room, max(self.size(objective), strength * abs(around.penalty)))
        return strength / room

    def variable_scale(self, strength: float, budget: bool, around: Fit | None = None) -> Vector:
        """For each column, the share of `units.scale` that the penalty lets it reach.

        `around` is a good fit. The lower its objective, the less a better one can spend.
        """
        regulariser, weight = self.scaled.regulariser, self._weight(strength, budget, around)
        steep = self._in_units.inverse_scale(weight)
        for costs, degree in self._growth if weight and self.functions.is_nonneg() else ():
            steep = np.maximum(steep, (weight * costs) ** (1 / degree))
        return 1 / np.maximum(steep, 1) if regulariser.admits_zero else np.ones_like(steep)

    def joint_variable_scale(self, strength: float, budget: bool, around: Fit) -> Vector:
        """The same, where a penalty on differences also keeps a column near those that it is tied to.

        Each bound |row'x| <= 1 is taken as a Gaussian of that spread, which gives each column a spread too.
        """
        variable_scale, weight = (
            self.variable_scale(strength, budget, around),
            self._weight(strength, budget, around),
        )
        if not (weight and self._ties and self.scaled.regulariser.admits_zero and self.functions.is_nonneg()):
            return variable_scale
        steep = [rows * (weight * costs[:, None]) ** (1 / degree) for rows, costs, degree in self._ties]
        stacked = np.vstack([np.diag(1 / variable_scale), *steep])
        root = np.linalg.qr(stacked[np.argsort(-np.abs(stacked).max(1))], "r")  # sorted, to keep light rows
        spreads = np.linalg.norm(scipy.linalg.solve_triangular(root, np.eye(len(root))), axis=1)
        return np.minimum(variable_scale, spreads * np.sqrt(len(stacked)))

    @cached_property
    def _ties(self) -> list[tuple[Vector, Vector, float]]:
        if self.x.size > MAX_TIED:
            return []
        found, rows = ties(self.functions, self.x, self.units.scale), self._in_units.linear
        if rows is not None and self._in_units.couples:
            found.append((rows.matrix[~rows.hard].toarray(), rows.cost[~rows.hard], 1.0))
        return found

    @cached_property
    def correlation(self) -> Vector:
        """Each column's covariance with y, which ranks the columns before anything is solved."""
        y, w = self.scaled.y, self.scaled.w
        return self.scaled.design.transposed(w * (y - self.scaled.intercept * (w @ y)))

    @cached_property
    def typical_penalty(self) -> float:
        """The penalty of a fit that lowers the loss by about its spread, using the cheapest columns."""
        size, scale = np.abs(self.correlation), self.units.scale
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
