"""The natural strengths, which only solving reveals when the terms have no numeric methods."""

import numpy as np

from lasso_cvx.errors import LassoCvxError
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.custom.search import Search
from lasso_cvx.solving.custom.symbolic import Symbolic


def typical_lam(scaled: Scaled) -> float:
    """A scaled lam at which the penalty matters about as much as the loss."""
    symbolic = Symbolic(scaled)
    return symbolic.units.spread / symbolic.typical_penalty


def full_penalty(scaled: Scaled) -> float:
    """The penalty of the unpenalised fit; about the smallest, where that fit is not unique."""
    symbolic = Symbolic(scaled)
    search = Search(symbolic, False)
    free = search.best(0.0, None, 1e-6).fit
    # As lam falls to zero the fit tends to the unpenalised one with the least penalty, in the end linearly.
    lam = symbolic.units.spread / max(symbolic.typical_penalty, np.nan_to_num(free.penalty, posinf=0))
    near, nearer = (search.best(share * lam, None, 1e-6).fit.penalty for share in (2e-5, 1e-5))
    settled = free.penalty - nearer <= 3 * (nearer - near) + 1e-6 * abs(nearer)
    unique = scaled.design.shape[0] > scaled.design.shape[1] and nearer - near > 0.01 * abs(nearer)
    return free.penalty if settled or unique else 2 * nearer - near


def vanishing_lam(scaled: Scaled) -> float:
    """A scaled lam just above the least at which the penalty is zero; inf where there is none."""
    return limiting_lam(Symbolic(scaled))


def limiting_lam(symbolic: Symbolic) -> float:
    """The limit of the budget's multiplier as the budget falls to zero."""
    search, last = Search(symbolic, True), np.nan
    for share in (1e-3, 1e-4, 1e-5, 1e-6):
        try:
            lam = search.best(share * symbolic.typical_penalty, None, 1e-6).proposal.lam
        except LassoCvxError:
            break
        if lam * symbolic.typical_penalty <= 1e-7 * symbolic.units.spread:
            return 0.0
        if abs(lam - last) <= 2e-3 * lam:
            return (lam + abs(lam - last) / 9) * (1 + 1e-4)
        last = lam
    return np.inf
