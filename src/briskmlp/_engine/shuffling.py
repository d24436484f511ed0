"""`RandomState.shuffle`, with the same result and the same use of its stream, but sooner."""

import ctypes

import numpy as np

from .._arrays import Array
from .._kernels.shuffling import AHEAD, fisher_yates

_FEW = 400  # rows, which are left to NumPy
_AT_A_TIME = 2048


def shuffle(order: Array, rng: np.random.RandomState) -> None:
    """In place."""
    if not (_FEW < len(order) < 2**32 and order.dtype == np.int64 and order.flags.carray):
        rng.shuffle(order)
        return
    source = rng._bit_generator
    generator = ctypes.c_void_p.from_buffer(source.ctypes.next_uint32).value
    with source.lock:
        partners = np.zeros(_AT_A_TIME + AHEAD, np.int64)
        fisher_yates(order, generator, source.ctypes.state_address, partners)
