"""The last resort of refinement: an interior-point method that no choice of units can upset."""

from lasso_cvx.solving.interior.central_path import interior_point

__all__ = ["interior_point"]
