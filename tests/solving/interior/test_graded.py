import numpy as np
from numpy.testing import assert_allclose

from lasso_cvx.solving.engines.interior.graded import Graded


def test_it_solves_ordinary_least_squares():
    rng = np.random.default_rng(0)
    M, gradient, offset = rng.normal(size=(12, 5)), rng.normal(size=5), rng.normal(size=12)
    d, residuals = Graded(M.copy()).solve(gradient, offset)
    assert_allclose(d, -np.linalg.solve(M.T @ M, gradient + offset @ M))
    assert_allclose(residuals, M @ d + offset)


def test_heavy_rows_that_depend_on_each_other_leave_the_light_ones_their_say():
    ties = np.array([[1.0, -1, 0], [0, 1, -1], [1, 0, -1]]) * [[3e40], [7e30], [1.1e50]]
    d, residuals = Graded(np.vstack([ties, np.eye(3)])).solve(np.zeros(3), np.array([0, 0, 0, -1.0, -2, -6]))
    assert_allclose(d, 3, rtol=1e-14)
    assert_allclose(residuals[:3] @ ties, -residuals[3:], rtol=1e-13)  # the ties' forces are accurate too
