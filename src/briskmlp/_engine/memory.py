"""Refusing networks that cannot be trained in this machine's memory, before any is taken."""

import contextlib
import mmap
import os
from collections.abc import Sequence
from pathlib import Path

from .._errors import InputError
from .._network.architecture import Architecture

# Of a network in training: parameters, moments and gradient, and the copies that are published.
COPIES = 7
# Each unit's value and error, for the fewest rows that go through the layers together.
_NUMBERS_A_UNIT = 2 * 16
_ALWAYS_THERE = 2**26  # bytes
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def _can_have(size: int) -> bool:
    """Whether this many bytes fit in the machine, its container and this process's own limits."""
    limits = []
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(path).read_text()))
    try:
        mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()  # no page of it is touched
    except (OSError, OverflowError):
        return False
    return all(size <= limit for limit in limits)


def check_fits_in_memory(
    architectures: Sequence[Architecture],
    itemsize: int,
    copies: int = COPIES,
    error: type[ValueError] = InputError,
) -> None:
    """Refuse networks that cannot all be kept in memory while they are trained one at a time."""
    largest = max(architectures, key=lambda architecture: architecture.n_parameters)
    inputs, *hidden, outputs = largest.widths
    weights = sum(architecture.n_parameters for architecture in architectures)
    training = (copies - 1) * largest.n_parameters + _NUMBERS_A_UNIT * (sum(hidden) + outputs)
    if (size := (weights + training) * itemsize) > _ALWAYS_THERE and not _can_have(size):
        several = f" in {len(architectures)} networks" * (len(architectures) > 1)
        raise error(
            f"hidden_layer_sizes={tuple(hidden)} between {inputs:,} inputs and {outputs:,} outputs "
            f"makes {weights:,} weights{several}. Training them needs {size // 2**20:,} MiB of "
            "memory, which is more than can be had here. Use narrower layers."
        )
