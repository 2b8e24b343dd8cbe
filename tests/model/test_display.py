"""Summaries are short, and users' names stay text in their HTML."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import lasso_cvx as lc
from lasso_cvx.model.scaled import Scaled
from tests.cases import SIX, Case, data, each

MARKUP = '<img src="x"> & </td><i>$a_b$'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, text):
        self.text += text


def results(problem):
    fit = lc.solve(problem, "ACTIVE_SET")
    return [problem, fit, fit.certificate, lc.solve_path(problem, lams=3), lc.to_cvxpy(problem)]


@each(SIX)
def test_summaries_are_short_whatever_the_size(form):
    problem = Case(form, *data(form, 400, 150), share=0.01).problem
    shown = results(problem)
    for item in shown:
        lines = repr(item).splitlines()
        assert 2 <= len(lines) <= 25 and max(map(len, lines)) <= 100
        assert lines[0] in Page(item).text
    assert form in repr(problem) and "400" in repr(problem) and "150" in repr(problem)
    assert all("optimal" in repr(item).splitlines()[0] for item in shown[1:4])


def test_column_names_and_labels_stay_text():
    X, y = data("logistic", p=3)
    frame = pd.DataFrame(X, columns=[MARKUP, ("<u>", 1), 7])
    problem = lc.logistic_lasso(frame, np.where(y, "<script>", "<a>"), lam=1e-3)
    pages = [Page(item) for item in [*results(problem), lc.certify(problem, np.zeros(3))]]
    assert all(page.tags <= {"div", "b", "table", "tr", "th", "td"} for page in pages)
    assert "<script>" in pages[0].text and MARKUP in pages[1].text and "<u>" in pages[1].text


@pytest.mark.parametrize("options", [{"lam": 0.1}, {"t": 1}, {"lam": 0.1, "penalty": lc.penalties.Fused()}])
def test_showing_a_large_result_reads_no_data(options, monkeypatch):
    problem = lc.Problem(*data(n=500, p=50), **options)
    shown = [problem, lc.solve(problem), lc.solve_path(problem, lams=3), lc.select(problem, lams=3)]
    monkeypatch.setattr(Scaled, "of", lambda *_: pytest.fail("the problem was prepared for solving"))
    assert all(repr(item).splitlines()[0] in Page(item).text for item in shown)


def test_a_small_lasso_shows_whether_it_is_unique():
    X, y = data()
    assert "unique" in repr(fit := lc.solve(lc.lasso(np.column_stack([X, X]), y, lam=0.1))) and not fit.unique
