"""Whether a term's numeric methods all describe the function that its CVXPY expression does.

The duality gap trusts those methods, so a wrong conjugate could certify a wrong answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from lasso_cvx.errors import InputError, LassoCvxError
from lasso_cvx.model.arrays import Vector, as_floats
from lasso_cvx.model.constraints import Bounds, Constraint, Linear
from lasso_cvx.model.expressions import value_at
from lasso_cvx.model.losses import Logistic, Loss
from lasso_cvx.model.penalties import Adaptive, Columns, Generalized, Group, Penalty, Separable
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.solving.parallel import as_count, generator
from lasso_cvx.solving.plan import FEW_COLUMNS
from lasso_cvx.solving.solve import solve

Checks = Iterator[tuple[str, Any]]  # what must be true, and whether it is
_SIZES = np.array([1e-3, 0.1, 0.5, 1, 2, 5, 20])[:, None]


def check_term(
    term: Loss | Penalty | Constraint, *, y: Any = None, p: int | None = None, seed: int = 0
) -> None:
    """Raise AssertionError, naming the methods at fault, unless a term's numeric methods are consistent.

    The methods are compared with the CVXPY expression and with each other at random points. Then a small
    problem is solved with the numeric methods alone and with the expression alone.

    Parameters
    ----------
    term
        A loss, a penalty or a built-in constraint.
    y
        Responses to try a loss on. By default real numbers, or counts if the loss's `check` refuses those.
    p
        The number of columns, for a term that fixes it in a way that cannot be read off.
    """
    rng = generator(seed)
    if isinstance(term, Loss):
        y = _responses(term, rng) if y is None else as_floats(y, "y").ravel()
        checks, options = _loss_checks(term, y, rng), {"loss": term}
    elif isinstance(term, Penalty | Constraint):
        p = _columns(term) if p is None else as_count(p, "p", 1)
        y, checks = rng.normal(size=2 * p + 20), _penalty_checks(term, p, rng)
        options = {"penalty" if isinstance(term, Penalty) else "constraints": term}  # type: ignore[dict-item]
    else:
        raise InputError(
            f"{term!r} has no numeric methods to check. Pass an instance of a subclass of lc.losses.Loss or "
            "lc.penalties.Separable."
        )
    with np.errstate(all="ignore"):
        try:
            faults = list(dict.fromkeys(claim for claim, holds in checks if not np.all(holds)))
        except NotImplementedError:
            faults = ["it must have `expression` and all its numeric methods"]
    X = rng.normal(size=(len(y), p or 3))
    faults = faults or _solving_faults(Problem(X, y, lam=0.03, **options))  # type: ignore[arg-type]
    if (
        isinstance(term, Penalty) and p is not None and p > FEW_COLUMNS
    ):  # only a working set shows how a term splits
        wide = Problem(X[: p // 3], 3 * X[: p // 3, 0] + y[: p // 3], penalty=term, lam=0.3)
        faults = faults or _solving_faults(wide)
    if faults:
        raise AssertionError(f"{term!r} does not conform:\n" + "\n".join(f"- {fault}" for fault in faults))


def _close(first: Any, second: Any, rtol: float = 1e-8) -> Any:
    return _at_most(first, second, rtol) & _at_most(second, first, rtol)


def _at_most(first: Any, second: Any, rtol: float = 1e-8) -> Any:
    return first <= second + rtol * (1e-3 + np.minimum(np.abs(first), np.abs(second)))


def _responses(loss: Loss, rng: np.random.Generator) -> Vector:
    counts, binary = rng.poisson(2, 40).astype(float), np.resize([0.0, 1.0], 40)
    for y in [] if isinstance(loss, Logistic) else [2 * rng.normal(size=40), counts]:
        with suppress(ValueError):
            loss.check(y, True)
            return y
    return binary


def _columns(term: Penalty | Constraint) -> int:
    shapes: list[Any] = []
    needs_pilot = False
    for part in [part for _, part in term._summands()] if isinstance(term, Penalty) else [term]:
        fields = {Group: ["groups"], Generalized: ["D"], Linear: ["A"], Bounds: ["lower", "upper"]}
        names = ["pilot"] if isinstance(part, Adaptive) else fields.get(type(part), [])
        needs_pilot |= isinstance(part, Adaptive)
        shapes += [np.shape(getattr(part, name)) for name in names]
    return next((shape[-1] for shape in shapes if shape), 6 if needs_pilot else 3 * FEW_COLUMNS)


def _entrywise(expression: Any, points: Vector) -> tuple[bool, Vector]:
    """Whether an expression is convex, and its value at each row of points."""
    variable = cp.Variable(points.shape[1])
    made = expression(variable)
    return made.is_convex(), np.array([value_at(made, {variable.id: point}) for point in points])


def _loss_checks(loss: Loss, y: Vector, rng: np.random.Generator) -> Checks:
    eta = _SIZES * rng.normal(size=(len(_SIZES), len(y)))
    kept = eta.copy(), y.copy()
    value, slope, curvature = (method(eta, y) for method in (loss.value, loss.derivative, loss.curvature))
    conjugate, (low, high) = loss.conjugate(slope, y), loss.slopes(y)
    shaped = all(np.shape(result) == eta.shape for result in (value, slope, curvature, conjugate))
    yield "the methods must work entry by entry, and broadcast over leading axes", shaped
    yield "the methods must not change their arguments", (eta == kept[0]) & (y == kept[1])
    convex, written = _entrywise(lambda variable: loss.expression(variable, y), eta)
    yield "`expression` must be convex, with an entry for each row", convex and written.shape == eta.shape
    if not shaped or written.shape != eta.shape:
        return
    yield "`value` must equal `expression`", _close(value, written)
    h = 1e-5 * (1 + np.abs(eta))
    for name, of, function, claimed in [
        ("derivative", "value", loss.value, slope),
        ("curvature", "derivative", loss.derivative, curvature),
    ]:
        sides = [(function(eta + step, y) - function(eta, y)) / step for step in (-h, h)]
        between = _at_most(np.minimum(*sides), claimed, 1e-4) & _at_most(claimed, np.maximum(*sides), 1e-4)
        yield f"`{name}` must be the slope of `{of}`", between
    yield "`slopes` must enclose every derivative", _at_most(low, slope) & _at_most(slope, high)
    yield (
        "`conjugate` at u = derivative must be u * eta - value",
        _close(conjugate + value, slope * eta, 1e-7),
    )
    u = np.clip(5 * eta, low, high)
    yield (
        "`conjugate` must be at least u * eta - value for every u within `slopes`: if the derivative is "
        "bounded, `slopes` must say so",
        [
            _at_most(u * far - loss.value(far, y), loss.conjugate(u, y), 1e-7)
            for far in (eta, 10 * eta, 1e3 * eta)
        ],
    )
    yield "a perfect fit must score 0", _at_most(0, value) & _close(loss.conjugate(0 * y, y), 0)
    w = np.full(len(y), 1 / len(y))
    other: Any
    other, small, shift, scale, unit = loss.normalise(y, w, True)
    same = _close(loss.value(shift + scale * eta[:5], y), unit * other.value(eta[:5], small))
    yield "`normalise` must give the same loss in other units", same


def _penalty_checks(term: Penalty | Constraint, p: int, rng: np.random.Generator) -> Checks:
    points = _SIZES * rng.normal(size=(len(_SIZES), p))
    if isinstance(term, Constraint):
        regulariser = term.regulariser(p, None)
    else:
        for _, part in term._summands():
            if isinstance(part, Separable):
                yield from _separable_checks(part, _SIZES * rng.normal(size=(len(_SIZES), 40)))
        pilot = rng.normal(size=p)
        regulariser = term.regulariser(Columns(rng.uniform(0.5, 2, p), None, lambda _: pilot))
    if not regulariser.numeric:
        raise NotImplementedError
    yield from _terms_checks(regulariser, points)
    factor = rng.uniform(0.1, 10, p)
    same = _close(regulariser.scaled(factor).value(points), regulariser.value(factor * points))
    yield "the penalty must follow a change of units", same


def _separable_checks(term: Separable, b: Vector) -> Checks:
    kept, step = b.copy(), np.abs(b[::-1]) + 1e-3
    value, z = term.value(b), term.prox(b, step)
    shaped = all(np.shape(result) == b.shape for result in (value, z, term.conjugate(b)))
    yield "the methods must work entry by entry, and broadcast over leading axes", shaped
    yield "the methods must not change their arguments", b == kept
    if not shaped:
        raise NotImplementedError
    yield "`value` must be 0 at 0, and nowhere less", (term.value(0 * b) == 0) & (value >= 0)
    u, least = (b - z) / step, term.value(z)
    rivals = [z + move for size in (1e-3, 1, 1e3) for move in (size * b, -size * b)]
    yield (
        "`prox` must minimise step * value(z) + (z - v)^2 / 2",
        [_at_most(least + u * (rival - z), term.value(rival), 1e-7) for rival in rivals],
    )
    inside = u * (1 - 1e-9)  # rounding may put a slope just outside the conjugate's domain
    tight = _close(term.conjugate(inside) + least, inside * z, 1e-4)
    yield "`conjugate` at the slope u of a prox z must be u * z - value(z)", tight
    yield (
        "`conjugate` must be at least u * b - value(b) everywhere, so inf where that is unbounded",
        [_at_most(b * far - term.value(far), term.conjugate(b), 1e-7) for far in (b, 10 * b, 1e4 * b)],
    )


def _terms_checks(regulariser: Regulariser, points: Vector) -> Checks:
    if not regulariser.convex:
        return
    convex, written = _entrywise(regulariser.expression, points)
    yield "`value` must equal `expression`", _close(regulariser.value(points), written.ravel())
    x = cp.Variable(points.shape[1])
    limits = regulariser.constraints(x)
    for point in points if limits else ():
        x.value = point
        worst = max(np.max(limit.violation()) for limit in limits)
        yield (
            "the violation must equal that of the CVXPY constraints",
            _close(regulariser.violation(point), worst),
        )
    yield "`expression` must be convex", convex
    below, tight = [], []
    for curve, v in product(regulariser.prox_terms, points):
        z, slope, *_ = curve.prox(v, 0.7, 1.3)
        rivals = np.vstack([z + points, z - points])
        below.append(_at_most(0.7 * curve.value(z) + (rivals - z) @ slope, 0.7 * curve.value(rivals), 1e-7))
        share, conjugate = curve.conjugate(slope, 0.7)
        tight.append(_close(conjugate + 0.7 * curve.value(z), share * slope @ z, 1e-6))
    yield "the proximal step must give a subgradient", below
    yield "the conjugate must be tight at a subgradient", tight


def _solving_faults(problem: Problem) -> list[str]:
    try:
        native = solve(problem, "ACTIVE_SET")
        other = solve(problem, "CLARABEL", refine=False) if problem.convex else native
    except LassoCvxError as error:
        return [f"a small problem must be solved with it, but: {error}"]
    same = _close(native.objective, other.objective, 1e-5)
    return [] if same else ["the numeric methods and `expression` must reach the same optimum"]
