"""`RandomState.shuffle`, with the same result and the same use of its stream, but sooner."""

import numpy as np

from .._arrays import Array
from .._kernels.shuffling import settle

_FEW = 400  # places that are left to NumPy
_WORDS_AT_A_TIME = 1 << 15


def shuffle(order: Array, rng: np.random.RandomState) -> None:
    """In place."""
    last = len(order) - 1
    source = getattr(rng, "_bit_generator", None)
    is_plain = order.dtype == np.int64 and order.flags.c_contiguous and order.flags.writeable
    if _FEW < last < 2**32 and is_plain and isinstance(source, np.random.MT19937):
        partners = np.zeros(min(last, _WORDS_AT_A_TIME) + 16, np.int64)
        while last > _FEW:
            # Every place takes at least one word, so this never draws more than NumPy would.
            words = source.random_raw(min(last, _WORDS_AT_A_TIME))
            last = settle(order, last, words, partners)
    rng.shuffle(order[: last + 1])
