"""`RandomState.shuffle` with the same result, but without the branches that a core mispredicts."""

import ctypes

import numpy as np

from .._arrays import Array
from .compiler.values import Span, prefetch
from .compiling import EntryPoint
from .machine import next_word

_FEW = 400  # rows, which are left to NumPy
_AT_A_TIME, _AHEAD = 2048, 16


@EntryPoint
def _fisher_yates(order: Span, generator: int, state: int, partners: Span) -> None:
    """Shuffle by a bit generator's `next_uint32`, given its address and its argument's.

    As in NumPy's RandomState, a word is masked to the bits of the place, and skipped if it is
    still larger. Partners are drawn some at a time, so that their rows can be fetched early.
    """
    last, mask = len(order) - 1, 1
    while mask < last:
        mask = 2 * mask + 1
    while last > 0:
        place, stop = last, max(mask >> 1, last - (len(partners) - _AHEAD))
        while place > stop:
            partner = next_word(generator, state) & mask
            partners[last - place] = partner
            place -= partner <= place
        for turn in range(last - stop):
            prefetch(order + partners[turn + _AHEAD])
            here, there = last - turn, partners[turn]
            order[here], order[there] = order[there], order[here]
        last, mask = stop, mask >> (stop == mask >> 1)


def shuffle(order: Array, rng: np.random.RandomState) -> None:
    """Shuffle in place, exactly as `rng.shuffle` does."""
    if not (_FEW < len(order) < 2**32 and order.dtype == np.int64 and order.flags.carray):
        rng.shuffle(order)
        return
    source = rng._bit_generator
    generator = ctypes.c_void_p.from_buffer(source.ctypes.next_uint32).value
    with source.lock:
        partners = np.zeros(_AT_A_TIME + _AHEAD, np.int64)
        _fisher_yates(order, generator, source.ctypes.state_address, partners)
