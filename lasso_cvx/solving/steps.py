"""The record of which engines ran, and of what each achieved."""

from __future__ import annotations

from time import perf_counter
from typing import NamedTuple, TypeAlias

import numpy as np

from lasso_cvx.model.arrays import Vector

COLUMNS = ("engine", "columns", "iterations", "seconds", "gap")
Row: TypeAlias = tuple[str, int, int, float, float]


class Step(NamedTuple):
    """One engine's work on one working set. `objectives` holds what it reached at each strength."""

    engine: str
    columns: int
    iterations: int
    seconds: float
    objectives: dict[float, float]


class Log:
    """Engines report as they run, and whoever knows the objectives then closes those runs into steps."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._open: dict[str, tuple[int, float]] = {}

    def add(self, engine: str, iterations: int, started: float) -> None:
        """Note a run that began at this `perf_counter` time. Runs of one engine add up until closed."""
        count, seconds = self._open.get(engine, (0, 0.0))
        self._open[engine] = count + int(iterations), seconds + perf_counter() - started

    def close(self, columns: int, strengths: Vector, objectives: Vector | None) -> None:
        """End the open runs. The objectives, in the user's units, are those of the last engine among them."""
        keys = strengths.tolist()
        for k, (engine, (iterations, seconds)) in enumerate(self._open.items(), 1):
            if objectives is not None and k == len(self._open):
                reached = dict(zip(keys, objectives.tolist()))
            else:
                reached = dict.fromkeys(keys, np.nan)
            self.steps.append(Step(engine, columns, iterations, seconds, reached))
        self._open.clear()


def rows_at(steps: list[Step], strength: float, bound: float, size: float) -> tuple[Row, ...]:
    """The steps that served one strength, each with its relative gap to the bound proved in the end."""
    return tuple(
        (*step[:4], abs(step.objectives[strength] - bound) / size)
        for step in steps
        if strength in step.objectives
    )
