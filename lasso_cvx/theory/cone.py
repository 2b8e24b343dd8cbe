"""The cone |D off S|_1 <= alpha |D on S|_1, and lower bounds over it that trust no solver.

Throughout, A = X / sqrt(n). Fixing the signs g of D on S makes the cone convex. Each bound gives up an
allowance for the rounding in its own sums.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import eigh

from lasso_cvx.model.arrays import EPS, Indices, Matrix, Vector
from lasso_cvx.theory.inputs import column_norms, compressed, dense

MAX_GRAM = 3000  # columns, for an eigenvalue of A'A
MAX_ENTRIES = 100_000_000  # of a dense matrix made from X


class Cone:
    """The directions in which a lasso's error can lie, and the design that measures them."""

    def __init__(self, X: Matrix, support: Indices, alpha: float = 3.0) -> None:
        self.X, self.support, self.alpha = X, support, alpha
        self.n, self.p = X.shape
        self.k = len(support)
        self.off = np.setdiff1d(np.arange(self.p), support)
        self.norms = column_norms(X) / np.sqrt(self.n)

    def columns(self, which: Indices) -> Vector:
        return dense(self.X[:, which]) / np.sqrt(self.n)

    def root(self, which: Indices) -> Vector:
        """Columns with the Gram matrix of these, and few rows. For solving: proofs use X itself."""
        return compressed(self.columns(which) if self._triangle is None else self._triangle[:, which])

    @cached_property
    def _triangle(self) -> Vector | None:
        tall = isinstance(self.X, np.ndarray) and 2 * self.p <= self.n and self.p <= MAX_GRAM
        return compressed(self.X) / np.sqrt(self.n) if tall else None

    def image(self, direction: Vector) -> Vector:
        """A D."""
        return self.X @ direction / np.sqrt(self.n)

    def correlations(self, u: Vector) -> Vector:
        """A'u."""
        return self.X.T @ u / np.sqrt(self.n)

    def patterns(self) -> Iterator[Vector]:
        """Signs on S. D and -D score alike, so the first is always +1."""
        return (np.array([1.0, *rest]) for rest in product([1.0, -1.0], repeat=self.k - 1))

    def signs(self, direction: Vector) -> Vector:
        return np.where(direction[self.support] < 0, -1.0, 1.0)

    def inside(self, direction: Vector) -> Vector:
        """The direction, with its part off S shrunk until no rounding can put it outside the cone."""
        room = self.alpha * np.abs(direction[self.support]).sum() * (1 - 64 * EPS)
        used, direction = np.abs(direction[self.off]).sum(), direction.copy()
        if used > room:
            direction[self.off] *= room / used
        return direction

    def vanishes(self, direction: Vector) -> bool:
        """Whether A D is zero, up to rounding."""
        return bool(np.linalg.norm(self.image(direction)) <= 1e-12 * (self.norms @ np.abs(direction)))

    def compatibility(self, direction: Vector) -> float:
        """k |A D|^2 / |D on S|_1^2, whose least value is phi^2."""
        return float(self.k * np.sum(self.image(direction) ** 2) / np.abs(direction[self.support]).sum() ** 2)

    def rayleigh(self, direction: Vector) -> float:
        """|A D|^2 / |D|_2^2, whose least value is kappa."""
        return float(np.sum(self.image(direction) ** 2) / (direction @ direction))

    def proved(self, signs: Vector, u: Vector) -> float:
        """A lower bound on phi^2 for these signs, from any u.

        With c = A'u / |u|: |A D| >= c'D >= |D on S|_1 (min g_j c_j - alpha max|c off S|).
        """
        if not (length := np.linalg.norm(u)):
            return 0.0
        c, rounding = self.correlations(u / length), (self.n + 8) * EPS * self.norms
        on = (signs * c[self.support] - rounding[self.support]).min()
        off = (np.abs(c) + rounding)[self.off].max(initial=0)
        return float(self.k * max(on - self.alpha * off, 0) ** 2)

    @cached_property
    def on_support(self) -> tuple[float, Vector]:
        """A lower bound on the smallest eigenvalue of A_S'A_S, and its eigenvector among all p columns."""
        direction = np.zeros(self.p)
        if self.k > MAX_GRAM or self.k * self.n > MAX_ENTRIES:
            direction[self.support[self.norms[self.support].argmin()]] = 1
            return 0.0, direction
        columns = self.columns(self.support)
        value, direction[self.support] = least_eigenvalue(columns.T @ columns, self.n)
        return max(value, 0.0), direction

    @cached_property
    def everywhere(self) -> tuple[float, Vector | None]:
        """The same for A'A, which bounds kappa and phi^2. No vector if A is wide, or too large."""
        if self.p > min(self.n, MAX_GRAM):
            return 0.0, None
        value, direction = least_eigenvalue(dense(self.X.T @ self.X) / self.n, self.n)
        return max(value, 0.0), direction

    def incoherence(self) -> float:
        """A lower bound on phi^2 for every pattern at once, where the other columns lean little on S.

        Put u = A_S (A_S'A_S)^-1 g in `proved`. Then c = g on S, |c| <= theta off S, and |u|^2 is at most
        k over A_S'A_S's smallest eigenvalue. Here theta is the largest L1 norm of a column's regression on S.
        """
        if not self.on_support[0] or self.k * max(self.n, self.p) > MAX_ENTRIES:
            return 0.0
        columns = self.columns(self.support)
        dual: Matrix = np.linalg.solve(columns.T @ columns, columns.T).T
        rounding = (self.n + self.k) * EPS * np.linalg.norm(dual, axis=0).sum() * self.norms
        c = self.correlations(dual)
        c[self.support] -= np.eye(self.k)  # what is left on S is the error of the solve
        leans = np.abs(c).sum(1) + rounding
        margin = 1 - leans[self.support].max() - self.alpha * leans[self.off].max(initial=0)
        return float(max(margin, 0) ** 2 / (np.linalg.norm(dual, 2) ** 2 * (1 + (self.n + self.k) * EPS)))


def least_eigenvalue(matrix: Vector, terms: int) -> tuple[float, Vector]:
    """The smallest eigenvalue less its rounding error, where entries are sums of `terms`; and its vector."""
    values, vectors = eigh(matrix, subset_by_index=(0, 0))
    size = max(np.linalg.norm(matrix), np.trace(matrix))
    return float(values[0] - (terms + len(matrix)) * EPS * size), vectors[:, 0]
