"""How far an answer is from the optimum."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import scipy.linalg as la

from lasso_cvx.model.arrays import Indices, Mask
from lasso_cvx.optimality.dual import kkt_violation
from lasso_cvx.solving.solution import Solution
from lasso_cvx.verification.subject import Subject

_MAX_ENTRIES = 5_000_000  # of the tied columns whose row space is taken


class Distance(NamedTuple):
    """The fields of a certificate that need the optimum."""

    suboptimality: float
    distance: float
    distance_in: Literal["coefficients", "fitted values"]
    false_nonzeros: Indices
    missing_nonzeros: Indices


def distance_to(subject: Subject, optimum: Solution) -> Distance:
    """Where there are several optima, only what all of them share is held against the answer."""
    scaled = subject.scaled
    best = optimum.coef / scaled.factor
    error, shift = subject.candidate.coef - optimum.coef, subject.intercept - optimum.intercept
    excess = subject.certificate.objective - optimum.objective
    # Our own answer to users' terms is not refined, so it has dust of its own.
    present = best != 0 if scaled.numeric else np.abs(best) > 1e-6 * np.abs(best).max()
    false = subject.support & ~present
    missing = present & ~subject.support & (np.abs(subject.x) <= 1e-3 * np.abs(best))
    if subject.budget and 0 < optimum.lam < np.inf and optimum.t > 0:  # the same optima, with no search
        optimum = replace(optimum, problem=optimum.problem.at(lam=optimum.lam))
    if optimum.unique:
        length = float(la.norm(error, check_finite=False))
        return Distance(excess, length, "coefficients", np.flatnonzero(false), np.flatnonzero(missing))
    fits = (
        scaled.design.times(subject.x - best) * scaled.response.scale + error @ scaled.columns.centre + shift
    )
    settled = _settled(subject, optimum) if optimum.unique is False else True
    wrong = np.flatnonzero(false & settled), np.flatnonzero(missing & settled)
    return Distance(excess, float(np.sqrt(scaled.w @ fits**2)), "fitted values", *wrong)


def _settled(subject: Subject, optimum: Solution) -> Mask:
    """Coefficients that all optima share: those held at zero, and those that no tied column can replace."""
    scaled = subject.scaled
    if not subject.smooth:
        return np.zeros(len(subject.x), bool)
    correlation, lam = optimum.certificate.gradient * scaled.factor / scaled.unit, optimum.lam / scaled.unit
    settled = (kkt_violation(scaled.regulariser, correlation[None], np.array([lam]))[0] < -1e-9) & (
        optimum.coef == 0
    )
    tied = np.flatnonzero(~settled)
    if 0 < len(tied) * len(scaled.y) <= _MAX_ENTRIES and scaled.data_fit.kink is None:
        row_space = la.orth(scaled.design.take(tied).dense().T, rcond=1e-10)
        settled[tied] = (row_space**2).sum(1) > 1 - 1e-9
    return settled
