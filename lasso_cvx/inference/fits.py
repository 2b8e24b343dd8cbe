"""The fits that have standard errors."""

from lasso_cvx.errors import InputError
from lasso_cvx.selection import Selection
from lasso_cvx.solving.solution import Solution


def solution_of(fit: Solution | Selection) -> Solution:
    if not isinstance(fit, Solution | Selection):
        raise InputError(
            f"expected a fit, not a {type(fit).__name__}. Pass the result of lc.solve or lc.select."
        )
    return fit.solution if isinstance(fit, Selection) else fit
