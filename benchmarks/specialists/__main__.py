"""Race each structured variant against its specialists: fits and 50-point paths, in processor time.

    python -m benchmarks.specialists [family ...] [--sizes S M L XL real] [--data DIR] [--out FILE]
    python -m benchmarks.specialists --peers-from FILE ...    times only lasso_cvx, against stored peers
    python -m benchmarks.specialists --merge FILE ...         prints stored results as one report

A family may be a pattern, such as 'trend*'. lasso_cvx is timed from the arrays to the certificate; a fit
counts at the faster of ACTIVE_SET and the default route. A row is marked unless the gap is at most 1e-10, or
1e-6 for trend filters and images.

A peer counts at its fastest setting within 1e-6 of the best objective, and is dropped once it is slower than
another. For the bridge, MCP and SCAD the best objective is the peer's own, and both are shown.

The Python peers are in the `benchmarks` extra, and R needs glmnet and quantreg. ADELIE_PYTHON names an
interpreter that has adelie. The peers in R need Linux.
"""

import argparse
import logging
import sys
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.rivals.race import installed
from benchmarks.specialists import ours, report
from benchmarks.specialists.families import FAMILIES, Family, real_families
from benchmarks.specialists.peers import LOCAL, Race
from benchmarks.specialists.report import Row
from benchmarks.specialists.task import Task

PATIENCE = 1.1  # a peer may take this many times as long as the fastest so far


def time_ours(key: tuple[str, str, str, int], family: Family, task: Task, cap: float) -> Row:
    ours.warm_up(task)
    is_fit, default = len(task.lams) == 1, {}
    runs = [ours.run(task, "ACTIVE_SET" if is_fit else None, cap)]
    if is_fit:  # past twice its allowance, the default route has plainly missed it
        limit = float(np.fmin(cap, 1 + 2 * report.default_allowance(runs[0].seconds)))
        runs.append(ours.run(task, None, limit))
        default = {
            "default_seconds": runs[1].seconds,
            "default_limit": limit,
            "default_solver": runs[1].solver,
        }
    finished = [run for run in runs if np.isfinite(run.seconds)] or runs[:1]
    run = min(finished, key=lambda run: (task.convex and run.gap > family.gap, run.seconds))
    design = task.X if task.original is None else task.original
    shape = list(task.y.shape if design is None else design.shape)
    objectives = [] if run.objectives is None else run.objectives.tolist()
    wanted_gap = family.gap if task.convex else None
    return Row(*key, shape, cap, run.seconds, run.gap, wanted_gap, run.nonzeros, objectives, **default)


def time_peers(row: Row, task: Task, peers: dict[str, Any]) -> None:
    if task.convex and row.objectives:
        task.best = np.array(row.objectives)
    limit = row.cap
    if "Clarabel" in peers and np.isfinite(row.seconds):  # long enough to settle the target
        limit = max(limit, PATIENCE * report.CLARABEL_TARGET * row.seconds)
    results = Race(peers, limit, PATIENCE).run(task)
    row.peers = {name: results[name]._asdict() | {"version": peer.version} for name, peer in peers.items()}
    row.best = task.best.tolist() if np.isfinite(task.best).all() else []


def measure(families: dict[str, Family], options: argparse.Namespace) -> list[Row]:
    stored, rows = report.load(options.peers_from), []
    wanted = {name for family in families.values() for name in family.peers}
    at_hand = {} if options.peers_from else installed(wanted, LOCAL)
    if not options.peers_from and (missing := wanted - at_hand.keys()):
        logging.warning("Not installed: %s", ", ".join(sorted(missing)))
    for name, family in families.items():
        for size in (size for size in family.sizes if size in (options.sizes or family.sizes)):
            for kind, task in family.tasks(size, options.seed):
                if kind not in options.kinds:
                    continue
                start = time.perf_counter()
                row = time_ours((name, size, kind, options.seed), family, task, options.cap)
                if row.key in stored:
                    row.peers, row.best = stored[row.key].peers, stored[row.key].best
                elif not options.peers_from:
                    time_peers(row, task, {peer: at_hand[peer] for peer in family.peers if peer in at_hand})
                rows.append(row)
                print(
                    f"[{time.perf_counter() - start:.0f} s] {kind}",
                    *report.cells(row),
                    sep=" | ",
                    file=sys.stderr,
                )
                if options.out:
                    report.save(rows, options.out)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=["*"], help=", ".join([*FAMILIES, "real-NAME"]))
    parser.add_argument("--skip", nargs="+", default=[], help="families to leave out")
    parser.add_argument("--sizes", nargs="+", choices=["S", "M", "L", "XL", "real"])
    parser.add_argument("--kinds", nargs="+", choices=["fit", "path"], default=["fit", "path"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cap", type=float, default=10.0, help="seconds after which a run is killed")
    parser.add_argument("--data", type=Path, help="a folder of .npz files; see `data.real`")
    parser.add_argument("--out", type=Path, help="a JSON file, rewritten after each row")
    parser.add_argument("--peers-from", type=Path, nargs="+", default=[])
    parser.add_argument("--merge", type=Path, nargs="+", default=[])
    parser.add_argument("--verbose", action="store_true", help="log each setting that is tried")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO if options.verbose else logging.WARNING, format="%(message)s")

    known = FAMILIES | (real_families(options.data) if options.data else {})
    for pattern in (*options.families, *options.skip):
        if not any(fnmatch(name, pattern) for name in known):
            parser.error(f"no family matches {pattern!r}. Choose from {', '.join(known)}.")
    chosen = {
        name: family
        for name, family in known.items()
        if any(fnmatch(name, pattern) for pattern in options.families)
        and not any(fnmatch(name, pattern) for pattern in options.skip)
    }
    rows = list(report.load(options.merge).values()) if options.merge else measure(chosen, options)
    if options.out:
        report.save(rows, options.out)
    report.print_report(rows)


if __name__ == "__main__":
    main()
