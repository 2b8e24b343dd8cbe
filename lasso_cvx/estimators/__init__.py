"""scikit-learn estimators over `lc.solve` and `lc.select`."""

import sys
from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("the estimators need scikit-learn. Run: pip install 'lasso_cvx[sklearn]'")

from lasso_cvx.estimators.base import Linear
from lasso_cvx.estimators.fixed import LassoClassifier, LassoRegressor
from lasso_cvx.estimators.tuned import LassoClassifierCV, LassoRegressorCV
from lasso_cvx.model.pickling import publish

__all__ = ["LassoClassifier", "LassoClassifierCV", "LassoRegressor", "LassoRegressorCV"]

publish(sys.modules[__name__], __name__, Linear)
