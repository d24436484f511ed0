"""Running the shares of a job on several threads. No thread outlives the fit that started it."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from queue import SimpleQueue

Share = Callable[[], object]


class _Worker:
    """A thread that runs the shares that it is given. They must not raise.

    Not a ThreadPoolExecutor, which refuses work once the main thread has ended.
    """

    def __init__(self) -> None:
        self.shares: SimpleQueue[Share | None] = SimpleQueue()
        self.finished: SimpleQueue[None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="briskmlp", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while share := self.shares.get():
            share()
            del share  # it holds rows, which may be done with
            self.finished.put(None)

    def stop(self) -> None:
        """End the thread, once its share is done."""
        self.shares.put(None)
        self._thread.join()


class _Pool(threading.local):
    idle: list[_Worker] | None = None


_pool = _Pool()


def _forget_workers() -> None:
    """A forked child has none of its parent's threads."""
    if _pool.idle:
        _pool.idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


@contextmanager
def thread_pool() -> Iterator[list[_Worker]]:
    """Reuse workers within the block: starting one takes a tenth of a small network's epoch."""
    if _pool.idle is not None:
        yield _pool.idle
        return
    idle: list[_Worker] = []
    try:
        _pool.idle = idle
        yield idle
    finally:
        _pool.idle = None
        for worker in idle:
            worker.stop()


@functools.cache
def cpu_clock_tick() -> float:
    """The step of the clock behind `run_together`. On Windows it is 15.6 ms, whatever it claims."""
    started = time.thread_time()
    while (now := time.thread_time()) == started:
        pass
    return now - started


def run_together(shares: Sequence[Share], abandon: Callable[[], None]) -> float:
    """Run the first share here and the rest on workers, and return their CPU seconds.

    If one fails, `abandon` tells the others.
    """
    failures: list[BaseException] = []
    seconds: list[float] = []

    def guarded(share: Share) -> None:
        try:
            started = time.thread_time()
            share()
            seconds.append(time.thread_time() - started)
        except BaseException as failure:
            failures.append(failure)
            abandon()

    with thread_pool() as idle:
        busy: list[_Worker] = []
        try:
            for share in shares[1:]:
                busy.append(idle.pop() if idle else _Worker())
                busy[-1].shares.put(functools.partial(guarded, share))
            guarded(shares[0])
            for worker in busy:
                worker.finished.get()
        except BaseException:
            abandon()
            for worker in busy:
                worker.stop()
            raise
        idle += reversed(busy)  # so that each takes the same share, and its cached data, again
    if failures:
        raise failures[0]
    return sum(seconds)
