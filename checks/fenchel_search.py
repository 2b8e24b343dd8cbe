"""Looks for the dual points that checks/fenchel.py verifies. No proof rests on anything here."""

import numpy as np

from checks.fenchel_terms import Term

BLUR = 1e-9  # an entry this near a corner, relative to its size, may take any of the corner's slopes


def dual_points(model, terms, beta, size, hint):
    """The answer's subgradients, or the hint, balanced in ever bolder ways."""
    for share, loose, curved in ((1e-13, 0, 0), (1e-13, 1, 1), (1e-13, 0, 1), (1e-10, 0, 0)):
        ease = {}
        for name, term in terms.items():
            free = term.ease(term.matrix @ beta, BLUR * model.sizes(term, beta), share * size)
            ease[name] = np.minimum(free, term.high - term.low)
        yield _balanced(model, terms, _start(model, terms, beta, hint, loose), ease, curved)


def _start(model, terms, beta, hint, loose):
    """With `loose`, a coefficient that hardly moves the fit counts as zero."""
    z, slopes = {}, {}
    for name, term in terms.items():
        own = np.abs(term.matrix) @ np.abs(beta) + (name == "loss") * model.unit
        blur = BLUR * (model.sizes(term, beta) if loose else own)
        slopes[name] = term.slopes(term.matrix @ beta, blur)
        usable = name in hint and np.shape(hint[name]) == term.low.shape and np.isfinite(hint[name]).all()
        z[name] = np.clip(hint[name], term.low, term.high) if usable else np.clip(0, *slopes[name])
    # Terms with a row for each coefficient take up what they can at no cost.
    rest = model.imbalance(terms, z)[0]
    for name in ("excluded", "bounds lower", "bounds upper", "l1", "power", "groups"):
        if name in terms and name not in hint:
            matrix = terms[name].matrix
            moved = np.clip(z[name] - matrix @ rest / (matrix**2).sum(1), *slopes[name])
            rest, z[name] = rest + (moved - z[name]) @ matrix, moved
    return z


def _balanced(model, terms, z, ease, curved):
    """The least move, in units of ease, to sum_k K_k'z_k = 0. An entry that meets its limit stays there.

    A group's ball is such a limit if `curved`. Otherwise it is left to the final shrinking of z.
    """
    ends = np.cumsum([len(part) for part in z.values()])
    matrix = np.concatenate([term.matrix for term in terms.values()])
    point, ease, inverse = np.concatenate(list(z.values())), np.concatenate(list(ease.values())), None
    for _ in range(30):
        total, rounding = model.imbalance(terms, z)
        if (np.abs(total) <= rounding).all():
            break
        if inverse is None:
            moving = ease > 0
            A = matrix[moving] * ease[moving, None]
            length = np.sqrt((A * A).sum(0))
            length[length == 0] = 1
            inverse = np.linalg.pinv((A / length).T.astype(float), rcond=1e-14)
        wanted = point.copy()
        wanted[moving] -= ease[moving] * (inverse @ (total / length))
        parts = zip(terms.items(), np.split(wanted, ends))
        z = {name: term.clip(part) if curved else Term.clip(term, part) for (name, term), part in parts}
        point = np.concatenate(list(z.values()))
        if (point != wanted).any():
            ease, inverse = ease * (point == wanted), None
    return z
