"""The seeded cases on which a solver is audited, for each of the six forms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lasso_cvx.errors import InputError
from lasso_cvx.model.arrays import Vector, as_number
from lasso_cvx.model.losses import Logistic
from lasso_cvx.model.penalties import L1, Bridge, Garotte
from lasso_cvx.model.problem import Problem
from lasso_cvx.reference.conventions import convert_strength
from lasso_cvx.solving.grids import lam_max
from lasso_cvx.solving.parallel import generator
from lasso_cvx.solving.solve import solve
from lasso_cvx.verification.case import Case
from lasso_cvx.verification.designs import Data, designs
from lasso_cvx.verification.planting import planted

# Each form, and the strength that its solvers usually take.
_FORMS = {
    "lasso": "lam",
    "constrained_lasso": "t",
    "split_lasso": "t",
    "garotte": "t",
    "bridge": "lam",
    "logistic_lasso": "lam",
}
_TINY = [1, -0.7, 0, 0.01, 0, -1e-3, 0, 3e-4]


def cases(
    form: Any = "lasso",
    *,
    fit_intercept: bool = False,
    convention: str | Callable[[float, int], float] = "lasso_cvx",
    strength: str | None = None,
    standardize: bool = False,
    q: float = 1.5,
    seed: Any = 0,
) -> list[Case]:
    """The audit's cases, as a list that `pytest.mark.parametrize` takes. See `lc.audit` for the options."""
    form = _form_name(form)
    strength = _FORMS[form] if strength is None else strength
    if strength not in ("lam", "t"):
        raise InputError(f'strength is {strength!r}. Pass "lam" or "t": the one that the solver takes.')
    q, logistic = as_number(q, "q", positive=True) if form == "bridge" else 1.0, form == "logistic_lasso"
    options: dict[str, Any] = {
        "loss": Logistic() if logistic else None,
        "penalty": {"garotte": Garotte(), "bridge": Bridge(q)}.get(form, L1()),
        "split": form == "split_lasso",
        "fit_intercept": fit_intercept,
        "standardize": standardize,
    }

    def case(name: str, kind: str, problem: Problem, expected: Vector | None = None) -> Case:
        lam, n = problem.strength[1], problem.shape[0]
        if callable(convention):
            given = as_number(convention(lam, n), "the convention's strength")
        else:
            given = convert_strength(lam, n, target=convention, logistic=logistic, standardize=standardize)
        if strength == "lam":
            return Case(name, kind, problem, given, expected)
        given = solve(problem, "ACTIVE_SET").t
        if name == "all zero":  # that end of a budget's path is "first column enters"
            name, given = (
                "slack budget",
                2 * solve(problem.at(lam=0 if not logistic else lam / 1e6), "ACTIVE_SET").t,
            )
        return Case(name, kind, problem.at(t=given), given, expected)

    rng = generator(seed)
    found = [
        case(data.name, data.kind, _posed(data, q, options))
        for data in designs(rng)
        # The garotte's pilot must be unique, and labels have no units.
        if not ((form == "garotte" and data.kind in ("wide", "duplicates")) or (logistic and data.unit != 1))
    ]
    return found + [case(name, "planted", *made) for name, made in _planted(rng, q, options)]


def _form_name(form: Any) -> str:
    name = str(getattr(form, "__name__", form)).replace(" ", "_")
    for known in _FORMS:
        if known in (name, f"{name}_lasso"):
            return known
    raise InputError(f"the form is {form!r}. Choose from {', '.join(_FORMS)}.")


def _posed(data: Data, q: float, options: dict[str, Any]) -> Problem:
    y = (data.signal + data.noise) * data.unit
    if options["loss"]:
        score = data.signal + data.noise * data.signal.std()
        y = score > np.quantile(score, 0.35)
    problem = Problem(data.X, y, **options)
    if q == 1:
        return problem.at(lam=data.ratio * lam_max(problem))
    # A bridge may have no lam_max, so match the lasso's penalty at coefficients of the typical size.
    typical = y.std() / (1 if options["standardize"] else data.X.std())
    return problem.at(
        lam=data.ratio * lam_max(problem.replace(penalty=L1())) * typical ** (1 - q) / max(q, 1)
    )


def _planted(
    rng: np.random.Generator, q: float, options: dict[str, Any]
) -> Iterator[tuple[str, tuple[Problem, Vector | None]]]:
    logistic, garotte = bool(options["loss"]), isinstance(options["penalty"], Garotte)
    shapes: dict[str, dict[str, Any]] = {
        "planted": {"n": 40, "p": 12, "nonzeros": 6},
        "planted, correlated": {"n": 40, "p": 12, "nonzeros": 5, "correlation": 0.5},
        "planted, wide": {"n": 25, "p": 40, "nonzeros": 4},
        "tiny coefficients": {"n": 40, "p": len(_TINY), "coef": _TINY},
    }
    for name, shape in shapes.items():
        if garotte and shape["p"] > shape["n"]:
            continue
        made = planted(
            **shape, q=max(q, 1), logistic=logistic, fit_intercept=options["fit_intercept"], seed=rng
        )
        problem = Problem(made.problem.X, made.problem.y, lam=made.problem.lam, **options)
        if q < 1:
            yield name, (problem, None)
        elif garotte or options["standardize"]:  # the penalty depends on the data, so it cannot be planted
            yield name, (problem, solve(problem, "ACTIVE_SET").coef)
        else:
            yield name, (problem, made.coef)
