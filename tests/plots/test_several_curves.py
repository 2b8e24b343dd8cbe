"""Several problems, or gammas, get a curve and a name each."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import lasso_cvx as lc
from lasso_cvx import plots

X, Y = lc.datasets.prostate()
NAMES = [r"$\nothing^$ <b>", "_hidden", *range(10)]  # mathtext cannot parse one, and legends drop the next


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


@pytest.mark.parametrize("count", [3, 12])
def test_each_problem_has_its_own_colour_and_its_label_as_text(ax, count):
    nets = [lc.Problem(X, Y, penalty=lc.penalties.ElasticNet(r)) for r in np.linspace(0.1, 1, count)]
    choice = lc.select(dict(zip(NAMES, nets)), lams=[1, 0.1, 0.01], cv=2)
    plots.selection(choice, ax).figure.draw_without_rendering()
    assert len({line.get_color() for line in ax.lines[:count]}) == count
    for line, text, (label, own) in zip(ax.lines, ax.get_legend().get_texts(), choice.selections.items()):
        np.testing.assert_array_equal(line.get_ydata(), own.scores[::-1])
        assert text.get_text() == f"{label}{' (chosen)' * (label == choice.label)}"
        assert not text.get_parse_math()


def test_each_gamma_has_a_curve_and_the_path_marks_the_choice(ax):
    choice = lc.select(lc.lasso(X, Y), relax=[0, 0.5, 1], lams=[1, 0.1, 0.01], cv=2)
    plots.selection(choice, ax)
    np.testing.assert_array_equal([line.get_ydata()[::-1] for line in ax.lines[:3]], choice.gamma_scores)
    assert [line.get_label() for line in ax.lines[:3]] == ["gamma = 0", "gamma = 0.5", "gamma = 1"]
    marked = plots.path(choice, Figure().subplots()).get_legend().get_texts()[0].get_text()
    assert marked == f"lam = {choice.grid[choice.index]:.3g}"
