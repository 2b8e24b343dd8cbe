"""The checker that the other tests trust, against answers known in closed form."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import brentq

from checks import precision, textbook

RNG = np.random.default_rng(0)
X = np.linalg.qr(np.column_stack([np.ones(30), RNG.normal(size=(30, 4))]))[0][:, 1:] * np.sqrt(30)
Y = 5 + X @ [3, -2, 0.3, 0] + RNG.normal(size=30)
FULL = X.T @ Y / 30
SOFT = np.sign(FULL) * np.maximum(np.abs(FULL) - 0.8, 0)
GAROTTE = np.maximum(1 - 0.8 / FULL**2, 0) * FULL
CUBIC = np.sign(FULL) * [brentq(lambda b, z=z: b + 2.4 * b**2 - z, 0, z, xtol=1e-15) for z in np.abs(FULL)]
CLOSED_FORMS = {
    "lasso": (SOFT, {"lam": 0.8}),
    "budget": (SOFT, {"t": np.abs(SOFT).sum()}),
    "slack budget": (FULL, {"t": 1e8}),
    "least squares": (FULL, {"lam": 0}),
    "garotte": (GAROTTE, {"lam": 0.8, "pilot": "ols"}),
    "ridge": (FULL / 2.6, {"lam": 0.8, "q": 2}),
    "cubic": (CUBIC, {"lam": 0.8, "q": 3}),
    "cubic budget": (CUBIC, {"t": (np.abs(CUBIC) ** 3).sum(), "q": 3}),
    "weights": (np.array([0, SOFT[1], FULL[2], 0]), {"lam": 0.8, "penalty_weights": [np.inf, 1, 0, 1]}),
}


@pytest.fixture(autouse=True, params=["this machine's", "double-double"])
def each_precision(request, monkeypatch):
    if request.param == "double-double":
        monkeypatch.setattr(precision, "NATIVE", False)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(("coef", "options"), CLOSED_FORMS.values(), ids=CLOSED_FORMS)
def test_closed_forms_pass_and_the_gap_covers_any_step_away(coef, options, layout):
    best = textbook.check(layout(X), Y, coef, Y.mean(), **options)
    assert best.exact(1e-14, 1e-14)
    for moved, intercept in [(0.999 * coef, Y.mean()), (coef, Y.mean() + 1e-3), (0 * coef, 0)]:
        report = textbook.check(layout(X), Y, moved, intercept, **options)
        assert not report.exact()
        assert report.gap >= report.objective - best.objective - 1e-14 > 0


def test_logistic_closed_form_on_one_balanced_column():
    x, y = np.repeat([1.0, -1.0], 10)[:, None], np.repeat([1, 0, 1, 0], [8, 2, 2, 8])
    coef = np.log([0.7 / 0.3])  # 0.8 - expit(b) = lam
    assert textbook.check(x, y, coef, lam=0.1, loss="logistic").exact(1e-14, 1e-14)
    assert textbook.check(x, y, coef, t=coef[0], loss="logistic").lam == pytest.approx(0.1)
    assert textbook.check(x, y, coef + 0.01, lam=0.1, loss="logistic").gap > 1e-5


def test_infeasible_answers_are_caught():
    assert textbook.check(X, Y, FULL, Y.mean(), t=1).infeasibility > 1
    assert textbook.check(X, Y, -GAROTTE, Y.mean(), lam=0.8, pilot="ols").infeasibility > 0.1
    assert (
        textbook.check(X, Y, SOFT, Y.mean(), lam=0.8, penalty_weights=[np.inf, 1, 1, 1]).infeasibility > 0.1
    )
