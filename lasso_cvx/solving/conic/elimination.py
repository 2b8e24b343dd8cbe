"""The best own variables of a term at a given argument, by a small cone program in units of order one."""

from __future__ import annotations

from typing import Any

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model import own_variables
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.expressions import COMPILING, number_at
from lasso_cvx.model.own_variables import Minimum, PartialMinimum
from lasso_cvx.solving.conic import bounds
from lasso_cvx.solving.conic.own_units import substitutes
from lasso_cvx.solving.conic.rescaling import Rescaling
from lasso_cvx.solving.conic.trees import violation

RUNG = 16.0  # arguments whose sizes are within this factor share a compiled program
PRECISE = 1e-9  # a violation, gap or entry below this share of its unit is a solver's noise
# How near zero an entry is rounded to it, and what that may add to the objective and the violation.
ROUNDINGS = ((PRECISE, 1e-11), (1e-6, 1e-14), (np.inf, 0.0))
ELASTIC = 1e4  # the price of moving an argument that no own variables suit
FAR = 1e3  # units; an answer beyond this is found again in units of its own


class Elimination:
    """Call it on an argument. The violation is always measured at that very argument, in NumPy."""

    def __init__(self, term: PartialMinimum) -> None:
        self.term = term
        with COMPILING:
            nodes = [term.expression, *(arg for constraint in term.constraints for arg in constraint.args)]
            domains = [limit for node in nodes for limit in node.domain if limit.variables()]
        self.limits = term.constraints + domains
        self._programs: dict[tuple[float, ...], _Program] = {}
        self._last: tuple[Vector, Minimum] | None = None

    def __call__(self, point: Vector) -> Minimum:
        with COMPILING:  # the programs hold state
            if self._last is None or not np.array_equal(self._last[0], point):
                self._last = point.copy(), self._minimum(point)
            return self._last[1]

    def _minimum(self, point: Vector) -> Minimum:
        values = {variable.id: np.full(variable.shape, np.nan) for variable in self.term.twins.values()}
        failed = Minimum(values, np.inf, np.inf, np.zeros_like(point))
        if not np.abs(point).max() < 1e100:
            return failed
        key, centre, step = self._view(point)
        if key not in self._programs:
            self._programs[key] = _Program(self, centre, step, {})
        program = self._programs[key]
        found = program.solve(point)
        if found is not None and program.is_far():
            found = _Program(self, centre, step, found.values).solve(point) or found
        return found or failed

    def _view(self, point: Vector) -> tuple[tuple[float, ...], float, Vector]:
        """A name for the units that suit this argument, their origin, and their size for each entry."""
        y, factor = self.term.y, self.term.factor
        if factor is None:
            assert y is not None
            step = _rung(np.ptp(point) or abs(point[0]) or np.ptp(y))
            centre = step * float(np.round(point.mean() / step))
            return (centre, step), centre, np.full_like(point, step)
        plain, weighted = _rung(np.abs(point).max()), _rung(np.abs(factor * point).max())
        with np.errstate(divide="ignore"):
            return (plain, weighted), 0.0, np.minimum(plain, weighted / np.abs(factor))


def _rung(size: float) -> float:
    return float(RUNG ** np.round(np.log(size) / np.log(RUNG))) if size > 1e-100 else 1.0


class _Program:
    """The argument is a variable tied to a Parameter, so the tie's multiplier is the term's slope."""

    def __init__(self, owner: Elimination, centre: float, step: Vector, least: dict[int, Vector]) -> None:
        term, rng = owner.term, np.random.default_rng(0)
        self.term, self.limits, self.centre, self.step = term, owner.limits, centre, step
        self.probes = [{term.argument.id: centre + step * rng.normal(size=len(step))} for _ in range(3)]
        self.own = substitutes(term, self.probes, least)
        moved, self.target = cp.Variable(len(step)), cp.Parameter(len(step))
        rescaling = Rescaling({term.argument.id: centre + cp.multiply(step, moved), **self.own}, self.probes)
        heights = [abs(number_at(term.expression, probe)) for probe in self.probes]
        self.size = max((height for height in heights if 0 < height < np.inf), default=1.0)
        objective = rescaling.expression(term.expression) / self.size
        made = [rescaling.constraint(constraint) for constraint in term.constraints]
        self.tie = moved == self.target
        self.exact = cp.Problem(cp.Minimize(objective), [self.tie, *made])
        self.elastic = cp.Problem(cp.Minimize(objective / ELASTIC + cp.norm1(moved - self.target)), made)

    def solve(self, point: Vector) -> Minimum | None:
        if not self.own:
            return self._measured(point, {}, np.zeros_like(point))
        self.target.value = (point - self.centre) / self.step
        tried = []
        for problem in (self.exact, self.elastic):
            run = bounds.run(problem, "CLARABEL", {})
            if run.failure == "unbounded":
                raise InputError(
                    "no finite solution exists: a term falls without bound in its own variables. "
                    "Add the constraints that hold them."
                )
            if run.failure:
                continue
            slopes = self.tie.dual_value if problem is self.exact else None
            gradient = np.zeros_like(point) if slopes is None else -self.size * np.ravel(slopes) / self.step
            tried.append(self._rounded(point, gradient))
            if tried[-1].violation <= PRECISE:
                break
        return min(tried, key=lambda found: max(found.violation, 10 * PRECISE), default=None)

    def is_far(self) -> bool:
        solved = [made.variables()[0].value for made in self.own.values()]
        return any(np.abs(value).max() > FAR for value in solved)

    def _rounded(self, point: Vector, gradient: Vector) -> Minimum:
        """The solver's answer, with exact zeros if they do no harm."""
        raw = {key: np.array(made.value, float) for key, made in self.own.items()}
        found = self._measured(point, raw, gradient)
        sizes = {key: np.abs(made.variables()[0].value) for key, made in self.own.items()}
        for distance, allowed in ROUNDINGS:
            rounded = {key: np.where(sizes[key] < distance, 0.0, raw[key]) for key in raw}
            if all(np.array_equal(rounded[key], found.values[key]) for key in raw):
                continue
            clean = self._measured(point, rounded, gradient)
            cheap = clean.objective <= found.objective + allowed * self.size
            if cheap and clean.violation <= max(found.violation, allowed):
                found = clean
        return found

    def _measured(self, point: Vector, values: dict[int, Any], gradient: Vector) -> Minimum:
        joint = {self.term.argument.id: point, **values}
        worst = max((violation(limit, joint, self.probes) for limit in self.limits), default=0.0)
        return Minimum(values, number_at(self.term.expression, joint), worst, gradient)


own_variables.minimiser = Elimination
