"""Choose the strength: by cross-validation, GCV, Stein's risk estimate, AIC or BIC."""

from lasso_cvx.selection.choice import select
from lasso_cvx.selection.folds import make_folds
from lasso_cvx.selection.relaxed import RelaxedFit
from lasso_cvx.selection.result import Selection

__all__ = ["RelaxedFit", "Selection", "make_folds", "select"]
