"""The 1996 paper's simulations, at fewer replicates than its 200, against independently recomputed values."""

from functools import cache

import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx import studies
from lasso_cvx.studies.paper import lasso_by_printed_stein

REPLICATES = 24
CASES = [(1, 3), (1, 2), (2, 3), (3, 2), (4, 15)]  # example, sigma
MEDIANS = {  # each with the standard deviation of a median of 200 replicates
    "least squares": [(5.78, 0.34), (2.57, 0.15), (5.78, 0.34), (2.57, 0.15), (149.6, 3.9)],
    "lasso, CV": [(3.92, 0.25), (1.78, 0.12), (4.76, 0.24), (0.97, 0.10), (75.2, 1.9)],
    "lasso, GCV": [(3.20, 0.21), (1.46, 0.11), (3.66, 0.15), (0.85, 0.08), (66.6, 1.9)],
    "lasso, Stein": [(4.85, 0.30), (2.22, 0.14), (5.35, 0.31), (1.72, 0.16), (102.6, 4.2)],
    "lasso, Stein's max form": [(3.64, 0.26), (1.70, 0.13), (5.05, 0.25), (1.05, 0.08), (79.4, 2.2)],
    "garotte": [(4.58, 0.34), (1.85, 0.15), (6.18, 0.30), (0.30, 0.04), (108.4, 2.0)],
    "best subset": [(6.23, 0.35), (2.00, 0.12), (7.78, 0.48), (0.20, 0.04), None],
    "ridge": [(3.92, 0.22), (2.11, 0.12), (2.29, 0.15), (2.50, 0.14), (36.0, 0.9)],
}


@cache
def table(case):
    scenario = studies.example(*case)
    return studies.run(scenario, studies.paper_methods(scenario), REPLICATES, progress=False).to_frame()


@pytest.mark.parametrize("case", CASES)
def test_median_model_errors(case):
    expected = {name: cell for name, row in MEDIANS.items() if (cell := row[CASES.index(case)])}
    assert table(case).index.tolist() == list(expected)
    for name, (median, sd) in expected.items():
        assert abs(table(case).median_error[name] - median) < 4 * sd * np.sqrt(200 / REPLICATES), name


@pytest.mark.parametrize(
    ("name", "shares"), [("lasso, GCV", (0.026, 0.957)), ("best subset", (0.298, 0.606))]
)
def test_support_recovery_in_example_one(name, shares):
    for found, share in zip(table((1, 2)).loc[name, ["exact", "contains"]], shares):
        assert abs(found - share) < 4 * np.sqrt(share * (1 - share) / REPLICATES)


def test_the_printed_form_of_steins_estimate_on_prostate():
    assert lasso_by_printed_stein(*lc.datasets.prostate()).s == pytest.approx(0.4169, abs=5e-5)
