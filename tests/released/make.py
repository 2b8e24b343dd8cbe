"""Write a release's pickles, and the values that they must go on giving.

Run it once for each format or release, with the name of a new folder: `python tests/released/make.py 0.2.0`.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import lasso_cvx as lc

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(30, 4)).round(2), columns=list("abcd"))
y = (X.to_numpy() @ [2, -1, 0.5, 0] + rng.normal(size=30)).round(2)
classes = np.where(y + rng.normal(size=30) > 0, "yes", "no")
counts = rng.integers(1, 4, 30)
penalties, losses, constraints = lc.penalties, lc.losses, lc.constraints


def posed(**options):
    return lc.Problem(X, y, lam=0.1, **options)


PROBLEMS = {
    "plain": lc.lasso(X.to_numpy(), y, 0.1),
    "named": posed(standardize=True, penalty_weights=[0, 1, 2, np.inf]),
    "counts": posed(sample_weight=counts, frequency_weights=True),
    "fractional weights": posed(sample_weight=counts + 0.5),
    "sparse": lc.lasso(sp.csr_array(X.where(X.abs() > 0.5, 0).to_numpy()), y, 0.1),
    "budget": lc.constrained_lasso(X, y, s=0.5),
    "split": lc.split_lasso(X, y, t=2),
    "logistic": lc.logistic_lasso(X, classes, 0.02),
    "group": posed(penalty=penalties.Group(["u", "u", "v", "v"], {"u": 1, "v": 3})),
    "fused": posed(penalty=penalties.Fused()),
    "generalized": posed(penalty=penalties.Generalized(np.diff(np.eye(4), 2, axis=0))),
    "sum": posed(penalty=penalties.L1() + 0.5 * penalties.Group(np.array([0, 0, 1, 1]))),
    "elastic net": posed(penalty=penalties.ElasticNet(0.7)),
    "bridge": lc.bridge(X, y, 1.5, lam=0.1),
    "adaptive": lc.adaptive_lasso(X, y, pilot=np.array([2, -1, 0.5, 0.1]), lam=0.1),
    "garotte": lc.garotte(X, y, t=2),
    "bounds": posed(constraints=constraints.Bounds(-0.5, [1, 2, 3, 4])),
    "linear": posed(constraints=constraints.Linear(np.ones(4), lower=0, upper=0)),
    "huber": posed(loss=losses.Huber(1.35)),
    "quantile": posed(loss=losses.Quantile(0.3)),
    "square root": posed(loss=losses.SquareRoot()),
    "edges": posed(penalty=penalties.Fused([("a", "c"), ("b", "c"), ("c", "d")])),
    "slope": posed(penalty=penalties.Slope([4, 3, 2, 1])),
    "overlapping": posed(penalty=penalties.OverlappingGroup([["a", "b"], ["b", "c", "d"]])),
    "mcp": posed(penalty=penalties.MCP(2.5)),
    "limit": lc.lasso(X, y, max_loss=1.0),
    "hinge": lc.Problem(X, classes, loss=losses.Hinge(), penalty=penalties.Bridge(2), lam=0.1),
    "cox": lc.Problem(
        X, np.c_[np.exp(-y), counts > 1], loss=losses.Cox(), row_data={"strata": counts % 2}, lam=0.1
    ),
    "multi-task": lc.Problem(X, np.c_[y, counts], penalty=penalties.MultiTask(), lam=0.1),
    "labelled": posed(constraints=constraints.Bounds(upper={"a": 1})),
}


def used(result):
    """The same result, with everything that it computes on demand cached."""
    if isinstance(result, lc.Path):
        _ = result[1], result.ss, repr(result)
        return result
    _ = result.s, result.unique
    return result


def of_solution(fit):
    figures = {
        "intercept": np.asarray(fit.intercept).tolist(),
        "lam": fit.lam,
        "t": fit.t,
        "s": fit.s,
        "unique": fit.unique,
    }
    return figures | {
        "coef": fit.coef.tolist(),
        "predict": fit.predict(X[:3]).tolist(),
        "engines": list(fit.steps.engine),
    }


def of_problem(problem):
    return of_solution(lc.solve(problem)) | {"sample_size": problem.sample_size}


def of_path(path):
    return {"coefs": path.coefs.tolist(), "ss": path.ss.tolist(), "second": of_solution(path[1])}


def of_selection(choice):
    return {"index": choice.index, "scores": choice.scores.tolist(), "chosen": of_solution(choice.solution)}


def of_certificate(certificate):
    return {"verdict": certificate.verdict, "gap": certificate.gap, "dual": certificate.dual.tolist()}


def of_bootstrap(result):
    return {"se": result.to_frame().se.tolist(), "solution": of_solution(result.solution)}


def of_estimator(model):
    return {"coef": model.coef_.tolist(), "predict": model.predict(X[:3]).tolist()}


KINDS = {
    "problems": (PROBLEMS, of_problem),
    "solutions": (
        {name: lc.solve(problem) for name, problem in PROBLEMS.items()}
        | {"used": used(lc.solve(PROBLEMS["named"]))},
        of_solution,
    ),
    "paths": (
        {
            "lams": lc.solve_path(PROBLEMS["named"], lams=4),
            "budgets": lc.solve_path(PROBLEMS["garotte"], ts=4),
            "logistic": lc.solve_path(PROBLEMS["logistic"], lams=4),
            "used": used(lc.solve_path(PROBLEMS["counts"], lams=4)),
        },
        of_path,
    ),
    "selections": (
        {
            "cv": lc.select(posed(), lams=[1, 0.1, 0.01], cv=3),
            "groups": lc.select(posed(), lams=[1, 0.1, 0.01], cv=3, groups=np.arange(30) // 3),
            "bic": lc.select(PROBLEMS["counts"], "bic", lams=[1, 0.1, 0.01]),
        },
        of_selection,
    ),
    "certificates": (
        {
            "refused": lc.certify(posed(), np.ones(4)),
            "path point": lc.solve_path(posed(), lams=4)[2].certificate,
        },
        of_certificate,
    ),
    "bootstraps": ({"residuals": lc.bootstrap(lc.solve(posed()), draws=5)}, of_bootstrap),
    "estimators": (
        {
            "regressor": lc.estimators.LassoRegressor(alpha=0.1).fit(X, y),
            "regressor cv": lc.estimators.LassoRegressorCV(alphas=4, cv=3).fit(X, y),
            "classifier": lc.estimators.LassoClassifier(alpha=0.02).fit(X, classes),
            "classifier cv": lc.estimators.LassoClassifierCV(alphas=4, cv=3).fit(X, classes),
        },
        of_estimator,
    ),
}

folder = Path(__file__).parent / sys.argv[1]
folder.mkdir()
expected = {"X": X.to_numpy().tolist(), "y": y.tolist(), "classes": classes.tolist()}
for kind, (objects, describe) in KINDS.items():
    (folder / f"{kind}.pickle").write_bytes(pickle.dumps(objects))  # first, as describing fills caches
    expected[kind] = {name: describe(item) for name, item in objects.items()}
(folder / "expected.json").write_text(json.dumps(expected) + "\n")
