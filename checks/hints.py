"""Hints for checks/fenchel.py, where its own search gets stuck among many corners. No proof rests on them.

At a corner, z may be anywhere in a box or a ball. A small cone program chooses those entries so that
sum_k K_k'z_k is nearly zero. An interior-point method leaves them clear of their limits where it can, so the
checker can then finish the balance in extended precision.
"""

import contextlib
import warnings
from itertools import product

import cvxpy as cp
import numpy as np

from checks.fenchel import strengths
from checks.fenchel_terms import Hinge, Norms

BLURS = (1e-9, 1e-13, 1e-6)  # how near a corner counts as on it, relative to the entry's size
PASSES = 4  # each takes its units from the last, which finds small entries that were lost beside large ones
FAR = 1e3  # no entry need be more than this many of its units from zero


def hints(model, coef, intercept, *, lam=None, t=None, multiplier=0.0):
    """Some values of z, by the names of the terms."""
    beta = model.beta(coef, intercept)
    for strength, blur, large in product(strengths(lam, t, multiplier), BLURS, (False, True)):
        z = None
        for _ in range(PASSES):
            z = _at_corners(model, model.terms(strength), beta, blur, large, z)
            if z is None:
                break
            yield z


def _at_corners(model, terms, beta, blur, large, last):
    ranges = {}
    for name, term in terms.items():
        size = model.sizes(term, beta) + (name == "loss") * model.unit
        ranges[name] = [side.astype(float) for side in term.slopes(term.matrix @ beta, blur * size)]
    low, high = np.concatenate(list(ranges.values()), axis=1)
    matrix = np.concatenate([term.matrix.astype(float) for term in terms.values()])
    ends = np.cumsum([len(term.matrix) for term in terms.values()])
    z, free = np.clip(0, low, high), (low < high) & matrix.any(1)

    if not free.any():
        return None
    scale, unit = _scaling(matrix, low, high, free, large)
    if last is not None:
        size = np.abs(np.concatenate(list(last.values())))
        scale = np.maximum(size @ np.abs(matrix), 1e-14 * scale)
        unit[free] = np.minimum((high - low)[free], 1 / np.abs(matrix[free] / scale).max(1))
    x = cp.Variable(free.sum())
    limits = [x >= np.maximum(low / unit, -FAR)[free], x <= np.minimum(high / unit, FAR)[free]]
    place, worth = np.cumsum(free) - 1, np.zeros(len(z))
    for term, rows in zip(terms.values(), np.split(np.arange(len(z)), ends)):
        if isinstance(term, Hinge):  # the gap falls by z times the distance from the corner
            worth[rows] = (term.matrix @ beta - term.knot).astype(float)
        elif isinstance(term, Norms):
            balls = [rows[members & free[rows]] for members in term.members]
            limits += [
                cp.norm(cp.multiply(unit[ball] / high[ball], x[place[ball]])) <= 1
                for ball in balls
                if len(ball)
            ]
    imbalance = (matrix[free] * unit[free, None] / scale).T @ x + z[~free] @ matrix[~free] / scale
    size = float(max(sum(term.value(term.matrix @ beta) for term in terms.values()), model.floor))
    objective = cp.norm(imbalance) - (worth * unit / size)[free] @ x
    if last is not None:  # the checker refuses huge multipliers that cancel
        objective += 1e-4 * cp.norm(x)
    with contextlib.suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
        cp.Problem(cp.Minimize(objective), limits).solve("CLARABEL", tol_gap_abs=1e-12, tol_feas=1e-12)
    if x.value is None:
        return None
    z[free] = x.value * unit[free]
    return dict(zip(terms, np.split(z, ends)))


def _scaling(matrix, low, high, free, large):
    """The size of each equation's terms, and of each entry of z.

    A constraint's multiplier has no size of its own. It is sized to balance the smallest equation that it
    enters. With `large`, all equations count as the largest, whose load a chain of rows may have to pass on.
    """
    entries = np.abs(matrix)
    unit = np.where(np.isfinite(high - low), np.maximum(-low, high), 0)
    scale = unit @ entries
    scale[(scale == 0) | large] = scale.max() or 1
    unlimited = free & (unit == 0)
    unit[unlimited] = 1 / (entries[unlimited] / scale).max(1)
    return scale, np.where(free, unit, 1)
