"""Error bounds for the lasso that can be computed and tested.

The model is y = X b + noise, with X fixed, no intercept, and independent noise that is sub-Gaussian with
parameter sigma. S is the support of b, of size k, and D is the fit's coefficients minus b.
"""

from lasso_cvx.theory.constants import Constant, compatibility, restricted_eigenvalue
from lasso_cvx.theory.noise import noise_level
from lasso_cvx.theory.rates import FastRate, Oracle, SlowRate, fast_rate, oracle, slow_rate
from lasso_cvx.theory.recovery import Irrepresentable, irrepresentable
from lasso_cvx.theory.report import Report, Step, explain

__all__ = [
    "Constant",
    "FastRate",
    "Irrepresentable",
    "Oracle",
    "Report",
    "SlowRate",
    "Step",
    "compatibility",
    "explain",
    "fast_rate",
    "irrepresentable",
    "noise_level",
    "oracle",
    "restricted_eigenvalue",
    "slow_rate",
]
