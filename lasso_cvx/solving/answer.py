"""The answer at one strength, before it is dressed as a `Solution`."""

from typing import NamedTuple

from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.optimality.points import Points


class Answer(NamedTuple):
    """A row of some evidence, and who found it. That row of `points`, if any, is the scaled point."""

    evidence: Evidence
    row: int
    solver: str
    points: Points | None = None

    @property
    def error(self) -> float:
        return self.evidence.errors.item(self.row)

    def point(self) -> Points:
        """The scaled point, with a value for every column."""
        assert self.points is not None
        point = self.points.take([self.row])
        return point._replace(x=self.evidence.spread(point.x))
