"""Independent jobs, such as folds, draws and replicates, run through joblib under a progress bar."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from lasso_cvx.errors import InputError

Result = TypeVar("Result")

DELAY = 2.0  # seconds before a bar appears


class _Bar(tqdm):
    monitor_interval = 0  # or tqdm starts a thread that never ends, and that makes a later fork unsafe


class _Counted(Parallel):
    """Moves a bar as jobs finish. Not every back end can yield its results one by one."""

    bar: _Bar

    def print_progress(self) -> None:
        super().print_progress()
        self.bar.update(self.n_completed_tasks - self.bar.n)


def run_jobs(
    function: Callable[[Any], Result],
    items: Iterable[Any],
    count: int,
    label: str,
    n_jobs: int | None = None,
    progress: bool = True,
) -> list[Result]:
    """function(item) for each of `count` items, in their order, on joblib's current back end."""
    if n_jobs is not None and (not is_whole(n_jobs) or n_jobs == 0):
        raise InputError(f"n_jobs is {n_jobs!r}. Pass a number of workers, -1 for every core, or None.")
    parallel = _Counted(n_jobs=n_jobs)
    with _Bar(desc=label, total=count, delay=DELAY, miniters=1, leave=False, disable=not progress) as bar:
        parallel.bar = bar
        return parallel(delayed(function)(item) for item in items)


def run_seeded(
    function: Callable[[np.random.Generator], Result],
    count: int,
    seed: Any,
    label: str,
    n_jobs: int | None = None,
    progress: bool = True,
) -> list[Result]:
    """function(rng), `count` times. Job k has the k-th stream of the seed, whichever worker runs it."""
    return run_jobs(
        function, map(np.random.default_rng, streams(seed, count)), count, label, n_jobs, progress
    )


def streams(seed: Any, count: int) -> list[np.random.SeedSequence]:
    """Independent seeds, from a user's."""
    return np.random.SeedSequence(generator(seed).integers(2**63, size=2)).spawn(count)


def generator(seed: Any) -> np.random.Generator:
    """NumPy's generator for a user's seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed is {seed!r}. Pass an integer >= 0, a NumPy Generator or None.") from None


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def as_count(value: Any, what: str, least: int) -> int:
    """A whole number of at least `least`."""
    if not is_whole(value) or value < least:
        raise InputError(f"{what} is {value!r}. Pass a whole number of at least {least}.")
    return int(value)
