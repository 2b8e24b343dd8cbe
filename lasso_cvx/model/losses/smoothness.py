"""Whether a loss that does not say so has a continuous derivative."""

from typing import Any

import numpy as np

from lasso_cvx.model.arrays import Vector


@np.errstate(all="ignore")
def is_continuous(loss: Any, y: Vector) -> bool:
    """Whether the derivative is seen to have no jump, on a few rows.

    An interval is cut into pieces again and again, always keeping the piece in which the derivative rises
    the most beyond what the curvature explains. A jump is the only rise that survives that.
    """
    y = np.unique(np.quantile(y, [0, 0.5, 1], method="nearest"))[:, None]
    low, high = np.minimum(y, 0) - 9.7, np.maximum(y, 0) + 10.3
    rows, pieces = np.arange(len(y))[:, None], np.linspace(0, 1, 513)
    first: Any = None
    for _ in range(5):
        eta = low + (high - low) * pieces
        try:
            slopes, curvatures = loss.derivative(eta, y + 0 * eta), loss.curvature(eta, y + 0 * eta)
        except ValueError:  # it holds a value for each row, so only its `smooth` can say otherwise
            return True
        unexplained = np.diff(slopes) - np.maximum(curvatures[:, 1:], curvatures[:, :-1]) * np.diff(eta)
        worst = np.nan_to_num(unexplained).argmax(1)[:, None]
        low, high, rise = eta[rows, worst], eta[rows, worst + 1], unexplained[rows, worst]
        first = np.abs(slopes[rows, worst]) + np.abs(slopes[rows, worst + 1]) if first is None else first
    return not np.any(rise > 1e-5 * first)
