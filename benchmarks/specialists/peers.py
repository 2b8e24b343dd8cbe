"""The specialists, each through its leanest public entry, and the ladders of their tolerances.

Nothing that specialises in fused regression, trend filtering or images installs from a package index. The
first is raced against FISTA on Condat's prox, and the others against Clarabel through CVXPY.
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from benchmarks.rivals import python_peers, race
from benchmarks.rivals.job import Job
from benchmarks.rivals.python_peers import MANY
from benchmarks.specialists.task import HUBER_DELTA, MCP_GAMMA, SCAD_A, Task, by_response

ACCURACY = 1e-6  # a peer counts within this share of the best objective


def _is_lasso(task: Task) -> bool:
    return task.penalty == "l1" and task.loss in ("gaussian", "binomial")


def skglm(task: Task, tol: float, variant: str) -> np.ndarray:
    from skglm import datafits, penalties, solvers
    from skglm.experimental.sqrt_lasso import SqrtQuadratic

    if _is_lasso(task):
        return python_peers.skglm(task, tol, variant)
    if task.responses > 1:
        solver = solvers.MultiTaskBCD(tol=tol * task.lams[-1], fit_intercept=False, max_iter=1000)
        terms = datafits.QuadraticMultiTask(), penalties.L2_1(task.lams[0])
        return _multi_task(task, lambda X, Y: solver.path(X, Y, *terms, task.lams)[1])
    (n, p), centred = task.X.shape, task.loss in ("gaussian", "root")
    scale = np.sqrt(n) if task.loss == "root" else 1  # its loss is the norm of the residuals
    options = {"tol": tol * scale * task.lams[-1], "fit_intercept": not centred, "max_iter": 1000}
    if task.penalty in ("bridge", "sparse group"):  # neither has a usable subdifferential
        options["ws_strategy"] = "fixpoint"
    groups = np.arange(0, p + 1, task.group_size, dtype=np.int32), np.arange(p, dtype=np.int32)
    weights = np.full(p // task.group_size, np.sqrt(task.group_size))
    penalty = {
        "l1": lambda lam: penalties.L1(scale * lam),
        "bridge": penalties.L0_5,
        "mcp": lambda lam: penalties.MCPenalty(lam, MCP_GAMMA),
        "scad": lambda lam: penalties.SCAD(lam, SCAD_A),
        "group": lambda lam: penalties.WeightedGroupL2(lam, weights, *groups),
        "sparse group": lambda lam: penalties.WeightedL1GroupL2(lam, weights, np.ones(p), *groups),
    }[task.penalty]
    if task.loss == "cox":
        datafit, job = datafits.Cox(), Job(task.X, task.y, task.lams, intercept=False)
        datafit.initialize(task.X, task.y)
        solver = solvers.ProxNewton(**options | {"fit_intercept": False})
        return python_peers.skglm_path(job, task.y, solver, datafit, penalty)
    if task.group_size > 1:
        solver = solvers.GroupProxNewton if task.logistic else solvers.GroupBCD
        datafit = (datafits.LogisticGroup if task.logistic else datafits.QuadraticGroup)(*groups)
    else:
        solver, datafit = {
            "gaussian": (solvers.AndersonCD, datafits.Quadratic()),
            "huber": (solvers.AndersonCD, datafits.Huber(HUBER_DELTA)),
            "poisson": (solvers.ProxNewton, datafits.Poisson()),
            "root": (solvers.ProxNewton, SqrtQuadratic()),
        }[task.loss]

    @python_peers.centring
    def on_centred_data(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
        job = Job(X, y, lams, intercept=False)
        return python_peers.skglm_path(job, y, solver(**options), datafit, penalty)[:, :-1].T

    if centred:  # its sparse group penalty fails with an intercept, and the others gain nothing from one
        return on_centred_data(task, tol, variant)
    y = 2 * task.y - 1 if task.logistic else task.y
    return python_peers.skglm_path(task, y, solver(**options), datafit, penalty)


def _multi_task(task: Task, path: Callable[[Any, np.ndarray], np.ndarray]) -> np.ndarray:
    """`path` takes centred data, and gives coefficients of shape (K, p, lams)."""
    centre, level = task.X.mean(0), task.y.mean(0)
    coefs = path(task.X - centre, np.asfortranarray(task.y - level)).T
    return by_response(coefs, level - centre @ coefs)


def sklearn(task: Task, tol: float, variant: str) -> np.ndarray:
    from sklearn.linear_model import lasso_path

    options = {"alphas": task.lams, "tol": tol, "max_iter": MANY, "copy_X": False}
    return _multi_task(task, lambda X, Y: lasso_path(X, Y, **options)[1])


def celer(task: Task, tol: float, variant: str) -> np.ndarray:
    from celer import celer_path

    @python_peers.centring
    def grouped(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
        alphas, size = lams * np.sqrt(task.group_size), task.group_size
        return celer_path(X, y, "grouplasso", alphas=alphas, groups=size, tol=tol, max_iter=200, prune=True)[
            1
        ]

    return (python_peers.celer if _is_lasso(task) else grouped)(task, tol, variant)


def sortedl1(task: Task, tol: float, variant: str) -> np.ndarray:
    from sortedl1 import Slope

    model = Slope(task.slope_weights, task.lams[0], tol=tol)
    if len(task.lams) == 1:
        model.fit(task.X, task.y)
        return np.append(model.coef_, model.intercept_)[None]
    whole = {"tol_dev_change": 0, "tol_dev_ratio": 1, "max_clusters": task.X.shape[1] + 1}
    path = model.path(task.X, task.y, alphas=task.lams, **whole)
    return np.column_stack([np.squeeze(path.coefs).T, np.ravel(path.intercepts)])


def condat(task: Task, tol: float, variant: str) -> list[np.ndarray]:
    import TVDCondat2013

    return [getattr(TVDCondat2013, variant)(task.y, len(task.y) * lam) for lam in task.lams]


@python_peers.centring
def fista(X: Any, y: np.ndarray, lams: np.ndarray, tol: float, variant: str) -> np.ndarray:
    """With restarts and warm starts. The prox of fused + L1 is the soft threshold of the fused prox."""
    from TVDCondat2013 import tvd_2013

    direction = X.T @ y
    for _ in range(10):  # the power method, for the step
        direction = X.T @ (X @ (direction / np.linalg.norm(direction)))
    step = len(y) / (1.05 * np.linalg.norm(direction))
    b, columns = np.zeros(X.shape[1]), []
    for lam in lams:
        ahead, age = b, 0
        for _ in range(MANY):
            fused = tvd_2013(ahead - X.T @ (X @ ahead - y) * (step / len(y)), step * lam)
            last, b = b, fused - np.clip(fused, -step * lam, step * lam)
            if np.abs(b - ahead).max() <= tol * step * lam:
                break
            age = 0 if (ahead - b) @ (b - last) > 0 else age + 1
            ahead = b + age / (age + 3) * (b - last)
        columns.append(b)
    return np.column_stack(columns)


def clarabel(task: Task, tol: float, variant: str) -> list[np.ndarray]:
    n = len(task.y)
    D = sp.eye_array(n, format="csr")
    if task.penalty == "image":
        D = D[task.edges[:, 0]] - D[task.edges[:, 1]]
    else:
        for _ in range(task.order + 1):
            D = D[1:] - D[:-1]
    b, rows = cp.Variable(n), []
    weight = cp.Parameter(nonneg=True) if len(task.lams) > 1 else n * task.lams[0]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(task.y - b) / 2 + weight * cp.norm1(D @ b)))
    for lam in task.lams:
        for parameter in problem.parameters():
            parameter.value = n * lam
        problem.solve("CLARABEL", tol_gap_rel=tol, tol_gap_abs=tol, tol_feas=tol)
        rows.append(b.value)
    return rows


LOCAL = {
    "sklearn": ("sklearn", "scikit-learn", sklearn),
    "skglm": ("skglm", "skglm", skglm),
    "celer": ("celer", "celer", celer),
    "sortedl1": ("sortedl1", "sortedl1", sortedl1),
    "Condat": ("TVDCondat2013", "tvdcondat2013", condat),
    "FISTA": ("TVDCondat2013", "tvdcondat2013", fista),
    "Clarabel": ("clarabel", "clarabel", clarabel),
}

# The tolerance that usually just reaches ACCURACY, and the factor in it that gains a digit of the objective.
LADDERS = {
    "glmnet": (1e-9, 10),
    "adelie": (1e-9, 10),
    "skglm": (3e-3, 10**0.5),
    "FISTA": (1e-3, 10**0.5),
    "celer": (1e-5, 10),
    "sklearn": (1e-4, 10),
    "sortedl1": (1e-4, 10),
    "quantreg": (1e-4, 10),
    "Clarabel": (1e-6, 10),
}
LOOSER, TIGHTER = 3, 7  # rungs on each side of that tolerance
CONVERGED = 4  # rungs tighter, where a peer's own answer can stand for the best


class Race(race.Race):
    """A race to within ACCURACY of `Task.best`. If that is unknown, a tight run of the peer sets it."""

    gap = ACCURACY
    rungs_per_decade = 1

    @staticmethod
    def variants(name: str, task: Task) -> list[str]:
        if name == "Condat":
            return ["tvd_2013", "tvd_2017", "tvd_tautstring"]
        if name not in race.NAMES:
            return ["plain"]
        ways = race.variants(name, task)
        tall = task.X.shape[0] > task.X.shape[1]  # otherwise a Gram matrix is a waste of the race's time
        return [way for way in ways if not way.startswith("gram") or (tall and _is_lasso(task))]

    @staticmethod
    def tolerances(name: str, task: Task) -> tuple[list[float], int]:
        if name not in LADDERS:  # a direct method
            return [0.0], 0
        usual, factor = LADDERS[name]
        return [usual / factor**k for k in range(-LOOSER, TIGHTER + 1)], LOOSER

    def _climb(self, name: str, variant: str, limit: float) -> race.Result:
        if np.isinf(self.job.best).any():
            tight = self._time(
                name, self.tolerances(name, self.job)[0][: LOOSER + CONVERGED + 1][-1], variant, 0, limit
            )
            if tight.note:
                return tight
        return super()._climb(name, variant, limit)
