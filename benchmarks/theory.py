"""The constants' accuracy and cost, and the Monte Carlo study of the error bounds."""

from functools import partial

import numpy as np

from benchmarks.common import best_time, print_table
from lasso_cvx import theory
from lasso_cvx.studies.bounds import error_bounds

SUPPORT = [0, 1, 2]
DESIGNS = [(40, 60, 0), (50, 60, 0), (40, 60, 9), (200, 250, 0), (200, 5000, 0), (1000, 10_000, 0)]
SCALING = [
    (200, 100, 3),
    (800, 100, 3),
    (3200, 100, 3),
    (800, 30, 3),
    (800, 1000, 3),
    (800, 100, 1),
    (800, 100, 6),
]


def constants() -> None:
    values, times = [], []
    for n, p, seed in DESIGNS:
        X = np.random.default_rng(seed).normal(size=(n, p))
        X /= np.sqrt((X**2).mean(0))
        calls = theory.compatibility, theory.restricted_eigenvalue, partial(theory.fast_rate, sigma=1)
        seconds, (phi, kappa, _) = zip(*(best_time(partial(call, X, SUPPORT)) for call in calls))
        name = f"{n}, {p}, {seed}"
        values.append([name, *(f"{v:.7g}" for v in (phi.lower, kappa.lower, kappa.upper)), kappa.method])
        times.append([name, *seconds])
    print_table(["n, p, seed", "φ²", "κ lower", "κ upper", "κ lower from"], values)
    print_table(["n, p, seed", "compatibility (s)", "restricted_eigenvalue (s)", "fast_rate (s)"], times)


def coverage() -> None:
    events = ["noise_event", "slow_rate", "cone", "fast_rate", "l2_bound", "broken"]
    rows = []
    for lam, options in {"formula": {}, "simulated": {"gaussian": True, "noises": "gaussian"}}.items():
        table = error_bounds([(200, 250, 3)], 2000, progress=False, **options).to_frame()
        rows += [[setting[3], lam, *(f"{v:.4f}" for v in row[events])] for setting, row in table.iterrows()]
    print_table(["noise", "lam", *events], rows)


def scaling() -> None:
    study = error_bounds(SCALING, 100, noises="gaussian", progress=False)
    columns = ["oracle_error", "error", "fast_bound", "error_over_rate"]
    rows = [[*setting[:3], *row[columns]] for setting, row in study.to_frame().iterrows()]
    print_table(["n", "p", "k", *columns], rows)
    print_table(["size", "exponent"], study.exponents().items())


if __name__ == "__main__":
    constants()
    coverage()
    scaling()
