"""Selection, standard errors, estimators and verification."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn import linear_model as sk
from sklearn.base import clone

import lasso_cvx as lc
from benchmarks.entries.entry import GRID, HAND, TIGHT, Entry, by_hand
from benchmarks.rivals.job import Job
from lasso_cvx.selection import make_folds


def tools(X: np.ndarray, y: np.ndarray) -> Iterator[Entry]:
    labels, n = y > np.median(y), len(y)
    lam, small = 0.07 * Job(X, y, GRID).lam_max, 0.07 * Job(X, 1.0 * labels, GRID).lam_max
    problem, alphas = lc.lasso(X, y, lam), small * np.geomspace(10, 1, 10)
    fit, E = lc.solve(problem), lc.estimators
    cross = {
        "LassoCV": partial(sk.LassoCV(**TIGHT).fit, X, y),
        "LassoLarsCV": partial(sk.LassoLarsCV().fit, X, y),
    }
    liblinear = {"l1_ratios": [1], "solver": "liblinear", "scoring": "neg_log_loss", "tol": 1e-8}

    def resampled() -> None:
        rng, model = np.random.default_rng(0), sk.Lasso(lam, precompute=True, warm_start=True, **TIGHT)
        fitted = sk.LinearRegression().fit(X, y).predict(X)
        model.fit(X, fitted[:, None] + rng.choice(y - fitted, (n, 200)))

    yield Entry("select: cv", partial(lc.select, problem, progress=False), cross)
    for criterion in ("aic", "bic", "gcv", "stein"):
        peers = {"LassoLarsIC": partial(sk.LassoLarsIC(criterion).fit, X, y)} if "ic" in criterion else None
        yield Entry(f"select: {criterion}", partial(lc.select, problem, criterion, progress=False), peers)
    for form, other in {"garotte": lc.garotte(X, y), "bridge": lc.bridge(X, y, 1.5)}.items():
        yield Entry(f"select: cv, {form}", partial(lc.select, other, lams=20, progress=False))
    yield Entry("select: cv over s", partial(lc.select, problem, ss=15, progress=False), cross)
    bootstrap = partial(lc.standard_errors, fit, "bootstrap", draws=200, progress=False)
    yield Entry("standard_errors: bootstrap", bootstrap, {"sklearn": resampled})
    yield Entry("standard_errors: ridge", partial(lc.standard_errors, fit, "ridge"))
    yield Entry("bootstrap: pairs", partial(lc.bootstrap, fit, draws=20, resample="pairs", progress=False))
    yield Entry("inference.ridge_covariance", partial(lc.inference.ridge_covariance, fit))
    yield Entry("selection.make_folds", lambda: list(make_folds(problem)))
    single = sk.LogisticRegression(C=1 / (n * small), l1_ratio=1, solver="liblinear", tol=1e-8)
    tuned = sk.LogisticRegressionCV(Cs=1 / (n * alphas), **liblinear)
    for ours, peer, target in [
        (E.LassoRegressor(lam), sk.Lasso(lam, **TIGHT), y),
        (E.LassoClassifier(small), single, labels),
        (E.LassoClassifierCV(alphas), tuned, labels),
    ]:
        yield Entry(
            type(ours).__name__, partial(ours.fit, X, target), {"sklearn": partial(peer.fit, X, target)}
        )
    yield Entry("LassoRegressorCV", partial(E.LassoRegressorCV().fit, X, y), cross)
    yield Entry("predict", partial(fit.predict, X), {"sklearn": partial(sk.Lasso(lam).fit(X, y).predict, X)})
    for ours, peer, target, method in [
        (E.LassoRegressor(lam), sk.Lasso(lam), y, "predict"),
        (E.LassoClassifier(small), single, labels, "predict_proba"),
    ]:
        call, rival = (partial(getattr(clone(model).fit(X, target), method), X) for model in (ours, peer))
        yield Entry(f"{type(ours).__name__}.{method}", call, {"sklearn": rival})
    yield Entry("compare", partial(lc.compare, problem, ["ACTIVE_SET", "sklearn"]))
    yield Entry("testing.assert_optimal", partial(lc.testing.assert_optimal, problem, fit.coef))
    form = lc.to_cvxpy(problem)
    values = {form.coef: fit.coef, form.intercept: fit.intercept}
    yield Entry(
        "certify_cvxpy", partial(lc.certify_cvxpy, form.problem, values), {HAND: partial(by_hand, X, y, lam)}
    )
