"""The natural strengths, which only solving reveals when the terms have no numeric methods."""

import numpy as np

from lasso_cvx.errors import LassoCvxError
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.conic.search import Search
from lasso_cvx.solving.conic.symbolic import Symbolic


def typical_lam(scaled: Scaled) -> float:
    """A scaled lam at which the penalty matters about as much as the loss."""
    symbolic = Symbolic(scaled)
    return symbolic.units.spread / symbolic.typical_penalty


def full_penalty(scaled: Scaled) -> float:
    """The penalty of the unpenalised fit; about the smallest, where that fit is not unique."""
    symbolic = Symbolic(scaled)
    search = Search(symbolic, False)
    free = search.best(0.0, None, 1e-6).fit
    scaled.require_unreached(free.x, free.x0)
    # As lam falls to zero the fit tends to the unpenalised one with the least penalty, in the end linearly.
    spread = symbolic.units.spread
    lam = 1e-5 * spread / symbolic.typical_penalty
    for _ in range(12):
        nearer = search.best(lam, None, 1e-6).fit
        if nearer.loss - free.loss <= 1e-10 * spread:
            step = nearer.penalty - search.best(2 * lam, None, 1e-6).fit.penalty
            settled = free.penalty - nearer.penalty <= 3 * step + 1e-6 * abs(nearer.penalty)
            return free.penalty if settled else nearer.penalty + step
        lam = min(lam / 10, 1e-5 * spread / max(nearer.penalty, symbolic.typical_penalty))
    return free.penalty


def scaled_lam_max(scaled: Scaled) -> float:
    """A scaled lam just above the least at which the penalty is zero; inf where there is none."""
    return limiting_lam(Symbolic(scaled))


def limiting_lam(symbolic: Symbolic) -> float:
    """The limit of the budget's multiplier as the budget falls to zero."""
    search, last, rate = Search(symbolic, True), np.nan, np.nan
    for share in 10.0 ** -np.arange(3, 15):
        try:
            best = search.best(share * symbolic.typical_penalty, None, 1e-6)
        except LassoCvxError:
            break
        symbolic.scaled.require_unreached(best.fit.x, best.fit.x0)
        lam = best.proposal.lam
        if lam * symbolic.typical_penalty <= 1e-7 * symbolic.units.spread:
            return 0.0
        if abs(lam - last) <= 2e-3 * lam:
            return (lam + abs(lam - last) / 9) * (1 + 1e-4)
        if abs(lam / last - rate) <= 1e-5:  # it grows as a power, so the penalty has no corner
            break
        last, rate = lam, lam / last
    return np.inf
