"""KKT residuals, the dual bound and the certificate of a given primal and dual point. No solver."""
