"""Unpenalised fits on the supports of a path, under the problem's constraints.

A support has no refit if it has enough columns to fit every row, or if the loss has no minimum on it.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import lapack

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Indices, Mask, Named, Vector
from lasso_cvx.model.penalties import L1
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Lam
from lasso_cvx.solving.dispatch import clipped_answers, dispatch
from lasso_cvx.solving.path import Path
from lasso_cvx.solving.preparation import prepare
from lasso_cvx.solving.solution import Solution

MAX_GRAM = 3000  # columns of a Gram matrix that all the supports share: 72 MB
LEAST_PIVOT = 1e-3  # of its Cholesky factor; above this the normal equations keep about ten digits

Fit = tuple[Vector, float]  # coefficients and intercept, in the user's units


def require_refittable(scaled: Scaled) -> None:
    """Refuse a problem for which a refit on the support has no meaning, or cannot be known to exist."""
    regulariser = scaled.regulariser
    if not scaled.data_fit.numeric or not (scaled.numeric or scaled.data_fit.coercive):
        raise InputError(
            "relax must know whether the loss has a minimum on each support, and terms that are CVXPY "
            "functions do not tell. Give them numeric methods, or leave relax out."
        )
    if regulariser.couples and not regulariser.penalised.any():
        raise InputError(
            "this penalty sets differences to zero and not coefficients, so a refit on the support would "
            "undo all that it selects. Add lc.penalties.L1() to it, or leave relax out."
        )


def refit_of(fit: Solution, tol: float) -> Solution | None:
    """The certified refit of one solution, on all the columns of X."""
    problem = fit.problem
    support = _supports(problem, fit.coef)
    if _is_saturated(problem, support):
        return None
    path = _solve(_restricted(problem, support), (fit.coef, fit.intercept), tol)
    return None if path is None else path[0]


def refits(scaled: Scaled, path: Path, tol: float) -> tuple[Vector, Vector, Mask]:
    """Each point's refit: coefficients, intercepts, and whether it has one. A support is solved once."""
    supports = _supports(path.problem, path.coefs)
    refitter = _Refitter(scaled, np.flatnonzero(supports.any(0)), tol)
    coefs, intercepts, exists = path.coefs.copy(), path.intercepts.copy(), np.ones(len(path), bool)
    found: dict[bytes, Fit | None] = {}
    for k, support in enumerate(supports):
        if not support.any():
            continue  # the intercept alone is unpenalised already
        if (key := np.packbits(support).tobytes()) not in found:
            found[key] = refitter(support, (path.coefs[k], path.intercepts[k]))
        if (fit := found[key]) is None:
            exists[k] = False
        else:
            coefs[k, support], intercepts[k] = fit
    return coefs, intercepts, exists


class _Refitter:
    """Refits of one problem, on supports that lie within the `used` columns."""

    def __init__(self, scaled: Scaled, used: Indices, tol: float) -> None:
        self.scaled, self.used, self.tol = scaled, used, tol
        self.gram = None
        if scaled.quadratic and not scaled.problem.constraints and 0 < len(used) <= MAX_GRAM:
            self.gram = scaled.design.take(used).gram(scaled.w)
        self.unbounded: list[Indices] = []  # supports on which the loss has no minimum

    def __call__(self, support: Mask, start: Fit) -> Fit | None:
        """The support's coefficients and the intercept, or None."""
        problem = self.scaled.problem
        if _is_saturated(problem, support) or any(support[columns].all() for columns in self.unbounded):
            return None
        if (fit := self._least_squares(support)) is not None:
            return fit
        if problem.constraints:  # they refer to all the columns
            path, kept = _solve(_restricted(problem, support), start, self.tol), support
        else:
            X, kept = Named(problem.X[:, support], None), np.ones(support.sum(), bool)
            smaller = problem.replace(X=X, penalty=L1(), penalty_weights=None, lam=0.0, split=False)
            path = _solve(smaller, (start[0][support], start[1]), self.tol)
        if path is None:
            self.unbounded.append(np.flatnonzero(support))
            return None
        return path.coefs[0, kept], path.intercepts[0]

    def _least_squares(self, support: Mask) -> Fit | None:
        """By the normal equations, if they apply and are well conditioned."""
        if self.gram is None:
            return None
        places = np.flatnonzero(support[self.used])
        factor, info = lapack.dpotrf(self.gram[places].take(places, 1).T, overwrite_a=True, clean=False)
        if info != 0 or factor.diagonal().min() < LEAST_PIVOT:
            return None
        scaled, columns = self.scaled, self.used[places]
        coef = lapack.dpotrs(factor, scaled.null_correlation[columns])[0] * scaled.factor[columns]
        return coef, scaled.response.shift - coef @ scaled.columns.centre[columns]


def _supports(problem: Problem, coefs: Vector) -> Mask:
    """The non-zeros, and the free columns even where a bound holds them at zero."""
    weights = problem.penalty_weights
    return (coefs != 0) if weights is None else (coefs != 0) | (weights == 0)


def _is_saturated(problem: Problem, support: Mask) -> bool:
    weights = problem.sample_weight
    rows = problem.shape[0] if weights is None else np.count_nonzero(weights)
    constant = problem.fit_intercept or problem.loss.shift_invariant  # it costs no column
    return bool(np.count_nonzero(support) + constant >= rows)


def _restricted(problem: Problem, support: Mask) -> Problem:
    """The problem with no penalty, and every other column excluded."""
    return problem.replace(penalty=L1(), penalty_weights=np.where(support, 1, np.inf), lam=0.0, split=False)


def _solve(problem: Problem, start: Fit, tol: float) -> Path | None:
    """A path of the one point lam = 0, or None if the loss has no minimum that can be certified."""
    scaled = prepare(problem)
    try:
        if scaled.clipping is None:
            answers = clipped_answers(scaled, Lam(0.0), None, tol, start=scaled.from_user(*start))
        else:
            answers = dispatch(scaled, Lam(0.0), None, tol)
    except (InputError, SolveError):
        if scaled.data_fit.coercive:
            raise
        return None
    return Path(scaled, "lam", np.zeros(1), None, answers, tol)
