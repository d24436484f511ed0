"""The first rows of a text file or a worksheet, and how each compares with the columns below it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from ..._table.inference import looks_like_date, looks_like_value
from ..._table.kinds.scalars import VALUE_MARKERS
from ..options import ReadContext

_MOST_COLUMNS = 500  # that are looked at
_YEAR = re.compile(r"(1[89]|2[01])[0-9]{2}")
_FLAGGED = re.compile(r"[<>≤≥~] ?-?[0-9.,]+|-?[0-9][0-9.,]*[*#†]+")  # <0.5 and 8.9*
_RULE = re.compile(r"[-=_+| ]+")

Row = list[str]


def usual_length(rows: Iterable[Row]) -> int:
    """The number of fields that most cells share. A length that occurs once counts for least."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda n: ((counts[n] - 1) * n, n), default=0)


def extent(row: Row) -> int:
    """The number of cells, less the empty ones at the end."""
    return len(row) - sum(1 for _ in itertools.takewhile(lambda cell: not cell, reversed(row)))


def count_filled(row: Sequence[object]) -> int:
    return len(row) - row.count("")


def count_names(row: Row) -> int:
    return len(set(row) - {""})


def number_in(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if re.fullmatch(r"-?[0-9]+([.,][0-9]*)?", cell) else None


class FirstRows:
    """Trimmed rows, by index. The later half of them shows what each column holds."""

    def __init__(self, rows: Sequence[Row], context: ReadContext) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.markers = VALUE_MARKERS.union(marker.lower() for marker in context.options.na_values)
        self.filled = [index for index, row in enumerate(self.rows) if any(row)]
        filled = [self.rows[index] for index in self.filled]
        self.length = usual_length(filled[1:] or filled)
        body = [row for row in filled[1:] if len(row) == self.length]
        body = [row for row in body if row != filled[0] and count_filled(row) > 1] or body
        self.body = body[len(body) // 2 :][-40:]
        full_rows = [row for row in filled if len(row) == self.length]
        #: The most cells that a row of the table fills.
        self.breadth = max(map(count_filled, full_rows), default=0)
        self.columns = list(zip(*self.body, strict=True))[:_MOST_COLUMNS]
        #: The positions of the columns of numbers or dates.
        self.valued = [at for at, cells in enumerate(self.columns) if self._mostly_values(cells)]
        self._counts: dict[int, tuple[int, int]] = {}

    def _mostly_values(self, cells: Sequence[str]) -> bool:
        present = [cell for cell in cells if cell.lower() not in self.markers]
        return sum(not self.is_word(cell) for cell in present) > 0.7 * len(present)

    def is_word(self, cell: str) -> bool:
        """Whether a cell is neither a number, a date nor a marker of a missing one."""
        return not (
            cell.lower() in self.markers or looks_like_value(cell) or _FLAGGED.fullmatch(cell)
        )

    def fits(self, index: int) -> bool:
        """Whether a row has the table's length, but for trailing separators."""
        row = self.rows[index]
        used = max(map(extent, self.body), default=0) if len(row) < self.length else 0
        return extent(row) <= self.length and len(row) >= used

    def is_rule(self, index: int) -> bool:
        return bool(_RULE.fullmatch("".join(self.rows[index])))

    def is_comment(self, index: int) -> bool:
        row = self.rows[index]
        return len(row) != self.length and row[0].startswith(("#", "```"))

    def is_wide(self, index: int) -> bool:
        """Whether a row fills more than half of the columns, as titles do not."""
        row = self.rows[index]
        wide = 2 * count_filled(row) > self.breadth or (not row[0] and self.breadth <= 2)
        return wide and not self.is_comment(index) and not self.is_rule(index)

    def labels_and_values(self, index: int) -> tuple[int, int]:
        """How many labels and how many values a row has in the columns that hold values."""
        if index not in self._counts:
            row = self.rows[index]
            cells = [row[at] for at in self.valued if at < len(row)]
            cells = [cell for cell in cells if cell.lower() not in self.markers]
            words = sum(map(self.is_word, cells))
            if words < len(cells) and self._names_periods(row):
                words = len(cells)
            self._counts[index] = words, len(cells) - words
        return self._counts[index]

    def _names_periods(self, row: Row) -> bool:
        """Whether a row's values are dates, years or a count, unlike the columns below them."""
        cells = {at: cell for at, cell in enumerate(row[: len(self.columns)]) if cell}
        cells = {at: cell for at, cell in cells.items() if not self.is_word(cell)}
        below = [cell for at in cells for cell in self.columns[at][:10] if cell]
        if len(cells) < 2 or not below:
            return False
        if all(map(looks_like_date, cells.values())):
            return all(number_in(cell) is not None or not looks_like_date(cell) for cell in below)
        if not all(cell.isdecimal() and len(cell) < 5 for cell in cells.values()):
            return False
        numbers = sorted(set(map(int, cells.values())))
        steps = {after - before for before, after in itertools.pairwise(numbers)}
        if all(map(_YEAR.fullmatch, cells.values())):
            years_below = sum(bool(_YEAR.fullmatch(cell)) for cell in below)
            is_series = steps == {1} or (len(numbers) > 2 and max(steps) <= 10)
            return is_series and 4 * years_below < len(below)
        return len(numbers) > 2 and steps == {1} and not row[0] and all(self.columns[0])

    def known_and_foreign(self, index: int) -> tuple[int, int]:
        """How many of a row's words recur below it, and how many do not among levels that do."""
        row, known, foreign = self.rows[index], 0, 0
        others = [other for other in self.rows[index + 1 :] if len(other) == self.length]
        others = [other for other in others if other != row] or others
        for at in set(range(min(len(row), len(self.columns)))).difference(self.valued):
            if row[at] and (below := [other[at] for other in others if other[at]]):
                known += row[at] in below
                foreign += row[at] not in below and 4 * len(set(below)) <= len(below)
        return known, foreign

    def is_data(self, index: int) -> bool:
        """Whether a row is wide, fits, and has values and no labels in the columns of values."""
        labels, values = self.labels_and_values(index)
        return self.fits(index) and self.is_wide(index) and values > 0 == labels
