"""The answer at one strength, before it is dressed as a `Solution`."""

from itertools import count, repeat
from typing import NamedTuple

from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.steps import Log, Row, rows_at


class Answer(NamedTuple):
    """A row of some evidence, and who found it. That row of `points`, if any, is the scaled point.

    `log` holds the engines' work, under the scaled `strength`.
    """

    evidence: Evidence
    row: int
    solver: str
    points: Points | None = None
    log: Log | None = None
    strength: float = 0.0

    @classmethod
    def for_rows(
        cls, evidence: Evidence, solver: str, points: Points, log: Log, strengths: list[float]
    ) -> list["Answer"]:
        """One for each row of the evidence. Calling the class for each would be a tenth of a tiny path."""
        fields = zip(repeat(evidence), count(), repeat(solver), repeat(points), repeat(log), strengths)
        return list(map(tuple.__new__, repeat(cls), fields))

    @property
    def error(self) -> float:
        return self.evidence.errors.item(self.row)

    @property
    def steps(self) -> tuple[Row, ...]:
        bound, size = self.evidence.bound.item(self.row), self.evidence.size.item(self.row)
        return () if self.log is None else rows_at(self.log.steps, self.strength, bound, size)

    def point(self) -> Points:
        """The scaled point, with a value for every column."""
        assert self.points is not None
        point = self.points.take([self.row])
        return point._replace(x=self.evidence.spread(point.x))
