"""Write any lasso variant, get the exact answer fast, with a proof that it is optimal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lasso_cvx.errors import InputError, LassoCvxError, SolveError
from lasso_cvx.model import constraints, losses, penalties
from lasso_cvx.model.problem import Problem
from lasso_cvx.model.variants import (
    adaptive_lasso,
    bridge,
    constrained_lasso,
    garotte,
    lasso,
    logistic_lasso,
    split_lasso,
)

# Loaded on first use, so that a script that only solves does not wait for pandas, joblib or matplotlib.
_LAZY = {
    "Certificate": "optimality.certificate",
    "Path": "solving.path",
    "Solution": "solving.solution",
    "audit": "verification",
    "certify": "verification",
    "certify_cvxpy": "verification.generic",
    "compare": "verification",
    "lam_max": "solving.strengths",
    "select": "selection",
    "solve": "solving.solve",
    "solve_path": "solving.path",
    "standard_errors": "inference",
    "to_cvxpy": "solving.readable",
}
_SUBMODULES = ("datasets", "estimators", "plots", "reference", "studies", "testing", "theory")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    return globals()[name]
