"""`RandomState.uniform` with the same numbers and the same use of its stream, a vector at a time.

NumPy draws one number at a time, which for a wide first layer takes as long as several updates.
"""

import math

import numpy as np

from .._arrays import Array
from .compiler.values import Span, lanes, load, store
from .compiling import EntryPoint

_STATE, _MIDDLE = 624, 397  # of the Mersenne Twister
_FEW = 1 << 18  # numbers, which are left to NumPy
_AT_A_TIME = 1 << 14


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)


@EntryPoint
def _draw(words: Span, first: int, out: Span) -> None:
    """Extend the stream whose state opens `words`, and fill `out` from two words a number."""
    for i in range(0, 2 * len(out), lanes(words)):
        joined = (load(words + i) & _signed(1 << 31)) | (load(words + (i + 1)) & (1 << 31) - 1)
        twist = -(joined & 1) & _signed(0x9908B0DF)
        store(words + (i + _STATE), load(words + (i + _MIDDLE)) ^ joined.unsigned_shift(1) ^ twist)
    for i in range(0, len(out), lanes(out)):
        y = load(words + (first + 2 * i))
        y = y ^ y.unsigned_shift(11)
        y = y ^ ((y << 7) & _signed(0x9D2C5680))
        y = y ^ ((y << 15) & _signed(0xEFC60000))
        y = y ^ y.unsigned_shift(18)
        high, low = (
            y.pick(range(0, y.lanes, 2)).unsigned_shift(5),
            y.pick(range(1, y.lanes, 2)).unsigned_shift(6),
        )
        store(out + i, (high.to("double") * 2.0**26 + low.to("double")) * 2.0**-53)


def uniform(rng: np.random.RandomState, low: float, high: float, shape: tuple[int, ...]) -> Array:
    count = math.prod(shape)
    if count < _FEW or not isinstance(rng._bit_generator, np.random.MT19937):
        return rng.uniform(low, high, shape)
    out, words = np.empty(count), np.empty(_STATE + 2 * _AT_A_TIME, np.int32)
    whole = count - count % _AT_A_TIME
    with rng._bit_generator.lock:
        state = rng._bit_generator.state
        words[:_STATE] = state["state"]["key"].view(np.int32)
        for piece in out[:whole].reshape(-1, _AT_A_TIME):
            _draw(words, int(state["state"]["pos"]), piece)
            words[:_STATE] = words[-_STATE:]
            piece *= high - low  # here, as a kernel would fuse the two and round otherwise
            piece += low
        state["state"]["key"] = words[:_STATE].view(np.uint32)
        rng._bit_generator.state = state
    out[whole:] = rng.uniform(low, high, count - whole)
    return out.reshape(shape)
