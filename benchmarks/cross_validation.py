"""Five-fold cross-validation against scikit-learn's LassoCV and LassoLarsCV, on the same folds.

Each contender runs at its defaults and refits on all the rows. LassoCV gets our default grid; LassoLarsCV
scores the knots of its own paths. LassoCV can take minutes, so it is stopped once it has lost to LassoLarsCV
and had five seconds. Name shapes as arguments to run only those.
"""

import signal
import sys
import warnings

from sklearn.linear_model import LassoCV, LassoLarsCV
from sklearn.model_selection import KFold

import lasso_cvx as lc
from benchmarks.common import SHAPES, best_time, geometric_mean, make, print_table


def give_up(*_: object) -> None:
    raise TimeoutError


def row(shape: str) -> list[object]:
    X, y = make(shape)
    folds = KFold(5)
    ours, choice = best_time(lambda: lc.select(lc.lasso(X, y), "cv", cv=folds, progress=False))
    lars, _ = best_time(lambda: LassoLarsCV(cv=folds).fit(X, y))
    patience = max(lars, 5.0)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, patience)
    try:
        descent, _ = best_time(lambda: LassoCV(alphas=choice.grid, cv=folds).fit(X, y))
        shown: object = 1e3 * descent
    except TimeoutError:
        descent, shown = patience, f"over {1e3 * patience:.0f}"
    signal.setitimer(signal.ITIMER_REAL, 0)
    return [shape, len(choice.grid), 1e3 * ours, shown, 1e3 * lars, min(descent, lars) / ours]


def main() -> None:
    warnings.simplefilter("ignore")  # the peers' convergence warnings
    lc.select(lc.lasso(*make((60, 200))), progress=False)  # loads the compiled solver
    rows = [row(shape) for shape in sys.argv[1:] or SHAPES]
    header = ["shape", "lams", "lc.select (ms)", "LassoCV (ms)", "LassoLarsCV (ms)", "speed-up"]
    print_table(header, rows)
    print(f"Geometric mean speed-up over the faster peer: {geometric_mean(row[5] for row in rows):.2f}")


if __name__ == "__main__":
    main()
