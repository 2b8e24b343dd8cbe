"""Five-fold cross-validation against scikit-learn's LassoCV and LassoLarsCV, on the same folds.

Each contender runs at its defaults and refits on all the rows. LassoCV gets our default grid; LassoLarsCV
scores the knots of its own paths. Name shapes as arguments to run only those.
"""

import sys
import warnings

import numpy as np
from sklearn.linear_model import LassoCV, LassoLarsCV
from sklearn.model_selection import KFold

import lasso_cvx as lc
from benchmarks.common import SHAPES, best_time, geometric_mean, make, print_table


def row(shape: str) -> list[object]:
    X, y = make(shape)
    folds = KFold(5)
    ours, choice = best_time(lambda: lc.select(lc.lasso(X, y), "cv", cv=folds, progress=False))
    descent, peer = best_time(lambda: LassoCV(alphas=choice.grid, cv=folds).fit(X, y))
    lars, _ = best_time(lambda: LassoLarsCV(cv=folds).fit(X, y))
    difference = float(np.abs(peer.mse_path_.mean(1) / choice.scores - 1).max())
    times = [1e3 * ours, 1e3 * descent, 1e3 * lars]
    return [shape, len(choice.grid), *times, min(descent, lars) / ours, difference]


def main() -> None:
    warnings.simplefilter("ignore")  # the peers' convergence warnings
    lc.select(lc.lasso(*make((60, 200))), progress=False)  # loads the compiled solver
    rows = [row(shape) for shape in sys.argv[1:] or SHAPES]
    header = ["shape", "lams", "lc.select (ms)", "LassoCV (ms)", "LassoLarsCV (ms)", "speed-up"]
    print_table([*header, "LassoCV's largest relative error in a score"], rows)
    print(f"Geometric mean speed-up over the faster peer: {geometric_mean(row[5] for row in rows):.2f}")


if __name__ == "__main__":
    main()
