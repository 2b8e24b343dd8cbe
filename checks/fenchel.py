"""A checker of any combination of built-in terms that shares no code with the library.

Loss, penalty and constraints are each some f_k(K_k beta), where beta is the intercept and the coefficients.
For any z with sum_k K_k'z_k = 0, Fenchel's inequality puts every feasible objective above

    -sum_k f_k*(z_k),        less lam * t for a budget, whatever lam >= 0 multiplies the penalty.

The equation must hold to a hundredth of a float's rounding. That and the conjugates' domains are verified
here, so a bad z, from a hint or from checks/fenchel_search.py, can only weaken the bound.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq

from checks import textbook
from checks.fenchel_search import dual_points
from checks.fenchel_terms import Hinge, Huber, Logistic, Norms, Poisson, Power
from checks.precision import extended

ROUNDING = 2e-18  # of a sum in extended precision, relative to the sizes summed


class Report(NamedTuple):
    """`size` is max(objective, 1e-6 * null). The gap is below zero only by rounding, or if infeasible."""

    objective: float
    penalty: float
    gap: float
    size: float
    infeasibility: float  # the worst excess over a constraint or the budget, relative to the sizes compared

    @property
    def error(self):
        return float(np.maximum(abs(self.gap) / self.size, self.infeasibility))


class Model:
    """A problem without its strength.

    `loss` is "squared", "huber" (with `delta`), "quantile" (with `tau`), "logistic" or "poisson". With c the
    penalty weights, and a = b, or sd(x) * b if standardised, the penalty is

        l1 * c'|a| + power * c'|a|^q + sum over `groups` of sqrt(size) * |c * a|_2 + |D (c * a)|_1.

    An infinite weight holds b_j at zero. `bounds` is (lower, upper), and `linear` is (A, lower, upper).
    """

    def __init__(
        self, X, y, *, loss="squared", delta=1.0, tau=0.5, l1=1, power=0, q=2, groups=None, D=None,
        bounds=(-np.inf, np.inf), linear=None, penalty_weights=None, **options,
    ):  # fmt: skip
        X = X.toarray() if sp.issparse(X) else np.asarray(X, dtype=float)
        data = textbook.Model(X, y, **options)  # its `cost` is sd(x) if standardised, and otherwise 1
        self.kind, self.delta, self.tau = loss, delta, extended(tau)
        self.w, self.centre, self.intercept = data.w, data.centre, int(data.fit_intercept)
        self.linked = loss in ("logistic", "poisson")
        self.shift, self.unit = (0, 1) if self.linked else (data.mean_y, data.spread_y)  # of the predictions
        self.spread = np.append(np.ones(self.intercept), data.spread)
        self.y = data.y - self.shift
        self.loss = self._loss(np.column_stack([np.ones((len(self.y), self.intercept)), data.X]), self.y)
        null = self.loss.value(0 * self.y + self.best_shift(0 * self.y))
        self.floor = max(1e-6 * null, 1e-20 * self.unit ** (1 if loss == "quantile" else 2))

        c = extended(np.ones(X.shape[1]) if penalty_weights is None else penalty_weights)
        self.pick = pick = extended(np.eye(len(self.spread)))[self.intercept :]  # b = pick @ beta
        excluded = np.isinf(c)
        self.constraints = {"excluded": Hinge(pick[excluded], 0, -np.inf, np.inf)}
        self.constraints |= _between("bounds", pick, *bounds)
        if linear is not None:
            self.constraints |= _between("linear", self._of_beta(linear[0]), *linear[1:])

        c[excluded] = 0
        on, standard = c > 0, data.cost[:, None] * pick
        weighted = c[:, None] * standard
        if D is not None:  # a difference with a freed column is left out
            D = D * ~((D.sum(1) == 0) & (D[:, (c == 0) & ~excluded] != 0).any(1))[:, None]
        self.absolute = {} if D is None else {"D": self._of_beta(D * (c * data.cost))}
        self.absolute |= {"l1": l1 * weighted[on]} if l1 else {}
        self.curved = {"power": (Power, standard[on], power * c[on], q)} if power else {}
        if groups is not None:
            _, labels, counts = np.unique(groups, return_inverse=True, return_counts=True)
            matrix = np.sqrt(extended(counts))[labels, None] * weighted
            self.curved["groups"] = Norms, matrix[on], extended(1), labels[on]

    def _of_beta(self, matrix):
        return np.pad(extended(np.atleast_2d(matrix)), ((0, 0), (self.intercept, 0)))

    def _loss(self, design, y):
        if self.linked:
            return (Logistic if self.kind == "logistic" else Poisson)(design, y, self.w)
        if self.kind == "quantile":
            return Hinge(design, y, -self.tau * self.w, (1 - self.tau) * self.w)
        return Huber(design, y, self.w, {"squared": np.inf, "huber": self.delta}[self.kind])

    def nudged(self, dX, dy):
        """The same penalty and constraints on the data X + dX and y + dy, less the rows of weight zero."""
        other = copy(self)
        other.y = self.y + dy
        other.loss = self._loss(self.loss.matrix + self._of_beta(dX), other.y)
        return other

    def best_shift(self, eta):
        """What is best added to these predictions by the intercept; 0 if there is none."""
        if not self.intercept:
            return 0
        span = float(np.abs(eta).max() + (100 if self.linked else np.abs(self.y).max() + self.unit))

        def slope(shift):
            return float(np.clip(self.loss.slopes(eta + shift, 0)[0].sum(), -1e300, 1e300))

        return brentq(slope, -span, span, xtol=1e-17 * float(self.unit), maxiter=500)

    def beta(self, coef, intercept):
        """The answer as the terms read it: its intercept is that of centred data."""
        b = extended(coef)
        assert np.isfinite(b).all() and np.isfinite(intercept), "the answer is not finite"
        assert self.intercept or intercept == 0, "the problem has no intercept"
        return np.append([extended(intercept) - self.shift + self.centre @ b][: self.intercept], b)

    def penalties(self, lam):
        """The terms of lam * penalty. An infinite lam holds the penalty at zero."""
        if lam == 0:
            return {}
        terms = {name: Hinge(matrix, 0, -lam, lam) for name, matrix in self.absolute.items()}
        for name, (kind, matrix, weight, shape) in self.curved.items():
            terms[name] = kind(matrix, lam * weight, shape) if lam < np.inf else Hinge(matrix, 0, -lam, lam)
        return terms

    def terms(self, lam):
        return {"loss": self.loss} | self.constraints | self.penalties(lam)

    def check(self, coef, intercept=0.0, *, lam=None, t=None, multiplier=0.0, hint=None):
        """Measure an answer at `lam` or at the budget `t`.

        Neither the budget's `multiplier` nor the `hint`, a z for some of the terms by name, is trusted.
        """
        assert (lam is None) != (t is None), "pass one of lam and t"
        beta = self.beta(coef, intercept)
        penalty = sum(term.value(term.matrix @ beta) for term in self.penalties(1).values())
        objective = self.loss.value(self.loss.matrix @ beta) + (lam or 0) * penalty
        hard = self.constraints | (self.penalties(np.inf) if t == 0 else {})
        broken = [term.violation(term.matrix @ beta) / self.sizes(term, beta) for term in hard.values()]
        infeasibility = np.concatenate([[0, (penalty - t) / t if t else 0], *broken]).max()

        size, bound = max(objective, self.floor), 0  # no loss or penalty is below zero
        for strength in strengths(lam, t, multiplier):
            terms, spent = self.terms(strength), extended(strength) * t if t else 0
            points = dual_points(self, terms, beta, size, hint or {})
            while objective - bound > 1e-11 * size and (z := next(points, None)) is not None:
                bound = np.fmax(bound, self.bound(terms, z, beta) - spent)
        return Report(*map(float, (objective, penalty, objective - bound, size, infeasibility)))

    def sizes(self, term, beta):
        """The size of each entry of K beta: what it sums, plus its least column's share of a full fit."""
        entries = np.abs(term.matrix)
        least = np.where(entries > 0, entries * self.unit / self.spread, np.inf).min(1)
        return entries @ np.abs(beta) + np.where(np.isinf(least), 1, least)

    def imbalance(self, terms, z):
        """sum_k K_k'z_k, and how much of it rounding explains.

        That is below zero if the multipliers are so large that the loss's part could be lost among them.
        """
        pull = self.spread * np.sqrt(z["loss"] ** 2 @ (1 / self.w))
        others = sum(np.abs(z[name]) @ np.abs(term.matrix) for name, term in terms.items() if name != "loss")
        total = sum(z[name] @ term.matrix for name, term in terms.items())
        return total, np.where(others <= 1e4 * pull.max(), ROUNDING * (pull + others), -1)

    def bound(self, terms, z, beta):
        """The dual objective, less the imbalance's worth at the answer; -inf if z is not a dual point."""
        total, rounding = self.imbalance(terms, z)
        inside = all(((term.low <= z[name]) & (z[name] <= term.high)).all() for name, term in terms.items())
        if not inside or not (np.abs(total) <= rounding).all():
            return -np.inf
        shrink = min(term.reach(z[name]) for name, term in terms.items())  # every domain holds zero
        conjugate = sum(term.conjugate(shrink * z[name]) for name, term in terms.items())
        return -conjugate - np.abs(total) @ np.abs(beta)


def strengths(lam, t, multiplier):
    """The lams at which to look for a bound."""
    if t is None:
        return [lam]
    return [np.inf] if t == 0 else [multiplier, 0] if 0 < multiplier < np.inf else [0]


def _between(name, matrix, lower, upper):
    """lower <= matrix @ beta <= upper, as a term for each side that bounds anything."""
    terms = {}
    for side, knot, slope in (("lower", lower, -np.inf), ("upper", upper, np.inf)):
        finite = np.isfinite(np.zeros(len(matrix)) + knot)
        if finite.any():
            slopes = np.sort([np.where(finite, slope, 0), 0 * finite], axis=0)
            terms[f"{name} {side}"] = Hinge(matrix, np.where(finite, knot, 0), *slopes)
    return terms
