"""Whether a loss that can fall for ever, such as the logistic on separable classes, has a minimum."""

import numpy as np
import scipy
import scipy.linalg as la
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Mask, Vector
from lasso_cvx.model.design import Design
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled

FLAT = 1e-7  # of the curvature at zero; a fit that is converging to infinity has lost more than this


def require_minimum(scaled: Scaled, eta: Vector, penalised: bool) -> None:
    """Refuse a problem whose unpenalised directions lower the loss without end.

    `eta` is a converged fit. `penalised` says whether a positive lam or a budget holds the penalty down.
    """
    if scaled.data_fit.coercive or scaled.data_fit.kink is not None:  # straight pieces reach their least
        return
    if penalised and scaled.origin is not None and scaled.penalises_all:
        return  # intercepts alone have a minimum, however flat the loss is along them
    regulariser = scaled.regulariser.held_at_zero() if penalised else scaled.regulariser
    remedy = "Give those columns a positive penalty weight" if penalised else "Pass lam > 0 or a budget t"
    if not scaled.data_fit.separable:
        if _has_run_off(scaled, regulariser, eta):
            raise InputError(
                f"unpenalised columns lower the loss without end, so no finite solution exists. {remedy}."
            )
        return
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
        raise InputError(f"{cause} by unpenalised columns, so no finite solution exists. {remedy}.")


def _has_run_off(scaled: Scaled, regulariser: Regulariser, eta: Vector) -> bool:
    """Whether a joint loss has lost its curvature, along free columns in which it had some at the start."""
    lower, upper = regulariser.bounds
    free = np.flatnonzero(np.isinf(lower) & np.isinf(upper) & ~scaled.columns.dead)
    if not len(free):
        return False
    directions = scaled.design.take(free).dense().T
    if regulariser.linear is not None:
        directions = (
            la.null_space(regulariser.linear.matrix[regulariser.linear.hard][:, free].toarray()).T
            @ directions
        )

    def hessian(point: Vector, along: Vector) -> Vector:
        return (along * scaled.w) @ scaled.data_fit.hessian(point)(along).T  # type: ignore[operator]

    curvatures, axes = np.linalg.eigh(hessian(np.zeros_like(eta), directions))
    curved = curvatures > 1e-9
    if not curved.any():
        return False
    whitened = (axes[:, curved] / np.sqrt(curvatures[curved])).T @ directions
    return bool(np.linalg.eigvalsh(hessian(eta, whitened))[0] < FLAT)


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
