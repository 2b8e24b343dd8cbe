"""The root finder's step: the next lam to try, in a search for the one whose penalty equals a budget."""

import numpy as np

from lasso_cvx.model.compiled import compiled

CLOSE = 2e-14  # a penalty this near the budget, relatively, meets it


@compiled
def next_lam(proposal: float, over: float, under: float, negligible: float) -> float:
    """A safeguarded step, from a `proposal` by Newton's method or the secant method, which may be NaN.

    `over` is the largest lam seen to overspend, or -1, and `under` the least that does not, or inf. Until
    both are known, lam moves by a bounded factor. It reaches 0 only from below `negligible`, so that the fit
    there has the least penalty.
    """
    if over < 0:
        if under <= negligible:
            return 0.0
        if not 0.1 * under < proposal < under:
            proposal = under * (0.03 if proposal < 0 else 0.2)
        return max(proposal, negligible)
    if under < np.inf:
        return proposal if over < proposal < under else 0.5 * (over + under)
    return (
        proposal
        if over < proposal < 10 * over or 0 == over < proposal < np.inf
        else max(10 * over, negligible)
    )
