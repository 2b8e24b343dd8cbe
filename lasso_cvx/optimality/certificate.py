"""The verdict on one answer, with the figures behind it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from lasso_cvx.model.arrays import Names, Vector, labels_of
from lasso_cvx.model.display import Summary

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["optimal", "stationary", "suboptimal", "infeasible", "unknown"]
Basis = Literal["duality gap", "solver's dual bound", "stationarity"]


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Summary):
    """Whether an answer is optimal. It is true only if the verdict is "optimal".

    Attributes
    ----------
    verdict
        "optimal": feasible within `tol`, with `relative_gap` <= `tol`. "stationary": the KKT conditions of
        a non-convex problem hold. "suboptimal": a better answer exists. "infeasible". "unknown".
    basis
        What the verdict rests on: a "duality gap" computed in NumPy, a "solver's dual bound" for users'
        own terms, or "stationarity" for a non-convex problem.
    gap, relative_gap
        The objective is at most `gap` above the optimum. The relative gap divides that by the objective,
        or by a millionth of the null model's if that is larger.
    kkt_residual
        The largest of `residuals`, the intercept's residual, `slackness` and `infeasibility`.
    infeasibility, slackness
        The worst violation of a constraint or budget, and of complementary slackness, free of units.
    lam, implied_lam
        The multiplier that the conditions were checked with, and the one that the answer fits best.
    gradient
        Minus the gradient of the mean loss: X'r / n for squared loss.
    residuals
        Each coefficient's stationarity residual, relative to sd(x_j) * sd(y).
    diagnosis
        What is wrong, in plain words, where `lc.certify` can tell. Otherwise it is empty.
    """

    verdict: Verdict
    basis: Basis
    tol: float
    objective: float
    gap: float
    relative_gap: float
    kkt_residual: float
    infeasibility: float
    slackness: float
    lam: float
    implied_lam: float | None
    names: Names
    coef: Vector
    gradient: Vector
    residuals: Vector
    diagnosis: str = ""

    def __bool__(self) -> bool:
        return self.verdict == "optimal"

    def to_frame(self) -> pd.DataFrame:
        """A row for each column of X: its coefficient, gradient and KKT residual."""
        import pandas as pd

        table = {"coef": self.coef, "gradient": self.gradient, "kkt_residual": self.residuals}
        return pd.DataFrame(table, index=labels_of(self.names, len(self.coef)))

    def _summary(self) -> tuple[str, Sequence[tuple[object, object]]]:
        lines: list[tuple[object, object]] = [("rests on", self.basis), ("objective", self.objective)]
        figures = {
            "relative gap": self.relative_gap,
            "KKT residual": self.kkt_residual,
            "infeasibility": self.infeasibility or float("nan"),
            "tolerance": self.tol,
        }
        lines += [(name, f"{value:.1e}") for name, value in figures.items() if value == value]
        if self.diagnosis:
            lines.append(("diagnosis", self.diagnosis))
        return f"Certificate: {self.verdict}", lines
