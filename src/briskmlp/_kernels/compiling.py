"""Compiling kernels, and keeping them on disk so that only the first process pays."""

import contextlib
import functools
import hashlib
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import config
from numba.core.caching import FunctionCache

from .bridge import CHECKS_BOUNDS
from .host import REGISTERS, VECTOR_BYTES

# Kernels allocate nothing, so they run without Numba's reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel = numba.njit(no_cpython_wrapper=True, **_OPTIONS)
inlined = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)

_entry_points: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()
_seconds_compiling = 0.0


def working_time() -> float:
    """A clock that leaves out compilation, which happens once and cannot be cut short."""
    with _lock:
        return time.monotonic() - _seconds_compiling


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@functools.cache
def _fingerprint() -> str:
    """Everything the machine code depends on. Numba alone misses edits to a callee's file."""
    target = (llvmlite.binding.get_host_cpu_name(), config.CPU_NAME, config.CPU_FEATURES)
    versions = (numba.__version__, llvmlite.__version__)
    digest = hashlib.sha256(
        repr((versions, target, VECTOR_BYTES, REGISTERS, CHECKS_BOUNDS)).encode()
    )
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:16]


class _ForgivingCache(FunctionCache):
    """A damaged or unwritable cache costs a compilation, never a fit."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except Exception:
            loaded = None
            with contextlib.suppress(OSError):
                self.flush()
        if loaded is None:
            _announce("once for this machine")
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, compiled)


def _announce(how_often: str) -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print(f"briskmlp: compiling kernels ({how_often})...", file=sys.stderr, flush=True)


def entry_point(name: str, make: Callable[[], Any], example: tuple[Any, ...]) -> Callable[..., Any]:
    """The function from `make`, compiled for arguments like `example`. It releases the GIL.

    Each name has one signature and its own cache file: Numba numbers the signatures within a
    file, and two processes that add different ones at once can overwrite each other's.
    """
    if name not in _entry_points:
        with _lock:
            if name not in _entry_points:
                _entry_points[name] = _compile(name, make(), example)
    return _entry_points[name]


def _read_only(kind: Any) -> Any:
    return kind.copy(readonly=True) if isinstance(kind, numba.types.Array) else kind


def _compile(name: str, function: Any, example: tuple[Any, ...]) -> Callable[..., Any]:
    global _seconds_compiling
    started = time.monotonic()
    function.__qualname__ = f"{name}_{_fingerprint()}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _ForgivingCache(function)
    except RuntimeError:  # no folder can be written to
        _announce("set NUMBA_CACHE_DIR to a writable folder to keep them")
    # Kernels write only through spans, so one signature serves read-only arrays too.
    dispatcher.compile(tuple(_read_only(numba.typeof(argument)) for argument in example))
    dispatcher.disable_compile()
    if dispatcher.stats.cache_misses:
        _seconds_compiling += time.monotonic() - started
    return dispatcher
