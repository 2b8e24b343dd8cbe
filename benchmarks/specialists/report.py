"""A race's result, its JSON form, and the tables and summary of many."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import geometric_mean, print_table
from benchmarks.specialists.peers import ACCURACY

MEAN_TARGET, LEAST_TARGET, CLARABEL_TARGET = 2, 0.5, 5  # speed-ups
TRIVIAL = 1e-3  # seconds of ours, under which a row cannot miss the least target
LONG_SIGNAL = 100_000  # points, from which a fused signal has a target of its own


def default_allowance(fastest: float) -> float:
    return 3 * fastest + 0.03


@dataclass
class Row:
    """Times are in seconds: inf if the run was killed at its limit, and NaN after an error."""

    family: str
    size: str
    kind: str
    seed: int
    shape: list[int]
    cap: float
    seconds: float
    gap: float
    wanted_gap: float | None  # None for a non-convex problem
    nonzeros: int
    objectives: list[float]
    default_seconds: float = np.nan
    default_limit: float = np.nan
    default_solver: str = ""
    peers: dict[str, dict[str, Any]] = field(default_factory=dict)  # fields of `race.Result`, and "version"
    best: list[float] = field(default_factory=list)  # objectives; the peers' own for a non-convex problem

    @property
    def key(self) -> tuple[str, str, str, int]:
        return self.family, self.size, self.kind, self.seed

    @property
    def name(self) -> str:
        return f"{self.family} {self.size} {self.kind}"

    @property
    def excess(self) -> np.ndarray:
        """Our objectives over the best, less one."""
        if not (self.objectives and self.best):
            return np.zeros(1)
        return np.array(self.objectives) / self.best - 1

    @property
    def fault(self) -> str:
        if not np.isfinite(self.seconds):
            return "failed" if np.isnan(self.seconds) else "> cap"
        if self.wanted_gap is None:
            return ""
        if not self.gap <= self.wanted_gap:
            return f"gap {self.gap:.0e}"
        return f"objective {self.excess.max():.0e} above the best" if self.excess.max() > ACCURACY else ""

    @property
    def peer_seconds(self) -> tuple[float, bool]:
        """The fastest peer's time and True; if none finished, the least limit that killed one and False."""
        fastest = min((peer["seconds"] for peer in self.peers.values()), default=np.inf)
        limits = [peer["limit"] for peer in self.peers.values() if peer["limit"]]
        return (fastest, True) if np.isfinite(fastest) else (min(limits, default=np.nan), False)

    @property
    def ratio(self) -> float:
        """The speed-up, with a killed run counted at its limit. NaN if there is nothing to compare."""
        theirs, finished = self.peer_seconds
        if np.isinf(self.seconds):
            return theirs / self.cap if finished else np.nan
        return theirs / self.seconds

    @property
    def ratio_cell(self) -> str:
        if np.isnan(self.ratio):
            return "none"
        bound = "< " if np.isinf(self.seconds) else "" if self.peer_seconds[1] else "> "
        return bound + _figure(self.ratio)

    @property
    def default_in_time(self) -> bool:
        return self.default_seconds <= default_allowance(self.seconds)


def save(rows: Iterable[Row], file: Path) -> None:
    file.write_text(json.dumps([asdict(row) for row in rows]))


def load(files: Iterable[Path]) -> dict[tuple, Row]:
    """A later file's row replaces an earlier one's."""
    rows = [Row(**record) for file in files for record in json.loads(file.read_text())]
    return {row.key: row for row in rows}


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _time(seconds: float, killed: str = "> cap") -> str:
    return "failed" if np.isnan(seconds) else killed if np.isinf(seconds) else _figure(1e3 * seconds)


def cells(row: Row) -> list[Any]:
    peers = []
    for name, peer in sorted(row.peers.items(), key=lambda item: item[1]["seconds"]):
        peers.append(
            f"{name} {'> cap' if peer['limit'] == row.cap else peer['note'] or _time(peer['seconds'])}"
        )
    notes = [f"**{row.fault}**"] if row.fault else []
    if row.wanted_gap is None and row.objectives and row.best:
        notes.append(f"mean objective {np.mean(row.objectives):.6g}, theirs {np.mean(row.best):.6g}")
    nonzeros = row.nonzeros if len(row.shape) > 1 else ""
    gap = f"{max(row.gap, 0):.0e}" if row.wanted_gap and np.isfinite(row.gap) else ""
    line = [f"{row.family} {row.size}", "×".join(map(str, row.shape)), nonzeros, _time(row.seconds), gap]
    line += [", ".join(peers), row.ratio_cell]
    if row.kind == "fit":
        default = f"{_time(row.default_seconds, '> ' + _time(row.default_limit))} {row.default_solver}"
        line += [default.strip(), "yes" if row.default_in_time else "**no**"]
    return [*line, "; ".join(notes)]


def print_report(rows: list[Row]) -> None:
    header = ["job", "shape", "non-zeros", "lasso_cvx", "our gap", "peers", "speed-up"]
    extra = {"fit": ["solver=None", "within 3x + 30 ms"], "path": []}
    for kind, title in (("fit", "Fits"), ("path", "Paths")):
        print(f"## {title}, in ms of processor time\n")
        print_table([*header, *extra[kind], "notes"], [cells(row) for row in rows if row.kind == kind])
    print("## Summary\n")
    _print_summary(rows)
    versions = {name: peer["version"] for row in rows for name, peer in row.peers.items()}
    print("\nPeers: " + ", ".join(f"{name} {version}" for name, version in versions.items()) + ".")


def _print_summary(rows: list[Row]) -> None:
    compared = [row for row in rows if not np.isnan(row.ratio)]
    specialists = [row for row in compared if "Clarabel" not in row.peers]
    for title, some in (("all", compared), ("all but Clarabel's", specialists)):
        if some:
            mean, wins = geometric_mean(row.ratio for row in some), sum(row.ratio > 1 for row in some)
            print(f"- Geometric mean of {title} {len(some)} rows: {mean:.2f}x, with {wins} won.")
    print(f"- The target for all rows is {MEAN_TARGET}x. A killed run counts at its limit.")
    timed = [row for row in compared if row.seconds >= TRIVIAL]
    if timed:
        least = min(timed, key=lambda row: row.ratio)
        print(f"- Least speed-up, rows under 1 ms aside: {least.ratio_cell} ({least.name}).")
    signals = [row for row in rows if row.family == "signal" and row.shape[0] >= LONG_SIGNAL]
    by_hand = [row for row in rows if "Clarabel" in row.peers]
    for title, some, target in (
        ("Rows of 1 ms or more", timed, LEAST_TARGET),
        ("Fused signals of 1e5 points or more", signals, LEAST_TARGET),
        ("Trend filters and images", by_hand, CLARABEL_TARGET),
    ):
        misses = [f"{row.name} ({row.ratio_cell})" for row in some if not row.ratio >= target]
        _print_list(f"{title} not shown to reach {target}x", misses, some)
    fits = [row for row in rows if row.kind == "fit"]
    _print_list("Default route too slow", [row.name for row in fits if not row.default_in_time], fits)
    _print_list("Not certified in time", [f"{row.name} ({row.fault})" for row in rows if row.fault], rows)
    _print_list("Not compared", [row.name for row in rows if np.isnan(row.ratio)], rows)


def _print_list(title: str, names: list[str], among: list[Row]) -> None:
    print(f"- {title}: {len(names)} of {len(among)}. {', '.join(names)}".rstrip())
