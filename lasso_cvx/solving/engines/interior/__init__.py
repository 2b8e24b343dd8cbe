"""An interior-point method that no choice of units can upset, for what pivots and Newton steps cannot do."""

from lasso_cvx.solving.engines.interior.central_path import interior_point, is_bordered

__all__ = ["interior_point", "is_bordered"]
