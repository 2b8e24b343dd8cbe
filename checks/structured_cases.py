"""Seeded problems with SLOPE, the square-root loss, overlapping groups, graphs and trend filters.

Each takes its data, weights, constraints and strength from a variant in checks/stress_cases.py.
"""

from typing import Any, NamedTuple

import numpy as np

import lasso_cvx as lc
from checks import stress_cases
from checks.case import Case, at_strength, constraint_terms, loss_term, penalty_term
from checks.precision import extended

PENALTIES = ("slope", "slope + l1", "overlapping", "latent", "two groups", "graph", "sparse graph", "trend")
ROOT_ONLY = ("l1", "group", "fused")  # with the other losses, checks/stress_cases.py has these
NO_PENALTY = {"l1": 0, "power": 0, "groups": None, "D": None}


class StructuredCase(NamedTuple):
    """`base` has what `fenchel.Model` can state, and `extra` the rest, with a = c * b as in that class.

    "slope" adds its weights times the sorted |a|. "sets" adds sqrt(size) * |a|_2 for each set of columns, or
    their latent norm. "edges", "order", "x" and "labels" only tell the library what `base` or "sets" does.
    With the loss "root", `base` has squared loss.
    """

    base: Case
    extra: dict[str, Any]

    @property
    def traits(self) -> dict[str, Any]:
        return self.base.traits

    def build(self) -> lc.Problem:
        base, extra = self
        if self.traits["penalty"] == "trend":
            weights = base.options.get("sample_weight")
            problem = lc.trend_filter(base.y, extra["order"], extra["x"], sample_weight=weights)
        else:
            loss = lc.losses.SquareRoot() if self.traits["loss"] == "root" else loss_term(base.formula)
            terms = {"loss": loss, "penalty": self._penalty(), "constraints": constraint_terms(base.formula)}
            problem = lc.Problem(base.X, base.y, **terms, **base.options)
        return at_strength(problem, *self.traits["strength"])

    def _penalty(self) -> Any:
        name, formula, extra, penalties = self.traits["penalty"], self.base.formula, self.extra, lc.penalties
        if name in ROOT_ONLY:
            return penalty_term(name, formula)
        if name == "two groups":
            return penalties.Group(formula["groups"]) + penalties.Group(extra["labels"])
        if "sets" in extra:
            return penalties.OverlappingGroup(extra["sets"], latent=name == "latent")
        penalty = penalties.Slope(extra["slope"]) if "slope" in extra else penalties.Fused(extra["edges"])
        return penalty + formula["l1"] * penalties.L1() if formula["l1"] else penalty


def case(seed: int) -> StructuredCase:
    """One seed in four has the square-root loss."""
    rng, root = np.random.default_rng([seed, 1]), seed % 4 == 0
    base = stress_cases.case(6 * seed + 2)
    while root and base.traits["loss"] in ("logistic", "poisson"):
        base = stress_cases.case(6 * int(rng.integers(stress_cases.FIRST_LARGE // 6)) + 2)
    names = (*PENALTIES[:-1], *ROOT_ONLY, "l1") if root else PENALTIES
    name = names[rng.integers(len(names))]
    if name == "trend":
        return _trend(base, rng)
    formula, extra = _penalty(name, base.X.shape[1], rng)
    formula = base.formula | NO_PENALTY | formula | ({"loss": "squared"} if root else {})
    traits = base.traits | {"penalty": name} | ({"loss": "root"} if root else {})
    return StructuredCase(base._replace(traits=traits, formula=formula), extra)


def _penalty(name: str, p: int, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its part of the formula, and the extras."""
    if name in ROOT_ONLY:
        return {"l1": 1} | stress_cases.penalty_choices(p, rng)[name], {}
    if name.startswith("slope"):
        falling = np.linspace(1, 0.1, p)
        shapes = falling, np.ceil(3 * falling), 1.0 * (np.arange(p) < 3), np.sort(rng.lognormal(size=p))[::-1]
        return {"l1": 0.5 * (name != "slope")}, {"slope": shapes[rng.integers(4)]}
    if name == "two groups":
        labels = rng.integers(0, p // 3 + 1, p)
        sets = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        return {"groups": np.arange(p) // 4}, {"labels": labels, "sets": sets}
    if name in ("overlapping", "latent"):
        windows = [list(range(start, min(start + 5, p))) for start in range(0, p, 3)]
        nested = [list(range(start, p)) for start in range(0, p, p // 6 + 1)]
        scattered = [rng.permutation(p)[: rng.integers(1, 9)].tolist() for _ in range(p // 2 + 1)]
        return {}, {"sets": (windows, nested, scattered)[rng.integers(3)]}
    pairs = np.column_stack(np.triu_indices(p, 1))
    tree = np.array([(rng.integers(j), j) for j in range(1, p)], dtype=int).reshape(-1, 2)
    edges = (tree, rng.permutation(pairs)[: p // 2 + 1], rng.permutation(pairs)[: 2 * p])[rng.integers(3)]
    D = np.eye(p)[edges[:, 0]] - np.eye(p)[edges[:, 1]]
    return {"l1": 0.5 * (name != "graph"), "D": D if len(D) else None}, {"edges": edges}


def _trend(base: Case, rng: np.random.Generator) -> StructuredCase:
    """A walk whose steps are the base's y, at even places or at uneven ones."""
    y, order = base.y[0] + np.cumsum(base.y - base.y.mean()), int(rng.integers(4))
    y = y if len(y) > 5 else np.resize(y, 12) * rng.normal(size=12)
    n, weights = len(y), base.options.get("sample_weight")
    x = np.cumsum(rng.uniform(0.2, 2, n)) * rng.choice([1e-3, 1, 1e3]) if rng.random() < 0.5 else None
    places = extended(np.arange(n) if x is None else x)
    D = np.diff(extended(np.eye(n)), axis=0)
    for k in range(1, order + 1):  # divided differences, as in Tibshirani (2014)
        D = np.diff(D * (k / (places[k:] - places[:-k]))[:, None], axis=0)
    options = {"fit_intercept": False} | ({} if weights is None else {"sample_weight": np.resize(weights, n)})
    changed = {"loss": "squared", "penalty": "trend", "constraint": "none", "shape": (n, n)}
    traits = base.traits | changed | {"design": f"order {order}, {'even' if x is None else 'uneven'}"}
    formula = {"loss": "squared", "l1": 0, "D": D}
    return StructuredCase(Case(traits, np.eye(n), y, options, formula), {"order": order, "x": x})
