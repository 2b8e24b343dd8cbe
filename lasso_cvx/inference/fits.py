"""The fits that have standard errors."""

from typing import Any

from lasso_cvx.errors import InputError
from lasso_cvx.selection import RelaxedFit, Selection
from lasso_cvx.solving.solution import Solution


def solution_of(fit: Solution | Selection) -> Any:
    """A `Solution`, or the `RelaxedFit` of a selection."""
    if isinstance(fit, RelaxedFit):
        raise InputError(
            "a relaxed fit has standard errors only by a bootstrap that chooses it again in each draw. Pass "
            "the result of lc.select itself, or else the fit's .penalised."
        )
    if not isinstance(fit, Solution | Selection):
        raise InputError(
            f"expected a fit, not a {type(fit).__name__}. Pass the result of lc.solve or lc.select."
        )
    return fit.solution if isinstance(fit, Selection) else fit
