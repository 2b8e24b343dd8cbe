"""The plan: which engine solves what. It reads traits and sizes, never the type of a term."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.backends import ACTIVE_SET, installed
from lasso_cvx.solving.engines.active_set import ActiveSet
from lasso_cvx.solving.engines.augmented_lagrangian import AugmentedLagrangian
from lasso_cvx.solving.engines.base import Refiner, Solver
from lasso_cvx.solving.engines.cone_program import ConeProgram
from lasso_cvx.solving.engines.coordinate_descent import CoordinateDescent
from lasso_cvx.solving.engines.cvxpy_subproblem import CvxpySubproblem, formulation_size
from lasso_cvx.solving.engines.gram_factor import MAX_COLUMNS
from lasso_cvx.solving.engines.interior import InteriorPoint
from lasso_cvx.solving.engines.joint_newton import JointNewton
from lasso_cvx.solving.engines.newton_kernel import CompiledNewton
from lasso_cvx.solving.engines.power_newton import PowerNewton
from lasso_cvx.solving.engines.proximal_gradient import ProximalGradient
from lasso_cvx.solving.engines.proximal_newton import ProximalNewton
from lasso_cvx.solving.engines.working_set import WorkingSet
from lasso_cvx.solving.routing import blocks, general, graph, several, signal

FAMILIES = (several, signal, graph, blocks, general)
GOOD_ENOUGH = 1e-10  # a relative gap for which no further route is tried
SHORT_PATH = 3  # strengths; a longer path pays for a Gram matrix of all the columns
FEW_COLUMNS = 40  # cost less to take at once than to choose from
FEW_FOR_CONES = 200  # the same where each round compiles a cone program
CHEAP_GRAM = 1e7  # n p² of a Gram matrix that costs less than a second round
CLUSTERED_GRAM = 5e7  # the same for a path of SLOPE, whose clusters must settle anew in each round
PATH_GRAM = 1000  # columns, up to which a tall path will come to need most of them
COMPRESSED = 2000  # columns, up to which p + 1 rows may stand in for tall data
LONG_SIGNAL = (
    500  # rows and columns. Newton steps move a signal's jumps a few at a time, Clarabel all at once
)
BORDERED = (
    150  # columns tied by sparse rows, from which the interior point beats Newton's method on wide data
)
INTERIOR_WORK = 3e9  # rows × columns², so that an interior-point step takes a second or two
CVXPY_GRAM, CVXPY_ENTRIES = 1500**2, 300_000  # entries, past which CVXPY's solvers take many seconds a round
SPARSE_SWEEPS = 300  # sparse columns, from which coordinate descent beats a dense factor
SWEPT_ENTRIES = 20_000  # the same in entries, where each Newton step needs a Gram matrix of its own
DENSE_SWEEPS = 1200  # the same for dense columns at one lam, if the rows are half as many again
WIDE, WIDE_TIED = (
    400,
    800,
)  # columns of a dense answer, from which a system in the rows beats one in the columns
COMPILED_ONE, COMPILED_MANY = 4e6, 1e6  # work of a Newton step, below which NumPy's calls cost more than sums
COMPILED_BUDGET = 1500  # columns for which the compiled search for a budget returns within a second or so
SHARED_HESSIAN, JOINT_BATCH = 14, 5  # lams; further apart, their Hessians differ too much
NEAR_LASSO = 1.005  # an exponent below which the inverse of a power's slope overflows


class Route(NamedTuple):
    """One attempt at a whole path. With no `solver`, the refiners start from the last answer."""

    solver: Solver | None = None
    compressed: bool = False
    optional: bool = False  # it is skipped on a working set that is too large for it to be quick
    rationed: bool = False  # once it has used its `Allowance`, our own engines go first instead
    good_enough: float = GOOD_ENOUGH  # from this route on
    only_above: float = 0.0  # it is tried only for a gap above this, or above tol


def solvers(scaled: Scaled, strength: Strength, named: str | None, cvxpy_first: bool) -> list[str]:
    """The solvers to try in turn. Users' functions have none by default, as `ConeProgram` tries its own."""
    if named is not None or not scaled.numeric:
        return [named] if named else []
    regulariser, fit = scaled.regulariser, scaled.data_fit
    piecewise_quadratic = fit.quadratic or (fit.kink is not None and fit.differentiable)
    quadratic_program = piecewise_quadratic and not regulariser.prox_terms
    quadratic_program &= not (strength.budget and regulariser.ridge is not None)
    names = [name for name in ["OSQP"] * quadratic_program + ["ECOS", "CLARABEL"] if name in installed()]
    if any(
        term.homogeneous for term in regulariser.prox_terms
    ):  # Clarabel is twice as fast on many small cones
        names.reverse()
    if any(family.is_native(scaled) for family in FAMILIES):
        return [ACTIVE_SET, *names]
    if _is_long_signal(scaled):
        return [*reversed(names), ACTIVE_SET]
    return [*names, ACTIVE_SET] if cvxpy_first else [ACTIVE_SET, *names]


def own_first(names: list[str]) -> list[str]:
    """The same solvers, once CVXPY is forecast to be too slow to go first."""
    return [ACTIVE_SET, *(name for name in names if name != ACTIVE_SET)]


def routes(scaled: Scaled, strength: Strength, names: list[str], tol: float) -> list[Route]:
    """The attempts, in order, with these `solvers`."""
    if not scaled.numeric:
        return [Route(cone_program(names[0] if names else None, tol, reuse=len(strength) > 2))]
    interior = ACTIVE_SET in names and _suits_interior(scaled)
    # A gap that is still small after the interior point is rounding, which no other method would lessen.
    graded = Route(InteriorPoint(), optional=True, good_enough=1e3 * GOOD_ENOUGH)
    rationed = ACTIVE_SET in names[1:] and not _is_long_signal(scaled)
    found = []
    for name in names:
        if name != ACTIVE_SET:
            solver = CvxpySubproblem(name, reuse=len(strength) > 1)
            found.append(Route(solver, optional=len(names) > 1, rationed=rationed))
        else:
            found += [Route(), graded] if interior else [Route()]
    if interior and _is_bordered(scaled):  # first, or after CVXPY's first
        found.insert(
            names[0] != ACTIVE_SET, graded._replace(solver=InteriorPoint(bordered=True), optional=False)
        )
    if interior:  # full damping holds back the fit to columns that only just count as independent
        found.append(graded._replace(solver=InteriorPoint(damping=1e-4), only_above=1e-6))
    if names[0] == ACTIVE_SET and len(strength) > SHORT_PATH and compresses(scaled):
        found.insert(0, Route(compressed=True))
    if names[0] == ACTIVE_SET:
        found[:0] = [Route(own) for family in FAMILIES if (own := family.solver(scaled, strength))]
    return found


def cone_program(named: str | None, tol: float, **options: bool) -> ConeProgram:
    if named == ACTIVE_SET:
        raise InputError(
            "ACTIVE_SET needs numeric methods, and your own terms are known only through CVXPY. Pass "
            "solver=None, or add the methods to a subclass of lc.losses.Loss, lc.penalties.Separable or Norm."
        )
    return ConeProgram(named, tol, **options)


def refiners(working: WorkingSet, lams: Vector, inexact: bool = False) -> list[Refiner]:
    """The fastest engine for these columns, and then the safeguarded one for whatever that leaves."""
    fit, regulariser, (n, k) = working.scaled.data_fit, working.regulariser, working.design.shape
    safe, terms = safeguarded(working), regulariser.prox_terms
    for family in FAMILIES:
        if engines := family.refiners(working, lams, safe):
            return engines
    pivots = regulariser.simple and not (safe.linear_system or safe.by_sweeps)
    if regulariser.simple and not safe.linear_system and _suits_sweeps(working, lams, inexact):
        gram_engine = ActiveSet() if fit.quadratic and k <= MAX_COLUMNS else safe
        return [CoordinateDescent(inexact), gram_engine]
    if pivots and fit.quadratic:
        return [ActiveSet()]
    if not (fit.smooth and k and lams.all()):
        return [safe]
    if (
        pivots
        and fit.compilable
        and (n + 5 * k) * (k + 8) ** 2 < (COMPILED_MANY if len(lams) > 1 else COMPILED_ONE)
    ):
        return [CompiledNewton(), safe]
    if pivots and fit.separable:
        return [ProximalNewton(SHARED_HESSIAN if regulariser.ridge is None else 1, inexact), safe]
    if pivots and fit.exact_hessian:
        return [JointNewton(JOINT_BATCH if regulariser.ridge is None else 1, inexact), safe]
    if len(terms) != 1 or regulariser.box or regulariser.linear or regulariser.l1.any():
        return [safe]
    if not terms[0].closed_form:
        return [ProximalGradient(), safe]
    power = terms[0].power
    if power and NEAR_LASSO < power[1] < 2 and power[0].all() and fit.quadratic and regulariser.ridge is None:
        return [PowerNewton(safe.linear_system), safe]
    return [safe]


def safeguarded(working: WorkingSet) -> AugmentedLagrangian:
    """The engine that takes any numeric problem, with the linear algebra that suits these columns."""
    regulariser, design, (n, k) = working.regulariser, working.design, working.design.shape
    if not working.scaled.data_fit.separable:
        return AugmentedLagrangian()
    wide = k > (WIDE_TIED if regulariser.couples else WIDE) and (k > 2 * n or design.sparse)
    ridged = regulariser.ridge is not None and (k > MAX_COLUMNS or not regulariser.l1.any())
    linear_system = wide and bool(regulariser.prox_terms or regulariser.couples or ridged)
    return AugmentedLagrangian(linear_system, by_sweeps=design.sparse and k >= SPARSE_SWEEPS)


def meets_budgets_compiled(working: WorkingSet) -> bool:
    """Whether the penalty is piecewise linear in lam, so the root finder can run in the active set."""
    small = len(working.columns) <= COMPILED_BUDGET and working.regulariser.ridge is None
    return (
        small
        and working.scaled.quadratic
        and working.regulariser.simple
        and not safeguarded(working).by_sweeps
    )


def takes_all_columns(scaled: Scaled, strength: Strength, compiles: bool) -> bool:
    """Whether to do without a working set. `compiles` is the route's solver's."""
    regulariser, (n, p) = scaled.regulariser, scaled.design.shape
    for family in FAMILIES:
        if (answer := family.takes_all_columns(scaled, strength)) is not None:
            return answer
    if p <= FEW_COLUMNS or regulariser.dense or regulariser.composite or not regulariser.numeric:
        return True
    if scaled.user_regulariser.couples or (strength.budget and not regulariser.admits_zero):
        return True
    if not scaled.numeric:  # no gap in NumPy will check the answer, so only terms that surely separate may go
        unsure = regulariser.linear is not None or not all(term.cones for term in regulariser.prox_terms)
        return (
            unsure or p <= FEW_FOR_CONES or not regulariser.has_exact_zeros.any() or not strength.values.all()
        )
    if scaled.quadratic and not scaled.design.sparse:
        if len(strength) > SHORT_PATH:
            if any(term.ranks for term in regulariser.prox_terms) and not compiles:
                return p <= min(n, PATH_GRAM) or n * p * p <= CLUSTERED_GRAM
            return p <= min(n, PATH_GRAM)
        if n * p * p <= CHEAP_GRAM and p <= 2 * n and not compiles and regulariser.simple:
            return True
    return strength.value == 0 and p <= n and regulariser.box is None


def chooses_inexactly(scaled: Scaled, strength: Strength) -> bool:
    """Whether the first working sets get inexact solves, as they serve only to choose columns."""
    n, p = scaled.design.shape
    by_sweeps = scaled.design.sparse or min(n / 1.5, p) >= DENSE_SWEEPS
    return len(strength) == 1 and not strength.budget and (by_sweeps or (p > n and not scaled.quadratic))


def searches_concave(scaled: Scaled) -> bool:
    """Whether compiled descent takes a concave term, in place of reweighting.

    That needs squared loss, and no constraint but columns held at zero. For a power on few columns,
    reweighting from exact lassos is cheap enough.
    """
    regulariser, (lower, upper) = scaled.regulariser, scaled.regulariser.bounds
    alone = not (regulariser.l1.any() or regulariser.prox_terms or regulariser.linear)
    unbounded = ((lower == 0) & (upper == 0)) | (np.isinf(lower) & np.isinf(upper))
    if not (scaled.quadratic and scaled.numeric and alone and unbounded.all() and regulariser.concave):
        return False
    if regulariser.concave.bends is not None:
        return True
    many = int(np.count_nonzero((lower < upper) & ~scaled.columns.dead)) > FEW_COLUMNS
    return many and regulariser.ridge is None and hasattr(regulariser.concave, "power")


def is_too_large(solver: Solver, working: WorkingSet) -> bool:
    """Whether an `optional` solver would be slow on this working set."""
    (n, k), linear = working.design.shape, working.regulariser.linear
    if not solver.compiles:
        return (n + 2 * k + (len(linear.cost) if linear else 0)) * (k + 20) ** 2 > INTERIOR_WORK
    gram, entries = formulation_size(working)
    fills_in = not _is_signal(working.design.matrix.size, n) and min(n, k) ** 2 > CVXPY_GRAM
    return fills_in or entries > (CVXPY_GRAM if gram and solver.name == "OSQP" else CVXPY_ENTRIES)


def compresses(scaled: Scaled) -> bool:
    """Whether p + 1 rows with the same Gram matrix pay for themselves over many strengths."""
    n, p = scaled.design.shape
    return scaled.quadratic and n >= 2 * p and p <= COMPRESSED and scaled.design.matrix.size >= p * p


def _suits_sweeps(working: WorkingSet, lams: Vector, inexact: bool) -> bool:
    """Whether coordinate descent is likely to finish before a Gram matrix could be factorised."""
    fit, (n, k) = working.scaled.data_fit, working.design.shape
    if not (fit.smooth and fit.separable and lams.all()):
        return False
    if working.design.sparse:
        return k >= SPARSE_SWEEPS or (working.design.matrix.size >= SWEPT_ENTRIES and not fit.quadratic)
    if inexact and fit.kink is not None:  # Newton's steps overshoot until the rows near the kink are known
        return True
    lone = len(lams) == 1 and not working.has_gram
    return lone and n >= 1.5 * k and k >= (DENSE_SWEEPS if not inexact else 0) and n >= 1.5 * DENSE_SWEEPS


def _is_signal(entries: int, rows: int) -> bool:
    """Whether X has about one entry a row, as the identity has."""
    return entries <= 1.5 * rows


def _is_long_signal(scaled: Scaled) -> bool:
    (n, p), linear = scaled.design.shape, scaled.regulariser.linear
    rows = 0 if linear is None else len(linear.cost)
    return min(rows, p) > LONG_SIGNAL and _is_signal(scaled.design.matrix.size, n)


def _suits_interior(scaled: Scaled) -> bool:
    fit, regulariser = scaled.data_fit, scaled.regulariser
    known = all(term.entrywise or term.cones for term in regulariser.prox_terms)
    return known and fit.separable and (fit.differentiable or fit.kink is not None)


def _is_bordered(scaled: Scaled) -> bool:
    """Whether many sparse rows tie the columns of a wide X."""
    (n, p), linear = scaled.design.shape, scaled.regulariser.linear
    if linear is None or not scaled.user_regulariser.couples or np.count_nonzero(linear.hard) > p:
        return False  # dependent equalities would make the factor singular
    entrywise = all(term.entrywise for term in scaled.regulariser.prox_terms)
    return (
        entrywise and p > max(n, BORDERED) and linear.matrix.nnz <= 10 * p and n * n * p <= INTERIOR_WORK / 3
    )
