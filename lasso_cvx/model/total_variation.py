"""The prox of weighted total variation on a chain, by dynamic programming in linear time.

Johnson (2013), "A dynamic programming algorithm for the fused lasso and L0-segmentation". The least cost of
the points up to i, as a function of b_i, has a rising piecewise-linear derivative. Passing an edge clips that
derivative to the edge's cost, and the two places where it is clipped bound b_i, given b_(i+1).
"""

import numpy as np

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.compiled import compiled


@compiled
def total_variation_prox(y: Vector, weights: Vector, costs: Vector, lam: float, out: Vector) -> None:
    """Minimise sum weights_i (b_i - y_i)^2 / 2 + lam * sum costs_i |b_(i+1) - b_i|, into `out`.

    Weights are positive, and costs are finite and not negative. Fused entries are exactly equal.
    `out` may be y itself.
    """
    n = len(y)
    # The derivative's knots are a double-ended queue: a place, and the rise in the slope there.
    places, rises, highs = np.empty(2 * n + 2), np.empty(2 * n + 2), np.empty(n)
    first, last, behind = n + 1, n, 0.0
    for i in range(n):
        ahead = lam * costs[i] if i < n - 1 else 0.0
        weight, value = weights[i], y[i]
        # Relative to this point's value, the derivative is slope * b + offset on the piece at hand.
        slope, offset = weight, ahead - behind
        while first <= last and slope * (places[first] - value) + offset < 0:
            offset -= rises[first] * (places[first] - value)
            slope += rises[first]
            first += 1
        low, low_slope = value - offset / slope, slope
        slope, offset = weight, behind - ahead
        while first <= last and slope * (places[last] - value) + offset > 0:
            offset += rises[last] * (places[last] - value)
            slope -= rises[last]
            last -= 1
        high = value - offset / slope
        first, last, behind = first - 1, last + 1, ahead
        places[first], rises[first] = low, low_slope
        places[last], rises[last] = high, -slope
        out[i], highs[i] = low, high
    for i in range(n - 2, -1, -1):
        out[i] = min(max(out[i + 1], out[i]), highs[i])
