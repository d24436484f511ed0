"""Running the shares of a job on several threads. No thread outlives the fit that started it."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue

Share = Callable[[], None]


class _Helper:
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

    def dismiss(self) -> None:
        """Returns once its share is done."""
        self.shares.put(None)
        self._thread.join()


class _Kept(threading.local):
    idle: list[_Helper] | None = None


_kept = _Kept()


def _forget_helpers() -> None:
    """A forked child has none of its parent's threads."""
    if _kept.idle:
        _kept.idle.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_helpers)


@contextmanager
def keeping_helpers() -> Iterator[list[_Helper]]:
    """Reuse helpers within the block: starting one takes a tenth of a small network's epoch."""
    if _kept.idle is not None:
        yield _kept.idle
        return
    idle: list[_Helper] = []
    try:
        _kept.idle = idle
        yield idle
    finally:
        _kept.idle = None
        for helper in idle:
            helper.dismiss()


def run_together(shares: Sequence[Share], abandon: Callable[[], None]) -> float:
    """Run the first share here and the rest on helpers, and return their CPU seconds.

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

    with keeping_helpers() as idle:
        busy: list[_Helper] = []
        try:
            for share in shares[1:]:
                busy.append(idle.pop() if idle else _Helper())
                busy[-1].shares.put(partial(guarded, share))
            guarded(shares[0])
            for helper in busy:
                helper.finished.get()
        except BaseException:
            abandon()
            for helper in busy:
                helper.dismiss()
            raise
        idle += reversed(busy)  # so that each takes the same share, and its cached data, again
    if failures:
        raise failures[0]
    return sum(seconds)
