"""Split delimited text into fields, and work out which separator does that."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...._table.inference import looks_like_date, looks_like_value
from ...layout.first_rows import usual_length
from ...options import MAX_CELL_CHARACTERS, SEPARATOR_NAMES, WHITESPACE
from .alignment import Alignment

# The likeliest to be meant comes first, as commas also occur in numbers. Hive writes Ctrl-A.
_SEPARATORS = "\x01\t;|,"
_ANY_SEPARATOR = re.compile(f"[{_SEPARATORS}]")
_SPACED_NUMBERS = re.compile(r"[0-9.] +-?[0-9.]+ +-?[0-9]|[0-9]  +-?[0-9]")
_NO_SCORE = (0.0, 0.0)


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
    spaces = unquoted.count(separator + " ")
    return Dialect(
        separator, 2 * spaces > unquoted.count(separator) or f'{separator} "' in unquoted
    )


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
