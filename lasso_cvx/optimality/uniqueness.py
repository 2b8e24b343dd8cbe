"""Whether an optimum is the only one.

Every optimum satisfies the KKT conditions with the same dual point. So a second one exists exactly when
some direction moves each coefficient, row and prediction only along a piece on which its term is linear
with the slope that the dual point gives it.
"""

import numpy as np
import scipy
import scipy.sparse as sp

from lasso_cvx.model.arrays import Mask, Matrix, Vector
from lasso_cvx.model.regulariser import soft
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.dual import Dual, box_multipliers, dual_point
from lasso_cvx.optimality.null_space import dense_null_space, null_space
from lasso_cvx.optimality.points import Points

_CLOSE = 1e-9


def is_unique(scaled: Scaled, point: Points, budget: bool) -> bool | None:
    """Whether this exact optimum is unique; None if that is too large or too hard to decide."""
    eta = scaled.design.times(point.x) + point.x0[:, None]
    dual = dual_point(scaled, point, eta)
    basis, up, down, unsure = _coefficient_moves(scaled, point, dual)
    moves = scaled.data_fit.linear_directions(eta[0], dual.u[0])
    if moves is None:
        moves, unsure = (np.ones(len(scaled.y), bool),) * 2, True
    used = np.flatnonzero(np.diff(basis.indptr))
    n, count = len(scaled.y), basis.shape[1]
    if (
        scaled.regulariser.linear is None
        and count - np.count_nonzero(up[used] != down[used]) + scaled.intercept > n
    ):
        return None if unsure else False
    design = scaled.design.take(used)

    def widened(matrix: Matrix, entry: float = 0.0) -> Matrix:
        """The matrix with a column for the intercept, if there is one."""
        if not scaled.intercept:
            return matrix
        column = np.full((matrix.shape[0], 1), entry)
        return (
            sp.hstack([matrix, column], format="csr") if sp.issparse(matrix) else np.hstack([matrix, column])
        )

    # The intercept spans the centring, so a sparse design stays sparse.
    Z = (
        sp.csr_array(design.matrix.multiply(1 / scaled.columns.scale[used]))
        if design.sparse
        else design.dense()
    )
    fits = widened(Z @ basis[used], 1.0)
    blocks = [(widened(basis[used]), up[used], down[used])]
    blocks.append((sp.diags_array(np.sqrt(scaled.w)) @ fits, *moves))
    rows = scaled.regulariser.linear
    if rows is not None and dual.nu is not None:
        values, limit = rows.matrix @ point.x[0], rows.limits(point.lam[0])
        up, down = _moves(values, dual.nu[0], rows.lower, rows.upper, -limit, limit)
        blocks.append((widened(rows.matrix @ basis), up, down))
    if budget and point.lam[0] > 0:  # the loss may not be traded against the penalty
        blocks.append((((scaled.w * dual.u[0]) @ fits)[None], np.array([False]), np.array([False])))
    null = null_space([matrix[~up & ~down] for matrix, up, down in blocks])
    if null is None:
        return None
    signs = [(matrix @ null * (1.0 * up - down)[:, None])[up != down] for matrix, up, down in blocks]
    return True if _only_zero(np.concatenate(signs)) else None if unsure else False


def _moves(
    value: Vector, slope: Vector, start: Vector, end: Vector, left: Vector, right: Vector
) -> tuple[Mask, Mask]:
    """Whether each value may rise and may fall, where its term is flat on [start, end] and linear beyond."""
    above = np.where(value >= end - 1e-11, right, np.where(value >= start - 1e-11, 0, left))
    below = np.where(value <= start + 1e-11, left, np.where(value <= end + 1e-11, 0, right))
    margin = _CLOSE * np.abs(slope) + 1e-13
    return slope >= above - margin, slope <= below + margin


def _coefficient_moves(scaled: Scaled, point: Points, dual: Dual) -> tuple[sp.csr_array, Mask, Mask, bool]:
    """A basis of the moves that x may make, and whether each coefficient may rise and fall.

    The last result says that a term's moves are unknown, so that these may be too many.
    """
    regulariser, x, lam = scaled.regulariser, point.x[0], point.lam[0]
    (lower, upper), l1, zero = regulariser.bounds, lam * regulariser.l1, np.zeros_like(x)
    up, down = _moves(x, dual.correlation[0], zero, zero, -l1, l1)
    fixed = zero > 0 if regulariser.ridge is None else lam * regulariser.ridge > 0
    terms = regulariser.prox_terms if lam > 0 else ()
    for term in terms:
        up, down, fixed = up | term.covered, down | term.covered, fixed | (term.covered & term.smooth_at_zero)
    up, down = up & (x < upper) & ~fixed, down & (x > lower) & ~fixed
    unsure, rays = any(not term.smooth_at_zero for term in terms), None
    if unsure and not regulariser.composite:
        held = box_multipliers(regulariser, point.x, dual.correlation, point.lam)[0]
        rays = terms[0].rays(x, soft(dual.correlation[0] - held, l1), lam)
    alone = np.flatnonzero((up | down) & (True if rays is None else ~terms[0].covered))
    basis = sp.csr_array((np.ones(len(alone)), (alone, np.arange(len(alone)))), shape=(len(x), len(alone)))
    if rays is None:
        return basis, up, down, unsure
    direction = rays.sum(0) * (x == 0)  # a ray may only be entered, not left behind zero
    basis = sp.hstack([basis, rays.T], format="csr")
    basis.eliminate_zeros()
    return basis, up & ~(direction < 0), down & ~(direction > 0), False


def _only_zero(signs: Vector) -> bool:
    """Whether d = 0 is the only solution of signs @ d >= 0."""
    if signs.shape[1] == 0 or dense_null_space(signs).shape[1] > 0:
        return signs.shape[1] == 0
    signs[np.abs(signs) < 1e-10] = 0
    best = scipy.optimize.milp(
        -signs.sum(0),
        constraints=scipy.optimize.LinearConstraint(signs, 0, 1),
        bounds=scipy.optimize.Bounds(-np.inf, np.inf),
    ).fun
    return best is not None and bool(best > -0.5)
