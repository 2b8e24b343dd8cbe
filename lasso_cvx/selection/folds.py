"""Which rows each fold trains on, and which it holds out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Indices, categories
from lasso_cvx.model.labels import as_array
from lasso_cvx.model.problem import Problem
from lasso_cvx.solving.parallel import as_count, generator, is_whole

Fold: TypeAlias = tuple[Indices, Indices]


@dataclass(frozen=True, eq=False)
class Partition:
    """Each row's fold, or -1. Pairs are made on demand, so leave-one-out needs no n × n memory."""

    labels: Indices
    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Fold]:
        for k in range(self.count):
            yield np.flatnonzero((self.labels != k) & (self.labels >= 0)), np.flatnonzero(self.labels == k)


Folds: TypeAlias = Partition | list[Fold]


def make_folds(problem: Problem, cv: Any = 5, seed: Any = 0, groups: Any = None) -> Folds:
    """The (train, test) positions that `lc.select` uses for these arguments, less the rows of weight zero."""
    n, weights = problem.shape[0], problem.sample_weight
    counts = np.ones(n, bool) if weights is None else weights > 0
    if groups is not None:
        problem.require_same_rows(groups=groups)
        groups = categories(groups, n, "groups", "row")
    if is_whole(cv):
        rows, labels = np.flatnonzero(counts), np.full(n, -1)
        classes = problem.y[rows] if problem.classes else np.zeros(len(rows))
        count, rng = as_count(cv, "cv", 2), generator(seed)
        labels[rows] = (
            _deal(classes, count, rng) if groups is None else _pack(groups[rows], classes, count, rng)
        )
        return Partition(labels, count)
    if hasattr(cv, "split") and not isinstance(cv, str | bytes):
        try:
            cv = list(cv.split(problem.X, problem.y, *([] if groups is None else [groups])))
        except (TypeError, ValueError) as error:
            raise InputError(f"{cv!r} cannot split these rows ({error}). Pass another cv.") from error
    elif isinstance(cv, str | bytes) or not isinstance(cv, Iterable):
        raise InputError(f"cv is {cv!r}. Pass a number of folds, a splitter, or (train, test) pairs.")
    elif groups is not None:
        raise InputError("groups cannot change folds that are already made. Pass a count or splitter as cv.")
    pairs = (_checked(pair, problem) for pair in cv)
    folds = [(train[counts[train]], test[counts[test]]) for train, test in pairs if counts[test].any()]
    if not folds or not all(len(train) for train, _ in folds):
        raise InputError(
            "cv has no folds, or one that trains on nothing. Pass pairs with rows of positive weight on both "
            "sides, in a list if they are to be used twice."
        )
    return folds


def _deal(classes: Any, count: int, rng: np.random.Generator) -> Indices:
    """Shuffle the rows and deal them out, one class after the other."""
    _require_enough(len(classes), count, "rows")
    order = rng.permutation(len(classes))
    labels = np.empty(len(classes), np.intp)
    labels[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(classes)) % count
    return labels


def _pack(groups: Any, classes: Any, count: int, rng: np.random.Generator) -> Indices:
    """Give each group, largest first, to the fold that has least of the classes that it holds."""
    import pandas as pd

    member = pd.factorize(groups)[0]
    shares = np.zeros((member.max() + 1, max(int(classes.max()) + 1, 2)))
    np.add.at(shares, (member, classes.astype(np.intp)), 1)
    _require_enough(len(shares), count, "groups")
    shares /= np.maximum(shares.sum(0), 1)
    held = np.zeros((count, shares.shape[1]))
    order, labels = rng.permutation(len(shares)), np.empty(len(shares), np.intp)
    for group in order[np.argsort(-shares[order].sum(1), kind="stable")]:
        labels[group] = np.lexsort((held.sum(1), held @ shares[group]))[0]
        held[labels[group]] += shares[group]
    return labels[member]


def _require_enough(available: int, count: int, what: str) -> None:
    if count > available:
        raise InputError(
            f"cv asks for {count} folds, but the number of {what} that count is {available} "
            f"(n_samples={available}). Pass fewer folds, or more data."
        )


def _checked(pair: Any, problem: Problem) -> Fold:
    try:
        train, test = pair
    except (TypeError, ValueError):
        raise InputError("cv holds something that is not a pair. Pass (train, test) pairs.") from None
    train, test = _positions(train, problem), _positions(test, problem)
    trained = np.zeros(len(problem.y), bool)
    trained[train] = True
    if len(shared := test[trained[test]]):
        raise InputError(f"a fold of cv both trains and tests on row {shared[0]}. Pass disjoint rows.")
    return train, test


def _positions(rows: Any, problem: Problem) -> Indices:
    side, n = as_array(rows, "a fold of cv"), len(problem.y)
    if side.dtype == bool and side.shape == (n,):
        problem.require_same_rows(mask=rows)
        return np.flatnonzero(side)
    if side.ndim != 1 or (len(side) and (side.dtype.kind not in "iu" or side.min() < 0 or side.max() >= n)):
        raise InputError(f"a fold of cv names rows that X lacks. Pass positions from 0 to {n - 1}, or masks.")
    return side.astype(np.intp)
