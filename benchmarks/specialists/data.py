"""The simulated data of the races, and real data from a folder."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import expit

from benchmarks.common import make

BLOCK = 10  # columns that share a factor, and make a group
NOISE = 0.3  # in a signal


def _standardised(X: np.ndarray) -> np.ndarray:
    return np.asfortranarray((X - X.mean(0)) / X.std(0))


def _response(signal: np.ndarray, loss: str, rng: np.random.Generator) -> np.ndarray:
    signal, n = (signal - signal.mean()) / signal.std(), len(signal)
    if loss == "binomial":
        return (rng.random(n) < expit(3 * signal)).astype(float)
    if loss == "poisson":
        return rng.poisson(np.exp(0.5 + 0.7 * signal)).astype(float)
    if loss == "cox":
        death, censoring = rng.exponential(np.exp(-1.5 * signal)), rng.exponential(3, n)
        return np.column_stack([np.minimum(death, censoring), death < censoring])
    return 3 * signal + (rng.standard_t(3, n) if loss in ("huber", "median") else rng.normal(size=n))


def blocks(shape: tuple[int, int], loss: str, seed: int) -> tuple[Any, np.ndarray]:
    """t(5) entries, a factor for each block and five common ones. p / 200 + 2 blocks carry the signal."""
    rng, (n, p) = np.random.default_rng(seed), shape
    X = rng.standard_t(5, shape) + np.repeat(rng.normal(size=(n, p // BLOCK)), BLOCK, axis=1)
    X = _standardised(X + 0.3 * rng.normal(size=(n, 5)) @ rng.normal(size=(5, p)))
    b = np.zeros((p // BLOCK, BLOCK))
    true = rng.choice(len(b), p // 200 + 2, replace=False)
    b[true] = rng.normal(size=(len(true), 1)) + rng.normal(size=(len(true), BLOCK))
    return X, _response(X @ b.ravel(), loss, rng)


def several(shape: tuple[int, int], loss: str, seed: int) -> tuple[Any, np.ndarray]:
    """Five responses, or indicators of five classes, that depend on the same p / 100 + 4 columns."""
    rng, X = np.random.default_rng([seed, 2]), blocks(shape, "gaussian", seed)[0]
    true = rng.choice(shape[1], shape[1] // 100 + 4, replace=False)
    signal = X[:, true] @ rng.normal(size=(len(true), 5))
    signal *= 3 / signal.std(0)
    if loss == "multinomial":
        return X, np.eye(5)[(signal + rng.gumbel(size=signal.shape)).argmax(1)]
    return X, signal + rng.normal(size=signal.shape)


@lru_cache(1)
def dense(shape: tuple[int, int], loss: str, seed: int) -> tuple[Any, np.ndarray]:
    """AR(0.5) columns, a fifth of which carry the signal, so that the support is large."""
    rng, X = np.random.default_rng([seed, 1]), np.asfortranarray(make(shape, seed)[0])
    b = rng.normal(size=shape[1]) * (rng.random(shape[1]) < 0.2)
    return X, _response(X @ b, loss, rng)


def text(shape: tuple[int, int], loss: str, seed: int) -> tuple[Any, np.ndarray]:
    """Tf-idf, in rows of unit length, for documents of 100 words with Zipf's frequencies."""
    rng, (n, p) = np.random.default_rng(seed), shape
    frequency = 1 / np.arange(1, p + 1)
    words = rng.choice(p, 100 * n, p=frequency / frequency.sum())
    X = sp.csc_matrix((np.ones(len(words)), (np.repeat(np.arange(n), 100), words)), shape=shape)
    X = X @ sp.diags(1 + np.log((1 + n) / (1 + X.getnnz(0))))
    X = sp.csc_matrix(sp.diags(1 / sp.linalg.norm(X, axis=1)) @ X).sorted_indices()
    b = np.zeros(p)
    b[rng.choice(p // 10, p // 100, replace=False)] = rng.normal(size=p // 100)
    return X, _response(X @ b, loss, rng)


def one_hot(shape: tuple[int, int], loss: str, seed: int) -> tuple[Any, np.ndarray]:
    """Ten factors, with from 2 to shape[1] levels, all kept. A level in five has an effect."""
    rng, (n, most) = np.random.default_rng(seed), shape
    counts = np.geomspace(2, most, 10).round().astype(int)
    factors = [sp.eye(count, format="csr")[rng.integers(count, size=n)] for count in counts]
    X = sp.hstack(factors, format="csc")
    b = rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < 0.2)
    return X, _response(X @ b, loss, rng)


def steps(n: int, seed: int) -> np.ndarray:
    """A level that jumps once in 100 points, on average."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=n)[np.cumsum(rng.random(n) < 0.01)] + NOISE * rng.normal(size=n)


def wave(n: int, seed: int) -> np.ndarray:
    return np.sin(np.linspace(0, 4 * np.pi, n)) + NOISE * np.random.default_rng(seed).normal(size=n)


def discs(n: int, seed: int) -> np.ndarray:
    """A square image of n pixels, row by row, with eight overlapping discs."""
    rng = np.random.default_rng(seed)
    axis = np.linspace(0, 1, round(n**0.5))
    image = NOISE * rng.normal(size=(len(axis), len(axis)))
    for across, down, size in rng.random((8, 3)):
        image += rng.normal() * (np.hypot(axis - across, axis[:, None] - down) < 0.1 + 0.2 * size)
    return image.ravel()


def real(file: Path) -> tuple[Any, np.ndarray]:
    """`y` and either `X`, which is then standardised, or a CSC `data`, `indices`, `indptr` and `shape`."""
    with np.load(file) as arrays:
        if "X" in arrays:
            return _standardised(arrays["X"]), arrays["y"]
        parts = arrays["data"], arrays["indices"], arrays["indptr"]
        return sp.csc_matrix(parts, shape=tuple(arrays["shape"])), arrays["y"]
