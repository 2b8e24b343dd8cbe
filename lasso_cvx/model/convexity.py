"""Checks that users' own terms are convex and of the right shape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from lasso_cvx.errors import InputError
from lasso_cvx.model.constraints import FunctionConstraint
from lasso_cvx.model.losses import Loss
from lasso_cvx.model.penalties import FunctionPenalty, Norm, Separable
from lasso_cvx.model.rows import rows_of
from lasso_cvx.model.statement import Statement

_REMEDY = "Write it with CVXPY's atoms so that it follows the DCP rules."

# What has no value that follows from its arguments' values, by the module that defines it: CVXPY's names
# for the classes differ between versions.
_OPAQUE = {
    "indicator": "an indicator. Pass its constraints as constraints=[...]",
    "perspective": "cp.perspective. Write it with quad_over_lin, rel_entr or a cone constraint",
    "suppfunc": "cp.suppfunc, whose value takes a solve. Write it out, as a norm or a maximum",
    "partial_optimize": "partial_optimize, whose value takes a solve. Write one problem in all the variables",
}
_UNREADABLE_CONES = ("OpRelEntrConeQuad", "SvecPSD")


def check_user_loss(problem: Statement) -> None:
    """Call a loss that has no numeric methods on a variable, and refuse what it returns if that is unfit."""
    n = problem.shape[0] * problem.responses
    if not problem.loss.numeric:
        name = f"the loss {problem.loss!r}"
        loss, y, w, _ = rows_of(problem)
        losses = _convex(
            name,
            lambda eta: loss.expression(eta, y) if isinstance(loss, Loss) else loss.average(eta, y, w),
            cp.Variable(n, name="eta"),
        )
        if losses.shape not in ((), (n,)):
            raise InputError(f"{name} has shape {losses.shape}. Return one value per row, or a scalar.")
        if losses.shape == () and problem.sample_weight is not None and isinstance(loss, Loss):
            raise InputError(f"{name} is a scalar, so sample weights cannot apply. Return one value per row.")


def check_user_terms(problem: Statement) -> None:
    """The same for the user's penalties and constraints."""
    p = problem.shape[1]
    b = cp.Variable(p if problem.responses == 1 else (p, problem.responses), name="b")
    for _, penalty in problem.penalty._summands():
        if isinstance(penalty, FunctionPenalty | Norm):
            name = f"the penalty {penalty!r}"
            function = penalty.expression if isinstance(penalty, Norm) else penalty.function
            if not _convex(name, function, b).is_scalar():
                raise InputError(f"{name} is not a scalar. Add its entries up with cp.sum.")
        elif isinstance(penalty, Separable):
            name = f"the penalty {penalty!r}"
            if _convex(name, penalty.expression, cp.Variable(p)).shape != (p,):
                raise InputError(f"{name} must work entry by entry. Return one value per coefficient.")
    for k, constraint in enumerate(problem.constraints):
        if isinstance(constraint, FunctionConstraint):
            name = f"constraint {k} ({constraint!r})"
            made = _called(name, constraint.function, b)
            for item in made if isinstance(made, list | tuple) else [made]:
                if not isinstance(item, cp.constraints.constraint.Constraint):
                    raise InputError(f"{name} gave a {type(item).__name__}. Return CVXPY constraints.")
                if isinstance(item, cp.FiniteSet) or not item.is_dcp():  # CVXPY takes the first by integers
                    raise InputError(f"{name} is not convex. {_REMEDY}")
                _require_plain(name, item, b)


def _called(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        raise InputError(f"{name} failed on a CVXPY variable ({error}). {_REMEDY}") from error


def _convex(name: str, function: Callable[[cp.Variable], Any], variable: cp.Variable) -> cp.Expression:
    expression = _called(name, function, variable)
    if not isinstance(expression, cp.Expression):
        raise InputError(f"{name} gave a {type(expression).__name__}, not a CVXPY expression. {_REMEDY}")
    if not expression.is_convex():
        raise InputError(f"{name} is not convex. {_REMEDY}")
    _require_plain(name, expression, variable)
    return expression


def _require_plain(name: str, term: Any, variable: cp.Variable) -> None:
    """Refuse a term whose value does not follow from the variable's."""
    require_evaluable(name, term)
    if any(other.id != variable.id for other in term.variables()):
        raise InputError(
            f"{name} has variables of its own, so coefficients alone cannot be judged. Write it without "
            "them, or build on lc.to_cvxpy(problem) and check the answer with lc.certify_cvxpy."
        )
    require_real_data(name, term)


def require_real_data(name: str, term: Any) -> None:
    """Refuse an expression, constraint or problem with a parameter or constant that is not a real number."""
    for leaf in [*term.parameters(), *term.constants()]:
        if leaf.value is None:
            raise InputError(f"{name} has a parameter with no value. Set {leaf.name()}.value first.")
        if leaf.is_complex() or np.isnan(leaf.value.data if sp.issparse(leaf.value) else leaf.value).any():
            raise InputError(f"{name} holds a constant that is NaN or complex. Use real numbers.")


def require_evaluable(name: str, node: Any) -> None:
    """Refuse an expression or constraint that cannot be evaluated at a point, atom by atom."""
    if found := _OPAQUE.get(type(node).__module__.rpartition(".")[2]):
        raise InputError(f"{name} holds {found}.")
    if (kind := type(node).__name__) in _UNREADABLE_CONES:
        raise InputError(f"{name} holds the cone {kind}, which cannot be checked. Write it with cp.PSD.")
    if isinstance(node, cp.real | cp.imag) and node.variables():
        raise InputError(
            f"{name} holds cp.{kind}, which CVXPY cannot compile for real variables. Leave it out."
        )
    for arg in node.args:
        require_evaluable(name, arg)
