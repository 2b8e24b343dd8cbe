"""Each structured variant against the solvers that specialise in it. See `__main__`."""
