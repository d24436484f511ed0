"""Fisher-Yates on ready-made random words, without the branches that a core cannot predict."""

from typing import Any

from .compiler.values import prefetch
from .compiling import EntryPoint

_AHEAD = 16


@EntryPoint
def settle(order: Any, last: int, words: Any, partners: Any) -> int:
    """Settle order[last], order[last - 1], ... as far as the words go; return the next place.

    As in NumPy's RandomState, a word is masked to the bits of the place and skipped if it is
    still larger. There must be at most `last` words, and 16 more partners than words.
    """
    mask = 1
    while mask < last:
        mask = 2 * mask + 1
    place, index = last, 0
    while index < len(words):
        half = mask >> 1
        while index < len(words) and place > half:
            partner = words[index] & mask
            partners[last - place] = partner
            place -= partner <= place
            index += 1
        mask = half
    for turn in range(last - place):
        prefetch(order + partners[turn + _AHEAD])
        here, there = last - turn, partners[turn]
        order[here], order[there] = order[there], order[here]
    return place
