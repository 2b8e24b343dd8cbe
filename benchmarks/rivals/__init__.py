"""Other lasso solvers, and the race that times each at its fastest setting that is accurate enough."""
