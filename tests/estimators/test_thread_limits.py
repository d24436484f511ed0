import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from briskmlp import MLPRegressor
from briskmlp._engine import thread_pool, threads

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=(3000, 30))
TICK = 1 / 64


def blas_threads():
    return max((p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"), default=1)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize(("n_jobs", "limit"), [(1, None), (None, 1)])
def test_a_limit_of_one_starts_no_thread(monkeypatch, solver, n_jobs, limit):
    monkeypatch.setattr(thread_pool, "_Worker", lambda: pytest.fail("A thread was started."))
    model = MLPRegressor(hidden_layer_sizes=(128, 128), solver=solver, max_iter=1, n_jobs=n_jobs)
    with threadpool_limits(limit):
        model.fit(X, X[:, 0]).predict(X)
        model.hidden_activations(X)


def test_blas_has_one_thread_in_scorers_and_lbfgs_and_gets_the_rest_back():
    seen = []

    def look(*_):
        seen.append(blas_threads())
        return 0

    with threadpool_limits(2):
        before = blas_threads()
        MLPRegressor(max_iter=1, early_stopping=True, scoring=look).fit(X, X[:, 0])
        MLPRegressor(max_iter=1, solver="lbfgs", callback=look).fit(X, X[:, 0])
        assert (seen, blas_threads()) == ([1, 1], before)


@pytest.mark.parametrize("slice_seconds", [0.001, 0.004, 0.02])
@pytest.mark.parametrize(("share_of_core", "sits_out"), [(0.95, False), (0.4, True)])
def test_a_coarse_cpu_clock_tells_free_cores_from_taken_ones(
    monkeypatch, slice_seconds, share_of_core, sits_out
):
    readings = (count * 1e-4 // TICK * TICK for count in itertools.count())
    monkeypatch.setattr(thread_pool, "time", SimpleNamespace(thread_time=readings.__next__))
    tick = thread_pool.cpu_clock_tick.__wrapped__()
    monkeypatch.setattr(threads, "cpu_clock_tick", lambda: tick)
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: 0.0))
    chooser, chosen = threads.ThreadChooser(), set()
    cpu_clock = np.arange(1000) * slice_seconds * share_of_core // TICK * TICK
    for cpu_seconds in np.diff(cpu_clock):
        chosen.add(count := chooser.choose(2, in_doubt=False))
        chooser.record(count, 100, slice_seconds, count * cpu_seconds)
    assert (1 in chosen) == sits_out
