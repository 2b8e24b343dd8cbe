"""The ways in which a solver commonly misreads a problem's data, and its columns' thresholds."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from lasso_cvx.errors import LassoCvxError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.penalties import Adaptive
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.preparation import prepare
from lasso_cvx.verification.subject import Finding, Subject, has_plain_conditions

PENALISED_INTERCEPT = Finding(
    "intercept penalised",
    "optimal if the intercept is penalised too: is it a column of ones under the penalty?",
)
NO_INTERCEPT = Finding(
    "intercept omitted", "optimal without an intercept: is it left out, or penalised down to zero?"
)
EXTRA_INTERCEPT = Finding(
    "intercept fitted", "optimal with an intercept, which the problem does not have: is the data centred?"
)
STANDARDISED = Finding(
    "standardised", "optimal for standardised columns: does the solver standardise X silently?"
)
_UNCONVERTED = Finding(
    "standardised units",
    "the coefficients of standardised columns: are they left undivided by the columns' standard deviations?",
)
_ASSUMED = Finding(
    "assumed standardised",
    "a fixed point if columns are assumed standardised: is the update not divided by the column's x'x/n?",
)
_NO_NORM = Finding(
    "threshold lacks norm",
    "optimal if each column's lam is multiplied by its x'x/n: does the threshold lack the column norm?",
)
_OPTIONS: dict[str, tuple[Any, Finding]] = {
    "sample_weight": (
        None,
        Finding("sample weights ignored", "optimal without the sample weights: are they ignored?"),
    ),
    "penalty_weights": (
        None,
        Finding("penalty weights ignored", "optimal without the penalty weights: are they ignored?"),
    ),
    "standardize": (
        False,
        Finding("not standardised", "optimal for unstandardised columns: is standardize=True ignored?"),
    ),
    "constraints": ((), Finding("constraints ignored", "optimal without the constraints: are they ignored?")),
}


class Reading(NamedTuple):
    """The answer and its correlation, in a problem read one way. With no findings, it is read as posed."""

    scaled: Scaled
    x: Vector
    correlation: Vector
    findings: tuple[Finding, ...] = ()
    intercept_lam: float | None = None  # the lam at which a penalised intercept is stationary


def readings(subject: Subject) -> Iterator[Reading]:
    """The problem as posed, then its neighbours; only those with plain optimality conditions."""
    scaled, problem = subject.scaled, subject.scaled.problem
    coef, intercept, _ = subject.candidate
    if subject.smooth:
        own = _read(scaled, coef)
        yield own
        if scaled.intercept:
            yield from _with_penalised_intercept(subject)
        if scaled.quadratic and not subject.budget:
            for square in _mean_squares(scaled):
                shift = (square - 1) * coef * scaled.factor / scaled.unit
                yield own._replace(correlation=own.correlation + shift, findings=(_ASSUMED,))
    changes: list[tuple[dict[str, Any], Vector, Finding]] = [
        ({name: default}, coef, finding)
        for name, (default, finding) in _OPTIONS.items()
        if getattr(problem, name) is not default
    ]
    if not intercept:
        finding = NO_INTERCEPT if scaled.intercept else EXTRA_INTERCEPT
        changes.append(({"fit_intercept": not scaled.intercept}, coef, finding))
    changes.append(({"standardize": True}, coef / _positive(scaled.columns.sd), _UNCONVERTED))
    for change, answer, finding in changes:
        with suppress(LassoCvxError):  # a neighbour need not be a valid problem
            if has_plain_conditions(other := prepare(problem.replace(**change))):
                yield _read(other, answer)._replace(findings=(finding,))


def penalties(reading: Reading) -> Iterator[tuple[Regulariser, tuple[Finding, ...]]]:
    """The reading's own terms, then those whose thresholds follow the columns' sizes."""
    scaled, regulariser = reading.scaled, reading.scaled.regulariser
    yield regulariser, ()
    if scaled.problem.standardize or isinstance(scaled.problem.penalty, Adaptive):
        return
    shapes = [(_positive(scaled.columns.sd), STANDARDISED)]
    if not scaled.intercept:
        shapes.append((scaled.columns.scale, STANDARDISED))
    if not regulariser.terms and regulariser.ridge is None:
        shapes += [(square, _NO_NORM) for square in _mean_squares(scaled)]
    for shape, finding in shapes:
        if np.ptp(shape) > 1e-6 * shape.max():  # or it is one more way to scale lam
            yield replace(regulariser.scaled(shape), box=regulariser.box), (finding,)


def intercept_pull(subject: Subject, intercept: float) -> float:
    """Minus the loss's slope in the intercept, in the user's units: the mean residual, for squared loss."""
    scaled = subject.scaled
    x, x0 = scaled.from_user(subject.candidate.coef, intercept)
    slopes = scaled.loss.derivative(scaled.design.times(x) + x0, scaled.y)
    return -float(scaled.w @ slopes) * scaled.unit / scaled.response.scale


def _read(scaled: Scaled, coef: Vector, intercept: float | None = None) -> Reading:
    """At the best intercept; or at the one given, which then does not follow the columns' means."""
    x, x0 = scaled.from_user(coef, intercept or 0.0)
    fit = scaled.design.times(x)
    if intercept is None:
        x0 = scaled.loss.best_shift(fit, scaled.y, scaled.w) if scaled.intercept else 0.0
    slopes = -scaled.w * scaled.loss.derivative(fit + x0, scaled.y)
    correlation = scaled.design.transposed(slopes)
    if intercept is not None:
        correlation += slopes.sum() * scaled.columns.centre / scaled.columns.scale
    return Reading(scaled, x, correlation)


def _with_penalised_intercept(subject: Subject) -> Iterator[Reading]:
    intercept = subject.intercept
    if subject.candidate.intercept is None:  # the one that such a solver would have found with this coef
        target = np.copysign(subject.strength, intercept)

        def excess(value: float) -> float:
            return intercept_pull(subject, value) - target

        if subject.budget or not excess(0.0) * excess(intercept) < 0:
            return
        intercept = brentq(excess, 0.0, intercept, xtol=1e-15 * abs(intercept), disp=False)
    if intercept:
        lam = intercept_pull(subject, intercept) * np.sign(intercept)
        reading = _read(subject.scaled, subject.candidate.coef, intercept)
        yield reading._replace(findings=(PENALISED_INTERCEPT,), intercept_lam=lam)


def _mean_squares(scaled: Scaled) -> list[Vector]:
    """x'x/n for each column; beside an intercept, both with and without centring."""
    square = scaled.columns.scale**2
    return [square, square + scaled.columns.centre**2] if scaled.intercept else [square]


def _positive(sizes: Vector) -> Vector:
    return np.where(sizes > 0, sizes, 1.0)
