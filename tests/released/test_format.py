"""New pickles name public classes only, and carry the number of their format."""

import copy
import pickle
import pickletools
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import lasso_cvx as lc
from lasso_cvx.model import pickling
from lasso_cvx.solving import solution

P, L, C = lc.penalties, lc.losses, lc.constraints
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(30, 4)), columns=list("abcd"))
y = X @ [2, -1, 0.5, 0] + rng.normal(size=30)
PUBLIC = {"", ".constraints", ".estimators", ".inference", ".losses", ".penalties"}


def at_most_one(b):
    return cp.sum(b) <= 1


def named_by(item):
    """The (module, name) of everything of this library's that a pickle imports."""
    opcodes = pickletools.genops(pickle.dumps(item, protocol=3))  # which spells out each import in one place
    found = {tuple(argument.split()) for opcode, argument, _ in opcodes if opcode.name == "GLOBAL"}
    return {(module, name) for module, name in found if module.startswith("lasso_cvx")}


def assert_public(item):
    assert named_by(item)
    for module, name in named_by(item):
        assert module.removeprefix("lasso_cvx") in PUBLIC and name in sys.modules[module].__all__, name


def posed(**options):
    return lc.Problem(X, y, lam=0.1, **options)


def used(path):
    assert path.ss is not None and path[1].certificate.dual is not None
    return path


RESULTS = {
    "problem": posed,
    "solution": lambda: lc.solve(posed()),
    "certificate": lambda: lc.certify(posed(), np.ones(4)),
    "path": lambda: used(lc.solve_path(posed(), lams=4)),
    "knots": lambda: lc.solve_path(posed(), lams="knots"),
    "path point": lambda: lc.solve_path(posed(), ts=4)[1],
    "its certificate": lambda: lc.solve_path(posed(), lams=4)[1].certificate,
    "selection": lambda: lc.select(posed(), lams=4, cv=[(np.arange(20), np.arange(20, 30))], score="r2"),
    "several": lambda: lc.select({"a": posed(), "b": posed(standardize=True)}, lams=4, relax=[0, 1]),
    "relaxed fit": lambda: lc.select(posed(), lams=4, relax=0.5).solution,
    "bootstrap": lambda: lc.bootstrap(lc.solve(posed()), draws=3),
    "regressor": lambda: lc.estimators.LassoRegressor(0.1, loss=L.Huber()).fit(X, y),
    "classifier": lambda: lc.estimators.LassoClassifierCV(4, cv=3).fit(X, y > 0),
}
TERMS = {
    "group": lambda: {"penalty": P.Group(pd.Series(list("uvvu"), list("dcba")), {"u": 1, "v": 2}) + P.L1()},
    "generalized": lambda: {"penalty": P.Generalized(pd.DataFrame(np.eye(4)[:3], columns=list("badc")))},
    "pilot": lambda: {"penalty": P.Garotte(lc.solve(posed()))},
    "bounds": lambda: {"constraints": [C.Bounds(upper={"a": 1}), C.Linear({"a": 1, "b": 1}, 0, 0)]},
    "functions": lambda: {"penalty": cp.norm1, "constraints": at_most_one},
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_names_public_classes_and_a_later_format_is_refused(name, monkeypatch):
    result = RESULTS[name]()
    assert_public(result)
    assert result.__getstate__()["_format"] == pickling.FORMAT == 2
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    with monkeypatch.context() as later:
        later.setattr(pickling, "FORMAT", 3)
        written = pickle.dumps(result)
    with pytest.raises(lc.InputError, match=r"format 3.*upgrade"):
        pickle.loads(written)


@pytest.mark.parametrize("name", TERMS)
def test_a_labelled_term_is_plain_in_a_pickle_and_keeps_its_labels(name):
    fit = lc.solve(posed(**TERMS[name]()))
    assert_public(fit)
    np.testing.assert_allclose(lc.solve(pickle.loads(pickle.dumps(fit)).problem).coef, fit.coef, atol=1e-9)


@pytest.mark.parametrize(("module", "base"), [(P, P.Penalty), (L, L.BaseLoss), (C, C.Constraint)])
def test_every_built_in_term_has_a_public_name(module, base):
    kinds = [kind for kind in vars(module).values() if isinstance(kind, type) and issubclass(kind, base)]
    assert_public(kinds)


def test_a_fresh_interpreter_finds_the_public_names():
    items = [RESULTS["selection"](), posed(loss=L.Huber(), **TERMS["bounds"]())]
    program = "import pickle, sys; pickle.load(sys.stdin.buffer); from lasso_cvx.penalties import Group"
    assert subprocess.run([sys.executable, "-c", program], input=pickle.dumps(items)).returncode == 0


def test_a_path_keeps_its_steps():
    path = lc.solve_path(posed(loss=L.Huber()), lams=4)
    for fit, again in zip(path, pickle.loads(pickle.dumps(path)), strict=True):
        assert len(fit.steps)
        pd.testing.assert_frame_equal(again.steps, fit.steps)


def test_only_a_lone_certificate_solves_for_its_dual_point_when_pickled(monkeypatch):
    choice, solves, solve = lc.select(posed(), lams=[1, 0.1], cv=3), [], solution.clipped_answers
    monkeypatch.setattr(solution, "clipped_answers", lambda *a, **k: solves.append(1) or solve(*a, **k))
    again = pickle.loads(pickle.dumps(choice))
    copy.copy(choice.solution.certificate), copy.deepcopy(choice.solution)
    assert not solves
    alone = pickle.loads(pickle.dumps(choice.solution.certificate))
    assert len(solves) == 1 and b"Problem" not in pickle.dumps(alone)
    np.testing.assert_allclose(alone.dual, choice.solution.predict(X) - y, atol=1e-9)
    np.testing.assert_allclose(again.solution.certificate.dual, alone.dual, atol=1e-9)


def test_a_certificate_can_be_pickled_after_a_shared_x_has_changed():
    large = np.random.default_rng(0).normal(size=(30_000, 5))
    certificate = lc.solve_path(lc.lasso(large, large[:, 0].copy()), lams=3)[1].certificate
    large[0, 0] += 1
    again = pickle.loads(pickle.dumps(certificate))
    assert again and again.dual is None
