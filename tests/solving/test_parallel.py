"""Folds, draws and replicates give the same results on any workers."""

import threading

import joblib
import numpy as np
import pytest

import lasso_cvx as lc
from lasso_cvx.inference import bootstrap
from lasso_cvx.solving import parallel


def by_gcv(X, y):
    return lc.select(lc.lasso(X, y), "gcv", lams=10)


def everything(n_jobs, method=lambda X, y: by_gcv(X, y)):
    X, y = lc.datasets.prostate()
    choice = lc.select(lc.lasso(X, y), "cv", lams=20, seed=3, n_jobs=n_jobs)
    draws = bootstrap(choice, draws=4, seed=4, resample="pairs", n_jobs=n_jobs).draws
    study = lc.studies.run(lc.studies.example(1), {"mine": method}, 4, seed=5, n_jobs=n_jobs)
    return np.concatenate([choice.fold_scores.ravel(), draws.ravel(), study.coefs["mine"].ravel()])


def test_results_do_not_depend_on_the_number_of_processes():
    np.testing.assert_allclose(everything(2), everything(1), rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_the_same_calls_run_on_joblibs_other_back_ends(backend):
    """The standard library's processes take only functions that pickle, so no lambda."""
    serial = everything(1, by_gcv)
    with joblib.parallel_config(backend=backend):
        np.testing.assert_allclose(everything(2, by_gcv), serial, rtol=1e-12)


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_a_bar_counts_every_job_and_starts_no_thread(backend, monkeypatch):
    counts = []
    monkeypatch.setattr(parallel._Bar, "close", lambda bar: counts.append(bar.n))
    with joblib.parallel_config(backend=backend):
        parallel.run_jobs(abs, range(7), 7, "folds", n_jobs=2)
    assert counts[0] == 7
    assert not [thread for thread in threading.enumerate() if "tqdm" in type(thread).__module__]


def test_the_same_calls_run_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options)
    with cluster, distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        remote = everything(None)
        finished = sum(worker.state.executed_count for worker in cluster.workers.values())
    assert finished >= 3
    np.testing.assert_allclose(remote, everything(1), rtol=1e-12)


def test_a_job_keeps_its_stream_when_more_are_run():
    few, many = (parallel.run_seeded(lambda rng: rng.random(), count, 1, "jobs") for count in (3, 6))
    assert few == many[:3]
    assert len(set(many)) == 6


def test_a_bar_appears_only_after_the_delay(monkeypatch, capsys):
    monkeypatch.setattr(parallel, "DELAY", 1e9)
    parallel.run_jobs(abs, range(3), 3, "folds")
    monkeypatch.setattr(parallel, "DELAY", 0)
    parallel.run_jobs(abs, range(3), 3, "folds", progress=False)
    assert capsys.readouterr().err == ""
    parallel.run_jobs(abs, range(3), 3, "folds")
    assert "folds" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"seed": -1}, {"seed": "a"}])
def test_bad_workers_and_seeds_are_refused(options):
    with pytest.raises(lc.InputError, match=next(iter(options))):
        lc.studies.replicate(lambda rng: 0, 2, **options)
