"""Fisher-Yates on a NumPy generator's words, without the branches that a core cannot predict."""

from .compiler.values import Span, prefetch
from .compiling import EntryPoint
from .machine import next_word

AHEAD = 16


@EntryPoint
def fisher_yates(order: Span, generator: int, state: int, partners: Span) -> None:
    """`generator` is the address of a bit generator's `next_uint32`, and `state` its argument.

    As in NumPy's RandomState, a word is masked to the bits of the place, and skipped if it is
    still larger. Partners are drawn some at a time, so that their rows can be fetched early.
    """
    last, mask = len(order) - 1, 1
    while mask < last:
        mask = 2 * mask + 1
    while last > 0:
        place, stop = last, max(mask >> 1, last - (len(partners) - AHEAD))
        while place > stop:
            partner = next_word(generator, state) & mask
            partners[last - place] = partner
            place -= partner <= place
        for turn in range(last - stop):
            prefetch(order + partners[turn + AHEAD])
            here, there = last - turn, partners[turn]
            order[here], order[there] = order[there], order[here]
        last, mask = stop, mask >> (stop == mask >> 1)
