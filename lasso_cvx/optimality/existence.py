"""Whether a loss that can fall for ever, such as the logistic on separable classes, has a minimum."""

import numpy as np
import scipy
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Mask, Vector
from lasso_cvx.model.design import Design
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled


def require_minimum(scaled: Scaled, eta: Vector, penalised: bool) -> None:
    """Refuse a problem whose unpenalised directions lower the loss without end.

    `eta` is a converged fit. `penalised` says whether a positive lam or a budget holds the penalty down.
    """
    if scaled.data_fit.coercive:
        return
    regulariser = scaled.regulariser.held_at_zero() if penalised else scaled.regulariser
    low, high = scaled.data_fit.slope_range
    escape = (
        np.zeros_like(scaled.y) + (high == 0) - (low == 0)
    )  # the way in which each row's loss falls for ever
    lower, upper = regulariser.bounds
    free = np.flatnonzero(np.isinf(lower) | np.isinf(upper))
    negligible = (escape != 0) & (np.abs(scaled.data_fit.derivative(eta)) < 1e-7)
    if not (len(free) and negligible.any()):
        return
    separated = (
        regulariser.box is None and regulariser.linear is None and escape.all() and (escape * eta > 0).all()
    )
    if separated or _escapes(scaled, regulariser.take(free), scaled.design.take(free), escape, negligible):
        cause = (
            "the classes are separable"
            if scaled.loss.binary or escape.all()
            else "the zeros of y are separable"
        )
        remedy = "Give those columns a positive penalty weight" if penalised else "Pass lam > 0 or a budget t"
        raise InputError(f"{cause} by unpenalised columns, so no finite solution exists. {remedy}.")


def _escapes(
    scaled: Scaled, regulariser: Regulariser, design: Design, escape: Vector, negligible: Mask
) -> bool:
    # An escape leaves the rows whose slopes are not negligible unchanged, so there is none if they fix every
    # column.
    kept = scaled.w * ~negligible
    if np.count_nonzero(kept) > design.shape[1]:
        gram = design.gram(kept)
        if scaled.intercept:
            means = design.transposed(kept)
            gram -= np.outer(means, means) / kept.sum()
        if np.linalg.eigvalsh(gram)[0] > 1e-8:
            return False

    def cone(side: Vector) -> Vector:
        return np.where(np.isinf(side), side, 0)

    # Maximise the total movement of the rows, each by at most 1 and only in the way that its loss falls.
    Z = design.matrix / design.scale if design.sparse and scaled.intercept else design.dense()
    Z = sp.hstack([sp.csr_array(Z), np.full((len(escape), 1), float(scaled.intercept))], format="csr")
    constraints = [scipy.optimize.LinearConstraint(Z, np.minimum(escape, 0), np.maximum(escape, 0))]
    if regulariser.linear is not None:
        hard = regulariser.linear.hard
        A = sp.hstack([regulariser.linear.matrix[hard], sp.csr_array((hard.sum(), 1))])
        constraints.append(
            scipy.optimize.LinearConstraint(
                A, cone(regulariser.linear.lower[hard]), cone(regulariser.linear.upper[hard])
            )
        )
    bounds = scipy.optimize.Bounds(
        np.append(cone(regulariser.bounds[0]), -np.inf), np.append(cone(regulariser.bounds[1]), np.inf)
    )
    best = scipy.optimize.milp(-(escape @ Z), constraints=constraints, bounds=bounds).fun
    return best is not None and best < -0.5
