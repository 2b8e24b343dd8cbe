"""Simulation studies: the examples of the 1996 paper, and a runner for any methods."""

from lasso_cvx.studies.bounds import BoundsStudy, error_bounds
from lasso_cvx.studies.paper import paper_methods
from lasso_cvx.studies.runner import Study, replicate, run
from lasso_cvx.studies.scenarios import Scenario, example

__all__ = ["BoundsStudy", "Scenario", "Study", "error_bounds", "example", "paper_methods", "replicate", "run"]
