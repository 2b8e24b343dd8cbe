"""The audit's verdict on other lasso solvers, at their default tolerance and at a tight one.

adelie needs NumPy 1, so it runs in an environment of its own: set ADELIE_PYTHON to that interpreter.
"""

import os
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cvxpy as cp
import numpy as np

import lasso_cvx as lc
from benchmarks.common import print_table

# Each script reads 0.csv, 1.csv, ... (y, then X) and lams.csv, and writes 0.out, 1.out, ...
GLMNET = """
lams <- scan("lams.csv", quiet = TRUE)
settings <- list(%s)
if (packageVersion("glmnet") >= "5" && !is.null(settings$thresh)) {
  settings <- modifyList(settings, list(thresh = NULL, control = settings["thresh"]))
}
for (k in seq_along(lams)) try(silent = TRUE, {
  data <- as.matrix(read.csv(paste0(k - 1, ".csv"), header = FALSE))
  x <- cbind(data[, -1], 0)  # glmnet refuses a single column
  fit <- do.call(glmnet::glmnet, c(list(x, data[, 1], lambda = lams[k], intercept = FALSE), settings))
  writeLines(sprintf("%%.17g", head(as.numeric(fit$beta), -1)), paste0(k - 1, ".out"))
})
"""
ADELIE = """
import adelie, numpy as np
for k, lam in enumerate(np.loadtxt("lams.csv")):
    data = np.asfortranarray(np.loadtxt(f"{k}.csv", delimiter=","))
    try:
        fit = adelie.grpnet(data[:, 1:], adelie.glm.gaussian(data[:, 0]), lmda_path=[lam], intercept=False,
                            early_exit=False, progress_bar=False%s)
        np.savetxt(f"{k}.out", fit.betas.toarray()[-1])
    except Exception:
        pass
"""


def elsewhere(program: str, script: str) -> dict[str, Any]:
    """The answers of a program that solves every case in one run. A case that it fails on has None."""
    cases = lc.testing.cases()
    with TemporaryDirectory() as name:
        folder = Path(name)
        for k, case in enumerate(cases):
            np.savetxt(folder / f"{k}.csv", np.column_stack([case.y, case.X]), delimiter=",")
        np.savetxt(folder / "lams.csv", [case.strength for case in cases])
        (folder / "script").write_text(script)
        subprocess.run([program, "script"], cwd=folder, check=True, capture_output=True)
        files = {case.name: folder / f"{k}.out" for k, case in enumerate(cases)}
        return {name: np.loadtxt(file, ndmin=1) if file.exists() else None for name, file in files.items()}


def estimator(module: str, name: str, **options: Any) -> Callable[..., Any]:
    model = getattr(import_module(module), name)
    return lambda X, y, lam: model(alpha=lam, fit_intercept=False, **options).fit(X, y).coef_


def by_hand(solver: str) -> Callable[..., Any]:
    def solve(X: np.ndarray, y: np.ndarray, lam: float) -> Any:
        b = cp.Variable(X.shape[1])
        cp.Problem(cp.Minimize(cp.sum_squares(y - X @ b) / (2 * len(y)) + lam * cp.norm1(b))).solve(solver)
        return b.value

    return solve


def own(X: np.ndarray, y: np.ndarray, lam: float) -> np.ndarray:
    return lc.solve(lc.lasso(X, y, lam, fit_intercept=False)).coef


def solvers() -> Iterator[tuple[str, str, Any]]:
    yield "lasso_cvx", "default", own
    for name, module in {"scikit-learn": "sklearn.linear_model", "skglm": "skglm", "celer": "celer"}.items():
        if find_spec(module.partition(".")[0]):
            yield f"{name} Lasso", "default", estimator(module, "Lasso")
            limit = {"max_iter": 100_000} if name == "scikit-learn" else {"max_iter": 20, "max_epochs": 2000}
            yield f"{name} Lasso", "tol=1e-12", estimator(module, "Lasso", tol=1e-12, **limit)
    if find_spec("sklearn"):
        yield "scikit-learn LassoLars", "default", estimator("sklearn.linear_model", "LassoLars")
    if shutil.which("Rscript"):
        for options in ("", "standardize = FALSE", "standardize = FALSE, thresh = 1e-18"):
            yield "glmnet", options or "default", elsewhere("Rscript", GLMNET % options)
    if python := os.environ.get("ADELIE_PYTHON"):
        for options in ("", "tol=1e-18"):
            yield "adelie", options or "default", elsewhere(python, ADELIE % (options and f", {options}"))
    for name in sorted({"OSQP", "ECOS", "CLARABEL"} & set(cp.installed_solvers())):
        yield f"CVXPY by hand, {name}", "default", by_hand(name)


def main() -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name, settings, solver in solvers():
        report = lc.audit(solver)
        failed = [case.name for case in report.failures]
        listed = (
            "; ".join(failed) if len(failed) <= 5 else "; ".join(failed[:3]) + f"; {len(failed) - 3} more"
        )
        passed = f"{len(report.cases) - len(failed)} of {len(report.cases)}"
        rows.append([name, settings, passed, report.cause, listed])
    print_table(["solver", "settings", "passed", "cause", "failed cases"], rows)
    start = time.perf_counter()
    lc.audit(lc.reference.fista)
    print_table(["audit of", "seconds"], [["lc.reference.fista", time.perf_counter() - start]])


if __name__ == "__main__":
    main()
