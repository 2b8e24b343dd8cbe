"""Proximal Newton steps for a smooth loss with group norms, each found by block coordinate descent.

The groups may be of copies of the columns, as a latent group norm's are. What descent does not finish soon is
left to the augmented Lagrangian engine, whose Newton steps do not mind ill-conditioning.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import scipy.linalg as la

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines import block_kernels as kernels
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.block_penalty import (
    DIAGONAL,
    L1,
    LOWER,
    PRECISION,
    RIDGE,
    SCRATCH,
    UPPER,
    A,
    measure,
    penalty_change,
)  # fmt: skip
from lasso_cvx.solving.engines.working_set import WorkingSet

MAX_GROUP = 1000  # columns, as each group keeps its own Hessian
EXACT = 3e-12  # the error of a correlation, relative to its penalty's weight. The gap is about as large
ROUGH, SINGLE = 0.15, 5e-6  # how far one model lowers the error: while groups join, and at best
MAX_MODELS, MAX_SWEEPS = 60, 3000  # at one lam
TALL_SWEEPS = 120  # and one more for each column: on tall data, Newton's method in the columns costs as much
KERNEL_WORK = 1e9  # entries that one call may read, so that Ctrl-C is seen
DEPTH = 12  # sweeps that an extrapolation draws on
FIRST_GROUPS = 10  # that may join at once; later, as many as there are already
GROWTH = 32  # room for copies, per copy made. Pages that are never written cost nothing
MAX_ROWS = 4000  # a side of the factor, which one call must finish
# Times, where a sweep takes 1 for each number of X: an entry's update, a term of a matrix product, and the
# calls that make a factor.
ENTRY_TIME, PRODUCT_TIME, CALL_TIME = 600, 0.08, 8e5
FEW_SWEEPS = 4  # as many as a model takes with a new factor
DAMPING = 1e-3  # of the loss's curvature. A norm has none along its rays, and Woodbury's identity needs some
DRIFT = 0.1  # the relative change of a row's curvature at which the blocks' Hessians are renewed


class BlockDescent(Refiner):
    """It keeps what it has copied and computed for as long as the working set lives."""

    name = "BLOCK_DESCENT"
    batch = 50
    descends = True

    @staticmethod
    def takes(regulariser: Regulariser) -> bool:
        """Whether this is one group norm, with at most an elastic net and constraints on signs."""
        if len(regulariser.prox_terms) != 1 or regulariser.linear is not None:
            return False
        pieces = regulariser.prox_terms[0].pieces
        if pieces is None or np.bincount(pieces.group).max(initial=0) > MAX_GROUP:
            return False
        if regulariser.ridge is not None and len(pieces.column) > len(regulariser.l1):
            return False  # the ridge of a sum of copies does not separate
        return all((np.isinf(side) | (side == 0)).all() for side in regulariser.box or ())

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        old = _LAYOUTS.get(working)
        if old is None or old.regulariser is not working.regulariser:
            old = _LAYOUTS[working] = _Blocks(working, old.copies if old else _Copies(working))
        blocks, found, converged, before = old, [], np.zeros(len(lams), bool), old.sweeps
        blocks.resume(start)
        for k, lam in enumerate(lams.tolist()):
            z, u, converged[k] = blocks.minimise(lam)
            found.append((*blocks.joined(z), lam, u))
            if not converged[k]:  # the weaker lams would fare no better
                found += [(np.nan * found[-1][0], np.nan, weaker, u) for weaker in lams[k + 1 :]]
                break
        return Result(Points(*map(np.array, zip(*found))), blocks.sweeps - before, converged)


class _Copies:
    """Columns in single precision, a row each, copied when first needed. The intercept's comes first."""

    def __init__(self, working: WorkingSet) -> None:
        self.design = working.scaled.design
        n, p = self.design.shape
        self.rows, self.count = np.ones((1, n), np.float32), 1
        self.slot = np.append(np.full(p, -1), 0)

    def slots(self, columns: Indices) -> Indices:
        """The rows that hold these of the problem's columns, where -1 stands for the intercept."""
        missing = columns[self.slot[columns] < 0]
        if len(missing):
            missing = np.unique(missing)
            old, self.count = self.count, self.count + len(missing)
            if self.count > len(self.rows):
                rows = np.empty((min(GROWTH * self.count, len(self.slot)), self.rows.shape[1]), np.float32)
                rows[:old] = self.rows[:old]
                self.rows = rows
            self._copy(missing, self.rows[old : self.count])
            self.slot[missing] = np.arange(old, self.count)
        return self.slot[columns]

    def _copy(self, columns: Indices, rows: np.ndarray) -> None:
        design = self.design
        if design.sparse:
            rows[:] = design.take(columns).dense().T
            return
        offset = np.zeros(len(columns)) if design.offset is None else design.offset[columns]
        scale = np.ones(len(columns)) if design.scale is None else design.scale[columns]
        kernels.copy_columns(design.matrix, columns, offset, 1 / scale, rows)


class _Blocks:
    """A working set's entries z, in the order of their blocks.

    A block is a group's penalised entries, or any one other entry. The intercept is the last.
    """

    def __init__(self, working: WorkingSet, copies: _Copies) -> None:
        self.scaled, self.design, self.regulariser = working.scaled, working.design, working.regulariser
        regulariser, k, self.copies, self.sweeps = working.regulariser, len(working.columns), copies, 0
        pieces = regulariser.prox_terms[0].pieces
        assert pieces is not None
        count = len(pieces.a)
        label = np.where(pieces.a > 0, pieces.group, pieces.group.max() + 1 + np.arange(count))
        self.order = np.argsort(label, kind="stable")
        column = pieces.column[self.order]
        self.column, self.source = np.append(column, k), np.append(working.columns[column], -1)
        self.ends = np.append(np.flatnonzero(np.diff(label[self.order], prepend=-1)), [count, count + 1])
        self.sizes = np.diff(self.ends)
        self.places = np.cumsum(self.sizes**2) - self.sizes**2
        self.hessians = np.full(self.places[-1] + 1, np.nan)
        self.curvature = self._anchor = np.zeros(0)  # the weighted one, and that of the blocks' Hessians

        self.table = table = np.zeros((SCRATCH + 1, count + 1))
        table[A, :-1], table[L1, :-1] = pieces.a[self.order], regulariser.l1[column]
        if regulariser.ridge is not None:
            table[RIDGE, :-1] = regulariser.ridge[column]
        table[LOWER, :-1], table[UPPER, :-1] = (side[column] for side in regulariser.bounds)
        if self.scaled.intercept:
            table[LOWER, -1], table[UPPER, -1] = -np.inf, np.inf
        weight = np.where(table[A] > 0, table[A], table[L1])
        table[PRECISION] = 1 / np.where(weight > 0, weight, weight[weight > 0].min(initial=1e100))
        self.free = np.flatnonzero(~regulariser.penalised)
        self.root, self.factor = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
        self.met = False  # whether the last model was solved to its tolerance
        self.wasted = 0.0  # the time of the sweeps that a new factor might have saved
        self.recent: list[tuple[float, Vector]] = []  # the last lams solved, with their entries

    def joined(self, z: Vector) -> tuple[Vector, float]:
        """x and x0."""
        sums: np.ndarray = np.bincount(self.column, z)
        return sums[:-1], float(z[-1])

    def resume(self, start: Points) -> None:
        """Go on from this start, and from the points before it if it is the last that was found."""
        x = np.clip(start.x[0], *self.regulariser.bounds)
        if not (self.recent and np.array_equal(self.joined(self.recent[-1][1])[0], x)):
            z = np.append(self.regulariser.prox_terms[0].split(x)[self.order], start.x0[0])
            self.recent = [(float(start.lam[0]), z)]

    def _forecast(self, lam: float) -> Vector:
        """The polynomial through the last points of a falling path, for the entries that are not zero."""
        lams, last = [known for known, _ in self.recent], self.recent[-1][1]
        steps = [earlier - later for earlier, later in zip(lams, [*lams[1:], lam])]
        if len(lams) < 2 or not 0 < max(steps) < 3 * min(steps):
            return last.copy()
        z = np.zeros_like(last)
        for known, point in self.recent:
            weight = 1.0
            for other in lams:
                weight *= (lam - other) / (known - other) if other != known else 1.0
            z += weight * point
        return np.where(z * last > 0, z, last * (self.table[L1] == 0))

    def minimise(self, lam: float) -> tuple[Vector, Vector, bool]:
        """The entries and the loss's slopes at the optimum, and whether it was reached."""
        fit, w, z = self.scaled.data_fit, self.scaled.w, self._forecast(lam)
        table = self.table * np.array([lam, lam, lam, 1, 1, 1 / lam, 1, 1, 1])[:, None]
        np.maximum(table[PRECISION], 1, out=table[PRECISION])
        errors, used = np.zeros(len(self.sizes)), np.zeros(len(self.sizes), bool)
        by_column, rounding = np.empty(self.design.shape[1] + 1), 1e3 * EPS * table[PRECISION].max()
        n, k = self.design.shape
        limit = self.sweeps + (MAX_SWEEPS if k > n else min(MAX_SWEEPS, TALL_SWEEPS + k))
        eta, previous, converged = self._times(z), np.inf, False
        for _ in range(MAX_MODELS):
            u = fit.derivative(eta)
            descent = u * -w
            by_column[:-1], by_column[-1] = self.design.transposed(descent), descent.sum()
            correlation = by_column[self.column]
            noise = 8 * EPS * float(np.sqrt(-(descent @ u)))
            measure(table, self.ends, z, correlation, noise, errors, used)
            error = float(errors.max())
            stalled = error > 0.5 * previous and error < rounding
            converged = error <= EXACT or stalled
            if converged or self.sweeps >= limit or not error < np.inf:
                break
            settled = self._admit(errors, used)
            reduction = SINGLE if settled else ROUGH
            if not fit.quadratic:  # the model itself is only so good
                reduction = max(reduction, min(0.1, 0.1 * error))
            tolerance = max(reduction * error, 0.3 * EXACT)
            target = self._descend(table, used, z, correlation, eta, 0.5 * noise, tolerance, limit, settled)
            z, eta = self._search(table, z, target, eta, correlation)
            previous = error
            if self.met and tolerance <= EXACT:  # too short a step to need a check
                u, converged = fit.derivative(eta), True
                break
        self.recent = [*self.recent[-2:], (lam, z)] if converged else []
        return z, self._balanced(u, eta, z) if converged else u, converged

    def _times(self, z: Vector) -> Vector:
        x, x0 = self.joined(z)
        return self.design.times(x) + x0

    def _admit(self, errors: Vector, used: Mask) -> bool:
        """Mark the worst violators as used. Return whether they were few, so the structure has settled."""
        violators, count = ((errors > 0) > used).nonzero()[0], int(np.count_nonzero(used))
        most = max(FIRST_GROUPS, count)
        if len(violators) > most:
            violators = violators[np.argpartition(errors[violators], -most)[-most:]]
        used[violators] = True
        return 10 * len(violators) <= count + 20

    def _descend(
        self, table: Vector, used: Mask, z: Vector, correlation: Vector, eta: Vector, noise: float,
        tolerance: float, limit: int, settled: bool,
    ) -> Vector:  # fmt: skip
        """The minimiser of the Newton model over the blocks that are used."""
        self._renew_curvature(eta)
        entries, ends, places = kernels.chosen(self.ends, self.places, used)
        slots, start = self.copies.slots(self.source[entries]), z[entries]
        model = (self.copies.rows, slots, ends, self.curvature, self.hessians, places)
        kernels.block_hessians(*model)
        x, n, k = start.copy(), len(eta), len(entries)
        most = min(limit - self.sweeps, int(KERNEL_WORK / (n * k)) + 5)
        # A factor is made once slow sweeps have cost as much as it would.
        sweep_time, factor_time = k * (n + ENTRY_TIME), PRODUCT_TIME * n * n * (k + n) + CALL_TIME
        if n <= MAX_ROWS and settled:
            if self.wasted >= factor_time:
                self._factorise(table, entries, slots, ends, start)
            most = min(most, int(0.5 * factor_time / sweep_time) + 2 * FEW_SWEEPS)
        problem = (table.take(entries, 1), start, correlation[entries])
        sweeps = kernels.descend(*model, *problem, x, noise, tolerance, most, DEPTH, self.root, self.factor)
        self.sweeps, self.met = self.sweeps + sweeps, sweeps < most
        self.wasted += sweep_time * (2 if len(self.factor) else 1) * max(sweeps - FEW_SWEEPS, 0)
        target = z.copy()
        target[entries] = x
        return target

    def _factorise(self, table: Vector, entries: Indices, slots: Indices, ends: Indices, x: Vector) -> None:
        """Factorise the Newton system at x, in the rows. It serves later lams too, until it gets slow."""
        self.root, self.wasted, own = np.sqrt(self.curvature), 0.0, table.take(entries, 1)
        rows = np.empty((len(x) + len(ends), len(self.root)), np.float32)
        damping = DAMPING * float(self.curvature.sum())
        rows = rows[: kernels.newton_rows(self.copies.rows, slots, ends, self.root, own, x, damping, rows)]
        for kept in (table, self.table):
            kept[DIAGONAL:] = 0
            kept[DIAGONAL:, entries] = own[DIAGONAL:]
        matrix = la.blas.ssyrk(1.0, rows.T) if len(rows) else np.zeros((len(self.root),) * 2, np.float32)
        matrix.flat[:: len(matrix) + 1] += 1
        factor, failed = la.lapack.spotrf(matrix, overwrite_a=True, clean=False)
        self.factor = np.zeros((0, 0), np.float32) if failed else factor.T

    def _renew_curvature(self, eta: Vector) -> None:
        fit = self.scaled.data_fit
        if len(self.curvature) and fit.quadratic:
            return
        curvature = np.ones_like(eta) if fit.quadratic else np.asarray(fit.hessian(eta))
        curvature = fit.w * np.maximum(curvature, 1e-6 * (fit.w @ curvature) + 1e-12)
        if not len(self.curvature) or np.abs(curvature - self._anchor).sum() > DRIFT * curvature.sum():
            self.hessians[self.places], self._anchor = np.nan, curvature
        self.curvature = np.maximum(curvature, 1e-30).astype(np.float32)

    def _search(
        self, table: Vector, z: Vector, target: Vector, eta: Vector, correlation: Vector
    ) -> tuple[Vector, Vector]:
        """The entries and predictions after a step towards the target, halved until the objective falls."""
        fit, step = self.scaled.data_fit, target - z
        change = self._times(step)
        if not fit.quadratic:
            before = fit.value(eta)
            for _ in range(40):
                penalty = penalty_change(table, self.ends, z, target)
                foreseen = penalty - correlation @ step
                if fit.value(eta + change) - before + penalty <= 0.01 * foreseen + 1e-13 * (1 + abs(before)):
                    break
                step, change = 0.5 * step, 0.5 * change
                target = z + step
        return target, eta + change

    def _balanced(self, u: Vector, eta: Vector, z: Vector) -> Vector:
        """The slopes after a Newton step in the free columns, which a dual point must be orthogonal to."""
        if not len(self.free):
            return u
        x, (lower, upper) = self.joined(z)[0], self.regulariser.bounds
        free = self.free[((x > lower) & (x < upper))[self.free]]
        Z, fit = self.design.take(free).dense(), self.scaled.data_fit
        Z = np.column_stack([Z, np.full(len(u), float(self.scaled.intercept))])
        moves = Z * np.asarray(fit.hessian(eta))[:, None]
        return u - moves @ np.linalg.lstsq(Z.T @ (moves * fit.w[:, None]), (fit.w * u) @ Z)[0]


_LAYOUTS: WeakKeyDictionary[WorkingSet, _Blocks] = WeakKeyDictionary()
