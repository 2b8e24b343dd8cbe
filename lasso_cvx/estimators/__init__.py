"""scikit-learn estimators over `lc.solve` and `lc.select`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("the estimators need scikit-learn. Run: pip install 'lasso_cvx[sklearn]'")

from lasso_cvx.estimators.fixed import LassoClassifier, LassoRegressor
from lasso_cvx.estimators.tuned import LassoClassifierCV, LassoRegressorCV

__all__ = ["LassoClassifier", "LassoClassifierCV", "LassoRegressor", "LassoRegressorCV"]
