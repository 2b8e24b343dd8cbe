"""What must be true of the methods of a user's `Separable` penalty or `Norm`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.penalties import Columns, Norm, Separable
from lasso_cvx.model.penalties.base import group_labels
from lasso_cvx.testing.claims import (
    ENTRYWISE,
    INSIDE,
    UNCHANGED,
    Claims,
    at_most,
    close,
    is_subgradient,
    random_points,
    written_values,
)

SPLITS = 8  # random halvings of the blocks; any two are parted by one, but for a chance of 2^-8


def separable_claims(term: Separable, rng: np.random.Generator) -> Claims:
    b = random_points(rng, 40)
    kept, step = b.copy(), np.abs(b[::-1]) + 1e-3
    value, z = term.value(b), term.prox(b, step)
    shaped = all(np.shape(result) == b.shape for result in (value, z, term.conjugate(b)))
    yield ENTRYWISE, shaped
    yield UNCHANGED, b == kept
    if not shaped:
        return
    _, written = written_values(term.expression, b)
    yield "`value` must equal `expression`", written.shape == b.shape and close(value, written)
    yield "`value` must be 0 at 0, and nowhere less", (term.value(0 * b) == 0) & (value >= 0)
    u, least = (b - z) / step, term.value(z)
    rivals = [z + move for size in (1e-3, 1, 1e3) for move in (size * b, -size * b)]
    yield (
        "`prox` must minimise step * value(z) + (z - v)^2 / 2",
        [at_most(least + u * (rival - z), term.value(rival), 1e-7) for rival in rivals],
    )
    tight = close(term.conjugate(INSIDE * u) + least, INSIDE * u * z, 1e-4)
    yield "`conjugate` at the slope u of a prox z must be u * z - value(z)", tight
    yield (
        "`conjugate` must be at least u * b - value(b) everywhere, so inf where that is unbounded",
        [at_most(b * far - term.value(far), term.conjugate(b), 1e-7) for far in (b, 10 * b, 1e4 * b)],
    )


def norm_claims(norm: Norm, columns: Columns, rng: np.random.Generator) -> Claims:
    p = len(columns.weights)
    dense = random_points(rng, p)
    sparse = dense[2:5] * (rng.permutation(p) <= p // 5)
    flat = np.sign([dense[3], sparse[1]]) + 0.1 * dense[1]  # a dual norm has other faces here than at a spike
    points = np.vstack([dense, sparse, flat, np.eye(1, p) + dense[0]])
    v = points[3].copy()
    shapes = np.shape(norm.value(v)), np.shape(norm.dual_norm(v)), np.shape(norm.prox(v, 0.7))
    yield "`value` and `dual_norm` must give one number, and `prox` a vector", shapes == ((), (), (p,))
    yield UNCHANGED, v == points[3]
    if shapes != ((), (), (p,)) or (v != points[3]).any():
        return
    values = np.array([norm.value(b) for b in points])
    convex, written = written_values(norm.expression, points)
    yield "`expression` must be a convex scalar", convex and written.size == len(points)
    yield "`value` must equal `expression`", written.size != len(points) or close(values, written.ravel())
    is_norm = close(np.array([norm.value(-3 * b) for b in points]), 3 * values).all()
    is_norm &= all(norm.value(b) > 0 for b in np.vstack([points, np.eye(p), np.ones(p)]))
    yield "`value` must be a norm: positive but at 0, and |c| * value(b) at c * b", is_norm
    if not is_norm:
        return
    for v, share in product(points, (0.1, 0.9)):
        step = share * (v @ v) / norm.value(v)  # less than the dual norm, so that the prox is not zero
        yield from _prox_claims(norm, v, step, points)
        yield from _jacobian_claims(norm, v, step, rng.normal(size=p))
    if norm.blocks is not None:
        labels = group_labels(norm.blocks, columns, "blocks")[1]
        yield "`value` must be a sum over the `blocks`", separates(norm.value, labels, dense, rng)


def _prox_claims(norm: Norm, v: Vector, step: float, points: Vector) -> Claims:
    z, dual = norm.prox(v, step), norm.dual_norm(v)
    u = (v - z) / step
    optimal = is_subgradient(norm.value, u, z, np.vstack([points, v, v - z]))
    yield "`prox` must minimise step * value(z) + |z - v|^2 / 2", optimal
    if not optimal:
        return
    # The prox is zero from a step of the dual norm on. Just short of that, it points to the best b.
    best = norm.prox(v, (1 + 1e-6) * dual)
    bounds = np.abs(best).max() <= 1e-12 * np.abs(v).max() and at_most(1, norm.dual_norm(u), 1e-7)
    yield "`dual_norm` must be at least v'b for every b of norm 1", bounds
    tight = norm.prox(v, (1 - 1e-6) * dual).any() and at_most(norm.dual_norm(u), 1, 1e-7)
    yield "`dual_norm` must be reached by some b of norm 1", tight


def _jacobian_claims(norm: Norm, v: Vector, step: float, direction: Vector) -> Claims:
    if (jacobian := norm.jacobian(v, step)) is None:
        return
    h = 1e-7 * np.abs(v).max()
    sides = [(norm.prox(v + move * direction, step) - norm.prox(v, step)) / move for move in (-h, h)]
    shaped = np.shape(jacobian) == (len(v), len(v))
    # A corner within h spoils the difference on one side only, and at a tie each side has its own slope.
    agrees = shaped and any(np.allclose(jacobian @ direction, side, atol=1e-4) for side in sides)
    yield (
        "`jacobian` must be the slope of `prox`",
        agrees or (shaped and not np.allclose(sides[0], sides[1], atol=1e-4)),
    )


def separates(
    value: Callable[[Vector], Any], labels: Indices, points: Vector, rng: np.random.Generator
) -> bool:
    """Whether a function that is zero at zero is a sum over the blocks with these labels."""
    halves = (rng.random((SPLITS, labels.max() + 1)) < 0.5)[:, labels]
    return all(close(value(b * half) + value(b * ~half), value(b)) for half, b in product(halves, points))
