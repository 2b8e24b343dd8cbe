"""Pickles that outlive this version: they name public classes only, and say which format they are in.

A pickle names a class by its `__module__`, so each class that may be pickled gives its public one. Its state
holds arrays, tuples, dicts and other such classes, never the library's inner types.
"""

import sys
from functools import cached_property
from types import ModuleType
from typing import Any, Self

from lasso_cvx.errors import InputError

FORMAT = 2  # raise it when a state changes. Version 0.1.0 wrote no number, and counts as 1
State = dict[str, Any]


def stamped(state: State) -> State:
    """The state with the number of its format."""
    return state | {"_format": FORMAT}


def unstamped(state: State) -> State:
    """The state without that number. A format from a later version is refused."""
    state = dict(state)
    if (found := state.pop("_format", 1)) > FORMAT:
        raise InputError(
            f"this pickle is in format {found}, and this version of lasso_cvx reads formats up to {FORMAT}. "
            "Run: pip install --upgrade lasso_cvx"
        )
    return state


class Versioned:
    """Pickles its attributes with the format's number, and without what it has cached."""

    def __getstate__(self) -> State:
        kind = type(self)
        cached = [name for name in vars(self) if isinstance(getattr(kind, name, None), cached_property)]
        return stamped({name: value for name, value in vars(self).items() if name not in cached})

    def __setstate__(self, state: State) -> None:
        vars(self).update(unstamped(state))

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


def publish(module: ModuleType, name: str, base: type) -> None:
    """Make a module importable by its public name, which becomes that of its exported kinds of `base`."""
    sys.modules[name] = module
    for exported in module.__all__:
        if isinstance(kind := getattr(module, exported), type) and issubclass(kind, base):
            kind.__module__ = name
