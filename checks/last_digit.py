"""Finds data within one unit in the last place of the user's for which an answer is optimal.

The library's proof is for such data: columns that differ only by rounding count as dependent, and the
intercept is a float. Only X and y move. The penalty keeps the standard deviations of the data as given.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from checks import fenchel
from checks.fenchel_search import dual_points
from checks.fenchel_terms import Hinge
from checks.precision import extended


class Exhibit(NamedTuple):
    """The `report` is of the unchanged checker on X + dX and y + dy, less the rows of weight zero."""

    report: fenchel.Report
    dX: np.ndarray
    dy: np.ndarray


def _digits(model, X, y, weights):
    """One unit in the last place of each entry of [X y], in the rows that count."""
    data = np.column_stack([X.toarray() if sp.issparse(X) else X, y]).astype(float)
    data = data if weights is None else data[np.asarray(weights) > 0]
    digit = np.spacing(np.abs(data)) * (data != 0)
    digit[:, -1] *= not model.linked  # labels and counts are exact
    return digit


def with_rows_fitted(model, case, coef, intercept):
    """The model on data whose last digits are moved towards the answer, in the rows that it all but fits."""
    digit, beta = (
        _digits(model, case.X, case.y, case.options.get("sample_weight")),
        model.beta(coef, intercept),
    )
    lever, residuals = np.append(beta[model.intercept :], -1), model.y - model.loss.matrix @ beta
    wanted = residuals * (np.abs(residuals) <= 4 * digit @ np.abs(lever))  # each moves as far as it may
    move = np.clip(_along_rows(extended(0 * digit), digit, lever, wanted), -digit, digit)
    return model.nudged(move[:, :-1], move[:, -1])


def explain(X, y, coef, intercept=0.0, *, lam=None, t=None, multiplier=0.0, hint=None, **options):
    """The best `Exhibit` found. The options are those of `fenchel.Model`."""
    model = fenchel.Model(X, y, **options)
    digit = _digits(model, X, y, options.get("sample_weight"))
    beta, hint, found = model.beta(coef, intercept), hint or {}, []
    given = {"lam": lam, "t": t, "multiplier": multiplier}

    def verify(move, z):
        dX, dy = np.split(np.clip(move, -digit, digit), [-1], axis=1)
        report = model.nudged(dX, dy[:, 0]).check(coef, intercept, **given, hint=z)
        found.append(Exhibit(report, dX.astype(float), dy[:, 0].astype(float)))

    lever = np.append(beta[model.intercept :], -1)  # move @ lever is added to prediction less response
    wanted = _wanted(model, beta, digit @ np.abs(lever))
    settled = _along_rows(extended(0 * digit), digit, lever, wanted)
    verify(settled, hint)
    # A further term takes up as much of each column's imbalance as that column's last digits can.
    slopes = hint.get("loss", model.loss.slopes(model.loss.matrix @ beta, 0)[0])
    room = 0.9 * np.abs(slopes) @ digit[:, :-1]
    for strength in fenchel.strengths(**given):
        terms = model.terms(strength) | {"digits": Hinge(model.pick, lever[:-1], -room, room)}
        for z in dual_points(model, terms, beta, found[0].report.size, hint):
            if found[-1].report.error <= 1e-10:
                return found[-1]
            move = settled.copy()
            for _ in range(20):
                move = _along_rows(move, digit, lever, wanted)
                move[:, :-1] = _along_rows(move.T[:-1], digit.T[:-1], z["loss"], z["digits"]).T
            verify(move, z)
    return min(found, key=lambda exhibit: exhibit.report.error)


def _wanted(model, beta, room):
    """How to move the predictions so as to undo the rounding of the intercept, and of exact fits."""
    eta = model.loss.matrix @ beta
    shift = model.best_shift(eta)
    shift *= abs(shift) <= room.max()
    exact = (np.abs(model.y - eta) <= room) & (not model.linked)
    return np.where(exact, model.y - eta, shift)


def _along_rows(move, digit, lever, wanted):
    """`move`, with each row pushed towards the ends of its entries' ranges until move @ lever is `wanted`."""
    short = wanted - move @ lever
    room = (np.sign(short[:, None] * lever) * digit - move) * (lever != 0)
    most = room @ lever
    return move + room * np.clip(short / (most + (most == 0)), 0, 1)[:, None]
