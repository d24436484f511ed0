"""The layout of a confusion matrix. Where it is too wide, its columns go on in further blocks."""

import math
import textwrap
import unicodedata
from dataclasses import dataclass

from .._arrays import Array
from ..plots._style import labels

# In pixels: the room on an A4 sheet and on a small phone, and type in the widest common font.
_ROOM = {"wide": 700, "narrow": 316}
_LETTER_EM, _LINE_EM, _PADDING = 0.64, 1.2, 5
_LINE_LETTERS = 36  # of an upright heading, which has one line or two


@dataclass(frozen=True)
class Layout:
    """Sizes are in pixels."""

    kind: str  # "wide" or "narrow"
    font: int
    names: int  # the width of the rows' names, or 0 if each has a line of its own
    cell: int
    upright: bool  # the columns' names run upwards
    headings: list[list[str]]  # the lines of each
    blocks: list[range]


def layouts(names: list[str], counts: Array) -> list[Layout]:
    return [_layout(kind, names, len(f"{counts.max():,}")) for kind in _ROOM]


def _layout(kind: str, names: list[str], digits: int) -> Layout:
    count, room, longest = len(names), _ROOM[kind], max(map(_letters, names))
    font = 11 if count > 16 else 12 if kind == "narrow" or count > 6 else 14
    letter = _LETTER_EM * font
    side = min(math.ceil(max(longest, 6) * letter) + 6, 210)
    side = 0 if kind == "narrow" and longest > 10 else side
    share = (room - side) // count  # of the room, for each column
    word = max(_letters(word) for name in names for word in name.split())
    fits = (share - _PADDING) / letter
    upright = longest > 3 and (word > fits or longest > 3 * fits)
    headings = _lines(names) if upright else [[name] for name in names]
    heading = max(map(len, headings)) * _LINE_EM * font if upright else word * letter
    least = math.ceil(max(digits * letter, heading)) + (3 if count > 16 else _PADDING)
    blocks = math.ceil(count / max((room - side) // least, 1))
    step = math.ceil(count / blocks)
    ample = max(5 * font, 0 if upright else math.ceil(longest * letter) + 2 * _PADDING)
    cell = max(least, min((room - side) // step, ample))
    parts = [range(start, min(start + step, count)) for start in range(0, count, step)]
    return Layout(kind, font, side, cell, upright, headings, parts)


def _letters(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def _lines(names: list[str]) -> list[list[str]]:
    """Each name in two even lines at most. One too long for that is cut; its row has it all."""
    shortened = labels(names, _LINE_LETTERS)
    return [_halves(name) or [short] for name, short in zip(names, shortened, strict=True)]


def _halves(name: str) -> list[str] | None:
    for width in range(_LINE_LETTERS // 2, _LINE_LETTERS + 1):
        lines = textwrap.wrap(name, width, break_long_words=False, break_on_hyphens=False)
        if len(lines) <= 2 and max(map(len, lines)) <= _LINE_LETTERS:
            return lines
    return None
