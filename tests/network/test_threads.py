import multiprocessing
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from briskmlp import MLPRegressor
from briskmlp._engine import thread_pool, threads

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=(3000, 30))


def fitted_bytes(n_jobs=None, solver="adam"):
    model = MLPRegressor(
        hidden_layer_sizes=(128, 128), solver=solver, max_iter=2, random_state=0, n_jobs=n_jobs
    )
    return model.fit(X, X[:, 0]).predict(X).tobytes()


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_one_seed_gives_one_model_at_any_thread_count(solver):
    with threadpool_limits(1):
        limited = fitted_bytes(None, solver)
    assert {fitted_bytes(n_jobs, solver) for n_jobs in (1, 2, -1, None)} == {limited}


def test_fits_from_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(fitted_bytes, [None, 2, None, 2] * 2)) == {fitted_bytes(1)}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_fit_after_fork():
    before = fitted_bytes(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted_bytes, [2]).get(timeout=120) == before


def test_limits_from_threadpoolctl_and_joblib_are_honoured():
    with threadpool_limits(1):
        assert threads.thread_count(None) == 1
    cores = joblib.cpu_count()
    in_workers = joblib.Parallel(2)(joblib.delayed(threads.thread_count)(None) for _ in range(2))
    assert max(in_workers) <= max(1, cores // 2)


def test_a_failing_share_stops_the_others_and_is_raised():
    told = []
    with pytest.raises(ZeroDivisionError):
        thread_pool.run_together([lambda: None, lambda: 1 / 0], abandon=lambda: told.append(True))
    assert told


def test_workers_are_reused_within_a_fit_and_end_with_it():
    seen = set()
    shares = [lambda: seen.add(threading.current_thread())] * 3
    with threads.sharing_cores():
        for _ in range(5):
            thread_pool.run_together(shares, abandon=lambda: None)
    seen.remove(threading.current_thread())
    assert [thread.is_alive() for thread in seen] == [False, False]


def _count_shares():
    done = []
    thread_pool.run_together([lambda: done.append(1)] * 2, abandon=lambda: None)
    return len(done)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_child_forked_during_a_fit_starts_its_own_workers():
    with threads.sharing_cores():
        assert _count_shares() == 2
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(_count_shares).get(timeout=20) == 2


def test_threads_that_get_no_cores_sit_out():
    chooser = threads.ThreadChooser()
    for _ in range(2):
        assert chooser.choose(4, in_doubt=False) == 4
        chooser.record(4, rows=100, seconds=60.0, cpu_seconds=70.0)
    assert chooser.choose(4, in_doubt=False) == 1


@pytest.mark.parametrize(("seconds", "winner"), [({1: 1.0, 2: 0.6}, 2), ({1: 1.0, 2: 1.3}, 1)])
def test_in_doubt_the_faster_way_is_mostly_taken(seconds, winner):
    chooser, chosen = threads.ThreadChooser(), []
    for _ in range(40):
        chosen.append(count := chooser.choose(2, in_doubt=True))
        chooser.record(count, 100, seconds[count], count * seconds[count])
    assert 30 <= chosen.count(winner) < 40


def test_memory_does_not_grow_with_rows_times_width():
    x = np.random.default_rng(0).normal(size=(100_000, 20))
    model = MLPRegressor(hidden_layer_sizes=(200,), max_iter=1, batch_size=len(x)).fit(
        x[:999], x[:999, 0]
    )
    for job in lambda: model.predict(x), lambda: model.fit(x, x[:, 0]):
        job()
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < x.nbytes / 2
