"""The values of the variables that users' terms have of their own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import cvxpy as cp

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.scaled import Scaled
from lasso_cvx.solving.conic.symbolic import Symbolic


class UnknownVariable(InputError, KeyError):
    """No variable, or more than one, answers to a key."""


class Variables(Mapping[Any, Vector]):
    """Values by name, or by the variable itself."""

    def __init__(self, scaled: Scaled, coef: Vector, intercept: float) -> None:
        self._entries: list[tuple[int, str, Vector]] = []
        self._keys: list[str] = []
        if scaled.numeric:
            return
        x, x0 = scaled.from_user(coef, intercept)
        for term, best in Symbolic.of(scaled).minima(x, scaled.design.times(x) + x0):
            for key, variable in term.originals.items():
                self._entries.append((key, variable.name(), best.values[term.twins[key].id].copy()))
        names = [name for _, name, _ in self._entries]
        self._keys = [
            name if names.count(name) == 1 else f"{name}#{names[:k].count(name)}"
            for k, name in enumerate(names)
        ]

    def __getitem__(self, key: Any) -> Vector:
        is_variable = isinstance(key, cp.Variable)
        for number, _, value in self._entries:
            if is_variable and key.id == number:
                return value
        name = key.name() if is_variable else key  # a function makes its variables anew at each call
        if isinstance(name, str) and name in self._keys:
            return self._entries[self._keys.index(name)][2]
        raise UnknownVariable(
            f"the terms have no variable called {name!r}. Choose from {self._keys}, or name the variable, "
            'as in cp.Variable(3, name="u").'
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return repr(dict(self))
