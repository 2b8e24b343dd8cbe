"""The parameters of losses, penalties and constraints, under scikit-learn's nested names.

Terms are frozen and may be shared, so setting a parameter builds a new term.
"""

from dataclasses import fields, is_dataclass
from inspect import signature
from typing import Any

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import as_number
from lasso_cvx.model.constraints import Constraint
from lasso_cvx.model.losses import BaseLoss
from lasso_cvx.model.penalties.base import Penalty, Sum, as_penalty

TERM = BaseLoss | Penalty | Constraint


def nested_parameters(term: Any, prefix: str) -> dict[str, Any]:
    """Every parameter of a term and of the terms inside it, as prefix__name."""
    found = {}
    for name, value in _parameters(term).items():
        found[f"{prefix}__{name}"] = value
        found |= nested_parameters(value, f"{prefix}__{name}")
    return found


def with_parameters(term: Any, prefix: str, changes: dict[str, Any]) -> Any:
    """A new term with these of its `nested_parameters` changed. A part is replaced before its own are set."""
    values = _parameters(term)
    for key in changes:
        if key.removeprefix(f"{prefix}__").partition("__")[0] not in values:
            known = ", ".join(nested_parameters(term, prefix))
            remedy = f"Pass one of {known}" if known else f"Set {prefix} to a dataclass term that has it"
            raise InputError(f"Invalid parameter {key!r}: {prefix} is {term!r}. {remedy}.")
    for name in values:
        key = f"{prefix}__{name}"
        values[name] = changes.get(key, values[name])
        if inner := changes_under(key, changes):
            values[name] = with_parameters(values[name], key, inner)
    return _built(term, values)


def changes_under(prefix: str, changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in changes.items() if key.startswith(f"{prefix}__")}


def _parameters(term: Any) -> dict[str, Any]:
    """A sum's parts and their multipliers, a list's terms, or the fields that a constructor takes."""
    if isinstance(term, Sum):
        parts = {str(k): part for k, (_, part) in enumerate(term.summands)}
        return parts | {f"weight_{k}": weight for k, (weight, _) in enumerate(term.summands)}
    if isinstance(term, list | tuple) and any(isinstance(item, TERM) for item in term):
        return {str(k): item for k, item in enumerate(term)}
    if isinstance(term, TERM) and is_dataclass(term):
        arguments = signature(type(term)).parameters
        return {field.name: getattr(term, field.name) for field in fields(term) if field.name in arguments}
    return {}


def _built(like: Any, values: dict[str, Any]) -> Any:
    """The inverse of `_parameters`."""
    if isinstance(like, Sum):
        places = range(len(like.summands))
        weights = [as_number(values[f"weight_{k}"], "a penalty's multiplier") for k in places]
        return Sum(tuple(zip(weights, (as_penalty(values[str(k)]) for k in places))))
    if isinstance(like, list | tuple):
        return type(like)(values.values())
    return type(like)(**values)
