"""Problems with terms that are known only through CVXPY."""
