"""Choose the strength: by cross-validation, GCV, Stein's risk estimate, AIC or BIC."""

from lasso_cvx.selection.choice import Selection, select
from lasso_cvx.selection.folds import make_folds

__all__ = ["Selection", "make_folds", "select"]
