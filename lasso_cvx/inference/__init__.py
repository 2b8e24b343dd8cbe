"""Standard errors, by the ridge formula and by the bootstrap."""

from lasso_cvx.inference.resampling import Bootstrap, bootstrap
from lasso_cvx.inference.ridge_formula import ridge_covariance
from lasso_cvx.inference.table import standard_errors

__all__ = ["Bootstrap", "bootstrap", "ridge_covariance", "standard_errors"]
