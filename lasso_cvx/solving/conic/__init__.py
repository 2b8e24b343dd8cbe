"""Problems with terms that are known only through CVXPY."""

from lasso_cvx.solving.conic.strengths import full_penalty, scaled_lam_max, typical_lam
from lasso_cvx.solving.conic.verdicts import answers, judge

__all__ = ["answers", "full_penalty", "judge", "scaled_lam_max", "typical_lam"]
