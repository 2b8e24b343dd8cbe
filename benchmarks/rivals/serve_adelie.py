"""Times adelie in its own interpreter. `race.Server` describes the requests."""

import sys
from functools import partial
from pathlib import Path

import adelie
import numpy as np

from benchmarks.rivals.job import Job, limited


def solve(job: Job, loss: str, group_size: int, tol: float, variant: str) -> tuple:
    options = {"lmda_path": job.lams, "early_exit": False, "progress_bar": False}
    options |= {"tol": tol, "max_iters": 10**8} if tol else {}
    if variant == "gram":
        X, n = job.X - job.X.mean(0) * job.intercept, len(job.y)
        state = adelie.gaussian_cov(np.asfortranarray(X.T @ X / n), X.T @ job.y / n, **options)
        return state.betas, (job.y.mean() - state.betas @ job.X.mean(0)) * job.intercept
    options |= {"irls_tol": tol} if tol and loss != "gaussian" else {}
    options |= {"groups": np.arange(0, job.X.shape[1], group_size)} if group_size > 1 else {}
    family = getattr(adelie.glm, loss)
    X = adelie.matrix.sparse(job.X) if job.sparse else job.X
    state = adelie.grpnet(X, family(job.y), intercept=job.intercept, **options)
    return state.betas, state.intercepts


def main() -> None:
    print(adelie.__version__, flush=True)
    for line in sys.stdin:
        folder, variant, *numbers = line.rstrip("\n").split("\t")
        tol, budget, limit = map(float, numbers)
        loss, group_size = (Path(folder) / "terms").read_text().split()
        work = partial(solve, Job.load(Path(folder)), loss, int(group_size), tol, variant)
        seconds, found = limited(work, budget, limit)
        if np.isfinite(seconds):
            np.column_stack([found[0].toarray(), found[1]]).tofile(Path(folder) / "answer")
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
