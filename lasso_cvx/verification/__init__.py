"""Judging other people's answers and solvers."""

from lasso_cvx.verification.verdict import certify

__all__ = ["certify"]
