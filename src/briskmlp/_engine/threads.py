"""How many threads to use."""

import functools
import math
import operator
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import threadpoolctl

from .thread_pool import cpu_clock_tick, thread_pool


class _Process:
    """What the fits running in this process must agree on."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.running = 0
        self.blas_holders = 0
        self.blas_limiter: Any = None
        self.cores_before_hold = 1


class _Fit(threading.local):
    """Thread limits, read once a fit: reading them takes a twentieth of a small network's epoch."""

    counts: dict[int | None, tuple[int, int]] | None = None  # n_jobs: (threads, cores)


_process, _fit = _Process(), _Fit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))

_machine_cores = functools.cache(joblib.cpu_count)  # reads the container's quota
_native_pools = functools.cache(threadpoolctl.ThreadpoolController)


def _usable_cores() -> int:
    cores = _machine_cores()
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` means. None takes threadpoolctl's or joblib's lowest limit."""
    cores = _usable_cores()
    if n_jobs is not None:
        return max(1, min(n_jobs, cores) if n_jobs > 0 else cores + 1 + n_jobs)
    if _process.blas_holders:
        return _process.cores_before_hold
    return max(1, min([cores, *(pool.num_threads for pool in _native_pools().lib_controllers)]))


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Count this thread among those that train or predict, and keep its workers meanwhile."""
    with _process.lock:
        _process.running += 1
    outer, _fit.counts = _fit.counts, {}
    try:
        with thread_pool():
            yield
    finally:
        _fit.counts = outer
        with _process.lock:
            _process.running -= 1


def fair_share(n_jobs: int | None) -> int:
    """Threads for one of the fits that are running side by side."""
    if (counts := _fit.counts) is None:
        counts = {}
    if n_jobs not in counts:
        counts[n_jobs] = thread_count(n_jobs), _usable_cores()
    threads, cores = counts[n_jobs]
    return max(1, min(threads, cores // max(1, _process.running)))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its sums depend on its thread count, and its idle threads spin."""
    with _process.lock:
        if not _process.blas_holders:
            _process.cores_before_hold = thread_count(None)
            _process.blas_limiter = _native_pools().limit(limits=1, user_api="blas")
        _process.blas_holders += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.blas_holders -= 1
            if not _process.blas_holders:
                _process.blas_limiter.restore_original_limits()


class ThreadChooser:
    """A judge of whether threads pay, from a run's slices. The model is the same either way.

    Threads that wait on each other crawl when other programs hold the cores, so those that got
    little CPU time sit out, twice as long each time. And a small network's gain hangs on how near
    the cores are to each other, so for it both ways are timed now and then.
    """

    _TRIAL_EVERY = 16
    _MOST_RISE = 1.15  # of a cost from one slice to the next, so that one hiccup decides nothing
    _LEAST_TICKS = 8  # of the CPU clock, before its readings are believed

    def __init__(self) -> None:
        self._cores = 1
        self._until = self._pause = 0.0
        self._cost: dict[bool, float] = {}  # seconds for a row, with and without threads
        self._slices = 0
        self._unjudged = 0.0, 0.0, 0.0  # seconds, seconds × threads, CPU seconds

    def choose(self, threads: int, in_doubt: bool) -> int:
        self._slices += 1
        if time.monotonic() < self._until:
            return min(threads, self._cores)
        if not in_doubt or self._slices <= 2 or True not in self._cost:  # the first one warms up
            return threads
        threads_win = self._cost[True] < self._cost.get(False, 0.0)
        return threads if threads_win != (self._slices % self._TRIAL_EVERY == 0) else 1

    def record(self, threads: int, rows: int, seconds: float, cpu_seconds: float) -> None:
        ceiling = self._MOST_RISE * self._cost.get(threads > 1, math.inf)
        self._cost[threads > 1] = min(seconds / rows, ceiling)
        if threads == 1:
            return
        latest = seconds, threads * seconds, cpu_seconds
        seconds, offered, cpu_seconds = map(operator.add, self._unjudged, latest)
        if seconds < self._LEAST_TICKS * cpu_clock_tick():
            self._unjudged = seconds, offered, cpu_seconds
            return
        self._unjudged = 0.0, 0.0, 0.0
        if cpu_seconds > 0.65 * offered:
            self._pause = 0.0
        else:
            self._cores = max(1, int(cpu_seconds / seconds))
            self._until = time.monotonic() + self._pause * seconds
            self._pause = min(32.0, 2 * self._pause + 1)
