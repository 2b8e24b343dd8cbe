"""What must hold for any problem, on seeded mixtures of shape, correlation and options."""

import numpy as np
import pytest

import lasso_cvx as lc
from tests.cases import FORMS, Case, assert_same, data, each

seeds = pytest.mark.parametrize("seed", range(6))


def drawn(form, seed):
    """A generator, data with one optimum, and options for it."""
    rng = np.random.default_rng([seed, list(FORMS).index(form)])
    n, p = rng.integers(40, 70), rng.choice([5, 12, 100])
    X, y = data(form, n, p, seed, correlation=rng.choice([0, 0.5, 0.95]))
    X = X * 10 ** rng.uniform(-1, 1, p) + rng.normal(size=p)
    weights = rng.uniform(0.5, 2, p)
    weights[:2] = rng.choice([0, 1, np.inf], 2)
    options = {"fit_intercept": rng.random() < 0.7, "standardize": rng.random() < 0.5}
    options |= {"sample_weight": rng.integers(0, 5, n), "penalty_weights": weights}
    options |= {"pilot": rng.normal(size=p)} if form.startswith("garotte") and p > 12 else {}
    options |= {"q": rng.uniform(1.05, 3)} if form.startswith("bridge") else {}
    return rng, X, y, options


def posed(form, seed):
    rng, X, y, options = drawn(form, seed)
    at_lam = Case(form, X, y, lam=0, **options).model.lam_max() * 10 ** rng.uniform(-2, -0.3)
    fit = Case(form, X, y, lam=at_lam, **options).solve()
    strength = {"lam": at_lam} if FORMS[form][2] == "lam" else {"t": fit.t}
    return rng, Case(form, X, y, **strength, **options), fit


@each()
@seeds
def test_permuting_rows_and_columns_permutes_the_fit(form, seed):
    rng, case, fit = posed(form, seed)
    rows, columns = map(rng.permutation, case.X.shape)
    order = {"sample_weight": rows, "penalty_weights": columns, "pilot": columns}
    options = {name: value[order[name]] if np.ndim(value) else value for name, value in case.options.items()}
    other = Case(form, case.X[rows][:, columns], case.y[rows], **case.strength, **options).solve(None)
    assert_same(other.coef, fit.coef[columns], 1e-7)


@each()
@seeds
def test_a_change_of_units_rescales_the_fit(form, seed):
    rng, case, fit = posed(form, seed)
    of_x, of_y = 10 ** rng.uniform(-6, 6, len(fit.coef)), 1 if case.logistic else 10 ** rng.uniform(-6, 6)
    options, q = dict(case.options), case.model.q
    if form.startswith("garotte"):
        options["pilot"] = options["pilot"] if isinstance(options["pilot"], str) else fit.pilot * of_y / of_x
        q = 0  # shrinkage factors have no units
    elif not options["standardize"]:
        options["penalty_weights"] = options["penalty_weights"] * of_x**q
    strength = {case.over: case.strength[case.over] * of_y ** (2 - q if case.over == "lam" else q)}
    other = Case(form, case.X * of_x, case.y * of_y, **strength, **options).solve()
    assert_same(other.coef * of_x / of_y, fit.coef, 1e-7)
    assert other.objective == pytest.approx(of_y**2 * case.solve().objective, rel=1e-8)


@each()
@seeds
def test_repeated_rows_are_weights_and_only_their_ratios_matter(form, seed):
    _, case, fit = posed(form, seed)
    counts = case.options["sample_weight"]
    repeated = case.posed(case.X.repeat(2 * counts, 0), case.y.repeat(2 * counts), sample_weight=None)
    for problem in (repeated, case.problem.replace(sample_weight=counts * 1e-9)):
        assert_same(case.confirm(lc.solve(problem, "ACTIVE_SET")).coef, fit.coef, 1e-7)


@each()
@seeds
def test_the_gap_never_understates_and_a_perturbed_answer_is_refused(form, seed):
    rng, case, fit = posed(form, seed)
    best, refused = case.report(fit.coef, fit.intercept).objective, 0
    for size in (1e-7, 1e-5, 1e-3, 1e-1, 1):
        shrunk = fit.coef * (1 - size * rng.uniform(size=len(fit.coef)))  # feasible for every form
        noise = size * rng.normal(size=len(fit.coef)) / case.X.std(0) * case.model.allowed
        for coef in (shrunk, fit.coef + noise):
            certificate, truth = (
                lc.certify(case.problem, coef, fit.intercept),
                case.report(coef, fit.intercept),
            )
            if truth.infeasibility <= 1e-12:
                assert certificate.gap >= truth.objective - best - 1e-12 * truth.null
            if truth.objective - best > 1.01e-6 * truth.objective or truth.infeasibility > 1e-4:
                assert certificate.verdict in ("suboptimal", "infeasible")
                refused += 1
    assert refused >= 2


@seeds
@pytest.mark.parametrize("solver", [None, "ACTIVE_SET"])
def test_penalised_constrained_and_split_agree(seed, solver):
    _, case, fit = posed("lasso", seed)
    for form, strength in [
        ("constrained", {"t": fit.t}),
        ("split", {"t": fit.t}),
        ("split", {"lam": fit.lam}),
    ]:
        other = Case(form, case.X, case.y, **strength, **case.options).solve(solver)
        assert_same(other.coef, fit.coef)
        assert (other.lam, other.t, other.intercept) == pytest.approx(
            (fit.lam, fit.t, fit.intercept), rel=1e-7
        )
