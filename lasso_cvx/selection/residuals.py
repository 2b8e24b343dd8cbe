"""How much of a fit's residuals the columns could still explain, if the penalty let them.

This is the R² of Rao's score test: with g the loss's gradient and G the Gram matrix, g'G⁺g over the mean
square of the rows' slopes. For squared loss it is the share of the loss that least squares would remove.
It takes the columns jointly, so neither their units nor their correlations hide anything from it.
"""

from functools import cached_property

import numpy as np
import scipy.linalg as la
from scipy.sparse.linalg import LinearOperator, lsqr

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.design import Design
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.selection.freedom import MAX_FREE
from lasso_cvx.solving.conic.symbolic import Symbolic
from lasso_cvx.solving.path import Path

DEPENDENT = 1e-12  # the share of a column's variance, left by the others, that a Gram matrix cannot resolve
ITERATIONS = 50  # of LSQR, where the Gram matrix is too large; its estimate rises to the true value


class ScoreTest:
    """The test for one problem. A `stand_in` has fewer rows, with about the same moments."""

    def __init__(self, scaled: Scaled, stand_in: Problem | None) -> None:
        self.scaled, self.stand_in = scaled, stand_in
        self.symbolic = None if scaled.numeric else Symbolic.of(scaled)

    def explainable(self, path: Path) -> float:
        """The share, from 0 to 1, at the path's last point."""
        scaled, symbolic = self.scaled, self.symbolic
        x, x0 = scaled.from_user(path.coefs[-1], path.intercepts[-1])
        eta = scaled.design.times(x) + x0
        slopes = scaled.data_fit.derivative(eta)
        spread = np.sqrt(scaled.w @ slopes**2)
        if spread == 0 or (symbolic and spread * symbolic.units.scale <= 1e-6 * symbolic.units.spread):
            return 0.0  # the residuals are within a solver's precision
        gradient = scaled.design.transposed(scaled.w * slopes)
        regulariser = scaled.regulariser
        if (
            symbolic
            or regulariser.box is not None
            or regulariser.linear is not None
            or not scaled.data_fit.smooth
        ):
            # The penalty holds back only this much. No lam releases what a constraint or a corner holds.
            steepest = symbolic.steepest_slopes(x) if symbolic else _steepest_slopes(regulariser, x)
            limit = path.lams[-1] / scaled.unit * steepest
            gradient = np.clip(gradient, -limit, limit)
        return min(self._inverse_norm(gradient / spread) ** 2, 1.0)

    def _inverse_norm(self, gradient: Vector) -> float:
        """sqrt(g'G⁺g)."""
        design, root = self.scaled.design, np.sqrt(self.scaled.w)
        n, p = design.shape
        if p <= min(2 * n, MAX_FREE):
            factor, columns = self._cholesky
            whitened = la.solve_triangular(factor, gradient[columns], trans="T", check_finite=False)
        else:
            transpose = LinearOperator(
                (p, n), lambda u: design.transposed(root * u), lambda x: root * design.times(x), dtype=float
            )
            whitened = lsqr(transpose, gradient, atol=0, btol=0, iter_lim=ITERATIONS)[0]
        return float(np.linalg.norm(whitened))

    @cached_property
    def _cholesky(self) -> tuple[Vector, Indices]:
        """The Gram matrix's factor on a largest set of independent columns, and those columns."""
        design, w = self.scaled.design, self.scaled.w
        if self.stand_in is not None:
            design = Design((self.stand_in.X - self.scaled.columns.centre) / self.scaled.columns.scale)
            w = np.full(design.shape[0], 1 / design.shape[0])
        factor, order, rank, _ = la.lapack.dpstrf(design.gram(w), tol=DEPENDENT)
        return factor[:rank, :rank], order[:rank] - 1


def _steepest_slopes(regulariser: Regulariser, x: Vector) -> Vector:
    """For each column, at least the size of the penalty's slope."""
    steepest = np.maximum(regulariser.l1, np.abs(regulariser.gradient(x)))
    for term in regulariser.terms:
        steepest = steepest + np.where(x == 0, term.inverse_scale(1.0), 0)
    if regulariser.linear is not None and regulariser.couples:
        steepest = steepest + regulariser.linear.magnitude.T @ regulariser.linear.price
    return steepest
