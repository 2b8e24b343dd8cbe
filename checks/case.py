"""A problem as arrays and plain options, from which the library and the checkers each pose their own."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import lasso_cvx as lc


class Case(NamedTuple):
    """`traits` names the form, terms, strength and solver, and says what the data was made to be like.

    `options` are those that the library and the checkers share, such as `sample_weight`. `formula` has the
    numbers in the loss, penalty and constraints, as `fenchel.Model` takes them. `pilot` is the garotte's.
    """

    traits: dict[str, Any]
    X: Any
    y: np.ndarray
    options: dict[str, Any]
    formula: dict[str, Any]
    pilot: Any = None

    def build(self) -> lc.Problem:
        """The library's problem. It may raise InputError."""
        form = self.traits["form"]
        if form == "garotte":
            penalty = lc.penalties.Garotte(self.pilot)
        else:
            penalty = penalty_term("bridge" if form == "bridge" else self.traits["penalty"], self.formula)
        terms = {"loss": loss_term(self.formula), "constraints": constraint_terms(self.formula)}
        problem = lc.Problem(self.X, self.y, penalty=penalty, split=form == "split", **terms, **self.options)
        return at_strength(problem, *self.traits["strength"])


def at_strength(problem: lc.Problem, name: str, share: float) -> lc.Problem:
    """The problem at this s, or at this share of a typical t or of its path's first lam."""
    if name == "s":
        return problem.at(s=share)
    if name == "t":
        rough = lc.solve_path(problem, lams=2, ratio=0.02).ts[-1]
        return problem.at(t=share * rough)
    return problem.at(lam=share * lc.solve_path(problem, lams=1).lams[0])


def loss_term(formula: dict[str, Any]) -> Any:
    return {
        "squared": lc.losses.Squared,
        "logistic": lc.losses.Logistic,
        "poisson": lc.losses.Poisson,
        "huber": lambda: lc.losses.Huber(formula["delta"]),
        "quantile": lambda: lc.losses.Quantile(formula["tau"]),
    }[formula["loss"]]()


def penalty_term(name: str, formula: dict[str, Any]) -> Any:
    penalties = lc.penalties
    return {
        "l1": penalties.L1,
        "net": lambda: penalties.ElasticNet(formula["l1"]),
        "bridge": lambda: penalties.Bridge(formula.get("q", 1)),
        "group": lambda: penalties.Group(formula["groups"]),
        "sparse group": lambda: penalties.Group(formula["groups"]) + penalties.L1(),
        "fused": penalties.Fused,
        "sparse fused": lambda: penalties.Fused() + formula["l1"] * penalties.L1(),
        "generalised": lambda: penalties.Generalized(formula["D"]),
    }[name]()


def constraint_terms(formula: dict[str, Any]) -> list[Any]:
    kinds = {"bounds": lc.constraints.Bounds, "linear": lc.constraints.Linear}
    return [kind(*formula[name]) for name, kind in kinds.items() if name in formula]


def save(cases: dict[str, Case], file: Path) -> None:
    """Write the options as one line of JSON for each case, and the arrays to an .npz file beside it."""
    arrays: dict[str, np.ndarray] = {}

    def stored(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        key = str(len(arrays))
        arrays[key] = value.toarray() if sp.issparse(value) else value
        return {"array": key, "sparse": sp.issparse(value)}

    lines = [json.dumps({"name": name, **case._asdict()}, default=stored) for name, case in cases.items()]
    file.write_text("\n".join(lines) + "\n")
    np.savez_compressed(file.with_suffix(".npz"), **arrays)


def load(file: Path) -> dict[str, Case]:
    """The cases that `save` wrote, by name."""
    with np.load(file.with_suffix(".npz")) as arrays:

        def restored(entry: dict[str, Any]) -> Any:
            if "array" not in entry:
                return entry
            return sp.csr_array(arrays[entry["array"]]) if entry["sparse"] else arrays[entry["array"]]

        records = [json.loads(line, object_hook=restored) for line in file.read_text().splitlines()]
    return {record["name"]: Case(*(record[field] for field in Case._fields)) for record in records}
