"""How many threads to use, and running on them. There is no pool, so a fork inherits nothing."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import joblib
import threadpoolctl


class _Process:
    """What the fits running in this process must agree on."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.running = 0
        self.blas_holders = 0
        self.blas_limiter: Any = None
        self.cores_before_hold = 1


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Process.__init__(_process))

_machine_cores = functools.cache(joblib.cpu_count)  # reads the container's quota
_thread_pools = functools.cache(threadpoolctl.ThreadpoolController)


def _usable_cores() -> int:
    cores = _machine_cores()
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores


def thread_count(n_jobs: int | None) -> int:
    """None takes the lowest limit on BLAS and OpenMP, as set by threadpoolctl or joblib."""
    cores = _usable_cores()
    if n_jobs is not None:
        return max(1, min(n_jobs, cores) if n_jobs > 0 else cores + 1 + n_jobs)
    if _process.blas_holders:
        return _process.cores_before_hold
    return max(1, min([cores, *(pool.num_threads for pool in _thread_pools().lib_controllers)]))


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Count this thread among those that train or predict."""
    with _process.lock:
        _process.running += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.running -= 1


def fair_share(n_jobs: int | None) -> int:
    """Threads for one of the fits that are running side by side."""
    return max(1, min(thread_count(n_jobs), _usable_cores() // max(1, _process.running)))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread: its sums depend on its thread count, and its idle threads spin."""
    with _process.lock:
        if not _process.blas_holders:
            _process.cores_before_hold = thread_count(None)
            _process.blas_limiter = _thread_pools().limit(limits=1, user_api="blas")
        _process.blas_holders += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.blas_holders -= 1
            if not _process.blas_holders:
                _process.blas_limiter.restore_original_limits()


def run_together(shares: Sequence[Callable[[], None]], abandon: Callable[[], None]) -> None:
    """Run the first share here and the rest on new threads. If one fails, `abandon` tells all."""
    failures: list[BaseException] = []

    def guarded(share: Callable[[], None]) -> None:
        try:
            share()
        except BaseException as failure:
            failures.append(failure)
            abandon()

    helpers = [threading.Thread(target=guarded, args=(share,)) for share in shares[1:]]
    try:
        for helper in helpers:
            helper.start()
        shares[0]()
        for helper in helpers:
            helper.join()
    except BaseException:
        abandon()
        for helper in helpers:
            if helper.is_alive():
                helper.join()
        raise
    if failures:
        raise failures[0]
