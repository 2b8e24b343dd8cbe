"""Problems with terms that are known only through CVXPY."""

from lasso_cvx.solving.conic.strengths import full_penalty, typical_lam, vanishing_lam
from lasso_cvx.solving.conic.verdicts import answers, judge

__all__ = ["answers", "full_penalty", "judge", "typical_lam", "vanishing_lam"]
