"""The plan's rules for SLOPE, the square-root loss and losses with a corner. None leaves the choice open."""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.data_fit import DataFit
from lasso_cvx.model.regulariser import Regulariser
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.model.strength import Strength
from lasso_cvx.solving.engines.base import Refiner, Solver
from lasso_cvx.solving.engines.cluster_descent import ClusterDescent
from lasso_cvx.solving.engines.noise_search import NoiseSearch
from lasso_cvx.solving.engines.simplex import Simplex
from lasso_cvx.solving.engines.working_set import WorkingSet

CLUSTER_GRAM = 6000  # columns, past which a Gram matrix costs more than proximal gradient steps on X
TABLEAU = 2e7  # entries of the simplex method's dense tableau
TALL = 5000  # rows, past which Newton's method is as quick from a cold start, as it crosses many at once


def solver(scaled: Scaled, strength: Strength) -> Solver | None:
    """An exact solver to try before any other."""
    return None


def refiners(working: WorkingSet, lams: Vector, safe: Refiner) -> list[Refiner] | None:
    """The fastest engine for these columns, and then the one for whatever that leaves."""
    from lasso_cvx.solving import plan  # which imports this module

    fit, regulariser, (n, k) = working.scaled.data_fit, working.regulariser, working.design.shape
    if fit.root_mean_square and k:
        return [NoiseSearch(plan.refiners), safe]
    if _has_clusters(regulariser) and fit.quadratic and lams.all() and 0 < k <= CLUSTER_GRAM:
        return [ClusterDescent(), safe]
    if _is_linear_program(fit, regulariser) and n * k <= TABLEAU and (n <= TALL or len(lams) > 1):
        return [Simplex(), safe]
    return None


def takes_all_columns(scaled: Scaled, strength: Strength) -> bool | None:
    return None


def is_native(scaled: Scaled) -> bool:
    """Whether our own engines come first even under solver=None, as CVXPY would be far slower."""
    return scaled.data_fit.root_mean_square or _is_sorted(scaled.regulariser)


def _is_sorted(regulariser: Regulariser) -> bool:
    """Whether a term is a sorted l1 norm, whose linear program has a constraint for each pair of columns."""
    return any(term.ranks for term in regulariser.prox_terms)


def _has_clusters(regulariser: Regulariser) -> bool:
    """Whether a sorted l1 norm has only a ridge beside it, and l1 weights and signs on its own columns."""
    if not _is_sorted(regulariser) or regulariser.has_multipliers:
        return False
    free = ~regulariser.prox_terms[0].covered
    return not regulariser.l1[free].any() and all(
        np.isinf(side[free]).all() for side in regulariser.box or ()
    )


def _is_linear_program(fit: DataFit, regulariser: Regulariser) -> bool:
    """Whether each residual and each coefficient has a linear cost on either side of zero."""
    if fit.kink is None or fit.differentiable or not fit.coercive:
        return False
    return regulariser.simple and regulariser.ridge is None and regulariser.bounds_signs
