"""Find the table among the first rows of a text file or a worksheet: its titles and its header."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._errors import InputError
from .._messages import counted, listing, quoted
from .._table.columns import VALUE_MARKERS, default_names, unique_names
from .._table.recognition import looks_like_value
from .matching import folded, names_by_position
from .options import ReadContext, check_width

SAMPLE_ROWS = 300
_MAX_TITLE_ROWS = 100

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """Where the data starts, and what its columns are called."""

    names: list[str]
    #: The index of the first row of data, among the rows given.
    start: int
    #: The usual number of fields in a row. Those past `names` are empty.
    fields: int
    #: The header's cells as written, or [] if there is none.
    header: Row


def find_layout(rows: Sequence[Row], context: ReadContext, source: str) -> Layout:
    """Work out the layout from the first rows, blank ones included, and note each decision."""
    sample = _Sample(rows, context)
    if not sample.filled:
        raise InputError(f"{source} is empty.")
    check_width(sample.length, source)
    top, is_header = _find_top(sample, context, source)
    if titles := [" ".join(filter(None, row)) for row in sample.rows[:top] if any(row)]:
        text = f"Skipped {counted(len(titles), 'row')} above the table: {listing(titles, 2)}."
        context.note("rows", text, warning=len(titles) > 5 or not is_header)
    body = [row for row in sample.rows[top + is_header :] if any(row)]
    fields, used = usual_length(body), max(map(_extent, body), default=0)
    if not is_header:
        return Layout(_names_for_headerless(fields, used, context, source), top, fields, [])
    header = sample.rows[top]
    check_width(len(header), source)
    header = header[: max(_extent(header), min(used, len(header)))]
    context.note("header", f"Header: row {top + 1}.")
    start = top + 1 + _has_units(sample, top, context)
    fields = max(fields, len(header)) if used <= len(header) else len(sample.rows[top])
    return Layout(_names_from(header, context), start, fields, header)


def usual_length(rows: Iterable[Row]) -> int:
    """The commonest number of fields; the greatest, if several are as common."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda length: (counts[length], length), default=0)


class _Sample:
    """The first rows, trimmed, and which of their columns hold numbers or dates."""

    def __init__(self, rows: Sequence[Row], context: ReadContext) -> None:
        self.rows = [[cell.strip() for cell in row] for row in rows]
        self.markers = VALUE_MARKERS.union(marker.lower() for marker in context.options.na_values)
        self.filled = [index for index, row in enumerate(self.rows) if any(row)]
        self.length = usual_length(self.rows[index] for index in self.filled[1:] or self.filled)
        body = [self.rows[i] for i in self.filled[1:] if len(self.rows[i]) == self.length]
        body = [row for row in body if row != self.rows[self.filled[0]]] or body
        self.columns = list(zip(*body, strict=True))[:500]
        self.breadth = max(sum(map(bool, row)) for row in self.rows) if self.filled else 0
        self.valued = [
            position
            for position, cells in enumerate(self.columns)
            if self._mostly_values(cells[len(cells) // 2 :][-40:])
        ]

    def _mostly_values(self, cells: Sequence[str]) -> bool:
        present = [cell for cell in cells if cell.lower() not in self.markers]
        return sum(map(looks_like_value, present)) > 0.7 * len(present)

    def is_word(self, cell: str) -> bool:
        return cell.lower() not in self.markers and not looks_like_value(cell)

    def words_and_values(self, index: int) -> tuple[int, int]:
        """How many words and how many values a row has in the columns that hold values."""
        row = self.rows[index]
        cells = [row[position] for position in self.valued if position < len(row)]
        return sum(map(self.is_word, cells)), sum(map(looks_like_value, cells))

    def count_names(self, index: int) -> int:
        return len(set(self.rows[index]) - {""})

    def could_be_title(self, index: int) -> bool:
        """Too bare to be a row of the table."""
        row = self.rows[index]
        sparse = 2 * sum(map(bool, row)) <= self.breadth and bool(row[0] or self.breadth > 2)
        return sparse or (len(row) != self.length and row[0].startswith(("#", "```")))


def _extent(row: Row) -> int:
    """The number of cells, less the empty ones at the end."""
    return len(row) - sum(1 for _ in itertools.takewhile(lambda cell: not cell, reversed(row)))


def _find_top(sample: _Sample, context: ReadContext, source: str) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    options = context.options
    if (
        options.header is not False
        and (named := _row_naming_the_model(sample, context)) is not None
    ):
        return named, True
    top = _skip_titles(sample, expect_header=options.header is not False)
    if options.header is not None:
        return top, options.header
    if context.columns:
        return top, not _fits_the_model(sample, top, context)
    is_header, sure = _judge_first_row(sample, top)
    if not sure:
        reading, flag = ("names", "--no-header") if is_header else ("data", "--header")
        text = (
            f"The first row of {source} ({listing(sample.rows[top], 3)}) could be names or data, "
            f"and was read as {reading}. If that is wrong, pass {flag}."
        )
        context.note("header", text, warning=True)
    return top, is_header


def _row_naming_the_model(sample: _Sample, context: ReadContext) -> int | None:
    names = {folded(column.name) for column in context.columns}
    for index in sample.filled[:_MAX_TITLE_ROWS] if names else ():
        cells = {folded(cell) for cell in sample.rows[index] if cell}
        shared = len(cells & names)
        if 2 * shared > len(names) or (2 * shared > len(cells) and shared > 1):
            return index
    return None


def _skip_titles(sample: _Sample, expect_header: bool) -> int:
    """The first row of the table. A row that might be data is never taken for a title."""
    indices = sample.filled[:_MAX_TITLE_ROWS]
    if expect_header:
        for rank, index in enumerate(indices[1:], 1):
            if _heads_the_table(sample, index, indices[:rank]):
                return index
    for rank, index in enumerate(indices):
        if sample.could_be_title(index):
            continue
        row, above = sample.rows[index], [sample.rows[other] for other in indices[:rank]]
        set_apart = rank > 0 and indices[rank - 1] < index - 1
        remarks = all(other[0].startswith(("#", "```")) for other in above)
        phrases = all(_extent(other) == 1 and sample.is_word(other[0]) for other in above)
        # Padded with separators, a phrase above values could be a row that lacks the rest.
        phrases &= sample.breadth > 2 and (not sample.valued or all(len(o) == 1 for o in above))
        narrow = all(len(other) < len(row) or _extent(other) == 1 for other in above)
        return index if remarks or (set_apart and narrow) or phrases else indices[0]
    return indices[0]


def _heads_the_table(sample: _Sample, index: int, above: list[int]) -> bool:
    """Whether a later row has names over the values, and a better claim than the rows above."""
    words, values = sample.words_and_values(index)
    names = sample.count_names(index)
    if words <= values or 2 * names <= sample.breadth or index == sample.filled[-1]:
        return False
    rivals = [other for other in above if not sample.could_be_title(other)]
    if not rivals:
        return True
    if len(sample.rows[index]) != sample.length or words < len(sample.valued):
        return False
    if above[-1] < index - 1 and sample.breadth <= 3:
        # In a narrow table, details such as "Exported,2024-05-01" fill a row. A gap ends them.
        return len(rivals) <= 5 and sample.rows[index] not in (sample.rows[i] for i in rivals)
    return all(
        len(sample.rows[other]) != sample.length
        or (sample.count_names(other) < names and not sample.words_and_values(other)[1])
        for other in rivals
    )


def _judge_first_row(sample: _Sample, top: int) -> tuple[bool, bool]:
    """Whether the row is a header, and whether that is beyond doubt."""
    row = sample.rows[top]
    words, values = sample.words_and_values(top)
    if not sample.columns:  # a lone row
        return not any(map(looks_like_value, row)), True
    # A level that recurs below its own cell is data. One that never does, among levels that do,
    # is a name.
    recurring = foreign = 0
    others = [other for other in sample.rows[top + 1 :] if len(other) == sample.length]
    others = [other for other in others if other != row] or others
    for position in range(min(len(row), len(sample.columns))):
        below = [other[position] for other in others if other[position]]
        if position not in sample.valued and row[position] and below:
            recurring += row[position] in below
            foreign += row[position] not in below and 4 * len(set(below)) <= len(below)
    if words:
        return (False, False) if values > words and recurring > foreign else (True, True)
    if not values:
        return recurring <= foreign, recurring == 0 or recurring > foreign + 1
    # Numbers above numbers are data, unless they are of another kind, as years above sales are.
    pairs = [
        (first, [number for other in others if (number := _number(other[position])) is not None])
        for position in sample.valued
        if position < len(row) and (first := _number(row[position])) is not None
    ]
    numbers = [first for first, _ in pairs]
    steps = {round(after - before, 6) for before, after in itertools.pairwise(numbers)}
    rising = len(numbers) >= 3 and min(steps) > 0
    apart = 2 * sum(_lies_apart(first, below) for first, below in pairs) > len(pairs)
    named = (rising and (apart or len(steps) == 1)) or (apart and foreign > recurring)
    if named and len(others) >= 5:
        return recurring == 0, False
    return False, foreign <= recurring


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if re.fullmatch(r"-?[0-9]+([.,][0-9]*)?", cell) else None


def _lies_apart(number: float, others: list[float]) -> bool:
    lowest, highest = min(others, default=number), max(others, default=number)
    return not 2 * lowest - highest <= number <= 2 * highest - lowest


def _fits_the_model(sample: _Sample, top: int, context: ReadContext) -> bool:
    """Whether a first row that does not name most of the model's columns is data for them."""
    row = sample.rows[top]
    names = names_by_position(len(row), _extent(row), context.columns)
    if names is None:
        return not sample.words_and_values(top)[0] and any(map(looks_like_value, row))
    cells = dict(zip(names, row, strict=False))
    valued = [c for c in context.columns if c.kind in ("numeric", "datetime") and c.name in cells]
    words = sum(sample.is_word(cells[c.name]) and cells[c.name] not in c.missing for c in valued)
    if valued:
        return 2 * words < len(valued)
    # Only levels, so nothing but the training file tells: it had no names either.
    return all(re.fullmatch("x[0-9]+", column.name) for column in context.columns)


def _has_units(sample: _Sample, top: int, context: ReadContext) -> bool:
    """Whether the row below the header is dashes, or has words where the others have values."""
    if len([index for index in sample.filled if index > top + 1]) < 2 or context.options.header:
        return False
    words, values = sample.words_and_values(top + 1)
    ruled = {cell.strip("-") for cell in sample.rows[top + 1]} == {""} and top + 1 in sample.filled
    worded = not values and words >= 2 and 2 * words >= len(sample.valued)
    signs = words and not any(map(str.isalnum, "".join(sample.rows[top + 1])))  # such as $ and %
    if not (ruled or worded or signs):
        return False
    units = quoted(" ".join(filter(None, sample.rows[top + 1])))
    text = f"Skipped row {top + 2}, which looks like units or a second header: {units}."
    context.note("rows", text, warning=True)
    return True


def _names_from(header: Row, context: ReadContext) -> list[str]:
    given = [name or f"Unnamed: {position}" for position, name in enumerate(header)]
    names = unique_names(given)
    context.unnamed.update(name for name, cell in zip(names, header, strict=True) if not cell)
    if renamed := [name for name, old in zip(names, given, strict=True) if name != old]:
        context.note("columns", f"Repeated column names were numbered: {listing(renamed)}.")
    return names


def _names_for_headerless(fields: int, used: int, context: ReadContext, source: str) -> list[str]:
    if not context.columns:
        names = default_names(fields)
        context.unnamed.update(names[used:])
        context.note("header", f"Header: none, so the columns are called x0 to {names[-1]}.")
        return names
    matched = names_by_position(fields, used, context.columns)
    if matched is None:
        raise InputError(
            f"{source} has no header, and its {counted(fields, 'column')} cannot be matched by "
            f"position to the model's {len(context.columns):,}: "
            f"{listing([column.name for column in context.columns])}. Add a header row."
        )
    context.note("header", "Header: none, so the columns are taken in the order of training.")
    return matched
