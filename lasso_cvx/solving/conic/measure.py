"""How good a fit is, by a solver's dual bound."""

from __future__ import annotations

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.optimality.scale import Scale
from lasso_cvx.solving.conic.program import Proposal
from lasso_cvx.solving.conic.symbolic import Fit, Symbolic


class Measure:
    """The problem at one scaled strength."""

    def __init__(self, scaled: Scaled, strength: Strength) -> None:
        self.scaled, self.symbolic, self.strength = scaled, Symbolic.of(scaled), strength
        self.weight = strength.weights.item(0)

    def fit(self, x: Vector, x0: float) -> Fit:
        return self.symbolic.fit(x, float(x0), self.strength)

    def objective(self, fit: Fit) -> float:
        return fit.loss + (self.weight and self.weight * fit.penalty)

    def scale(self, fit: Fit, optimum: Fit | None = None) -> Scale:
        """What the fit's gap is relative to, given an optimum if the fit is not one itself."""
        symbolic, objective = self.symbolic, self.objective(fit)
        usual = min(symbolic.size(objective), symbolic.size(objective - self.weight * symbolic.base_penalty))
        return symbolic.scale_at(optimum or fit, self.weight, usual)

    def infeasibility(self, fit: Fit) -> float:
        """The worst violation of a constraint, or of the budget if there is one."""
        if self.strength.budget and self.strength.value == 0:
            return max(fit.violation, fit.penalty / self.symbolic.typical_penalty)
        return max(fit.violation, float(np.max(self.strength.excess(fit.penalty))))

    def error(self, fit: Fit, bound: float) -> float:
        """The least tolerance at which a fit passes."""
        gap = abs(self.objective(fit) - bound) / self.scale(fit).size
        return max(gap, self.infeasibility(fit)) if np.isfinite(gap) else np.inf

    def own_evidence(self, fit: Fit, proposal: Proposal) -> Evidence:
        """What a proposal proves about the fit that came from it."""
        lam, slack = proposal.lam, self._slack(fit)
        if slack > 1e-3 * self.strength.value and lam * slack <= 1e-6 * self.scale(fit).size:
            lam = 0.0
        duals = self.scaled.user_slopes(proposal.u), None
        return self.evidence(fit, lam, proposal.bound, proposal.gradient, proposal.residual, duals)

    def evidence(
        self, fit: Fit, lam: float, bound: float, gradient: Vector, residual: float, duals: Any,
        optimum: Fit | None = None,
    ) -> Evidence:  # fmt: skip
        """What a scaled bound proves about any fit. `residual` is the solver's, for its own answer."""
        scaled, unit, slack = self.scaled, self.scaled.unit, self._slack(fit)
        size, length = self.scale(fit, optimum)
        infeasibility = max(self.infeasibility(fit), fit.violation / length)
        slackness = lam * slack / max(size, self.symbolic.units.spread) if slack else 0.0
        coef, intercept = scaled.to_user(fit.x, fit.x0)
        first = np.append(True, np.abs(np.diff(coef)) > 8e-16 * np.abs(coef[1:]))
        figures = {
            "coef": coef[first][np.cumsum(first) - 1],  # neighbours that differ only by rounding are equal
            "intercept": intercept,
            "lam": lam * unit,
            "penalty": fit.penalty,
            "objective": self.objective(fit) * unit,
            "bound": bound * unit,
            "size": size * unit,
            "infeasibility": infeasibility,
            "slackness": slackness,
            "kkt_residual": np.max([residual, slackness, infeasibility]),
            "implied_lam": np.nan,
            "residual": np.full_like(fit.x, np.nan),
            "gradient": gradient,
        }
        rows: dict[str, Any] = {name: np.array([value], float) for name, value in figures.items()}
        rest: dict[str, Any] = {"basis": "solver's dual bound", "constant": scaled.constant, "duals": duals}
        return Evidence(slice(None), gradient_unit=unit / scaled.factor, **rows, **rest)

    def _slack(self, fit: Fit) -> float:
        return max(self.strength.value - fit.penalty, 0) if self.strength.budget else 0.0
