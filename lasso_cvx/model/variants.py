"""The named variants. Each returns a `Problem`, and takes that class's other options."""

from typing import Any, TypedDict, Unpack

import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import as_floats, as_number
from lasso_cvx.model.labels import as_array, shared_index
from lasso_cvx.model.losses import Logistic
from lasso_cvx.model.penalties import Adaptive, Bridge, Garotte
from lasso_cvx.model.penalties.trend import Trend
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.statement import STRENGTHS


class Options(TypedDict, total=False):
    """What every variant takes beside its data. See `Problem`."""

    lam: float | None
    t: float | None
    s: float | None
    max_loss: float | None
    fit_intercept: bool
    standardize: bool
    sample_weight: Any
    frequency_weights: bool | None
    offset: Any
    row_data: Any
    penalty_weights: Any
    constraints: Any


def lasso(X: Any, y: Any, lam: float | None = None, **options: Any) -> Problem:
    """Minimise RSS / 2n + lam * sum|b_j|, so lam is scikit-learn's alpha. For options, see `Problem`."""
    return Problem(X, y, lam=lam, **options)


def constrained_lasso(X: Any, y: Any, t: float | None = None, **options: Any) -> Problem:
    """Minimise RSS / 2n subject to sum|b_j| <= t. Or pass `s`: t as a fraction of least squares' sum."""
    return Problem(X, y, t=t, **options)


def split_lasso(X: Any, y: Any, t: float | None = None, **options: Any) -> Problem:
    """The lasso in 2p non-negative variables, b = b⁺ - b⁻, with sum(b⁺ + b⁻) <= t. Or pass `s` or `lam`."""
    return Problem(X, y, t=t, split=True, **options)


def basis_pursuit(X: Any, y: Any, radius: float = 0.0, **options: Any) -> Problem:
    """Minimise sum|b_j| subject to |y - X b|_2 <= radius. By default there is no intercept.

    With sample weights, each squared residual counts as often as its weight.
    """
    problem = Problem(X, y, **{"fit_intercept": False} | options)
    if not getattr(problem.loss, "quadratic", False) or options.keys() & STRENGTHS:
        raise InputError(
            "the radius sets the strength, for squared loss. Use lc.Problem(..., max_loss=m) instead."
        )
    rows = problem.shape[0] if problem.sample_weight is None else problem.sample_weight.sum()
    return problem.at(max_loss=as_number(radius, "radius") ** 2 / (2 * rows))


def garotte(X: Any, y: Any, *, pilot: Any = "ols", **options: Unpack[Options]) -> Problem:
    """Breiman's garotte: b_j = c_j * pilot_j with c >= 0, and the penalty sum c_j.

    The pilot is "ols", "ridge" (on standardised columns, at the strength that GCV picks), coefficients
    in the units of X, or a fit. Pass `t`, `lam` or `s`.
    """
    return Problem(X, y, penalty=Garotte(pilot), **options)


def bridge(X: Any, y: Any, q: float, **options: Unpack[Options]) -> Problem:
    """Squared loss with the penalty sum|b_j|^q. Pass `lam`; for q >= 1, `t` or `s` will do too."""
    return Problem(X, y, penalty=Bridge(q), **options)


def logistic_lasso(X: Any, y: Any, lam: float | None = None, **options: Any) -> Problem:
    """Mean logistic loss + lam * sum|b_j|. y has two labels; the one that sorts last is positive.

    Ordered categories sort in their own order.
    """
    return Problem(X, y, loss=Logistic(), lam=lam, **options)


def adaptive_lasso(
    X: Any, y: Any, *, pilot: Any = "ols", gamma: float = 1.0, loss: Any = None, **options: Unpack[Options]
) -> Problem:
    """The lasso with the penalty sum|b_j| / |pilot_j|^gamma.

    A pilot named "ols" (the unpenalised fit of the same loss) or "ridge" is refitted on every fold or draw.
    """
    return Problem(X, y, loss=loss, penalty=Adaptive(pilot, gamma), **options)


def trend_filter(y: Any, order: int = 1, x: Any = None, lam: float | None = None, **options: Any) -> Problem:
    """Fit a piecewise polynomial to a series: minimise mean (y - b)^2 / 2 + lam * |D b|_1.

    X is the identity and there is no intercept, so `coef` holds the fitted values, in y's order.

    Parameters
    ----------
    order
        0 to 3, the degree of the pieces. D takes differences of order + 1, so 0 is the fused lasso.
    x
        Each value's place: distinct numbers in any order, by default 1, 2, ... D then takes the divided
        differences of Tibshirani (2014).
    options
        As for `Problem`. A `sample_weight` of 0 marks a missing value, which the fit interpolates.
    """
    shared_index(y=y, x=x)
    shape = as_array(y, "y").shape
    if not (len(shape) == 1 or shape[1:] == (1,)) or not shape[0]:
        raise InputError(f"y has shape {shape}. Pass one series of values.")
    if x is not None:
        x = as_floats(x, "x")
        if x.size != shape[0]:
            raise InputError(f"x has {x.size} values, but y has {shape[0]}. Pass a place for each value.")
    options.setdefault("fit_intercept", False)
    return Problem(sp.eye_array(shape[0], format="csc"), y, penalty=Trend(order, x), lam=lam, **options)
