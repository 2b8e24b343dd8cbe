"""A checker of the six forms that shares no code with the library.

It minimises nothing. From the user's own arrays, in extended precision, it computes the objective, the KKT
residuals and a duality gap of

    mean_i loss(y_i, b0 + x_i'b) + lam * sum_j c_j |b_j|^q,     or the loss subject to that sum <= t.

c_j is the penalty weight, times sd(x_j)^q if standardised. The garotte has c_j = weight / |pilot_j|, and
b_j keeps the sign of its pilot.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from checks.precision import extended, product, sum_by


class Report(NamedTuple):
    """`relative_gap` is gap / max(objective, 1e-6 * null). Both gaps are NaN for q < 1."""

    objective: float
    penalty: float
    null: float
    gap: float
    relative_gap: float
    residuals: np.ndarray  # of stationarity, relative to sd(x_j) * sd(y)
    kkt: float  # the worst of those, the intercept's, slackness and infeasibility
    infeasibility: float
    lam: float  # as given, or the multiplier that the budget was checked with

    def exact(self, gap=1e-10, kkt=1e-9):
        return abs(self.relative_gap) <= gap and self.kkt <= kkt


class Model:
    """A problem without its strength. `loss` is "squared" or "logistic" (y in {0, 1}).

    `pilot` is None, or the garotte's: "ols" or coefficients.
    """

    def __init__(
        self,
        X,
        y,
        *,
        loss="squared",
        q=1,
        pilot=None,
        fit_intercept=True,
        standardize=False,
        sample_weight=None,
        penalty_weights=None,
    ):
        self.logistic, self.q, self.fit_intercept = (
            {"squared": False, "logistic": True}[loss],
            q,
            fit_intercept,
        )
        y = extended(np.asarray(y, dtype=float).ravel())
        w = extended(np.ones(len(y)) if sample_weight is None else sample_weight)
        X = sp.csr_array(X).astype(float) if sp.issparse(X) else extended(np.asarray(X, dtype=float))
        X, self.y, self.w = X[w > 0], y[w > 0], w[w > 0] / w.sum()
        sd = self._centre(X)
        self.mean_y = (
            self.y[0] + self.w @ (self.y - self.y[0]) if fit_intercept else extended(self.logistic / 2)
        )
        self.spread_y = np.sqrt(self.w @ (self.y - self.mean_y) ** 2) or abs(self.mean_y) or extended(1)
        self.null = self._dual(self.y - self.mean_y)  # the null model has no duality gap

        p = X.shape[1]
        self.cost = extended(np.ones(p) if penalty_weights is None else penalty_weights)
        self.sign = np.zeros(p)
        if pilot is not None:
            self.pilot = self.least_squares() if isinstance(pilot, str) else np.asarray(pilot, dtype=float)
            self.sign = np.sign(self.pilot)
            self.cost = np.where(self.sign != 0, self.cost / np.abs(self.pilot + (self.sign == 0)), np.inf)
        elif standardize:
            self.cost *= np.where(sd > 0, sd, 1) ** q
        self.allowed = np.isfinite(self.cost)
        self.cost[~self.allowed] = 0
        self.penalised = self.cost > 0

    def _centre(self, X):
        """Centre dense columns now, and sparse ones as they are used. Return the standard deviations."""
        if sp.issparse(X):
            mean, entries = product(X.T, self.w), X.tocoo()
            squares = sum_by(self.w[entries.row] * entries.data * entries.data, entries.col, X.shape[1])
            varies = (X.max(0) - X.min(0)).toarray().ravel() > 0
            variance = np.maximum(squares - mean**2, 0) * varies
        else:
            mean = X[0] + self.w @ (X - X[0])  # exact for a constant column
            variance = self.w @ (X - mean) ** 2
        self.centre = mean * self.fit_intercept
        self.X, self.offset = (X, self.centre) if sp.issparse(X) else (X - self.centre, 0 * mean)
        spread = np.sqrt(variance + (mean - self.centre) ** 2)
        self.live, self.spread = spread > 0, np.where(spread > 0, spread, 1)
        return np.sqrt(variance)

    def _columns(self, chosen):
        """These columns, dense and of unit size, after a column of ones if there is an intercept."""
        chosen = np.flatnonzero(chosen & self.live)
        block = self.X[:, chosen].toarray() if sp.issparse(self.X) else self.X[:, chosen]
        block = (block - self.offset[chosen]) / self.spread[chosen]
        return np.column_stack([np.ones((len(block), int(self.fit_intercept))), block])

    def _pull(self, u):
        return (product(self.X.T, self.w * u) - self.offset * (self.w @ u)) * self.live

    def _press(self, pull):
        """How hard each coefficient is pulled in a direction that it may take."""
        return np.where(self.sign == 0, np.abs(pull), np.maximum(self.sign * pull, 0)) * self.allowed

    def least_squares(self):
        """Least squares on the columns that are not excluded; the shortest in standard units."""
        chosen, root = np.isfinite(self.cost) & self.live, np.sqrt(self.w)
        A, target = self._columns(chosen) * root[:, None], (self.y - self.mean_y) * root
        inverse, x = np.linalg.pinv(A.astype(float), rcond=1e-13), extended(np.zeros(A.shape[1]))
        for _ in range(3):
            x += inverse @ (target - A @ x)
        coef = np.zeros(len(chosen))
        coef[chosen] = (x[int(self.fit_intercept) :] / self.spread[chosen]).astype(float)
        return coef

    def penalty(self, coef):
        return float(self.cost @ np.abs(extended(coef)) ** self.q)

    def lam_max(self):
        """Exact for q = 1 with no free column. Otherwise a lam that shrinks the fit, in the right units."""
        press = self._press(self._pull(self.y - self.mean_y))
        pulled = self.penalised & (press > 0)
        alone = (press / self.spread**2)[pulled]
        return float((press[pulled] / self.cost[pulled] / alone ** (self.q - 1)).max(initial=0))

    def check(self, coef, intercept=0.0, *, lam=None, t=None, multiplier=None):
        """Measure an answer at `lam` or at the budget `t`, whose multiplier is estimated unless given."""
        assert (lam is None) != (t is None), "pass one of lam and t"
        b = extended(coef)
        assert np.isfinite(b).all() and np.isfinite(intercept), "the answer is not finite"
        assert self.fit_intercept or intercept == 0, "the problem has no intercept"
        level, moved = extended(intercept) + self.centre @ b, product(self.X, b) - self.offset @ b
        if self.logistic:
            margin = (2 * self.y - 1) * (level + moved)
            loss, miss = self.w @ np.logaddexp(0, -margin), np.exp(-np.logaddexp(0, margin))
            u, curvature = (2 * self.y - 1) * miss, miss * (1 - miss)
        else:
            u, curvature = (self.y - level) - moved, np.ones(len(moved))
            loss = self.w @ u**2 / 2
        pull, penalty = self._pull(u), self.cost @ np.abs(b) ** self.q

        size = np.abs(b) * self.spread / self.spread_y
        infeasibility, slackness = size[~self.allowed | (b * self.sign < 0)].max(initial=0), 0
        if t is None:
            objective, multiplier = loss + lam * penalty, lam
        else:
            objective = loss
            multiplier = self._multiplier(b, pull, penalty, t) if multiplier is None else multiplier
            excess = (penalty - t) / t if t else size[self.penalised].max(initial=0)
            infeasibility = max(infeasibility, excess)
            if t and multiplier:  # either the budget is spent, or its multiplier pulls on nothing
                force = abs(multiplier) * t / self.spread_y**2
                slackness = max(min(force, -excess), force * (multiplier < 0))
        residuals = self._stationarity(b, pull, multiplier)
        intercept_residual = self.fit_intercept * abs(self.w @ u) / self.spread_y
        kkt = max(residuals.max(), intercept_residual, slackness, infeasibility)

        scale, gap = max(objective, 1e-6 * self.null, 1e-20 * self.spread_y**2), np.nan
        if self.q >= 1:
            bound = 0
            for candidate in self._dual_points(b, u, curvature, multiplier, t):
                bound = max(bound, self._bound(candidate, lam, t))
                if objective - bound <= 1e-13 * scale:
                    break
            gap = objective - bound
        figures = map(float, (objective, penalty, self.null, gap, gap / scale))
        return Report(*figures, residuals.astype(float), float(kkt), float(infeasibility), float(multiplier))

    def _multiplier(self, b, pull, penalty, t):
        if t == 0:
            press = self._press(pull)[self.penalised] / self.cost[self.penalised]
            return press.max(initial=0) if self.q == 1 else np.inf
        spent = penalty >= t * (1 - 1e-6)
        return max((b * pull)[self.penalised].sum() / (self.q * penalty), 0) if spent else 0

    def _slope(self, b, lam):
        """The gradient of lam * penalty, where b is not zero."""
        return lam * self.cost * self.q * np.sign(b) * np.abs(b + (b == 0)) ** (self.q - 1)

    def _stationarity(self, b, pull, lam):
        if np.isinf(lam):  # t = 0 with q > 1 has no multiplier
            return (self._press(pull) * ~self.penalised) / (self.spread * self.spread_y)
        weight = lam * self.cost
        reach = weight if self.q == 1 else np.where((weight > 0) & (self.q < 1), np.inf, 0)
        at_zero = np.maximum(self._press(pull) - reach, 0)
        residuals = np.where(b == 0, at_zero, np.abs(pull - self._slope(b, lam))) / self.spread
        if self.q > 1:  # near q = 1 the slope is so steep at zero that the distance in b is the fair measure
            with np.errstate(all="ignore"):
                wanted = np.sign(pull) * (np.abs(pull) / (self.q * weight)) ** (1 / extended(self.q - 1))
                residuals = np.fmin(residuals, np.abs(b - wanted) * self.spread)
        return residuals * self.allowed / self.spread_y

    def _dual_points(self, b, u, curvature, lam, t):
        """The residuals, moved to meet ever more of the equations that the optimal dual point meets."""
        free = self.allowed & (~self.penalised if lam or t is not None else True)
        held = (self.sign == 0) | (b != 0)
        yield self._moved(u, curvature, free & held, 0 * b)
        yield self._moved(u, curvature, free, 0 * b)
        if np.isfinite(lam) and np.count_nonzero(b) <= 2000:
            # Aim short by the rounding error of each pull, which may dwarf lam where scales are mixed.
            slope, noise = self._slope(b, lam), 2e-18 * self.spread * np.sqrt(self.w @ u**2)
            slope = np.sign(slope) * np.maximum(np.abs(slope) - noise, 0)
            yield self._moved(u, curvature, (free & held) | (b != 0), slope)
        if t is not None and len(b) <= 2000:
            yield self._moved(u, curvature, self.allowed & held, 0 * b)

    def _moved(self, u, curvature, chosen, pull):
        """The nearest u with this pull on the chosen columns, and none on the intercept."""
        A = self._columns(chosen)
        if not A.size:
            return u
        target = np.concatenate([[0] * self.fit_intercept, (pull / self.spread)[chosen & self.live]])
        root = np.sqrt(self.w * curvature)
        inverse = np.linalg.pinv((A * root[:, None]).T.astype(float), rcond=1e-13)
        for _ in range(3):
            u = u + root / self.w * (inverse @ (target - A.T @ (self.w * u)))
        return np.clip(u, self.y - 1, self.y) if self.logistic else u

    def _bound(self, u, lam, t):
        """The dual objective at u, shrunk if need be; if u is not feasible, 0, which no loss is below."""
        press = self._press(self._pull(u))
        rounding = 1e-16 * self.spread * self.spread_y
        paid = self.penalised & (lam != 0)
        if (press > rounding)[~paid].any() or self.fit_intercept * abs(self.w @ u) > 1e-16 * self.spread_y:
            return 0
        if not paid.any() or (press <= 1e-2 * rounding).all():
            return self._dual(u)
        press = press[paid] / self.cost[paid] ** (1 / extended(self.q))
        top = press.max()
        if self.q == 1:
            return self._dual(u) - t * top if lam is None else self._dual(u * (lam / max(top, lam)))
        conjugate = extended(self.q) / (extended(self.q) - 1)
        norm = top * ((press / top) ** conjugate).sum() ** (1 / conjugate) if top else top
        if lam is None:
            return self._dual(u) - extended(t) ** (1 / extended(self.q)) * norm
        with np.errstate(over="ignore"):
            return self._dual(u) - (extended(self.q) - 1) * lam * (norm / lam / self.q) ** conjugate

    def _dual(self, u):
        """Minus the mean conjugate of the loss at -u."""
        if not self.logistic:
            return self.w @ (u * (self.y - self.mean_y) - u**2 / 2)
        miss = u * (2 * self.y - 1)
        if miss.min() < 0 or miss.max() > 1:
            return 0
        return -self.w @ (miss * np.log(miss + (miss == 0)) + (1 - miss) * np.log1p((miss == 1) - miss))


def check(X, y, coef, intercept=0.0, *, lam=None, t=None, multiplier=None, **options):
    """The `Report` on one answer. The options are those of `Model`."""
    return Model(X, y, **options).check(coef, intercept, lam=lam, t=t, multiplier=multiplier)
