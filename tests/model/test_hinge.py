"""The hinge loss against scikit-learn's support vector machine, and CVXPY by hand."""

import cvxpy as cp
import numpy as np
import pytest
from lasso_cvx.losses import Hinge
from numpy.testing import assert_allclose
from sklearn.svm import SVC

import lasso_cvx as lc
from lasso_cvx.testing import check_term

RNG = np.random.default_rng(0)
Z = RNG.normal(size=(80, 8))
LABELS = np.where(Z[:, 0] - Z[:, 1] + RNG.normal(size=80) > 0.5, "yes", "no")
SIGN = np.where(LABELS == "yes", 1, -1)


def test_its_methods_agree():
    check_term(Hinge())


@pytest.mark.parametrize("solver", [None, "ACTIVE_SET"])
def test_the_l1_fit_is_that_of_cvxpy_by_hand_in_any_units(solver):
    X = Z * np.geomspace(1e-4, 1e4, 8) + np.geomspace(1e-2, 1e6, 8)
    fit = lc.solve(lc.Problem(X, LABELS, loss=Hinge(), lam=0.08, standardize=True), solver)
    b, b0 = cp.Variable(8), cp.Variable()
    losses = cp.pos(1 - cp.multiply(SIGN, Z / Z.std(0) @ b + b0))
    by_hand = cp.Problem(cp.Minimize(cp.mean(losses) + 0.08 * cp.norm1(b)))
    assert fit.objective == pytest.approx(by_hand.solve("CLARABEL"), rel=1e-7)
    assert fit.certificate.relative_gap <= 1e-10 and (fit.coef == 0).any()


def test_with_a_ridge_it_is_the_support_vector_machine():
    fit = lc.solve(lc.Problem(Z, LABELS, loss=Hinge(), penalty=lc.penalties.Bridge(2), lam=0.05))
    machine = SVC(kernel="linear", C=1 / (2 * 80 * 0.05), tol=1e-10).fit(Z, LABELS)
    assert_allclose(fit.coef, machine.coef_[0], atol=1e-5)
    assert (fit.predict(Z) == (machine.predict(Z) == "yes")).all()


def test_separable_classes_have_a_fit_with_no_loss():
    fit = lc.solve(lc.Problem(Z, Z[:, 0] > 0, loss=Hinge(), lam=0))
    assert fit.certificate and fit.objective == pytest.approx(0, abs=1e-12)


def test_the_path_starts_at_lam_max():
    path = lc.solve_path(lc.Problem(Z, LABELS, loss=Hinge()), lams=8, ratio=0.1)
    assert not path.coefs[0].any() and path.coefs[1].any() and path.relative_gaps.max() <= 1e-10
