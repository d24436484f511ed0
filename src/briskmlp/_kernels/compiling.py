"""Entry points: the kernels that Python calls, compiled or loaded on first use."""

import ctypes
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .compiler import cache, entry, host
from .compiler.frontend import inlined

_lock = threading.Lock()
_seconds_compiling = 0.0
# For each kernel in use, the cache folder that holds it, or None if none could be written to.
kept_in: list[Path | None] = []


def working_time() -> float:
    """A clock that leaves out compilation, which happens once and cannot be cut short."""
    with _lock:
        return time.perf_counter() - _seconds_compiling


if hasattr(os, "register_at_fork"):  # a child must not inherit LLVM in mid-compilation
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


def _within_bounds(call: Callable[[], int]) -> int:
    if (result := call()) == entry.OUT_OF_BOUNDS:
        raise IndexError("a kernel reached outside its array")
    return result


class EntryPoint:
    """A kernel that releases the GIL and returns an integer or nothing.

    It takes C-ordered arrays, Python numbers, and named tuples of those. None and strings are
    constants: like an array's type, each value has a compilation of its own.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = inlined(function, entry.returned)
        self._compiled: dict[tuple[Any, ...], Callable[..., int]] = {}

    def __call__(self, *arguments: Any) -> int:
        return self.bound(*arguments)()

    def bound(self, *arguments: Any) -> Callable[[], int]:
        """The call, ready to be made any number of times."""
        flat: list[Any] = []
        for argument in arguments:
            flat += argument if isinstance(argument, tuple) else (argument,)
        signature = tuple([
            (a.dtype, a.ndim, a.flags.c_contiguous) if isinstance(a, np.ndarray)
            else a if a is None or isinstance(a, str) else float if isinstance(a, float) else int
            for a in flat
        ])  # fmt: skip
        compiled = self._compiled.get(signature) or self._compile(signature, arguments)
        call = functools.partial(compiled, *flat)
        return functools.partial(_within_bounds, call) if host.CHECKS_BOUNDS else call

    def _compile(self, signature: tuple[Any, ...], example: tuple[Any, ...]) -> Callable[..., int]:
        global _seconds_compiling
        with _lock:
            if signature not in self._compiled:
                started = time.perf_counter()
                types = [entry.c_type(kind) for kind in signature]
                address = host.load(self._object_code(signature, example), entry.SYMBOL)
                self._compiled[signature] = ctypes.CFUNCTYPE(ctypes.c_int64, *types)(address)
                _seconds_compiling += time.perf_counter() - started
        return self._compiled[signature]

    def _object_code(self, signature: tuple[Any, ...], example: tuple[Any, ...]) -> bytes:
        if not self._function.__module__.startswith(f"{__package__}."):  # the cache's key misses it
            return host.object_code(entry.module_text(self._function, example))
        name = cache.file_name(self._function.__name__, signature)
        if found := cache.read(name):
            kept_in.append(found[1])
            return found[0]
        code = host.object_code(entry.module_text(self._function, example))
        kept_in.append(folder := cache.write(name, code))
        if folder is None and kept_in.count(None) == 1 and sys.stderr and sys.stderr.isatty():
            print(f"briskmlp: {cache.advice()} Each process compiles them anew.", file=sys.stderr)
        return code
