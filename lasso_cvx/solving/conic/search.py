"""Answers at a sequence of strengths, by one solver and one choice of units after another."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from lasso_cvx.errors import InputError, SolveError
from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.prox_terms import GroupNorms
from lasso_cvx.optimality.certificate import Basis
from lasso_cvx.optimality.dual import kkt_violation
from lasso_cvx.optimality.evidence import Evidence
from lasso_cvx.optimality.scale import Scale
from lasso_cvx.solving.conic import bounds
from lasso_cvx.solving.conic.program import Program, Proposal
from lasso_cvx.solving.conic.rounding import coefficients, round_answer
from lasso_cvx.solving.conic.symbolic import Fit, Symbolic

GOOD_ENOUGH = 1e-8  # no further solver is tried for an answer this good
FIRST_COLUMNS = 100
# Units and their zoom. A solver that stalls near the best answer seldom does so again at another zoom.
VIEWS = (
    ("estimated", 1.0),
    ("far", 1e6),
    ("near", 1.0),
    ("again", 0.1),
    ("again", 10.0),
    ("local", 1.0),
    ("local", 1.0),
)


class Found(NamedTuple):
    """A fit, and the proposal that it came from, whose bound now covers every column."""

    fit: Fit
    proposal: Proposal
    solver: str


class Search:
    """Keeps the working set and the compiled problem from one strength to the next."""

    def __init__(self, symbolic: Symbolic, budget: bool, *, reuse: bool = False, refine: bool = True) -> None:
        self.symbolic, self.budget, self.reuse, self.refine = symbolic, budget, reuse, refine
        nonneg = symbolic.loss.is_nonneg() and (budget or symbolic.functions.is_nonneg())
        self._floor = 0.0 if nonneg else -np.inf  # a bound that needs no solver
        self._program: Program | None = None
        self._columns = self._first_columns() if refine else None

    def best(self, strength: float, solver: str | None, tol: float) -> Found:
        """The best answer of the named solver, or of the default ones, with the best bound of any."""
        failures: list[str] = []
        solvers, best = [solver] if solver else bounds.default_solvers(), None
        for best in self._improving(strength, solvers, tol, failures):
            self._require_minimum(best.fit, strength)
            if not self.refine or self.error(best, strength) <= min(tol, GOOD_ENOUGH):
                break
        if best is None or (self.refine and self.infeasibility(best.fit, strength) > tol):
            raise self._refusal(strength, solvers, failures)
        if solver and self.refine and self.error(best, strength) > tol:
            bound = max(self.best(strength, None, tol).proposal.bound, best.proposal.bound)
            best = best._replace(proposal=best.proposal._replace(bound=bound))
        return best

    def _improving(
        self, strength: float, solvers: list[str], tol: float, failures: list[str]
    ) -> Iterator[Found]:
        """The best answer after each attempt: in estimated units, much wider ones, and the best answer's."""
        tried: list[Found] = []
        known: Fit | None = None
        passes = False
        for (view, zoom), name in product(VIEWS, solvers):
            distant = known is None or np.abs(known.x).max() > 1e3 * self.symbolic.units.scale
            near = view in ("near", "again", "local")
            if (view == "far" and not distant) or (near and known is None) or (view == "again" and passes):
                continue
            scale = self.scale(known, strength) if view == "local" and known else None
            if scale and (passes or scale.length == 1):
                continue
            try:
                found = self._attempt(strength, name, zoom, known if near else None, scale)
            except InputError:
                if name == solvers[0]:
                    raise
                continue  # a fallback that cannot take these cones
            if isinstance(found, str):
                failures.append(found)
                continue
            tried.append(found)
            # A bound that a feasible point beats was charged too little for its residual.
            feasible = [other.fit for other in tried if self.infeasibility(other.fit, strength) <= 1e-10]
            least = min((self.objective(fit, strength) for fit in feasible), default=np.inf)
            ceiling = least + GOOD_ENOUGH * min(
                self.symbolic.size(least), self.scale(found.fit, strength).size
            )
            bound = max((b for other in tried if (b := other.proposal.bound) <= ceiling), default=-np.inf)
            bound = max(bound, self._floor)
            rivals = [other._replace(proposal=other.proposal._replace(bound=bound)) for other in tried]
            best = min(
                rivals,
                key=lambda rival: (self.error(rival, strength), self.infeasibility(rival.fit, strength)),
            )
            known = best.fit if np.isfinite(self.objective(best.fit, strength)) else None
            passes = self.error(best, strength) <= tol
            yield best

    def _attempt(
        self, strength: float, solver: str, zoom: float, known: Fit | None, local: Scale | None
    ) -> Found | str:
        symbolic = self.symbolic
        while True:
            columns = None if self.budget and not strength else self._columns
            if zoom != 1 or known is not None:
                program = Program(
                    symbolic, columns, strength, self.budget, around=known, zoom=zoom, local=local
                )
            elif self._program is not None and self._program.suits(columns, strength):
                program = self._program
            else:
                program = self._program = Program(symbolic, columns, strength, self.budget, self.reuse)
            proposal = program.solve(solver, strength)
            if columns is None:
                break
            if isinstance(proposal, str) or not np.isfinite(proposal.gradient).all():
                self._columns = None
            elif (charge := self._grow(columns, proposal)) is not None:
                proposal = proposal._replace(bound=proposal.bound - charge)
                break
        if isinstance(proposal, str):
            return proposal
        fit = symbolic.fit(proposal.x, proposal.x0, strength, self.budget)
        if self.refine:
            lam = 0.0 if np.isnan(proposal.lam) else proposal.lam
            fit = round_answer(symbolic, fit, lam, strength, self.budget, self.scale(fit, strength))
        return Found(fit, proposal, solver)

    def _first_columns(self) -> Indices | None:
        """A working set, if only the loss is the user's and the penalty holds columns at zero one by one."""
        regulariser = self.symbolic.scaled.regulariser
        if (
            not regulariser.numeric
            or regulariser.linear is not None
            or len(regulariser.l1) <= 2 * FIRST_COLUMNS
        ):
            return None
        weights = regulariser.l1 + (regulariser.curve.a if isinstance(regulariser.curve, GroupNorms) else 0)
        held = regulariser.has_exact_zeros & (weights > 0)
        order = np.argsort(np.where(held, -np.abs(self.symbolic.correlation) / np.where(held, weights, 1), 0))
        return self._closed(np.union1d(np.flatnonzero(~held), order[:FIRST_COLUMNS]))

    def _closed(self, columns: Indices) -> Indices | None:
        """The columns with the rest of their groups; None for all, once that is most of them."""
        regulariser = self.symbolic.scaled.regulariser
        columns = regulariser.closed(columns)
        return columns if 2 * len(columns) <= len(regulariser.l1) else None

    def _grow(self, columns: Indices, proposal: Proposal) -> float | None:
        """Add columns that the dual point does not hold at zero. If none, return what the bound must pay."""
        units = self.symbolic.units
        excess = kkt_violation(
            self.symbolic.scaled.regulariser, proposal.gradient[None], np.array([proposal.lam])
        )[0]
        excess[columns] = 0
        charge = float(np.maximum(excess, 0).sum()) * units.scale
        if charge <= 1e-12 * units.spread:
            return charge
        count = min(np.count_nonzero(excess > 0), max(FIRST_COLUMNS, len(columns) // 2))
        self._columns = self._closed(np.union1d(columns, np.argsort(-excess)[:count]))
        return None

    def objective(self, fit: Fit, strength: float) -> float:
        return fit.loss if self.budget or not strength else fit.loss + strength * fit.penalty

    def scale(self, fit: Fit, strength: float, optimum: Fit | None = None) -> Scale:
        """What the fit's gap is relative to, given an optimum if the fit is not one itself."""
        symbolic, objective, lam = (
            self.symbolic,
            self.objective(fit, strength),
            0.0 if self.budget else strength,
        )
        constant = lam * symbolic.base_penalty
        usual = min(symbolic.size(objective), symbolic.size(objective - constant))
        return symbolic.scale_at(optimum or fit, lam, usual)

    def infeasibility(self, fit: Fit, strength: float) -> float:
        return self.symbolic.infeasibility(fit, strength if self.budget else None)

    def error(self, found: Found, strength: float) -> float:
        """The least tolerance at which an answer passes."""
        objective = self.objective(found.fit, strength)
        gap = abs(objective - found.proposal.bound) / self.scale(found.fit, strength).size
        return max(gap, self.infeasibility(found.fit, strength)) if np.isfinite(gap) else np.inf

    def evidence(
        self, fit: Fit, proposal: Proposal, strength: float, own: bool = True, optimum: Fit | None = None
    ) -> Evidence:
        """What the proposal proves about a fit, which is the solver's `own` or anyone's."""
        symbolic, scaled = self.symbolic, self.symbolic.scaled
        objective, infeasibility = self.objective(fit, strength), self.infeasibility(fit, strength)
        (size, length), lam, unit = self.scale(fit, strength, optimum), proposal.lam, scaled.unit
        infeasibility = max(infeasibility, fit.violation / length)
        slack = max(strength - fit.penalty, 0) if self.budget else 0.0
        if own and slack > 1e-3 * strength and lam * slack <= 1e-6 * size:
            lam = 0.0
        slackness = lam * slack / max(size, symbolic.units.spread) if slack else 0.0
        gradient: Vector = proposal.gradient if own else np.full_like(fit.x, np.nan)
        if scaled.loss.numeric and not own:
            gradient = scaled.design.transposed(-scaled.w * scaled.loss.derivative(fit.eta, scaled.y))
        coef, intercept = coefficients(symbolic, fit)
        figures = {
            "coef": coef,
            "intercept": intercept,
            "lam": lam * unit,
            "penalty": fit.penalty,
            "objective": objective * unit,
            "bound": proposal.bound * unit,
            "size": size * unit,
            "infeasibility": infeasibility,
            "slackness": slackness,
            "kkt_residual": np.max([proposal.residual, slackness, infeasibility]) if own else np.nan,
            "implied_lam": np.nan,
            "residual": np.full_like(fit.x, np.nan),
            "gradient": gradient,
        }
        rows: dict[str, Any] = {name: np.array([value], float) for name, value in figures.items()}
        basis: Basis = "solver's dual bound"
        return Evidence(
            slice(None), gradient_unit=unit / scaled.factor, basis=basis, constant=scaled.constant, **rows
        )

    def _require_minimum(self, fit: Fit, strength: float) -> None:
        """Refuse a fit that is only a point on a ray along which the objective falls for ever."""
        symbolic, spread = self.symbolic, self.symbolic.units.spread
        if np.abs(fit.eta - symbolic.units.shift).max() < 5 * symbolic.units.scale:
            return

        def along(multiple: float) -> Fit:
            return symbolic.fit(multiple * fit.x, multiple * fit.x0, strength, self.budget)

        here, far = self.objective(fit, strength), along(1e3)
        if (
            self.infeasibility(far, strength) > 1e-9
            or not self.objective(far, strength) <= here + 1e-8 * spread
        ):
            return
        # A loss that reaches its floor, as the hinge does, has no long tail just above it.
        heights = np.array([self.objective(along(k), strength) for k in 1.2 ** np.arange(8.0, -30, -1)])
        heights = (heights - heights.min()) / spread
        if np.count_nonzero((heights > 1e-11) & (heights < 1e-5)) < 3:
            return
        raise InputError(
            "no finite solution exists: the objective keeps falling as the coefficients grow, as it does for "
            "separable classes. Pass lam > 0 or a budget t, with a penalty that covers every column."
        )

    def _refusal(self, strength: float, solvers: list[str], failures: list[str]) -> Exception:
        if "infeasible" in failures:
            budget = f", with a penalty of at most t = {strength:g}" * self.budget
            return InputError(
                "the constraints cannot hold together: no coefficients meet them all, and lie in the domains "
                f"of your own terms{budget}. Relax or drop one."
            )
        if "unbounded" in failures:
            return InputError(
                "no finite solution exists: your own loss or penalty falls without bound. Add a constraint, "
                "or a penalty that grows faster than it falls."
            )
        remedy = (
            "Pass solver=None to try others" if len(solvers) == 1 else "Write your terms in units nearer to 1"
        )
        if raised := [failure for failure in dict.fromkeys(failures) if failure != "failed"]:
            return SolveError(f"{'; '.join(raised)}. Mend that, or pass another solver or solver=None.")
        return SolveError(f"{' and '.join(solvers)} found no feasible solution. {remedy}.")
