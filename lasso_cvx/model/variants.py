"""The named variants. Each returns a `Problem`, and takes that class's other options."""

from typing import Any, TypedDict, Unpack

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import as_number
from lasso_cvx.model.losses import Logistic
from lasso_cvx.model.penalties import Adaptive, Bridge, Garotte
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
