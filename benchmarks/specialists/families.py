"""The races: each family's terms, data, sizes, strengths and peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.specialists import data
from benchmarks.specialists.task import Task

POINTS = 50
S, L = (120, 400), (800, 4000)
LASSO_PEERS = ("glmnet", "skglm", "adelie", "celer")


class Family(NamedTuple):
    """`make` takes a size and a seed. The likeliest winner comes first in `peers`, to limit the others."""

    make: Callable[[Any, int], Task]
    peers: tuple[str, ...]
    sizes: dict[str, Any] = {"S": S, "L": L}  # noqa: RUF012
    fit: float = 1 / 20  # of the top lam
    end: float = 1 / 100  # likewise, of a path
    top: float | None = None  # n * lam, for a signal; otherwise the top is lam_max
    no_paths: tuple[str, ...] = ()  # the sizes that have only a fit
    gap: float = 1e-10  # which our certificate must reach

    def tasks(self, size: str, seed: int) -> Iterator[tuple[str, Task]]:
        task = self.make(self.sizes[size], seed)
        top = self.top / len(task.y) if self.top else task.lam_max
        yield "fit", replace(task, lams=np.array([top * self.fit]))
        if size not in self.no_paths:
            yield "path", replace(task, lams=top * np.geomspace(1, self.end, POINTS))


def _regression(loss: str = "gaussian", penalty: str = "l1", source: Any = data.blocks) -> Any:
    group_size = data.BLOCK if "group" in penalty else 1
    return lambda shape, seed: Task(*source(shape, loss, seed), loss, penalty, group_size)


def _signal(source: Any, penalty: str = "trend", order: int = 0) -> Any:
    return lambda n, seed: Task(None, source(n, seed), penalty=penalty, order=order)


def _latent(shape: tuple[int, int], seed: int) -> Task:
    """Each group is a block and half of the next. The peers are given the copied columns for free."""
    X, y = data.blocks(shape, "gaussian", seed)
    sets = (np.arange(0, shape[1], data.BLOCK)[:, None] + np.arange(3 * data.BLOCK // 2)) % shape[1]
    copies = np.asfortranarray(X[:, sets.ravel()])
    return Task(copies, y, penalty="group", group_size=sets.shape[1], original=X, sets=sets)


def _real(file: Path, seed: int) -> Task:
    X, y = data.real(file)
    if len(np.unique(y)) == 2:
        return Task(X, (y == y.max()).astype(float), "binomial")
    return Task(X, y)


def real_families(folder: Path) -> dict[str, Family]:
    """A lasso for each .npz file, or a logistic lasso if its y has two values."""
    files = sorted(folder.glob("*.npz"))
    return {f"real-{file.stem}": Family(_real, LASSO_PEERS, {"real": file}) for file in files}


_by_clarabel = partial(Family, peers=("Clarabel",), gap=1e-6)
_trend = partial(_by_clarabel, sizes={"S": 1000, "L": 100_000}, no_paths=("L",))
_text = partial(Family, peers=LASSO_PEERS, sizes={"S": (2000, 5000), "L": (20_000, 50_000)})
_one_hot = partial(
    Family, peers=LASSO_PEERS, sizes={"S": (3000, 400), "L": (30_000, 4000)}, fit=1e-3, end=1e-3
)

FAMILIES = {
    "signal": Family(
        _signal(data.steps),
        ("Condat",),
        {"S": 1000, "M": 10**5, "L": 10**6, "XL": 10**7},
        top=60,
        no_paths=("L", "XL"),
    ),
    "trend-1": _trend(_signal(data.wave, order=1), sizes={"S": 1000, "M": 10_000, "L": 100_000}, top=2e3),
    "trend-2": _trend(_signal(data.wave, order=2), top=2e5),
    "trend-3": _trend(_signal(data.wave, order=3), top=2e4),
    # Clarabel fails here, or stops far from the optimum, so this only shows whether we certify.
    "trend-3-smooth": _trend(_signal(data.wave, order=3), top=2e6, peers=()),
    "image": _by_clarabel(
        _signal(data.discs, "image"), sizes={"S": 32**2, "M": 128**2, "L": 512**2}, top=6, no_paths=("L",)
    ),
    "fused": Family(_regression(penalty="fused"), ("FISTA",)),
    "slope": Family(_regression(penalty="slope"), ("sortedl1",)),
    "square-root": Family(
        _regression("root"), ("skglm",), fit=1 / 4, end=1 / 5
    ),  # soon after, it interpolates
    "bridge": Family(_regression(penalty="bridge"), ("skglm",)),
    "group": Family(_regression(penalty="group"), ("adelie", "celer", "skglm")),
    "group-logistic": Family(_regression("binomial", "group"), ("adelie", "skglm")),
    "sparse-group": Family(_regression(penalty="sparse group"), ("skglm",)),
    "latent-group": Family(_latent, ("adelie", "celer", "skglm")),
    "huber": Family(_regression("huber"), ("skglm",)),
    "quantile": Family(_regression("median"), ("quantreg",), {"S": S, "L": (300, 800)}),  # quantreg's reach
    "poisson": Family(_regression("poisson"), ("glmnet", "adelie", "skglm")),
    "cox": Family(_regression("cox"), ("glmnet", "skglm"), fit=1 / 5, end=1 / 10),  # soon after, it saturates
    "multi-task": Family(_regression("mgaussian", "rows", data.several), ("sklearn", "glmnet", "skglm")),
    "multinomial": Family(_regression("multinomial", source=data.several), ("glmnet",)),
    "mcp": Family(_regression(penalty="mcp"), ("skglm",), end=1 / 20),
    "scad": Family(_regression(penalty="scad"), ("skglm",), end=1 / 20),
    "dense": Family(
        _regression(source=data.dense),
        ("adelie", "skglm", "glmnet", "celer"),
        {"S": (500, 500), "L": (5000, 5000)},
        end=1 / 20,
    ),
    "text": _text(_regression(source=data.text), fit=1e-3, end=1e-3),
    "text-logistic": _text(_regression("binomial", source=data.text), fit=1e-2),
    "one-hot": _one_hot(_regression(source=data.one_hot)),
    "one-hot-logistic": _one_hot(_regression("binomial", source=data.one_hot)),
}
