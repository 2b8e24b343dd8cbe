"""The fused lasso (Tibshirani et al., 2005) and the generalised lasso (Tibshirani and Taylor, 2011)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import scipy.sparse as sp

from lasso_cvx.model.arrays import (
    operator_matrix,
)
from lasso_cvx.model.ownership import OwnsFields
from lasso_cvx.model.penalties.base import Columns, Penalty
from lasso_cvx.model.regulariser import Regulariser


@dataclass(frozen=True)
class Fused(Penalty):
    """The sum of the absolute differences between neighbouring entries of w * b."""

    def regulariser(self, columns: Columns) -> Regulariser:
        identity = sp.eye_array(len(columns.weights), format="csr")
        return Regulariser.absolute(identity[1:] - identity[:-1], columns.weights)


@dataclass(frozen=True, eq=False, repr=False)
class Generalized(OwnsFields, Penalty):
    """|D (w * b)|_1, for a dense or sparse matrix D with a column for each column of X."""

    D: Any

    def regulariser(self, columns: Columns) -> Regulariser:
        D = operator_matrix(self.D, len(columns.weights), columns.names, "D")
        return Regulariser.absolute(D, columns.weights)

    def __repr__(self) -> str:
        return "Generalized()"
