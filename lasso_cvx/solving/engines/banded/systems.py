"""The linear system of a banded signal, for a softness of each row from 0 (held) to inf (free):

    weights * b + D'(nu + step) = pull,        D b = values + softness * step.

Its normal equations have a condition number near n^(2 depth), so neither solver forms them.
"""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from numba.core.cgutils import alloca_once
from numba.extending import intrinsic
from scipy.linalg import lapack

from lasso_cvx.model.arrays import Vector
from lasso_cvx.model.band import Band, Pair
from lasso_cvx.model.compiled import compiled

DEEPEST = 4  # differences, whose state then fits in the registers
LIGHT = 1e-3  # the weights' size beside the rows' entries, so that elimination pivots on the rows


class Riccati:
    """For differences: the Riccati recursion of optimal control (Rao, Wright and Rawlings, 1998).

    The state at a point is b and its divided differences there, and a row's value is the control that moves
    the highest of them. Each difference has a float of its own, so none is lost to cancellation.
    """

    def __init__(self, band: Band, weights: Vector) -> None:
        self.weights, self.shape = weights, (0,) * band.depth  # a tuple's length is known to the compiler
        self.gaps = np.ones((band.size, band.depth - 1))
        for k, factor in enumerate(band.factors[:-1]):
            self.gaps[: band.size - k - 1, k] = 1 / factor[1]
        self.gains, self.first = np.empty((band.rows, band.depth + 2)), np.empty((band.depth, band.depth))

    def factorise(self, softness: Vector) -> None:
        _factorise(self.shape, self.gaps, self.weights, softness, self.gains, self.first)

    def solve(self, pull: Vector, values: Vector, nu: Vector) -> tuple[Vector, Vector, Vector]:
        """b, the step and D b."""
        found = np.empty(len(pull)), np.empty(len(nu)), np.empty(len(nu))
        _substitute(self.shape, self.gaps, self.gains, self.first, pull, values, nu, *found)
        return found


class BandedLu:
    """For any band: Gaussian elimination with pivoting, on b and the step interleaved."""

    def __init__(self, band: Band, weights: Vector) -> None:
        self.band, self.unit = band, LIGHT / weights.max()
        self.diagonals = [band.matrix().diagonal(k) / band.magnitude for k in range(band.depth + 1)]
        self.weights, self.width = weights * self.unit, band.depth + 1
        self.steps = slice(band.depth // 2 * 2 + 1, band.depth // 2 * 2 + 2 * band.rows, 2)

    def factorise(self, softness: Vector) -> None:
        band, centre, first = self.band, 2 * self.width, self.steps.start
        self.softness = softness
        self.kept = 1 / (1 + softness / (self.unit * band.magnitude**2))
        matrix = np.zeros((3 * self.width + 1, 2 * band.size), order="F")
        matrix[centre] = 1
        matrix[centre, ::2] = self.weights
        matrix[centre, self.steps] = -np.where(self.kept > 0, self.kept, 1) * np.where(
            self.kept > 0, softness / (self.unit * band.magnitude**2), 1
        )
        for k, diagonal in enumerate(self.diagonals):
            matrix[centre + 2 * k - first, self.steps] = diagonal * (self.kept > 0)
            matrix[centre + first - 2 * k, 2 * k : 2 * (k + band.rows) : 2] = diagonal * self.kept
        self.factor, self.pivots, _ = lapack.dgbtrf(matrix, self.width, self.width, overwrite_ab=True)

    def solve(self, pull: Vector, values: Vector, nu: Vector) -> tuple[Vector, Vector, Vector]:
        """b, the step and D b."""
        band, right = self.band, np.zeros(2 * self.band.size)
        right[::2] = self.unit * (pull - band.transposed(Pair(nu)))
        right[self.steps] = self.kept * values / band.magnitude
        found, _ = lapack.dgbtrs(self.factor, self.width, self.width, right, self.pivots)
        b, step = found[::2].copy(), found[self.steps] / (self.unit * band.magnitude)
        return b, step, np.where(self.kept > 0, values + self.softness * step, band.times(Pair(b)))


def system_for(band: Band, weights: Vector) -> Riccati | BandedLu:
    return (Riccati if band.differences and band.depth <= DEEPEST else BandedLu)(band, weights)


@intrinsic
def _stack_space(typing_context: Any) -> Any:
    """In a kernel: room for a small matrix, which unlike an array's can be kept in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return alloca_once(builder, context.get_value_type(numba.float64), size=DEEPEST**2)

    return numba.types.CPointer(numba.float64)(), generate


@compiled
def _factorise(
    shape: Any, gaps: Vector, weights: Vector, softness: Vector, gains: Vector, first: Vector
) -> None:
    """Go backwards with the Hessian of the cost to come, as a function of the state."""
    depth = len(shape)
    top = depth - 1
    hessian, column = numba.carray(_stack_space(), (depth, depth)), numba.carray(_stack_space(), depth)
    for j in range(depth):
        for k in range(depth):
            hessian[j, k] = 0.0
    for i in range(len(weights) - 1, -1, -1):
        if i < len(softness):  # minimise over the row's value
            if softness[i] == np.inf:
                kept, gain = 0.0, 1 / hessian[top, top]
            else:
                kept = 1 / (1 + hessian[top, top] * softness[i])
                gain = softness[i] * kept
            gains[i, depth], gains[i, depth + 1] = kept, gain
            for j in range(depth):
                column[j] = gains[i, j] = hessian[j, top]
            for j in range(depth):
                for k in range(depth):
                    if j <= k:
                        reduced = hessian[j, k] - gain * (column[j] * column[k])
                        hessian[j, k] = hessian[k, j] = kept * column[j] if k == top else reduced
        for k in range(top):
            for j in range(depth):
                hessian[j, top - k] += gaps[i, top - k - 1] * hessian[j, top - k - 1]
        for k in range(top):
            for j in range(depth):
                hessian[top - k, j] += gaps[i, top - k - 1] * hessian[top - k - 1, j]
        hessian[0, 0] += weights[i]
    for j in range(depth):
        for k in range(depth):
            first[j, k] = hessian[j, k]
    for j in range(depth):  # its LU factors
        for k in range(j + 1, depth):
            first[k, j] /= first[j, j]
            for other in range(j + 1, depth):
                first[k, other] -= first[k, j] * first[j, other]


@compiled
def _substitute(
    shape: Any, gaps: Vector, gains: Vector, first: Vector, pull: Vector, values: Vector, nu: Vector,
    b: Vector, step: Vector, reached: Vector,
) -> None:  # fmt: skip
    """Go backwards with the gradient of the cost to come, and then forwards with the state."""
    depth = len(shape)
    top = depth - 1
    gradient, state = numba.carray(_stack_space(), depth), numba.carray(_stack_space(), depth)
    for j in range(depth):
        gradient[j] = 0.0
    for i in range(len(pull) - 1, -1, -1):
        if i < len(nu):
            kept, gain, slope = gains[i, depth], gains[i, depth + 1], gradient[top] + nu[i]
            for j in range(top):
                gradient[j] += gains[i, j] * (kept * values[i] - gain * slope)
            step[i] = slope + gains[i, top] * values[i]
            gradient[top] = kept * step[i] - nu[i]
        for k in range(top):
            gradient[top - k] += gaps[i, top - k - 1] * gradient[top - k - 1]
        gradient[0] -= pull[i]
    for j in range(depth):
        b[j] = -gradient[j]
    for j in range(depth):
        for k in range(j):
            b[j] -= first[j, k] * b[k]
    for j in range(top, -1, -1):
        for k in range(j + 1, depth):
            b[j] -= first[j, k] * b[k]
        b[j] /= first[j, j]
    for j in range(depth):
        state[j] = b[j]
    for i in range(len(pull)):
        b[i] = state[0]
        for j in range(top):
            state[j] += gaps[i, j] * state[j + 1]
        if i < len(nu):
            slope = step[i]
            for j in range(depth):
                slope += gains[i, j] * state[j]
            value = values[i] - gains[i, depth + 1] * slope
            step[i], reached[i] = -gains[i, depth] * slope, value
            state[top] += value
