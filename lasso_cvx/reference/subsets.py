"""Subset selection: the exact best subset by branch and bound, and backward stepwise by AIC."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.losses import Logistic, Poisson
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.reference.baselines import Baseline, few_rows, least_squares_on, regress, usable_columns
from lasso_cvx.solving.parallel import as_count
from lasso_cvx.solving.routes import exact_point
from lasso_cvx.solving.strengths import prepare

MAX_COLUMNS = {"best subset": (30, 15), "backward stepwise": (500, 50)}  # for squared loss, and for others


class _Node(NamedTuple):
    """The models that hold the `fixed` columns and any of the `free` ones.

    For squared loss, `matrix` is [free columns, y] with the fixed columns projected out.
    """

    fixed: Indices
    free: Indices
    matrix: Any = None


class _Squares:
    """Scaled mean squared residuals of a node's models, from its triangular factor."""

    def __init__(self, scaled: Scaled, columns: Indices) -> None:
        # A ridge of 1e-20 changes no comparison, and lets dependent columns be factorised like any others.
        guard = 1e-10 * np.eye(len(columns) + 1)
        self.root = _Node(columns[:0], columns, np.vstack([few_rows(scaled, columns), guard]))

    @staticmethod
    def _triangle(matrix: Vector) -> Vector:
        return np.triu(lapack.dgeqrf(matrix)[0][: matrix.shape[1]])

    def without_each(self, node: _Node) -> tuple[float, Vector]:
        """The deviance of the node's largest model, and of that less each free column."""
        R = self._triangle(node.matrix)
        inverse, whole = lapack.dtrtri(R[:-1, :-1])[0], R[-1, -1] ** 2
        return whole, whole + (inverse @ R[:-1, -1]) ** 2 / np.vecdot(inverse, inverse)

    def arrange(self, node: _Node, order: Indices) -> _Node:
        return _Node(node.fixed, node.free[order], self._triangle(node.matrix[:, [*order, -1]]))

    def leading(self, node: _Node) -> Vector:
        """For an arranged node, the deviance with the first 0, 1, ... free columns."""
        return np.cumsum(node.matrix[::-1, -1] ** 2)[::-1]


class _Likelihoods:
    """The same for logistic and Poisson loss, where each model is a certified fit of its own."""

    def __init__(self, scaled: Scaled, columns: Indices) -> None:
        self.scaled, self.root = scaled, _Node(columns[:0], columns)
        self._known: dict[frozenset[int], float] = {}

    def _deviance(self, *parts: Indices) -> float:
        columns = np.concatenate(parts)
        if (key := frozenset(columns.tolist())) not in self._known:
            self._known[key] = _likelihood_fit(self.scaled, columns)[-1]
        return self._known[key]

    def without_each(self, node: _Node) -> tuple[float, Vector]:
        whole = self._deviance(node.fixed, node.free)
        return whole, np.array([self._deviance(node.fixed, node.free[node.free != j]) for j in node.free])

    def arrange(self, node: _Node, order: Indices) -> _Node:
        return _Node(node.fixed, node.free[order])

    def leading(self, node: _Node) -> Vector:
        return np.array([self._deviance(node.fixed, node.free[:k]) for k in range(len(node.free) + 1)])


def _likelihood_fit(scaled: Scaled, columns: Indices) -> tuple[Vector, float, Vector, float]:
    """The scaled x, x0, linear predictor and mean deviance of the unpenalised fit on these columns."""
    outside = np.ones(scaled.design.shape[1], bool)
    outside[columns] = False
    try:
        point = exact_point(scaled.with_terms(scaled.terms.pinned(outside)), 0.0)
    except InputError:
        raise InputError(
            "the columns separate the classes (or the zeros of y), so the unpenalised fits that subset "
            "selection compares do not exist. Drop columns, or fit a lasso with lam > 0."
        ) from None
    eta = scaled.design.times(point.x[0]) + point.x0[0]
    return point.x[0], float(point.x0[0]), eta, 2 * float(scaled.w @ scaled.loss.value(eta, scaled.y))


def _fit(scaled: Scaled, columns: Indices, method: str) -> Baseline:
    columns, count = np.sort(columns), scaled.problem.sample_size * scaled.unit
    if scaled.quadratic:
        return least_squares_on(scaled, columns, method)
    x, x0, eta, deviance = _likelihood_fit(scaled, columns)
    w, Z = scaled.w * scaled.loss.curvature(eta, scaled.y), scaled.design.take(columns).dense()
    Z = Z - w @ Z / w.sum() * scaled.intercept
    se = np.zeros_like(x)
    se[columns] = np.sqrt(np.linalg.pinv((Z.T * w) @ Z, hermitian=True).diagonal() / count)
    coef, intercept = scaled.to_user(x, x0)
    return Baseline(method, scaled.problem, coef, float(intercept), count * deviance, se * scaled.factor)


def _start(method: str, X: Any, y: Any, **options: Any) -> tuple[Scaled, _Squares | _Likelihoods]:
    scaled = prepare(Problem(X, y, **options))
    if not (scaled.quadratic or isinstance(scaled.loss, Logistic | Poisson)):
        raise InputError(f"{method} compares likelihoods. Pass squared, logistic or Poisson loss.")
    columns, limit = usable_columns(scaled), MAX_COLUMNS[method][not scaled.quadratic]
    if len(columns) > limit:
        raise InputError(
            f"{method} takes at most {limit} columns with this loss, but X has {len(columns)}. "
            "Screen the columns first, for example with a lasso."
        )
    return scaled, (_Squares if scaled.quadratic else _Likelihoods)(scaled, columns)


def _aic(scaled: Scaled, deviance: Any, size: Any) -> Any:
    """AIC up to a constant, from a scaled mean deviance. For squared loss, n log RSS + 2 size."""
    count = scaled.problem.sample_size
    return (
        count * (np.log(np.maximum(deviance, 1e-15)) if scaled.quadratic else scaled.unit * deviance)
        + 2 * size
    )


def _require_residuals(scaled: Scaled, columns: Indices, remedy: str) -> None:
    if scaled.quadratic and regress(scaled, columns).spare <= 0:
        raise InputError(f"the full model fits these rows exactly, so its AIC is -inf. {remedy}.")


def _branch_and_bound(models: _Squares | _Likelihoods, wanted: Indices) -> tuple[Vector, list[Indices]]:
    """The least deviance and its columns at each size; exact at the wanted sizes, which are sorted.

    A node offers its leading subsets. Child j fixes the first j free columns and drops the next, so every
    subset is offered once. No model below a child beats the child's largest one: that is the bound.
    """
    p = len(models.root.free)
    least, best = np.full(p + 2, np.inf), [models.root.fixed] * (p + 1)
    least[p + 1] = -np.inf
    next_wanted = np.append(wanted, p + 1)[np.searchsorted(wanted, np.arange(p + 2))]
    stack = [(0.0, models.root)]
    while stack:
        bound, node = stack.pop()
        held, count = len(node.fixed), len(node.free)
        # The least deviance falls with the size, so the smallest wanted size is the easiest to improve.
        if next_wanted[held + 1] > held + count or bound >= least[next_wanted[held + 1]]:
            if node is models.root:
                least[0] = models.leading(models.arrange(node, np.arange(count)))[0]
            continue
        bounds = models.without_each(node)[1]
        order = np.argsort(
            -bounds, kind="stable"
        )  # dropping the strongest first gives the big branches high bounds
        node, bounds = models.arrange(node, order), bounds[order]
        offered = models.leading(node)
        for k in np.flatnonzero(offered < least[held : held + count + 1] - 1e-14):
            least[held + k], best[held + k] = offered[k], np.append(node.fixed, node.free[:k])
        targets = next_wanted[held + 1 : held + count]
        for j in np.flatnonzero((targets < held + count) & (bounds[:-1] < least[targets] - 1e-14)):
            matrix = None if node.matrix is None else node.matrix[j:, j + 1 :]
            stack.append(
                (bounds[j] + 1e-14, _Node(np.append(node.fixed, node.free[:j]), node.free[j + 1 :], matrix))
            )
    return least[:-1], best


def best_subset(
    X: Any,
    y: Any,
    size: Any = None,
    *,
    loss: Any = None,
    fit_intercept: bool = True,
    sample_weight: Any = None,
) -> Any:
    """The unpenalised fit on the `size` columns that give the least deviance, found exactly.

    With no size, the subset of least AIC. A list of sizes gives a list of fits, from one search.
    X may have 30 columns for squared loss, and 15 for `lc.losses.Logistic()` or `Poisson()`.
    """
    options = {"loss": loss, "fit_intercept": fit_intercept, "sample_weight": sample_weight}
    scaled, models = _start("best subset", X, y, **options)
    usable, p = len(models.root.free), scaled.design.shape[1]
    if size is None:
        _require_residuals(scaled, models.root.free, "Pass a size")
        least, best = _branch_and_bound(models, np.arange(usable + 1))
        return _fit(scaled, best[np.argmin(_aic(scaled, least, np.arange(usable + 1)))], "best subset")
    sizes = np.array([as_count(k, "size", 0) for k in np.ravel(size).tolist()], np.intp)
    if (sizes > p).any():
        raise InputError(f"size is {sizes.max()}, but X has {p} columns. Pass a size from 0 to {p}.")
    sizes = np.minimum(sizes, usable)
    best = _branch_and_bound(models, np.unique(sizes))[1]
    fits = [_fit(scaled, best[k], "best subset") for k in sizes]
    return fits if np.ndim(size) else fits[0]


def backward_stepwise(
    X: Any, y: Any, *, loss: Any = None, fit_intercept: bool = True, sample_weight: Any = None
) -> Baseline:
    """From the full model, drop the column whose loss lowers AIC most, until none does.

    X may have 500 columns for squared loss, and 50 for `lc.losses.Logistic()` or `Poisson()`.
    """
    options = {"loss": loss, "fit_intercept": fit_intercept, "sample_weight": sample_weight}
    scaled, models = _start("backward stepwise", X, y, **options)
    node = models.root
    _require_residuals(scaled, node.free, "Pass more rows than columns, or fit a lasso")
    while len(node.free):
        whole, smaller = models.without_each(node)
        if _aic(scaled, smaller.min(), -1) >= _aic(scaled, whole, 0):
            break
        node = models.arrange(node, np.delete(np.arange(len(smaller)), smaller.argmin()))
    return _fit(scaled, node.free, "backward stepwise")
