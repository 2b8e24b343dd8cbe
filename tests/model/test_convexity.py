import cvxpy as cp
import numpy as np
import pytest

import lasso_cvx as lc

X, y = np.random.default_rng(0).normal(size=(6, 3)), np.arange(6.0)


def root(b):
    return cp.sum(cp.sqrt(b))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"penalty": root}, "penalty root is not convex"),
        ({"penalty": lambda b: cp.abs(b)}, "not a scalar"),
        ({"penalty": lambda b: b.missing}, "failed on a CVXPY variable"),
        ({"penalty": lambda b: 1.0}, "not a CVXPY expression"),
        ({"penalty": lambda b: cp.norm1(b - cp.Variable(3, integer=True))}, "integer"),
        ({"penalty": lambda b: cp.norm1(b - cp.Parameter(3))}, "parameter with no value"),
        ({"penalty": lambda b: cp.norm1(b) + cp.transforms.indicator([b >= 0])}, "indicator"),
        ({"loss": lambda eta, y: -cp.square(eta - y)}, "loss .* is not convex"),
        ({"loss": lambda eta, y: cp.abs(eta - y)[:2]}, "one value per row"),
        ({"loss": lambda eta, y: cp.norm(eta - y), "sample_weight": y}, "sample weights cannot apply"),
        ({"constraints": [lambda b: cp.norm(b) >= 1]}, "constraint 0 .* is not convex"),
        ({"constraints": [lambda b: cp.sum(b)]}, "Return CVXPY constraints"),
    ],
)
def test_an_unfit_term_is_refused_by_name(options, cause):
    with pytest.raises(lc.InputError, match=cause):
        lc.Problem(X, y, **options)
