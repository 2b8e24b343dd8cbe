"""The public `standard_errors`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.inference.fits import solution_of
from lasso_cvx.inference.resampling import bootstrap
from lasso_cvx.inference.ridge_formula import ridge_covariance
from lasso_cvx.reference.baselines import coefficient_table
from lasso_cvx.selection import Selection
from lasso_cvx.solving.solution import Solution

if TYPE_CHECKING:
    import pandas as pd


def standard_errors(
    fit: Solution | Selection, method: str = "bootstrap", *, sigma: float | None = None, **options: Any
) -> pd.DataFrame:
    """A row for each column of X, in its units: `coef`, `se` and `z`.

    They describe how the penalised estimate varies, not its bias, so z is no test of significance.

    Parameters
    ----------
    method
        "bootstrap" adds `frequency`, the share of draws that select the column. "ridge" is the 1996 paper's
        formula, for squared loss; it gives a zero coefficient an error of 0.
    sigma
        The noise's standard deviation, for "ridge". By default it is estimated.
    options
        Those of `lasso_cvx.inference.bootstrap`, which returns the draws themselves: `draws`, `seed`,
        `resample`, `reselect`, `n_jobs`, `progress`.
    """
    solution = solution_of(fit)
    if method not in ("bootstrap", "ridge"):
        raise InputError(f'the method is {method!r}. Pass "bootstrap" or "ridge".')
    if method == "bootstrap":
        options |= (
            {} if sigma is None else {"sigma": sigma}
        )  # for a criterion that chooses the strength again
        return bootstrap(fit, **options).to_frame()
    if unused := options.keys() - {"draws", "seed", "n_jobs", "progress"}:
        raise InputError(f'the ridge formula takes no {", ".join(sorted(unused))}. Use "bootstrap".')
    columns, covariance = ridge_covariance(fit, sigma)
    se = np.zeros(len(solution.coef))
    se[columns] = np.sqrt(np.maximum(covariance.diagonal(), 0))
    return coefficient_table(solution.problem, solution.coef, se)
