"""A primal-dual interior-point method that no choice of units can upset. It is the last resort."""

from lasso_cvx.solving.engines.interior.central_path import InteriorPoint

__all__ = ["InteriorPoint"]
