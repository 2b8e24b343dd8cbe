"""Proximal Newton steps in compiled code, for data so small that NumPy's calls cost more than their sums.

Each step has its own Hessian. What does not converge is left to the augmented Lagrangian engine.
"""

import numpy as np

from lasso_cvx.model.arrays import Mask, Vector
from lasso_cvx.model.compiled import address_of, call, compiled
from lasso_cvx.optimality.points import Points
from lasso_cvx.solving.engines.base import Refiner, Result
from lasso_cvx.solving.engines.gram_factor import kernel_table, noises
from lasso_cvx.solving.engines.kernels import LINEAR, LOWER, SHIFT, UPPER, add, dot, pivot
from lasso_cvx.solving.engines.working_set import WorkingSet


class CompiledNewton(Refiner):
    """For a `compilable` loss with an elastic net in a box, at positive lams."""

    name = "COMPILED_NEWTON"
    batch = 200  # so that Python can see Ctrl-C

    def solve(self, working: WorkingSet, lams: Vector, start: Points, external: bool) -> Result:
        scaled, regulariser, (n, k), count = (
            working.scaled,
            working.regulariser,
            working.design.shape,
            len(lams),
        )
        out = Points(np.empty((count, k)), np.empty(count), lams, np.empty((count, n)))
        loss, converged = type(scaled.loss), np.zeros(count, bool)
        steps = _follow(
            address_of(loss.derivative), address_of(loss.curvature),
            np.array(working.design.dense().T, order="C"), np.array(scaled.y), scaled.w, scaled.intercept,
            kernel_table(regulariser, np.zeros(k)),
            np.zeros(k) if regulariser.ridge is None else regulariser.ridge, lams,
            *noises(1.0, scaled.data_precision), start.x[0].copy(), float(start.x0[0]),
            out.x, out.x0, out.u, converged,
        )  # fmt: skip
        return Result(out, steps, converged)


@compiled
def _model(
    Z: Vector,
    weights: Vector,
    slopes: Vector,
    total: float,
    slope_sum: float,
    G: Vector,
    means: Vector,
    g: Vector,
) -> None:
    """The Hessian and the gradient with the intercept minimised out.

    `slope_sum` is the sum of the slopes, and `total` that of the weights, or inf if there is no intercept.
    """
    weighted = np.empty(len(weights))
    for j in range(len(Z)):
        means[j] = dot(Z[j], weights) / total
        g[j] = dot(Z[j], slopes) - slope_sum * means[j]
        for i in range(len(weights)):
            weighted[i] = weights[i] * (Z[j, i] - means[j])
        for c in range(j + 1):
            G[j, c] = G[c, j] = dot(weighted, Z[c])


@compiled
def _follow(
    derivative: int, curvature: int, Z: Vector, y: Vector, w: Vector, intercept: bool, table: Vector,
    ridge: Vector, lams: Vector, noise: float, data_precision: float, x: Vector, x0: float,
    xs: Vector, x0s: Vector, us: Vector, converged: Mask,
) -> int:  # fmt: skip
    """The loss is given by the addresses of its methods, and Z is transposed. Return the steps."""
    k, n = Z.shape
    G, R, basis, side, state = (
        np.empty((k, k)),
        np.empty((k, k)),
        np.empty(k, np.intp),
        np.empty(k),
        np.zeros(4, np.intp),
    )
    means, g, old = np.empty(k), np.empty(k), np.empty(k)
    eta, slopes, weights = np.empty(n), np.empty(n), np.empty(n)
    steps = 0
    for m in range(len(lams)):
        if m > 1 and lams[m - 1] < lams[m - 2]:  # coefficients are nearly linear in log(lam)
            ahead = min(np.log(lams[m] / lams[m - 1]) / np.log(lams[m - 1] / lams[m - 2]), 2.0)
            x0 += ahead * (x0 - x0s[m - 2])
            for j in range(k):
                guess = x[j] + ahead * (x[j] - xs[m - 2, j])
                x[j] = guess if guess * x[j] > 0 else 0.0
        for j in range(k):
            table[SHIFT, j], x[j] = lams[m] * ridge[j], min(max(x[j], table[LOWER, j]), table[UPPER, j])
        dual, moved = us[m], np.inf
        for i in range(n):
            eta[i] = x0
        for j in range(k):
            add(eta, Z[j], x[j])
        for step in range(25):
            residual, size, total, slope_sum = 0.0, 0.0, 0.0 if intercept else np.inf, 0.0
            for i in range(n):
                u = call(derivative, eta[i], y[i])
                residual, size = (
                    residual + (w[i] * (u - dual[i]) ** 2 if step else np.inf),
                    size + w[i] * u * u,
                )
                slopes[i] = w[i] * u
            if residual <= 1e-24 * size and moved < 1:
                converged[m] = True
                break
            for i in range(n):
                weights[i] = w[i] * call(curvature, eta[i], y[i])
                total, slope_sum = total + weights[i], slope_sum + slopes[i]
            _model(Z, weights, slopes, total, slope_sum, G, means, g)
            for j in range(k):
                table[LINEAR, j], old[j], side[j] = g[j] - dot(G[j], x), x[j], 0.0
            state[0] = state[1] = state[2] = 0
            steps += 1
            while state[1] == 0:
                pivot(
                    G,
                    table,
                    lams[m : m + 1],
                    table[:0],
                    noise,
                    data_precision,
                    x,
                    xs[m : m + 1],
                    R,
                    basis,
                    side,
                    state,
                )
            move = -slope_sum / total
            for j in range(k):
                move -= means[j] * (x[j] - old[j])
            x0s[m] = x0 = x0 + move
            for i in range(n):
                dual[i] = move
            for j in range(k):
                add(dual, Z[j], x[j] - old[j])
            moved = 0.0
            for i in range(n):
                moved = max(moved, abs(dual[i]))
                eta[i], dual[i] = eta[i] + dual[i], (slopes[i] + weights[i] * dual[i]) / w[i]
            if not moved < 50:  # so far out the loss is linear, and any model of it would seem right
                break
        if not converged[m]:
            break
    return steps
