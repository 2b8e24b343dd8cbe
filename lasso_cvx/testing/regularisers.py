"""What must be true of the common form that a penalty or constraint writes itself in."""

from __future__ import annotations

import cvxpy as cp
import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.prox_terms import ProxTerm
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.testing.claims import Claims, at_most, close, is_subgradient, random_points, written_values
from lasso_cvx.testing.penalties import separates

LAM, RHO = 0.7, 1.3  # not 1, which would hide one that is ignored or inverted


def regulariser_claims(regulariser: Regulariser, rng: np.random.Generator) -> Claims:
    if not regulariser.numeric:
        raise NotImplementedError
    p = len(regulariser.l1)
    points, factor = random_points(rng, p), rng.uniform(0.1, 10, p)
    values = regulariser.value(points)
    same = close(regulariser.scaled(factor).value(points), regulariser.value(factor * points))
    yield "the penalty must follow a change of units", same
    yield "`times` must multiply the penalty", close(regulariser.times(LAM).value(points), LAM * values)
    if not regulariser.convex:
        return
    convex, written = written_values(regulariser.expression, points)
    yield "`value` must equal `expression`", close(values, written.ravel())
    yield "`expression` must be convex", convex
    x = cp.Variable(p)
    limits = regulariser.constraints(x)
    for point in points if limits else ():
        x.value = point
        worst = max(np.max(limit.violation()) for limit in limits)
        same = close(regulariser.violation(point), worst)
        yield "the violation must equal that of the CVXPY constraints", same
    for term in regulariser.prox_terms:
        yield from _prox_claims(term, points)
        yield from _trait_claims(term, points, rng)


def _prox_claims(term: ProxTerm, points: Vector) -> Claims:
    def value(x: Vector) -> float:
        return LAM * term.value(x)

    for v in points:
        z, slope, *_ = term.prox(v, LAM, RHO)
        yield "`prox` must give a subgradient", is_subgradient(value, slope, z, points)
        same = np.allclose(slope, RHO * term.metric * (v - z), 1e-7, 1e-9 * np.abs(term.metric * v).max())
        yield "the slope from `prox` must be rho * metric * (v - z)", same
        share, conjugate = term.conjugate(slope, LAM)
        yield (
            "`conjugate` must be tight at a subgradient",
            close(conjugate + value(z), share * slope @ z, 1e-6),
        )
        for other in (1.05 * slope, 3 * slope, v * term.covered):
            share, conjugate = term.conjugate(other, LAM)
            most = max(share * other @ far - value(far) for far in (z, 1e3 * z, other, 1e3 * other))
            yield (
                "`conjugate` must be at least v'x - lam * value(x) everywhere",
                at_most(most, conjugate, 1e-6),
            )


def _trait_claims(term: ProxTerm, points: Vector, rng: np.random.Generator) -> Claims:
    p, values = points.shape[1], term.value(points)
    yield "`value` must be 0 at 0, and nowhere less", (term.value(np.zeros(p)) == 0) & (values >= 0)
    yield (
        "`value` must depend only on the `covered` columns",
        close(term.value(points * term.covered), values),
    )
    if term.entrywise:
        by_column = separates(term.value, np.arange(p), points, rng)
        yield "`entrywise` is declared, so `value` must be a sum over single columns", by_column
    if (ranks := term.ranks) is None:
        yield "`value` must be a sum over the `blocks`", separates(term.value, term.blocks, points, rng)
    else:  # zeros rank last, so a sorted norm may leave columns out although it does not separate
        ordered = np.sort(np.abs(ranks[0] * points))[:, ::-1]
        yield "`ranks` must give `value`, as a sorted l1 norm", close(ordered @ ranks[1], values)
    kept = np.isin(term.blocks, term.blocks[rng.permutation(p)[: 1 + p // 10]])
    same = close(term.take(np.flatnonzero(kept)).value(points[:, kept]), term.value(points * kept))
    yield "`take` must hold the other columns at zero", same
    if term.absolute:
        yield (
            "`absolute` is declared, so `value` must ignore signs",
            close(term.value(np.abs(points)), values),
        )
    if term.homogeneous:
        same = close(term.value(3 * points), 3 * values)
        yield "`homogeneous` is declared, so `value` must grow in proportion", same
    if term.cones is not None:
        a, labels = term.cones
        norms = np.array([np.sqrt(np.bincount(labels, (a * x) ** 2)).sum() for x in points])
        yield "`cones` must give `value`, as the sum over groups of |a * x|_2", close(norms, values)
    if term.power is not None:
        a, q = term.power
        yield (
            "`power` must give `value`, as the sum of |a * x|^q",
            close((np.abs(a * points) ** q).sum(1), values),
        )
