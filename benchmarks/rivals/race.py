"""Finds each peer's fastest setting that reaches the gap, and drops those that are hopelessly slow."""

import logging
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from benchmarks.rivals import python_peers
from benchmarks.rivals.job import Job, limited

GAP = 1e-8
NAMES = ("sklearn LARS", "adelie", "glmnet", "skglm", "celer", "sklearn CD")
HERE = Path(__file__).parent


class Result(NamedTuple):
    """A time, or with `seconds` inf a note that says why there is none."""

    seconds: float = np.inf
    gap: float = np.inf
    note: str = ""
    setting: tuple[float, str] = (0.0, "")
    limit: float = 0.0  # at which it was dropped, if it was

    @property
    def cell(self) -> Any:
        return self.note or 1e3 * self.seconds


class Local:
    """A peer in this interpreter."""

    def __init__(self, package: str, solve: Callable[[Job, float, str], np.ndarray]) -> None:
        self.solve, self.version = solve, version(package)

    def run(self, job: Job, folder: Path, tol: float, variant: str, budget: float, limit: float) -> Any:
        with warnings.catch_warnings(action="ignore"):
            # Imports and compilation happen here, off the clock, and the fork inherits them.
            self.solve(job.miniature(), 1e-6, variant)
            return limited(partial(self.solve, job, tol, variant), budget, limit)


class Server:
    """A peer in another program, which prints its version and then answers a request on each line.

    A request is a folder from `Job.save`, a variant, a tolerance (0 for the default), and `limited`'s
    budget and limit. The reply is the time; the answer is left in the folder.
    """

    def __init__(self, *command: Any) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, text=True, cwd=HERE.parents[1], **pipes)
        self.version = self.process.stdout.readline().strip()

    def run(self, job: Job, folder: Path, tol: float, variant: str, budget: float, limit: float) -> Any:
        lams = job.lams
        if variant.endswith(" from above"):  # both are built for paths, and may reach one fit sooner by one
            lams, variant = np.geomspace(job.lam_max, lams[0], 8), variant.removesuffix(" from above")
        lams.tofile(folder / "lams")
        print(folder, variant, tol, budget, limit, sep="\t", file=self.process.stdin, flush=True)
        seconds = float(self.process.stdout.readline())
        if not np.isfinite(seconds):
            return seconds, "an error in its own process"
        return seconds, np.fromfile(folder / "answer").reshape(len(lams), -1)[-len(job.lams) :]


LOCAL = {  # module, distribution and solver
    "sklearn LARS": ("sklearn", "scikit-learn", python_peers.sklearn_lars),
    "sklearn CD": ("sklearn", "scikit-learn", python_peers.sklearn_descent),
    "celer": ("celer", "celer", python_peers.celer),
    "skglm": ("skglm", "skglm", python_peers.skglm),
}


def installed(names: Any = NAMES, local: dict[str, Any] = LOCAL) -> dict[str, Any]:
    """The peers at hand. adelie needs NumPy 1, so ADELIE_PYTHON names the interpreter that has it."""
    commands = {
        "adelie": (os.environ.get("ADELIE_PYTHON", sys.executable), "-m", "benchmarks.rivals.serve_adelie"),
        "glmnet": ("Rscript", HERE / "serve.R", "glmnet"),
        "quantreg": ("Rscript", HERE / "serve.R", "quantreg"),
    }
    peers: dict[str, Any] = {}
    for name in names:
        if name in local and find_spec(local[name][0]):
            peers[name] = Local(*local[name][1:])
        elif name in commands and shutil.which(commands[name][0]):
            peers[name] = Server(*commands[name])
    return {name: peer for name, peer in peers.items() if peer.version}


def variants(name: str, job: Job) -> list[str]:
    """The ways to run a peer that may be its fastest, likeliest first; none if it cannot do the job."""
    n, p = job.X.shape
    dense_squared = not (job.logistic or job.sparse)
    ways = ["gram", "plain"] if dense_squared and n > p else ["plain"]
    if name == "sklearn LARS":
        return ways if dense_squared else []
    if name == "celer" and job.logistic:
        return [] if job.intercept else ["plain"]
    if name in ("celer", "skglm"):
        return ["plain"]
    if name == "glmnet" and dense_squared:
        ways = ["gram", "plain"]
    from_above = name in ("glmnet", "adelie") and len(job.lams) == 1 and n < p
    return [f"{way} from above" for way in ways if from_above] + ways


def tolerances(name: str, job: Job) -> tuple[list[float], int]:
    """A ladder from loose to tight, on which the gap falls tenfold in two rungs, and the rung to start on."""
    if name == "sklearn LARS":
        return [0.0], 0
    if name in ("glmnet", "adelie"):  # they stop on a squared step, so the gap falls as its square root
        return [10.0**-k for k in range(7, 31)], 11
    if name == "skglm" or (name == "sklearn CD" and job.logistic):
        return [10.0 ** (-k / 2) for k in range(4, 27)], 11
    return [5 * 10.0 ** (-k / 2) for k in range(6, 33)], 12  # they stop on a gap: ours at 5e-9


class Race:
    """A run may take `patience` times as long as the fastest peer so far, and at most `limit` seconds."""

    gap = GAP
    rungs_per_decade = 2  # of the gap
    variants = staticmethod(variants)
    tolerances = staticmethod(tolerances)

    def __init__(self, peers: dict[str, Any], limit: float, patience: float) -> None:
        self.peers, self.limit, self.patience = peers, limit, patience

    def run(self, job: Job, defaults: bool = False) -> dict[str, Result]:
        """A result for each name; with `defaults`, also for "glmnet default" and "adelie default"."""
        names = (*NAMES, *self.peers)
        results = {name: Result(note="n/a" if name in self.peers else "skipped") for name in names}
        with TemporaryDirectory() as place:
            self.job, self.folder, fastest = job, Path(place), np.inf
            job.save(self.folder)
            for name in self.peers:
                for k, variant in enumerate(self.variants(name, job)):
                    limit = min(self.limit, max(0.2, self.patience * fastest), 1.2 * results[name].seconds)
                    found = self._climb(name, variant, limit)
                    if k == 0 or found.seconds < results[name].seconds:
                        results[name], fastest = found, min(fastest, found.seconds)
            for name, result in results.items():
                if result.seconds <= min(1.5 * fastest, 0.5):  # a possible winner gets more repeats
                    again = self._time(name, *result.setting, 0.3, self.limit)
                    results[name] = result._replace(seconds=min(result.seconds, again.seconds))
            for name in ("glmnet", "adelie") * defaults:
                loose = self._time(name, 0, "default", 0.3, self.limit) if name in self.peers else None
                results[f"{name} default"] = loose or Result(note="skipped")
        return results

    def _climb(self, name: str, variant: str, limit: float) -> Result:
        """Search the ladder for the loosest tolerance that reaches the gap."""
        ladder, rung = self.tolerances(name, self.job)
        low, high, best, failure = -1, len(ladder), Result(), Result()
        while low < rung < high:
            found = self._time(name, ladder[rung], variant, 0.03, limit)
            if found.note:  # it may have stalled on too tight a tolerance, so try once more if that is cheap
                if failure.note or best.gap <= self.gap or limit > 2:
                    return min(best, found) if best.gap <= self.gap else found
                high, failure, rung = rung, found, max(rung - 3, low + 1)
                continue
            rungs = self.rungs_per_decade * np.clip(np.log10(max(found.gap, 1e-16) / self.gap), -2, 3)
            if found.gap > self.gap:
                low, rung = rung, min(rung + int(np.ceil(rungs)), high - 1)
                failure = failure if failure.limit else Result(note=f"gap {found.gap:.0e}")
                continue
            high, best = rung, min(best, found)
            rung = max(rung + min(int(rungs), -1 if found.seconds < 0.5 else 0), low + 1)
        return best if best.gap <= self.gap else failure

    def _time(self, name: str, tol: float, variant: str, budget: float, limit: float) -> Result:
        seconds, answer = self.peers[name].run(self.job, self.folder, tol, variant, budget, limit)
        if np.isnan(seconds):
            logging.warning("%s failed: %s", name, answer)
            return Result(note="failed")
        if np.isinf(seconds):
            return Result(note=f"> {1e3 * limit:.0f}", limit=limit)
        gap = self.job.gap(answer)
        logging.info("  %s, %s, tol %.0e: %.3g ms, gap %.0e", name, variant, tol, 1e3 * seconds, gap)
        return Result(seconds, gap, setting=(tol, variant))
