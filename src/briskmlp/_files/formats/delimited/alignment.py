"""Cut the lines of a table that is aligned with spaces by where its columns stand.

Then a cell may be blank or hold several words, and a sentence above the table stays one cell.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...._table.inference import looks_like_value

_WORD = re.compile(r"\S+")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_NUMERIC = re.compile(r"\W*[0-9]|\W+$")  # also a number with a flag, and dashes for a missing one


@dataclass(frozen=True)
class Alignment:
    """The characters that each column takes up in a line."""

    spans: tuple[tuple[int, int], ...]
    numeric: tuple[bool, ...]
    #: The names stand above their columns, so that words which do not are a title.
    has_aligned_header: bool = False

    @classmethod
    def of(cls, lines: list[str]) -> "Alignment | None":
        """Find the columns of the first lines that are not blank; None unless they line up."""
        lines = [line.rstrip() for line in lines]
        later = range(min(len(lines) // 2, max(len(lines) - 5, 0)), len(lines))
        top = next((at for at in later if _is_row(lines[at]) and at), len(lines))
        while 0 < top < len(lines) and _is_row(lines[top - 1]):
            top -= 1
        body = list(filter(_is_row, lines[top:]))
        fewest = max(2 if top < 10 else 5, 0.6 * len(lines[top:]))
        if len(body) < fewest or re.search('["\t]', "".join(body)):
            return None
        spans = _spans(body)
        columns = [[line[start:end].strip() for line in body] for start, end in spans]
        found = cls(tuple(spans), tuple(map(_is_numeric, columns)))
        counts = {len(line.split()) for line in body}
        is_named_alike = counts.intersection(len(line.split()) for line in lines[:top][-2:])
        if len(counts) == 1 and max(counts) > len(spans) and is_named_alike:
            return None
        if len(spans) < 2 or not all(map(found._is_sound, zip(*columns, strict=True))):
            return None
        headers = (found._placed(line) for line in lines[:top] if "  " in line.strip())
        return replace(found, has_aligned_header=any(all(row[1:]) for row in headers if row))

    def cut(self, line: str) -> list[str]:
        """A line's cells. Words to the right of a last column of numbers are one more."""
        line = re.sub("^#(?= )", " ", line.rstrip())
        words = line.split()
        is_full = len(words) == len(self.spans)
        if not words or (is_full and all(self.numeric) and _NUMERIC.match(words[-1])):
            return words
        cells = self._placed(line)
        if "  " in line.strip():
            return words if cells is None or (is_full and not self._is_plain(line)) else cells
        if 2 * sum(map(bool, map(_NUMERIC.match, words))) >= len(words):
            return words if cells is None or is_full else cells
        if is_full and not (self.has_aligned_header or line.endswith((".", ":"))):
            return words
        is_placed = line.startswith(" ") or len(words) == 1 or _NUMERIC.match(words[-1])
        return cells if cells and is_placed else [line.strip()]

    def _placed(self, line: str) -> list[str] | None:
        """The cells by position, or None if the line runs across the columns."""
        cells = [""] * (len(self.spans) + 1)
        for phrase in _PHRASE.finditer(line):
            is_whole = len(self._under(phrase)) <= 1
            for part in [phrase] if is_whole else _WORD.finditer(line, *phrase.span()):
                if len(under := self._under(part)) > 1:
                    return None
                at = under[0] if under else self._nearest(part)
                if cells[at] and is_whole:
                    return None
                cells[at] = f"{cells[at]} {part[0]}".lstrip()
        return (cells if cells[-1] else cells[:-1]) if self._is_sound(cells) else None

    def _is_plain(self, line: str) -> bool:
        return all(len(self._under(phrase)) <= 1 for phrase in _PHRASE.finditer(line))

    def _under(self, part: re.Match[str]) -> list[int]:
        first, last = part.span()
        return [at for at, (start, end) in enumerate(self.spans) if start < last and first < end]

    def _nearest(self, part: re.Match[str]) -> int:
        if part.start() > self.spans[-1][1] and self.numeric[-1]:
            return len(self.spans)
        gaps = [max(start - part.end(), part.start() - end) for start, end in self.spans]
        return gaps.index(min(gaps))

    def _is_sound(self, cells: Sequence[str]) -> bool:
        """Whether no cell has run two columns together."""
        return not any(
            "  " in cell or (is_numeric and re.match(r"\W*[0-9]\S* \W*[0-9]", cell))
            for cell, is_numeric in zip(cells, self.numeric, strict=False)
        )


def _is_row(line: str) -> bool:
    return "  " in line.strip() and any(map(looks_like_value, line.split()))


def _is_numeric(cells: list[str]) -> bool:
    present = list(filter(None, cells))
    return sum(bool(_NUMERIC.match(cell)) for cell in present) > 0.7 * len(present)


def _spans(lines: list[str]) -> list[tuple[int, int]]:
    """The runs of positions that some line fills. One space between words parts no columns."""
    width = max(map(len, lines))
    filled = zip(*(line.ljust(width) for line in lines), strict=True)
    spans: list[tuple[int, int]] = []
    for run in _WORD.finditer("".join(map(max, filled))):
        start, end = run.span()
        if spans and start == spans[-1][1] + 1:
            sides = [[line[a:b].strip() for line in lines] for a, b in (spans[-1], (start, end))]
            if not any(map(_is_numeric, sides)) and not all(map(all, sides)):
                start = spans.pop()[0]
        spans.append((start, end))
    return spans
