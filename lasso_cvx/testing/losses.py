"""What must be true of a loss's numeric methods, and of the traits that it declares."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import address_of
from lasso_cvx.model.losses import JointLoss, Loss
from lasso_cvx.testing.claims import (
    ENTRYWISE,
    INSIDE,
    MODERATE,
    UNCHANGED,
    Claims,
    at_most,
    between,
    close,
    is_subgradient,
    random_points,
    written_values,
)

STEP = 0.7  # of a prox: not 1, which would hide a step that is ignored or inverted


def row_loss_claims(loss: Loss, y: Vector, rng: np.random.Generator) -> Claims:
    eta = random_points(rng, len(y))
    kept = eta.copy(), y.copy()
    value, slope, curvature = (method(eta, y) for method in (loss.value, loss.derivative, loss.curvature))
    conjugate, (low, high) = loss.conjugate(slope, y), loss.slopes(y)
    shaped = all(np.shape(result) == eta.shape for result in (value, slope, curvature, conjugate))
    yield ENTRYWISE, shaped
    yield UNCHANGED, (eta == kept[0]) & (y == kept[1])
    convex, written = written_values(lambda variable: loss.expression(variable, y), eta)
    yield "`expression` must be convex, with an entry for each row", convex and written.shape == eta.shape
    if not shaped or written.shape != eta.shape:
        return
    yield "`value` must equal `expression`", close(value, written)
    h = 1e-5 * (1 + np.abs(eta))
    for name, of, function, claimed in [
        ("derivative", "value", loss.value, slope),
        ("curvature", "derivative", loss.derivative, curvature),
    ]:
        sides = [(function(eta + step, y) - function(eta, y)) / step for step in (-h, h)]
        yield f"`{name}` must be the slope of `{of}`", between(claimed, *sides)
    yield "`slopes` must enclose every derivative", at_most(low, slope) & at_most(slope, high)
    yield "`conjugate` at u = derivative must be u * eta - value", close(conjugate + value, slope * eta, 1e-7)
    u = np.clip(5 * eta, low, high)
    yield (
        "`conjugate` must be at least u * eta - value for every u within `slopes`: if the derivative is "
        "bounded, `slopes` must say so",
        [
            at_most(u * far - loss.value(far, y), loss.conjugate(u, y), 1e-7)
            for far in (eta, 10 * eta, 1e3 * eta)
        ],
    )
    yield "a perfect fit must score 0", at_most(0, value) & close(loss.conjugate(0 * y, y), 0)
    yield from _corner_claims(loss, np.vstack([eta[MODERATE], y + eta[MODERATE]]), y)
    yield from _trait_claims(loss, np.vstack([eta, y + eta[MODERATE]]), y)
    yield from _shortcut_claims(loss, eta[MODERATE], y, _weights(rng, len(y)))


def _weights(rng: np.random.Generator, count: int) -> Vector:
    w = rng.uniform(0.5, 2, count)
    return w / w.sum()


def _corner_claims(loss: Loss, v: Vector, y: Vector) -> Claims:
    """Random points miss every corner, but a prox lands on them, and shows the slopes that they hide."""
    z = Loss.prox(loss, v, y, STEP)
    u = np.clip((v - z) / STEP, *loss.slopes(y))
    yield (
        "`prox` must minimise step * value(z) + (z - v)^2 / 2",
        close(1 + loss.prox(v.copy(), y, STEP) - z, 1),
    )
    yield (
        "`conjugate` at a subgradient u must be u * eta - value",
        close(1 + loss.conjugate(u, y) + loss.value(z, y) - u * z, 1, 1e-7 * (1 + np.abs(y))),
    )
    if loss.smooth:
        yield (
            "`smooth` is declared, so the derivative must not jump",
            close(1 + loss.derivative(z, y) - u, 1, 1e-5),
        )
    corners = np.vstack([z, np.round(z, 9), y, 0 * y])
    value, slope = loss.value(corners, y), loss.derivative(corners, y)
    yield (
        "`derivative` must be a subgradient at a corner too",
        [at_most(value + slope * move, loss.value(corners + move, y), 1e-7) for move in (-1, -1e-3, 1e-3, 1)],
    )


def _trait_claims(loss: Loss, eta: Vector, y: Vector) -> Claims:
    slope, curvature = loss.derivative(eta, y), loss.curvature(eta, y)
    yield "`max_curvature` must bound `curvature`", at_most(curvature, loss.max_curvature)
    if np.isfinite(loss.max_curvature):
        z = Loss.prox(loss, eta, y, STEP)
        rise = loss.derivative(z + 1e-4, y) - loss.derivative(z - 1e-4, y)
        yield "a loss with a corner has no `max_curvature`", at_most(rise / 2e-4, loss.max_curvature, 1e-4)
    if loss.quadratic:
        same = close(loss.value(eta, y), 0.5 * (y - eta) ** 2)
        yield "`quadratic` is declared, so `value` must be (y - eta)^2 / 2", same
    if (kink := loss.kink(y)) is not None:
        clipped = np.clip((eta - kink.centre) / np.float64(kink.width), *loss.slopes(y))
        yield (
            "`kink` must give the derivative: (eta - centre) / width, within `slopes`",
            close(slope, clipped),
        )
    if loss.compilable:
        yield (
            "`compilable` is declared, so Numba must compile `derivative` and `curvature` without `self`",
            _compiles(loss),
        )


def _compiles(loss: Loss) -> bool:
    try:
        address_of(type(loss).derivative), address_of(type(loss).curvature)
    except NumbaError:
        return False
    return True


def _shortcut_claims(loss: Loss, eta: Vector, y: Vector, w: Vector) -> Claims:
    _, written = written_values(lambda variable: loss.average(variable, y, w), eta)
    yield "`average` must be the weighted mean of `value`", close(written.ravel(), loss.value(eta, y) @ w)
    best = {
        "best_shift": eta[-1] + loss.best_shift(eta[-1], y, w),
        "best_constant": 0 * y + loss.best_constant(y, w),
    }
    for name, fitted in best.items():
        rivals = loss.value(fitted + np.array([[-1e-3], [1e-3]]), y) @ w
        yield f"`{name}` must minimise the mean loss", at_most(loss.value(fitted, y) @ w, rivals)
    other: Any
    for intercept in (True, False):
        other, small, shift, scale, unit = loss.normalise(y, w, intercept)
        same = close(loss.value(shift + scale * eta, y), unit * other.value(eta, small))
        yield "`normalise` must give the same loss in other units", same


def joint_loss_claims(loss: JointLoss, y: Vector, rng: np.random.Generator) -> Claims:
    points, w = random_points(rng, len(y)), _weights(rng, len(y))

    def value(eta: Vector) -> float:
        return loss.value(eta, y, w)

    kept = points.copy(), y.copy(), w.copy()
    values, slopes = [value(eta) for eta in points], [loss.gradient(eta, y, w) for eta in points]
    shaped = np.shape(values) == (len(points),) and np.shape(slopes) == points.shape
    yield "`value` must be one number, and `gradient` have an entry for each row", shaped
    yield UNCHANGED, (points == kept[0]) & (y == kept[1]) & (w == kept[2])
    convex, written = written_values(lambda variable: loss.expression(variable, y, w), points)
    yield "`expression` must be a convex scalar", convex and written.size == len(points)
    if not shaped or written.size != len(points):
        return
    yield "`value` must equal `expression`", close(np.array(values), written.ravel())
    if loss.root_mean_square:
        same = close(np.array(values), np.sqrt((y - points) ** 2 @ w))
        yield "`root_mean_square` is declared, so `value` must be sqrt(w'(y - eta)^2)", same
    for eta, g, direction in zip(points, slopes, rng.normal(size=points.shape)):
        h = 1e-5 * (1 + np.abs(eta).max())
        sides = [(value(eta + step * direction) - value(eta)) / step for step in (-h, h)]
        yield "`gradient` must be the slope of `value`", between(g @ direction, *sides)
        tight = close(loss.conjugate(INSIDE * g, y, w) + value(eta), INSIDE * g @ eta, 1e-5)
        yield "`conjugate` at g = gradient must be g'eta - value", tight
        for other in (0 * g, 0.5 * g, 1.05 * g, 3 * g, w * direction):
            rivals = [eta, y, *(y + size * way for size in (1, 1e3) for way in (eta - y, other / w))]
            yield (
                "`conjugate` must be at least g'eta - value everywhere, so inf where that is unbounded",
                at_most(max(other @ far - value(far) for far in rivals), loss.conjugate(other, y, w), 1e-7),
            )
        if loss.defines("prox"):
            step = STEP * len(y)
            z = loss.prox(eta.copy(), y, w, step)
            u = (eta - z) / step
            yield (
                "`prox` must minimise step * value(z) + |z - v|^2 / 2",
                is_subgradient(value, u, z, np.vstack([points, y - z, eta - z])),
            )
            tight = close(loss.conjugate(INSIDE * u, y, w) + value(z), INSIDE * u @ z, 1e-5)
            yield "`conjugate` at the slope g of a `prox` z must be g'z - value(z)", tight
        if loss.defines("hessian_product"):
            change = loss.gradient(eta + h * direction, y, w) - loss.gradient(eta - h * direction, y, w)
            product = loss.hessian_product(eta, y, w, direction[None])[0]
            bounds = at_most(direction @ change / (2 * h), direction @ product, 1e-3)
            yield "`hessian_product` must be that of the Hessian, or of a bound on it", bounds
    other_loss: Any
    other_loss, small, shift, scale, unit = loss.normalise(y, w, True)
    yield (
        "`normalise` must give the same loss in other units",
        [
            close(value(shift + scale * eta), unit * other_loss.value(eta, small, w))
            for eta in points[MODERATE]
        ],
    )
