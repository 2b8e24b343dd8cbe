"""A growing set of columns, and the exact solution of the problem restricted to them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lasso_cvx.model.arrays import Indices, Mask, Vector
from lasso_cvx.model.design import Design
from lasso_cvx.model.losses import Quantile
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.active_set import ActiveSet, kernel_table, require_dense
from lasso_cvx.solving.engines.augmented_lagrangian import AugmentedLagrangian
from lasso_cvx.solving.engines.envelopes import is_non_smooth
from lasso_cvx.solving.engines.hessian import SPARSE_COLUMNS
from lasso_cvx.solving.engines.kernels import SHIFT
from lasso_cvx.solving.engines.newton_kernel import is_small, small_logistic
from lasso_cvx.solving.engines.power_newton import bridge, is_plain_bridge
from lasso_cvx.solving.engines.proximal_newton import chord

Method = Callable[[AugmentedLagrangian, Points, Vector], tuple[Points, Mask]]

CHORD = 14  # lams that share a Hessian
ZERO_THRESHOLD = (
    2e-13  # a scaled coefficient this small is the rounding error of a tie, such as lam = lam_max
)


class WorkingSet:
    """Columns in the order they joined, or all of them in their own order once it is `whole`."""

    def __init__(self, scaled: Scaled) -> None:
        self.scaled = scaled
        self.columns: Indices = np.empty(0, np.intp)
        self.whole = False
        self.last = Points.one(np.empty(0), scaled.null_intercept, np.inf)  # where the next solve starts
        self._stored: Vector | None = None
        self._active: ActiveSet | None = None
        self._trend: tuple[Vector, float] | None = None  # of x and x0, per unit of log(lam)
        self._fresh = 0

    @property
    def selector(self) -> Indices | slice:
        return slice(None) if self.whole else self.columns

    @property
    def pivots(self) -> bool:
        """Whether the compiled solver suits these columns and their terms as they are."""
        large_and_sparse = self.design.sparse and len(self.columns) >= SPARSE_COLUMNS
        return self.regulariser.simple and not (self.newton.linear_system or large_and_sparse)

    def add(self, new: Indices | None = None) -> None:
        """Add columns, with the rest of their groups. None adds all."""
        scaled, (n, p), old = self.scaled, self.scaled.design.shape, self.columns
        new, x = None if new is None else scaled.regulariser.closed(new), self.last.x[0]
        if new is None or len(old) + len(new) > (p // 2 if p <= n else p - 1):
            self.columns, self.whole, self.design, self.regulariser = (
                np.arange(p),
                True,
                scaled.design,
                scaled.regulariser,
            )
            start, self._stored, self._active, self._trend = np.zeros(p), None, None, None
            start[old] = x
        else:
            self.columns, start = np.append(old, new), np.append(x, np.zeros(len(new)))
            self.design, self.regulariser = self._gathered(new), scaled.regulariser.take(self.columns)
        self.last = self.last._replace(x=start[None])
        self.newton = AugmentedLagrangian(scaled, self.design, self.regulariser)
        self._fresh = len(self.columns) - len(old)

    def prune(self) -> None:
        """Drop the columns that are at zero, unless their group is not."""
        x, columns = np.zeros(len(self.scaled.factor)), self.columns
        x[columns] = self.last.x[0]
        self.columns, self._active, self._trend = columns[:0], None, None
        self.last = self.last._replace(x=self.last.x[:, :0])
        self.add(np.flatnonzero(x))
        self.last = self.last._replace(x=x[self.columns][None])

    def retarget(self, regulariser: Regulariser) -> None:
        """Solve under other terms of the same columns from now on."""
        self.regulariser = self.newton.regulariser = regulariser

    def _gathered(self, new: Indices) -> Design:
        """The design of the columns. Dense ones are copied once each, into room that is kept for more."""
        design, columns, size = self.scaled.design, self.columns, len(self.columns)
        if design.sparse or size == len(new):
            taken = design.take(columns)
            self._stored = None if design.sparse else taken.matrix
            return taken
        assert self._stored is not None
        (n, p), old = design.shape, size - len(new)
        if size > self._stored.shape[1]:
            room = min(2 * size, p // 2 if p <= n else p)
            stored, self._stored = (
                self._stored,
                np.empty((n, room), order="F" if design.matrix.flags.f_contiguous else "C"),
            )
            self._stored[:, :old] = stored[:, :old]
        self._stored[:, old:size] = design.take(new).matrix
        parts = (None if part is None else part[columns] for part in (design.offset, design.scale))
        return Design(self._stored[:, :size], *parts)

    def active_set(self) -> ActiveSet:
        """For squared loss, the active-set solver, with its Gram matrix brought up to date."""
        design, w, size = self.design, self.scaled.w, len(self.columns)
        require_dense(size)
        if self._active is None:
            data_precision = self.scaled.data_precision + self.scaled.design.centring_error()
            self._active = ActiveSet(design.gram(w, np.zeros(size)), data_precision)
        elif self._active.size < size:
            self._active.extend(design.cross(self._active.size, w), self.scaled.design.shape[1])
        return self._active

    def solve(self, lams: Vector, start: Points | None = None, polish: bool = False) -> Points:
        """The optimum for each lam. `start` is another solver's answer; `polish` insists on safeguards."""
        external, self.last = start is not None, self.last if start is None else start
        if self.pivots and self.scaled.quadratic and not polish:
            points = self._pivoted(lams, 2 if external else 20 if self._fresh > 100 and len(lams) == 1 else 0)
        else:
            method, step = (None, 1) if polish else self.quick_method(lams)
            blocks = range(0, len(lams), step)
            points = Points.stack(
                [self._stepped(lams[k : k + step], external and not k, method) for k in blocks]
            )
        self.round_to_structure(points)
        self.last, self._fresh = points.take(slice(-1, None)) if len(lams) > 1 else points, 0
        return points

    def meet(self, budgets: Vector, lam: float, negligible_lam: float, start: Points | None) -> Points:
        """For squared loss and kinks in a box, the optimum for each budget. See `ActiveSet.meet`."""
        table = kernel_table(self.regulariser, -self.scaled.null_correlation[self.selector])
        first, sweeps = (self.last, 0) if start is None else (start, 2)
        x, lams = self.active_set().meet(table, budgets, first.x[0], lam, negligible_lam, sweeps)
        points = Points(x, np.full(len(lams), self.scaled.null_intercept), lams)
        self.round_to_structure(points)
        self.last, self._fresh = points.take(slice(-1, None)), 0
        return points

    def round_to_structure(self, points: Points) -> None:
        """Put what rounding left beside zero, or beside a bound, exactly there."""
        x, rows = points.x, self.regulariser.linear
        # Quantile loss pays for dust in proportion, not by its square, and so do rows, at their multipliers.
        threshold = ZERO_THRESHOLD / (20 if isinstance(self.scaled.loss, Quantile) else 1)
        if rows is not None and points.nu is not None:
            threshold = threshold / np.maximum(np.abs(points.nu) @ rows.magnitude, 1)
        if np.count_nonzero(small := (np.abs(x) < threshold) & (x != 0)):
            x[small & self.regulariser.has_exact_zeros] = 0
        for side in self.regulariser.box or ():
            np.copyto(x, side, where=np.abs(x - side) < ZERO_THRESHOLD * np.abs(side))

    def quick_method(self, lams: Vector) -> tuple[Method | None, int]:
        """Newton's method without safeguards, if there is one for these terms, and how many lams it takes."""
        if not (lams.all() and len(self.columns)) or is_non_smooth(self.scaled.loss):
            return None, 1
        if not self.pivots:
            return (bridge, len(lams)) if is_plain_bridge(self.newton) else (None, 1)
        if is_small(self.newton, len(lams)):
            return small_logistic, 200
        return chord, CHORD if self.regulariser.ridge is None else 1

    def _stepped(self, lams: Vector, external: bool, method: Method | None) -> Points:
        """By Newton steps: for all lams by a quick method, and one at a time for what that leaves."""
        last, converged = self.last, np.zeros(len(lams), bool)
        if method is not None:
            points, converged = method(
                self.newton, self._forecast(lams, external) if method is chord else last, lams
            )
        if not converged.all():
            found = []
            if method is not None:  # steps that diverged may have spoilt the Hessian's factor
                self.newton.curvature = None
            for k, lam in enumerate(lams):
                last = points.take([k]) if converged[k] else self.newton.solve(float(lam), last, external)
                found.append(last)
            points = Points.stack(found)
        self.last, self._trend = points.take(slice(-1, None)), None
        if len(lams) > 1 and 0 < lams[-1] < lams[-2]:
            span = np.log(lams[-1] / lams[-2])
            self._trend = (points.x[-1] - points.x[-2]) / span, (points.x0[-1] - points.x0[-2]) / span
        return points

    def _forecast(self, lams: Vector, external: bool) -> Points:
        """A guess for each lam. Coefficients are nearly linear in log(lam)."""
        last = self.last
        x, x0 = np.repeat(last.x, len(lams), 0), np.repeat(last.x0, len(lams))
        if self._trend is not None and not external and 0 < last.lam[0] < np.inf:
            ahead = np.clip(np.log(lams / last.lam[0]), -1, 1)
            x[:, : len(self._trend[0])] += ahead[:, None] * self._trend[0]
            x[x * last.x <= 0] = 0
            x0 += ahead * self._trend[1]
        return Points(x, x0, lams)

    def _pivoted(self, lams: Vector, sweeps: int) -> Points:
        active, start, ridge = self.active_set(), self.last.x[0], self.regulariser.ridge
        table = kernel_table(self.regulariser, -self.scaled.null_correlation[self.selector])
        if ridge is None:
            x = active.solve(table, lams, start, 1.0, sweeps)
        else:
            x = np.empty((len(lams), len(start)))
            for k in range(len(lams)):
                table[SHIFT] = lams[k] * ridge
                x[k] = start = active.solve(table, lams[k : k + 1], start, 1.0, max(sweeps, 3))[0]
                sweeps = 0
        return Points(x, np.full(len(lams), self.scaled.null_intercept), lams)
