"""CVXPY formulations and back ends, working sets, the refinement and paths."""
