"""Degrees of freedom: trace (G + D)⁻¹ G over the directions in which a fit is free to move.

G is the loss's Hessian. D is either the penalty's Hessian, which makes the trace the divergence of the
fit (for a lasso, the number of non-zeros), or the 1996 paper's ridge stand-in, which writes |b| as b² / |b|.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg as la
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.linear import LinearTerm
from lasso_cvx.model.penalties.slope import TIED
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.answer import Answer
from lasso_cvx.solving.path import Path

MAX_FREE = 3000  # a side of the matrix that each point factorises
_JITTER = 1e-11  # makes a direction that neither G nor D sees count as 0


class Face(NamedTuple):
    """The columns that can move, and D = diag(diagonal) + `coupling` on them.

    `basis` spans the moves that keep every tight row tight; None stands for all moves.
    """

    columns: Indices
    diagonal: Vector
    coupling: Vector | None
    basis: Vector | None

    def smoother(self, gram: Vector, right: Vector) -> Vector:
        """(G + D)⁻¹ @ right, with the inverse taken within the face."""
        matrix = gram + np.diag(self.diagonal + _JITTER) + (0 if self.coupling is None else self.coupling)
        if self.basis is None:
            return np.asarray(np.linalg.solve(matrix, right), float)
        return self.basis @ np.linalg.solve(self.basis.T @ matrix @ self.basis, self.basis.T @ right)


def moving(scaled: Scaled, coef: Vector) -> Indices:
    """The columns whose coefficients are neither zero nor at a bound."""
    lower, upper = scaled.user_regulariser.bounds
    return np.flatnonzero((coef != 0) & (coef > lower) & (coef < upper))


def face(scaled: Scaled, coef: Vector, lam: float, as_ridge: bool) -> Face:
    """The face of a solution, in scaled units. `coef` and `lam` are the user's."""
    regulariser, columns, x = scaled.regulariser, moving(scaled, coef), coef / scaled.factor
    lam = (
        lam / scaled.unit if np.isfinite(lam) else 0.0
    )  # inf is a budget of 0, where nothing penalised moves
    if not len(columns):
        return Face(columns, np.zeros(0), None, None)
    if regulariser.linear is not None or (
        not as_ridge and any(term.homogeneous for term in regulariser.prox_terms)
    ):
        require_size(len(columns))
    with np.errstate(over="ignore"):
        if as_ridge:
            diagonal, coupling = regulariser.gradient(x)[columns] / x[columns], None
        else:
            diagonal, coupling = _hessian(regulariser, x, columns)
        diagonal = np.minimum(lam * diagonal, 1e12)
    basis, rows = None, regulariser.linear
    if rows is not None:
        values, matrix = rows.matrix @ x, rows.matrix[:, columns].toarray()
        distance = np.minimum(np.abs(values - rows.lower), np.abs(values - rows.upper))
        tight = distance <= 1e-9 * (rows.magnitude @ np.abs(x))
        basis = la.null_space(matrix[tight], rcond=1e-10) if tight.any() else None
        loose = ~tight & ~rows.hard
        if as_ridge and loose.any():
            coupling = (matrix[loose].T * (rows.cost[loose] / distance[loose])) @ matrix[loose]
    return Face(columns, diagonal, None if coupling is None else lam * coupling, basis)


def _hessian(regulariser: Regulariser, x: Vector, columns: Indices) -> tuple[Vector, Vector | None]:
    diagonal = np.zeros(len(columns)) if regulariser.ridge is None else regulariser.ridge[columns]
    parts = [term.hessian(x, columns) for term in regulariser.terms]
    couplings = [coupling for _, coupling in parts if coupling is not None]
    return sum((own for own, _ in parts), diagonal), np.sum(couplings, axis=0) if couplings else None


def require_size(side: int) -> None:
    if side > MAX_FREE:
        raise InputError(
            f"this formula needs a dense {side:,} × {side:,} matrix, and the limit is {MAX_FREE:,} a side. "
            'Use lc.select(problem, "cv") for the strength, or "bootstrap" for standard errors.'
        )


def degrees_of_freedom(scaled: Scaled, path: Path, as_ridge: bool, known: Vector | None = None) -> Vector:
    """The degrees of freedom of each point, not counting the intercept. The first may be `known`."""
    n, regulariser = len(scaled.y), scaled.regulariser
    if not as_ridge and regulariser.simple and regulariser.ridge is None:
        counts = [len(moving(scaled, coef)) for coef in path.coefs]
        return np.minimum(counts, n - scaled.intercept).astype(float)
    if not as_ridge and (counted := _counted(scaled, path)) is not None:
        return counted
    used = np.flatnonzero(path.coefs.any(0))
    shared = scaled.quadratic and 0 < len(used) <= min(2 * n, MAX_FREE)
    whole = scaled.design.take(used).gram(scaled.w) if shared else None
    df, first = np.zeros(len(path)), 0 if known is None else len(known)
    df[:first] = known
    for k in first + np.argsort(path.lams[first:]):  # the largest first, so that a refusal is quick
        local = face(scaled, path.coefs[k], path.lams[k], as_ridge)
        if whole is not None:
            places = np.searchsorted(used, local.columns)
            gram = whole[np.ix_(places, places)]
            df[k] = np.trace(local.smoother(gram, gram))
        elif len(local.columns):
            df[k] = _trace(scaled, local, *scaled.from_user(path.coefs[k], path.intercepts[k]))
    return df


def _counted(scaled: Scaled, path: Path) -> Vector | None:
    """The dimension of each fit's face, where a count gives it (Tibshirani and Taylor, 2011)."""
    regulariser, banded, (n, p) = scaled.user_regulariser, scaled.banded, scaled.design.shape
    rows, terms = regulariser.linear, regulariser.prox_terms
    if len(terms) == 1 and (ranks := terms[0].ranks) and rows is None and regulariser.ridge is None:
        counts = [_clusters(scaled, ranks[0], coef) for coef in path.coefs]
        return np.minimum(counts, n - scaled.intercept).astype(float)
    if rows is None or rows.hard.any() or regulariser.terms or regulariser.ridge is not None:
        return None
    if banded is not None and not banded.l1:
        knots = [_knots(rows, answer, coef) for answer, coef in zip(path._answers, path.coefs)]
        return np.minimum(np.add(knots, banded.band.depth), np.count_nonzero(banded.weights)) - float(
            scaled.intercept
        )
    # Another X may not tell all the pieces apart, which only its Gram matrix shows.
    if np.diff(rows.matrix.indptr).max() > 2 or (scaled.signal is None and p <= MAX_FREE):
        return None
    if (
        (np.diff(rows.matrix.indptr) == 2) & (np.abs(rows.matrix.sum(1)) > 1e-12 * rows.magnitude.sum(1))
    ).any():
        return None
    return np.minimum([_pieces(scaled, rows, coef) for coef in path.coefs], n - scaled.intercept).astype(
        float
    )


def _clusters(scaled: Scaled, a: Vector, coef: Vector) -> int:
    """The number of free non-zeros, and of distinct non-zero magnitudes of a * coef that no bound holds."""
    sizes, moves = np.abs(a * coef), np.zeros(len(coef), bool)
    moves[moving(scaled, coef)] = True
    order = np.argsort(sizes)
    labels = np.cumsum(np.diff(sizes[order], prepend=0) > TIED * sizes[order])  # 0 for a size of 0
    held = np.unique(np.append(labels[~moves[order]], 0))
    return int(labels[-1] + 1 - len(held) + np.count_nonzero(moves & (a == 0)))


def _knots(rows: LinearTerm, answer: Answer, coef: Vector) -> int:
    """The solver's own count, if it has one: rounding can hide the knots of a long, smooth fit."""
    counts = answer.evidence.knots
    return int(np.count_nonzero(rows.outside(coef)) if counts is None else counts[answer.row])


def _pieces(scaled: Scaled, rows: LinearTerm, coef: Vector) -> int:
    """The number of connected, equal, non-zero parts of a graph, less one that the intercept may repeat."""
    starts = rows.matrix.indptr[:-1][(np.diff(rows.matrix.indptr) == 2) & (rows.outside(coef) == 0)]
    ends = rows.matrix.indices[starts], rows.matrix.indices[starts + 1]
    _, part = connected_components(sp.coo_array((np.ones(len(starts)), ends), (len(coef),) * 2), False)
    live, columns = ~scaled.columns.dead, moving(scaled, coef)
    columns = columns[live[columns]]
    level = scaled.signal is not None and scaled.signal.level is not None
    repeats = scaled.intercept and level and len(columns) == np.count_nonzero(live) > 0
    return len(np.unique(part[columns])) - bool(repeats)


def _trace(scaled: Scaled, local: Face, x: Vector, x0: float) -> float:
    """One point's trace, under its own curvature, and through the n × n system if that is the smaller."""
    design = scaled.design.take(local.columns)
    w = scaled.w * scaled.loss.curvature(scaled.design.times(x) + x0, scaled.y)
    means = design.transposed(w) / max(w.sum(), 1e-300) * scaled.intercept
    if len(local.columns) > len(w) and local.coupling is None and local.basis is None:
        require_size(len(w))
        A = (design.dense() - means) * np.sqrt(w[:, None]) / np.sqrt(np.maximum(local.diagonal, _JITTER))
        values = np.maximum(np.linalg.eigvalsh(A @ A.T), 0)
        return float(np.sum(values / (1 + values)))
    require_size(len(local.columns))
    gram = design.gram(w) - w.sum() * np.outer(means, means)
    return float(np.trace(local.smoother(gram, gram)))
