"""Simulation studies: the examples of the 1996 paper, and a runner for any methods."""

from lasso_cvx.studies.paper import paper_methods
from lasso_cvx.studies.runner import Study, replicate, run
from lasso_cvx.studies.scenarios import Scenario, example

__all__ = ["Scenario", "Study", "example", "paper_methods", "replicate", "run"]
