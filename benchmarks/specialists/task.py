"""One variant at some lams, and its objective in plain NumPy, by which every answer is judged."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtri, xlogy

from benchmarks.rivals.job import Job

HUBER_DELTA, MCP_GAMMA, SCAD_A = 1.0, 3.0, 3.7
SLOPE_RATE = 0.1  # the false discovery rate in Benjamini and Hochberg's weights


@dataclass
class Task:
    """An answer has a row for each lam: the coefficients, then the intercept if there is one.

    Losses have glmnet's names, or are "huber", "median" or "root". A signal has no X and no intercept. Its
    penalty is "trend", on differences of `order` + 1, or "image", on those of a square grid.

    Latent groups are plain groups of copied columns. X has the copies, `original` does not, and row g of
    `sets` lists the columns of `original` in group g.
    """

    X: Any
    y: np.ndarray
    loss: str = "gaussian"
    penalty: str = "l1"
    group_size: int = 1
    order: int = 0
    original: Any = None
    sets: Any = None
    lams: Any = None
    best: Any = np.inf  # the least objective yet seen at each lam

    @property
    def intercept(self) -> bool:
        return self.X is not None

    @property
    def responses(self) -> int:
        """For several, an answer's row has each response's coefficients and intercept in turn."""
        return self.y.shape[1] if self.loss in ("mgaussian", "multinomial") else 1

    @property
    def logistic(self) -> bool:
        return self.loss == "binomial"

    @property
    def sparse(self) -> bool:
        return sp.issparse(self.X)

    @property
    def convex(self) -> bool:
        return self.penalty not in ("bridge", "mcp", "scad")

    @property
    def slope_weights(self) -> np.ndarray:
        p = self.X.shape[1]
        return ndtri(1 - SLOPE_RATE * np.arange(1, p + 1) / (2 * p))

    @property
    def edges(self) -> np.ndarray:
        """The pairs of neighbouring pixels."""
        pixels = np.arange(len(self.y)).reshape(round(len(self.y) ** 0.5), -1)
        starts, ends = np.append(pixels[:-1], pixels[:, :-1]), np.append(pixels[1:], pixels[:, 1:])
        return np.column_stack([starts, ends])

    @property
    def lam_max(self) -> float:
        """Where the first coefficient enters. For "fused", the lasso's, which is a bound above."""
        v = np.abs(self.X.T @ self._null_slopes()) / len(self.y)
        if self.responses > 1:
            return np.linalg.norm(v, axis=1).max() if self.penalty == "rows" else v.max()
        if self.penalty == "slope":
            return (np.cumsum(np.sort(v)[::-1]) / np.cumsum(self.slope_weights)).max()
        if self.penalty == "sparse group":
            return brentq(lambda lam: self._group_means(np.maximum(v - lam, 0)).max() - lam, 0, v.max())
        if self.penalty == "bridge":  # for a column of unit variance
            return (2 * v.max() / 3) ** 1.5
        return self._group_means(v).max()

    def _null_slopes(self) -> np.ndarray:
        y = self.y
        if self.loss == "cox":
            order = np.argsort(y[:, 0])
            hazard = np.cumsum(y[order, 1] / np.arange(len(y), 0, -1))
            return y[:, 1] - hazard[np.argsort(order)]
        if self.loss == "median":
            return np.sign(y - np.median(y)) / 2
        if self.loss == "huber":
            centre = brentq(lambda c: np.clip(y - c, -HUBER_DELTA, HUBER_DELTA).sum(), y.min(), y.max())
            return np.clip(y - centre, -HUBER_DELTA, HUBER_DELTA)
        return (y - y.mean(0)) / (y.std() if self.loss == "root" else 1)

    def _group_means(self, b: np.ndarray) -> np.ndarray:
        """Each group's root mean square."""
        return np.sqrt((b.reshape(-1, self.group_size) ** 2).mean(1))

    def objectives(self, answer: Any) -> np.ndarray:
        values = []
        for lam, row in zip(self.lams, answer):
            row = row.reshape(self.responses, -1).T if self.responses > 1 else row
            b = row[:-1] if self.intercept else row
            eta = self.X @ b + row[-1] if self.intercept else b
            values.append(self._loss(eta) + lam * self._penalty(b, lam))
        return np.array(values)

    def _loss(self, eta: np.ndarray) -> float:
        if self.loss == "cox":  # no times tie
            latest_first = np.argsort(-self.y[:, 0])
            eta, event = eta[latest_first], self.y[latest_first, 1]
            return np.mean(event * (np.logaddexp.accumulate(eta) - eta))
        y, size = self.y, np.abs(self.y - eta)
        inner = np.minimum(size, HUBER_DELTA)
        return {
            "gaussian": lambda: np.mean(size**2) / 2,
            "mgaussian": lambda: np.mean((size**2).sum(1)) / 2,
            "multinomial": lambda: np.mean(logsumexp(eta, axis=1) - (y * eta).sum(1)),
            "root": lambda: np.sqrt(np.mean(size**2)),
            "median": lambda: np.mean(size) / 2,
            "huber": lambda: np.mean(inner * (size - inner / 2)),
            "binomial": lambda: np.mean(np.logaddexp(0, (1 - 2 * y) * eta)),
            "poisson": lambda: np.mean(np.exp(eta) - y * eta - y + xlogy(y, y)),
        }[self.loss]()

    def _penalty(self, b: np.ndarray, lam: float) -> float:
        def folded(start: float, end: float) -> float:
            capped = np.minimum(size, end * lam)
            return np.sum(capped - np.maximum(capped - start * lam, 0) ** 2 / (2 * (end - start) * lam))

        size = np.abs(b)
        return {
            "mcp": lambda: folded(0, MCP_GAMMA),
            "scad": lambda: folded(1, SCAD_A),
            "l1": size.sum,
            "rows": lambda: np.linalg.norm(b, axis=1).sum(),
            "bridge": lambda: np.sqrt(size).sum(),
            "slope": lambda: np.sort(size)[::-1] @ self.slope_weights,
            "group": lambda: self.group_size * self._group_means(b).sum(),
            "sparse group": lambda: self.group_size * self._group_means(b).sum() + size.sum(),
            "fused": lambda: np.abs(np.diff(b)).sum() + size.sum(),
            "trend": lambda: np.abs(np.diff(b, self.order + 1)).sum(),
            "image": lambda: np.abs(np.diff(b[self.edges])).sum(),
        }[self.penalty]()

    def gap(self, answer: Any) -> float:
        """The largest relative excess over the best objectives, which this answer may itself improve."""
        if len(answer) != len(self.lams):
            return np.inf
        values = np.nan_to_num(self.objectives(answer), nan=np.inf, posinf=np.inf)
        self.best = np.minimum(self.best, values)
        return float(np.max(values / self.best - 1)) if np.isfinite(values).all() else np.inf

    def miniature(self) -> "Task":
        """A tiny task of the same types, on which a solver imports and compiles what it needs."""
        rng = np.random.default_rng(0)
        if self.X is None:
            return replace(self, y=rng.normal(size=64), lams=np.array([0.02, 0.01]))
        X = np.asfortranarray(rng.normal(size=(64, 30)))
        y = (X[:, 0] + rng.normal(size=64) > 0).astype(float)
        y = np.column_stack([rng.exponential(1 + y), np.ones(64)]) if self.loss == "cox" else y
        y = np.eye(self.responses)[np.arange(64) % self.responses] if self.responses > 1 else y
        small = replace(self, X=sp.csc_matrix(X) if self.sparse else X, y=y)
        if self.sets is not None:
            small = replace(small, original=X, sets=np.arange(30).reshape(-1, self.group_size))
        return replace(small, lams=small.lam_max * np.array([0.5, 0.2]))

    def save(self, folder: Path) -> None:
        """For the peers in other programs, none of which takes a signal."""
        if self.X is not None:
            Job(self.X, self.y, self.lams, self.logistic).save(folder, self.loss, self.group_size)


def by_response(coefs: np.ndarray, intercepts: np.ndarray) -> np.ndarray:
    """An answer, from a (p, K) matrix and K intercepts for each lam."""
    return np.concatenate([coefs, intercepts[:, None]], axis=1).transpose(0, 2, 1).reshape(len(coefs), -1)
