"""Nothing that the caller does to the arguments of `select` changes a later bootstrap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import lasso_cvx as lc

PROBLEM = lc.lasso(*lc.datasets.prostate())


def draws(choice):
    return lc.bootstrap(choice, draws=3, progress=False).draws


@pytest.mark.parametrize("holder", [np.array, list, pd.Series])
@pytest.mark.parametrize("name", ["lams", "ts", "ss", "groups"])
def test_later_edits_of_grids_and_groups_change_nothing(name, holder):
    values = holder(np.arange(97.0) % 10 if name == "groups" else [0.9, 0.3, 0.01])
    choice = lc.select(PROBLEM, cv=3, **{name: values})
    before = draws(choice)
    values[:] = [0.0] * len(values)
    assert_array_equal(draws(choice), before)


def test_later_edits_of_folds_change_nothing():
    first, second = np.arange(50), np.arange(50, 97)
    choice = lc.select(PROBLEM, cv=[(first, second), (second, first)], lams=10)
    before = draws(choice)
    first[:] = 60
    assert_array_equal(draws(choice), before)
