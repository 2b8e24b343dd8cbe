"""What `lasso_cvx.testing` offers to other test suites."""

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.testing import assert_optimal, cases, planted


@pytest.mark.parametrize("case", cases()[5:8])
def test_cases_are_parameters_with_readable_ids(case, request):
    case.check(lc.reference.fista)
    assert request.node.name.endswith(f"[{case.name.replace(' ', '-')}]")
    with pytest.raises(AssertionError, match=case.name):
        case.check(lambda X, y, lam: lc.reference.fista(X, y, 2 * lam))


def test_a_failed_assertion_carries_the_diagnosis():
    problem, coef, _, _ = planted(30, 8, 4)
    assert assert_optimal(problem, coef).verdict == "optimal"
    with pytest.raises(AssertionError, match="RSS/4n"):
        assert_optimal(problem.at(lam=0.05), coef)
    with pytest.raises(AssertionError, match="NaN"):
        assert_optimal(problem, coef * np.nan)


@pytest.mark.parametrize("options", [{}, {"q": 1.5}, {"logistic": True}, {"correlation": 0.9}])
@pytest.mark.parametrize(("shape", "fit_intercept"), [((4, 1), True), ((200, 20), False), ((30, 100), True)])
def test_the_planted_optimum_is_the_optimum(shape, fit_intercept, options):
    problem, coef, intercept, t = planted(*shape, fit_intercept=fit_intercept, **options)
    for posed in (problem, problem.at(t=t)):
        fit = lc.solve(posed, "ACTIVE_SET")
        np.testing.assert_allclose([*fit.coef, fit.intercept], [*coef, intercept], atol=1e-8)


@pytest.mark.parametrize("options", [{"nonzeros": 9}, {"q": 0.5}, {"lam": 0}, {"logistic": True, "lam": 9}])
def test_an_optimum_that_cannot_be_planted_is_refused(options):
    with pytest.raises(lc.InputError):
        planted(8, 20, **options)


def test_bad_options_are_refused():
    for call, cause in [
        (lambda: lc.testing.planted(10**6, 10**6), "limited"),
        (lambda: lc.testing.planted(10, 3, seed=-1), "seed"),
        (lambda: lc.testing.cases(seed="a"), "seed"),
        (lambda: lc.testing.cases(convention=lambda lam, n: None), "convention"),
        (lambda: lc.testing.check_term(lc.penalties.L1(), p=-1), "p is -1"),
    ]:
        with pytest.raises(lc.InputError, match=cause):
            call()
