"""Polars after a fork: its threads are gone in the child, and a query would wait for ever."""

import functools
import os
import sys
import threading

from .._errors import InputError

_PROBE_SECONDS = 3.0
_forked_with_polars = False


def _after_fork() -> None:
    global _forked_with_polars
    _forked_with_polars = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def polars_may_hang() -> bool:
    """The fork may have come before this module was imported, so ask `multiprocessing` too."""
    mp = sys.modules.get("multiprocessing")
    is_child = mp is not None and mp.parent_process() is not None
    return _forked_with_polars or (is_child and mp.get_start_method(True) == "fork")  # type: ignore[union-attr]


def require_polars(what: str) -> None:
    """Refuse what would hang. Polars still works if the parent never started its threads."""
    if polars_may_hang() and not _polars_answers(os.getpid()):
        raise InputError(
            f"{what} needs Polars, which hangs in a process that was forked after using it. Start "
            'processes with multiprocessing\'s "spawn" method, or do this step before the fork.'
        )


@functools.cache
def _polars_answers(process: int) -> bool:
    def query() -> None:
        sys.modules["polars"].read_csv(b"a\n1\n").lazy().sort("a").collect()

    probe = threading.Thread(target=query, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return not probe.is_alive()
