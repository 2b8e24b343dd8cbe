"""One piece of work, the gap that judges every answer to it, and a clock with a time limit.

adelie's interpreter imports this too, so it needs only NumPy and SciPy.
"""

import gc
import multiprocessing
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import entr, expit

from benchmarks.common import best_time


class Job(NamedTuple):
    """A lasso at each of some falling lams. An answer has a row for each: coefficients, then intercept."""

    X: Any
    y: np.ndarray
    lams: np.ndarray
    logistic: bool = False
    intercept: bool = True

    @property
    def sparse(self) -> bool:
        return sp.issparse(self.X)

    @property
    def null_residual(self) -> np.ndarray:
        return self.y - (self.y.mean() if self.intercept else self.logistic / 2)

    @property
    def lam_max(self) -> float:
        return float(np.abs(self.X.T @ self.null_residual).max() / len(self.y))

    def at(self, fractions: Any) -> "Job":
        """The same data at these fractions of lam_max."""
        return self._replace(lams=self.lam_max * np.atleast_1d(fractions))

    def miniature(self) -> "Job":
        """A tiny job of the same types, on which a solver imports and compiles what it needs."""
        few = self.X[:60, :6] if self.sparse else self.X[:60, :6].copy(order="K")
        return self._replace(X=few, y=np.arange(few.shape[0]) % 2.0).at([0.5, 0.2])

    def gap(self, answer: np.ndarray) -> float:
        """The largest duality gap over the lams, from rescaled residuals, over the null objective."""
        if answer.shape != (len(self.lams), self.X.shape[1] + 1) or not np.isfinite(answer).all():
            return np.inf
        coefs, used = answer[:, :-1], np.flatnonzero(answer[:, :-1].any(0))
        eta = (self.X[:, used] @ coefs[:, used].T).T + answer[:, -1:]
        mean = expit(eta) if self.logistic else eta
        loss = np.logaddexp(0, (1 - 2 * self.y) * eta) if self.logistic else (self.y - eta) ** 2 / 2
        u, curvature = self.y - mean, mean * (1 - mean) if self.logistic else np.ones_like(eta)
        if self.intercept:  # the dual point must sum to zero
            u -= curvature * (u.sum(1) / curvature.sum(1))[:, None]
        pull = np.abs(self.X.T @ u.T).max(0) / len(self.y)
        u *= (self.lams / np.maximum(pull, self.lams))[:, None]
        gaps = loss.mean(1) + self.lams * np.abs(coefs).sum(1) - self._dual(u)
        return float(max(gaps.max(), 0) / self._dual(self.null_residual))

    def _dual(self, u: np.ndarray) -> Any:
        if self.logistic:
            miss = u * (2 * self.y - 1)
            return (entr(miss) + entr(1 - miss)).mean(-1)
        return (u * self.null_residual - u**2 / 2).mean(-1)

    def save(self, folder: Path, loss: str = "", group_size: int = 1) -> None:
        """Write the data, but not the lams, as plain doubles that R and any NumPy can read.

        The file "terms" has the loss, under glmnet's name, and the size of each group of columns.
        """
        loss = loss or ("binomial" if self.logistic else "gaussian")
        (folder / "terms").write_text(f"{loss}\n{group_size}\n")
        parts = {"y": self.y, "meta": [*self.X.shape, self.logistic, self.intercept, self.sparse]}
        if self.sparse:
            parts |= {"X": self.X.data, "indices": self.X.indices, "indptr": self.X.indptr}
        for name, values in ({"X": self.X} | parts).items():
            np.asarray(values, dtype=float).ravel(order="F").tofile(folder / name)

    @classmethod
    def load(cls, folder: Path) -> "Job":
        n, p, logistic, intercept, sparse = np.fromfile(folder / "meta").astype(int)
        X, y, lams = (np.fromfile(folder / name) for name in ("X", "y", "lams"))
        if sparse:
            places = (np.fromfile(folder / name).astype(np.int32) for name in ("indices", "indptr"))
            X = sp.csc_matrix((X, *places), shape=(n, p))
        return cls(X if sparse else X.reshape(p, n).T, y, lams, bool(logistic), bool(intercept))


def limited(
    function: Callable[[], Any], budget: float, limit: float, cold: Callable[[Any], bool] = lambda _: False
) -> tuple[float, Any]:
    """`best_time` in a forked process, in processor time: inf past the limit, and NaN if the function raises.

    If `cold` says of the result that its run was spent compiling, the function is timed once more.
    """
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def timed() -> tuple[float, Any]:
        signal.setitimer(signal.ITIMER_PROF, limit + 2 * budget)  # its signal ends the process
        found = best_time(function, budget, clock=time.thread_time)  # process_time is coarse under a timer
        signal.setitimer(signal.ITIMER_PROF, 0)
        return found

    def work() -> None:
        gc.freeze()  # or a collection would copy the whole inherited heap, on the clock
        try:
            found = timed()
            theirs.send(timed() if cold(found[1]) else found)
        except Exception as error:
            theirs.send((np.nan, repr(error)))

    process = context.Process(target=work)
    process.start()
    theirs.close()
    try:
        return ours.recv()
    except EOFError:
        process.join()
        return (np.inf, None) if process.exitcode == -signal.SIGPROF else (np.nan, "the process crashed")
    finally:
        process.kill()
        process.join()
