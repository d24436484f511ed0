"""Find the table among the first rows of a text file or a worksheet: its titles and its header.

One rule serves every layout. The header is the run of rows directly above the data that have
labels where the columns hold values, and all above it is titles. The names come from the fewest of
its rows that tell the columns apart.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._errors import InputError
from ..._messages import counted, listing, quoted
from ..._table.columns import default_names, unique_names
from ..._table.inference import looks_like_value
from ..matching import folded, names_by_position
from ..options import ReadContext, check_width
from .first_rows import FirstRows, Row, count_filled, count_names, extent, number_in, usual_length

SAMPLE_ROWS = 300
_MOST_NAMING_ROWS = 4
_MOST_DETAIL_ROWS = 5  # that look like data, above a blank row and the header
_LITTLE_WORD = re.compile(r"(the|of|for|in|by|at|and|is|are|with)( |$)")
_UNIT = re.compile(r"[(\[].*[)\]]|\W+|°.*")


@dataclass(frozen=True)
class Header:
    """A table's column names, and where its data starts."""

    names: list[str]
    #: The index of the first row of data, among the rows given.
    start: int
    #: The usual number of fields in a row. Those past `names` are empty.
    fields: int
    #: The rows that give the names, as written; none if the table has no header.
    rows: list[Row]
    first_rows: FirstRows


def find_header(
    rows: Sequence[Row], numbers: Sequence[int], context: ReadContext, source: str
) -> Header:
    """Find the header among the first rows, blank ones included, and note each decision.

    `numbers` are the rows' numbers in the file.
    """
    head = FirstRows(rows, context)
    if not head.filled:
        below = " below the rows that --skip-rows skips" if context.options.skip_rows else ""
        raise InputError(f"{source} is empty{below}.")
    check_width(head.length, source)
    naming, start = _naming_rows(head, context, source)
    _note_skipped(head, naming, start, numbers, context)
    body = [row for row in head.rows[start:] if any(row)]
    fields, used = usual_length(body), max(map(extent, body), default=0)
    if not naming:
        return Header(_names_for_headerless(fields, used, context, source), start, fields, [], head)
    header = _joined([head.rows[index] for index in naming])
    check_width(length := len(header), source)
    header = header[: max(extent(header), min(used, length))]
    first, last = numbers[naming[0]], numbers[naming[-1]]
    text = f"Header: row {first:,}." if first == last else f"Header: rows {first:,} to {last:,}."
    if doubtful := 2 * count_filled(header) < max(map(count_filled, body), default=0):
        text += " It leaves most columns unnamed. If the names are lower down, pass --skip-rows."
    context.note("header", text, warning=doubtful)
    fields = max(fields, len(header)) if used <= len(header) else length
    written = [(head.rows[index] + [""] * length)[: len(header)] for index in naming]
    return Header(_names_from(header, context), start, fields, written, head)


def _naming_rows(head: FirstRows, context: ReadContext, source: str) -> tuple[list[int], int]:
    """The rows that give the names, and the first row of data."""
    options = context.options
    if options.header is not False and (naming := _rows_naming_the_model(head, context)):
        return naming, _with_rows_below(head, naming, context)[-1] + 1
    is_given = options.skip_rows is not None
    top = head.filled[0] if is_given else _first_wide_row(head, options.header is not False)
    if options.header is not None:
        is_header, is_sure = options.header, True
    elif context.columns:
        is_header, is_sure = not _fits_the_model(head, top, context), True
    else:
        is_header, is_sure = _judge(head, top)
    while not is_header and _may_be_data(head, top - 1):
        top -= 1
    labels = [] if options.header is False else _rows_above(head, top, is_header)
    if not is_sure and (is_header or not labels):
        reading, flag = ("names", "--no-header") if is_header else ("data", "--header")
        text = (
            f"The first row of {source} ({listing(head.rows[top], 3)}) could be names or data, "
            f"and was read as {reading}. If that is wrong, pass {flag}."
        )
        context.note("header", text, warning=True)
    if not (labels := labels + [top] * is_header):
        return [], top
    labels = _with_rows_below(head, labels, context)
    naming = _best_run(head, [index for index in labels if not head.is_rule(index)], _naming_score)
    return naming or labels[:1], labels[-1] + 1


def _first_wide_row(head: FirstRows, expects_header: bool) -> int:
    """The first row of the table that fills most columns, past any titles and export details."""
    wide = list(filter(head.is_wide, head.filled)) or head.filled
    top, data = wide[0], 0
    for rank, index in enumerate(wide[1:], 1):
        data += head.is_data(wide[rank - 1])
        if data > _MOST_DETAIL_ROWS:
            break
        if head.fits(index) and _opens_the_table(head, index, wide[:rank], expects_header):
            top = index
    return top


def _opens_the_table(head: FirstRows, index: int, above: list[int], expects_header: bool) -> bool:
    """Whether a row starts the table, although the rows `above` it are wide as well."""
    row, (labels, values) = head.rows[index], head.labels_and_values(index)
    is_double_spaced = index + 1 not in head.filled and len(head.filled) > 2
    is_set_apart = index - 1 not in head.filled and not is_double_spaced
    rivals = list(filter(head.fits, above))
    if not rivals and is_set_apart and all(len(head.rows[i]) < len(row) for i in above):
        return True
    if not expects_header or index == head.filled[-1] or (rivals and values):
        return False
    known, foreign = head.known_and_foreign(index)
    if not rivals:
        return labels > values or (not head.valued and foreign > 1 and not known)
    if known or labels < max(len(head.valued), 1) or row in (head.rows[i] for i in rivals):
        return False
    data = list(filter(head.is_data, rivals))
    if count_names(row) < count_filled(row) and (data or not is_set_apart):
        return False
    if not data and not all(head.fits(i) for i in head.filled if rivals[-1] < i < index):
        return True
    if is_set_apart:
        return labels > 1 or data[:1] in ([], rivals[:1])
    is_fuller = all(count_names(head.rows[i]) < count_names(row) for i in rivals)
    if labels == 1:
        return is_fuller and all(head.rows[i][0] and not head.is_data(i) for i in rivals)
    below_details = not data and any(head.labels_and_values(i)[1] for i in rivals)
    return is_fuller or below_details


def _may_be_data(head: FirstRows, index: int) -> bool:
    """Whether a sparse row, directly above the data, has nothing that the columns do not."""
    if index not in head.filled or len(head.rows[index]) != head.length:
        return False
    is_label = not head.valued and count_filled(head.rows[index]) > 1
    return not (head.labels_and_values(index)[0] or is_label)


def _rows_above(head: FirstRows, top: int, is_header: bool) -> list[int]:
    """The rows of labels directly above `top`, which a title in the first column is not."""
    first_column = next((at for at, cells in enumerate(head.columns) if any(cells)), 0)
    found: list[int] = []
    for index in reversed([i for i in head.filled if i < top and not head.is_rule(i)]):
        row, (labels, values) = head.rows[index], head.labels_and_values(index)
        is_first = not (is_header or found)
        if not head.fits(index) or head.is_comment(index) or values:
            break
        if extent(row) <= first_column + 1 or row[0].endswith(":"):
            break
        if is_first and (count_filled(row) < 2 or (head.valued and not labels)):
            break
        if not is_first and index + 1 not in head.filled:
            break
        found.insert(0, index)
    return found


def _with_rows_below(head: FirstRows, labels: list[int], context: ReadContext) -> list[int]:
    """The header's rows so far, and those below that hold more labels, units or dashes."""
    for index in () if context.options.header else head.filled[:-2]:
        if index > labels[-1]:
            if not _continues_header(head, index, labels):
                break
            labels = [*labels, index]
    return labels


def _continues_header(head: FirstRows, index: int, above: list[int]) -> bool:
    """Whether the next row is no data. A row that might be data is never taken for labels."""
    row, (labels, values) = head.rows[index], head.labels_and_values(index)
    cells = [cell.strip("()") for cell in row[: extent(row)]]
    numbers_the_columns = cells == [str(at + 1) for at in range(max(head.breadth, 3))]
    if head.is_rule(index) or (numbers_the_columns and 0 not in head.valued):
        return True
    known, foreign = head.known_and_foreign(index)
    worded = [at for at in head.valued if at < len(row) and head.is_word(row[at])]
    words = [row[at] for at in worded]
    below = [other for other in head.rows[index + 1 :] if len(other) == len(row) and other != row]
    recurs = any(other[at] == row[at] for other in below[2:] for at in worded)
    if known or recurs or extent(row) > head.length:
        return False
    if len(above) > 1 and 0 in worded and (not values or len(row) == 2):  # one of several details
        return True
    names = _joined([head.rows[i] for i in above if not head.is_rule(i)])
    fills_gaps = any(cell and not name for cell, name in zip(row[1:], names[1:], strict=False))
    if values or (index - 1 not in above and not fills_gaps):
        return False
    if not head.valued:
        return fills_gaps and foreign > 1
    if not labels:
        names_the_index = len(above) > 1 and not names[0] and extent(row) == 1  # as pandas does
        return names_the_index or (fills_gaps and foreign > 0)
    has_stub_gap = not row[0] and all(head.columns[0])  # where every row of data has a cell
    if fills_gaps or has_stub_gap or (words and all(map(_UNIT.fullmatch, words))):
        return True
    is_one_answer = count_names(words) == 1 and count_filled(row) > labels  # as "unknown" twice
    return len(words) > 1 and 2 * labels >= len(head.valued) and not is_one_answer


def _naming_score(row: Row) -> float:
    """The number of different names, and a little less if they read as a sentence."""
    return count_names(row) - any(map(_LITTLE_WORD.match, row[1:])) / 2


def _best_run(head: FirstRows, indices: list[int], score: Callable[[Row], float]) -> list[int]:
    """The fewest neighbours among `indices` whose joined names score best; the upper, if tied."""
    runs = [
        indices[first : first + count]
        for count in range(1, _MOST_NAMING_ROWS + 1)
        for first in range(len(indices) - count + 1)
    ]
    return max(runs, key=lambda run: score(_joined([head.rows[i] for i in run])), default=[])


def _joined(rows: list[Row]) -> Row:
    """One name for each column. An upper label spans the gaps to its right, as merged cells do."""
    if len(rows) == 1:
        return rows[0]
    columns = [list(cells) for cells in itertools.zip_longest(*rows, fillvalue="")]
    repeats = Counter(cell for cells in columns for cell in cells)
    for left, cells in itertools.pairwise(columns):
        depth = next((depth for depth, cell in enumerate(cells) if cell), 0)
        if depth and (any(left[depth:]) or repeats[cells[depth]] > 1):
            cells[:depth] = left[:depth]
    return [" ".join(dict.fromkeys(filter(None, cells))) for cells in columns]


def _rows_naming_the_model(head: FirstRows, context: ReadContext) -> list[int]:
    names = {folded(column.name) for column in context.columns}

    def shared(row: Row) -> int:
        count = len(names.intersection(map(folded, row)))
        return count if 2 * count > len(names) or (2 * count > count_names(row) > 1) else 0

    for rank, index in enumerate(head.filled if names else ()):
        row = head.rows[index]
        if shared(row) == len(names):
            return [index]
        if shared(row) or (count_names(row) < len(row) and not head.is_data(index)):
            run = _best_run(head, head.filled[rank : rank + _MOST_NAMING_ROWS], shared)
            if index in run and shared(_joined([head.rows[i] for i in run])):
                return run
    return []


def _judge(head: FirstRows, top: int) -> tuple[bool, bool]:
    """Whether the table's first wide row is a header, and whether that is beyond doubt."""
    row, (labels, values) = head.rows[top], head.labels_and_values(top)
    if not head.columns:  # a lone row
        return not any(map(looks_like_value, row)), True
    known, foreign = head.known_and_foreign(top)
    if labels:
        return (False, False) if values > labels and known > foreign else (True, True)
    if not values:
        return known <= foreign, known == 0 or known > foreign + 1
    # Numbers above numbers are data, unless they are of another kind, as wavelengths are.
    others = [other for other in head.rows[top + 1 :] if len(other) == head.length]
    pairs = [
        (first, [n for other in others if other != row and (n := number_in(other[at])) is not None])
        for at in head.valued
        if at < len(row) and (first := number_in(row[at])) is not None
    ]
    numbers = [first for first, _ in pairs]
    steps = {round(after - before, 6) for before, after in itertools.pairwise(numbers)}
    rising = len(numbers) >= 3 and min(steps) > 0
    apart = 2 * sum(_lies_apart(first, below) for first, below in pairs) > len(pairs)
    named = (rising and (apart or len(steps) == 1)) or (apart and foreign > known)
    if named and len(others) >= 5:
        return known == 0, False
    return False, foreign <= known


def _lies_apart(number: float, others: list[float]) -> bool:
    lowest, highest = min(others, default=number), max(others, default=number)
    return not 2 * lowest - highest <= number <= 2 * highest - lowest


def _fits_the_model(head: FirstRows, top: int, context: ReadContext) -> bool:
    """Whether a first row that does not name most of the model's columns is data for them."""
    row = head.rows[top]
    names = names_by_position(len(row), extent(row), context.columns)
    if names is None:
        return not head.labels_and_values(top)[0] and any(map(looks_like_value, row))
    cells = dict(zip(names, row, strict=False))
    valued = [c for c in context.columns if c.kind in ("numeric", "datetime") and c.name in cells]
    words = sum(head.is_word(cells[c.name]) and cells[c.name] not in c.missing for c in valued)
    if valued:
        return 2 * words < len(valued)
    # Only levels, so nothing but the training file tells: it had no names either.
    return all(re.fullmatch("x[0-9]+", column.name) for column in context.columns)


def _note_skipped(
    head: FirstRows, naming: list[int], start: int, numbers: Sequence[int], context: ReadContext
) -> None:
    top, bottom = (naming[0], naming[-1]) if naming else (start, start)
    texts = {i: " ".join(filter(None, head.rows[i])) for i in head.filled if i < start}
    if titles := [index for index in texts if index < top]:
        shown = listing([texts[index] for index in titles], 2)
        text = f"Skipped {counted(len(titles), 'row')} above the table: {shown}."
        if doubtful := not naming or len(titles) > 5 or any(map(head.is_data, titles)):
            text += " To say where the table starts, pass --skip-rows."
        context.note("rows", text, warning=doubtful)
    for index in (index for index in texts if index > bottom):
        text = (
            f"Skipped row {numbers[index]:,}, which looks like units or a second header: "
            f"{quoted(texts[index])}. If it is data, pass --header."
        )
        context.note("rows", text, warning=True)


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
