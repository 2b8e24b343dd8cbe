"""Terms that are known only through CVXPY: their units, their cone programs and the bounds from those."""
