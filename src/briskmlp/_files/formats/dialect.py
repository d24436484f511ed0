"""Split delimited text into fields, and work out which separator or alignment does that."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..._table.inference import looks_like_date, looks_like_value
from ..layout.first_rows import usual_length
from ..options import MAX_CELL_CHARACTERS, SEPARATOR_NAMES, WHITESPACE

_WORD = re.compile(r"\S+")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_NUMERIC = re.compile(r"\W*[0-9]|\W+$")  # also a number with a flag, and dashes for a missing one
# The likeliest to be meant comes first, as commas also occur in numbers. Hive writes Ctrl-A.
_SEPARATORS = "\x01\t;|,"
_ANY_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_SPACED_NUMBERS = re.compile(r"[0-9.] +-?[0-9.]+ +-?[0-9]|[0-9]  +-?[0-9]")
_NO_SCORE = (0.0, 0.0)


@dataclass(frozen=True)
class Alignment:
    """The characters that each column takes up in the lines of a table aligned with spaces.

    Cut by these, a cell may be blank or hold several words, and a title stays one cell.
    """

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


@dataclass(frozen=True)
class Dialect:
    """How the fields of a line are parted."""

    separator: str
    #: Spaces follow each separator, and are no part of the next field.
    padded: bool = False
    alignment: Alignment | None = None

    def __str__(self) -> str:
        name = SEPARATOR_NAMES.get(self.separator, repr(self.separator))
        return f"{name} and space" if self.padded else name

    def reader(self, lines: Iterable[str], *, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
        """A csv reader of `lines`, which keep their line ends."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
        spaced = self.separator == WHITESPACE
        if spaced:
            lines = map(self._with_plain_spaces, lines)
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=spaced or self.padded, strict=strict
        )

    def _with_plain_spaces(self, line: str) -> str:
        if self.alignment and '"' not in line and (cells := self.alignment.cut(line.expandtabs())):
            return '"' + '" "'.join(cells) + '"\n'
        return line.replace("\t", " ").strip() + "\n"

    def sample_rows(self, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
        """The rows of the first lines, each with the index of the line that starts it."""
        reader, start = self.reader(lines, strict=False), 0
        try:
            for row in reader:
                yield start, row
                start = reader.line_num
        except csv.Error:
            return  # reading proper will meet this too, and name the line


def find_dialect(lines: list[str], separator: str | None) -> Dialect:
    """The dialect that cuts `lines` into rows of one length. `separator` is the user's word."""
    has_title = len(lines) > 1 and not lines[1].strip()
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    text = "".join(lines)
    if separator == WHITESPACE:
        return Dialect(separator, alignment=Alignment.of(lines))
    if separator is not None:
        return _dialect(separator, text)
    if not has_title and _is_one_column_of_numbers(lines):
        return Dialect(";")
    if all(looks_like_date(line.strip()) for line in lines) and "," not in text:
        return Dialect(",")  # one column of dates with times
    dialects = [_dialect(mark, text) for mark in _SEPARATORS + WHITESPACE if mark in text]
    if "\t" in text and " " not in text:
        dialects.append(Dialect(WHITESPACE))  # aligned with runs of tabs
    scores = {dialect: _score(dialect, lines) for dialect in dialects}
    is_delimited = any(min(scores[d]) > 0.5 for d in dialects if d.separator != WHITESPACE)
    if not is_delimited and (alignment := Alignment.of(lines)):
        return Dialect(WHITESPACE, alignment=alignment)
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best is not None and scores[best][0] > 0 else Dialect(",")


def _dialect(separator: str, text: str) -> Dialect:
    if separator == WHITESPACE:
        return Dialect(separator)
    unquoted = re.sub('"[^"]*"', '"', text)
    is_mostly_padded = 2 * unquoted.count(separator + " ") > unquoted.count(separator)
    return Dialect(separator, is_mostly_padded or f'{separator} "' in unquoted)


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """One name above numbers with decimal commas, which would pass for two columns."""
    numbers = all(re.fullmatch(r"-?[0-9.]+(,[0-9]+)?\s*", line) for line in lines[1:])
    return numbers and "," in "".join(lines[1:]) and not _ANY_SEPARATOR.search(lines[0])


def _score(dialect: Dialect, lines: list[str]) -> tuple[float, float]:
    """The share of rows that agree on their length, and the share of fields that look whole."""
    rows = [row for _, row in dialect.sample_rows(lines)]
    length = usual_length(row for row in rows if len(row) > 1)
    agreeing = [row for row in rows if len(row) == length]
    if length < 2:
        return _NO_SCORE
    if len(rows[0]) == length - 1 and all(line.startswith('"') for line in lines[:2]):
        rows = rows[1:]  # R gives its row names no heading
    share, one_name = len(agreeing) / len(rows), len(rows[0]) == 1
    ends_alike = len(rows) > 8 and all(len(row) == length for row in rows[-8:])
    if one_name and share < 0.3 and not ends_alike:
        return _NO_SCORE  # one column of text, which has this mark here and there
    cells = [cell.strip() for row in agreeing[-20:] for cell in row[:50]]
    whole = sum(map(_is_whole, cells)) / len(cells)
    if dialect.separator == WHITESPACE:
        # Spaces occur in any text, so they must part mostly numbers, or every row alike.
        numeric = 2 * sum(map(looks_like_value, cells)) >= len(cells)
        alike = share > 0.9 and not one_name and not _ANY_SEPARATOR.search(lines[0])
        if whole < 0.9 or not (numeric or alike) or (one_name and length == 2):
            return _NO_SCORE
    return share, whole


def _is_whole(cell: str) -> bool:
    """Whether a field shows no sign of being several, parted by another separator."""
    if looks_like_value(cell):
        return not cell.endswith(",")
    return not _ANY_SEPARATOR.search(cell) and not _SPACED_NUMBERS.search(cell[:200])
