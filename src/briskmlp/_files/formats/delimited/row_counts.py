"""Count the lines and separators of a block of CSV, and check its quotes, without parsing it."""

from dataclasses import dataclass

import numpy as np

_PIECE = 1 << 19  # bytes scanned at a time, which stay in the cache


@dataclass(frozen=True)
class RowCounts:
    """The whole rows at the start of a block."""

    #: The end of the last line that is outside quotes; 0 unless all quoting is by the book.
    end: int
    lines: int
    separators: int


def count_rows(block: bytes, separator: str) -> RowCounts:
    """Scan a block that ends in a line end.

    Polars would join rows across a stray quote, so each must open or close a field, or be doubled.
    """
    codes, may_adjoin = np.frombuffer(block, np.uint8), f'{separator}"\r\n'.encode()
    inside = lines = separators = 0
    for start in range(0, len(codes), _PIECE):
        piece = codes[start : start + _PIECE]
        lines += int(np.count_nonzero(piece == ord("\n")))
        separators += int(np.count_nonzero(piece == ord(separator)))
        if block.find(b'"', start, start + _PIECE) < 0:
            continue
        quotes = np.flatnonzero(piece == ord('"'))
        # For a quote at the very start, index -1 gives a line end, as it should.
        before_opening = codes.take(quotes[inside::2] + (start - 1))
        after_closing = codes.take(quotes[1 - inside :: 2] + (start + 1))
        if (before_opening.tobytes() + after_closing.tobytes()).translate(None, may_adjoin):
            return RowCounts(0, 0, 0)
        inside ^= len(quotes) % 2
    end = len(block)
    while inside:
        line_start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
        inside ^= block.count(b'"', line_start, end) % 2
        end = line_start
    return RowCounts(
        end, lines - block.count(b"\n", end), separators - block.count(separator.encode(), end)
    )
