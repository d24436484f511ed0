"""Read CSV and its dialects: judge the file by its first lines, then parse it block by block."""

import io
import itertools
import re
from collections.abc import Iterator

import polars as pl

from ...._table.inference import looks_like_value
from ...layout.first_rows import Row, usual_length
from ...layout.header import SAMPLE_ROWS, find_header
from ...layout.non_data_rows import MAX_FOOTNOTE_ROWS, Footnotes, data_rows
from ...lines import read_blocks, without_first_lines, without_last_lines
from ...options import ReadContext
from ...sources import OpenFile
from .dialect import Dialect, find_dialect
from .parser import Parser, cell_too_long, plain_numbers

_SAMPLE_BYTES = 1_000_000
_FOOTNOTE_BYTES = 65_536


def read_delimited(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield frames of text, in which plainly numeric columns may already be numbers."""
    options, first_line = context.options, (context.options.skip_rows or 0) + 1
    blocks = without_first_lines(read_blocks(file, context), first_line - 1)
    blocks = without_last_lines(blocks, options.skip_footer) if options.skip_footer else blocks
    head, lines = _first_lines(blocks)
    separator, skipped = options.sep, 0
    if declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\s]*', lines[0]):  # a line for Excel
        separator, skipped = separator or declared[1], 1
    dialect = find_dialect(lines[skipped:], separator)
    context.note("separator", f"Separator: {dialect}.")
    context.marks_missing_in_text, context.continental = True, dialect.separator == ";"
    sample = list(dialect.sample_rows(lines[skipped:]))
    if not sample and lines[skipped:]:
        raise cell_too_long(file.name, first_line + skipped)
    rows = [row for _, row in sample]
    _head_row_names(rows, lines[skipped:], context)
    numbers = [first_line + skipped + start for start, _ in sample]
    header = find_header(rows, numbers, context, file.name)
    if header.start < len(sample):
        skipped += sample[header.start][0]
    else:
        skipped += sample[-1][0] + 1 + sum(cell.count("\n") for cell in rows[-1])
    parser = Parser(file.name, dialect, header, context, first_line + skipped)
    length = usual_length(filter(any, rows))
    parser.usual_from = next(n for n, row in zip(numbers, rows, strict=True) if len(row) == length)
    parser.dtypes.update(plain_numbers(rows[header.start :], header, context))
    data = head[sum(len(line.encode()) for line in lines[:skipped]) :]
    blocks = itertools.chain([data], blocks)
    if options.skip_footer is None:
        blocks = _without_footnotes(blocks, dialect, Footnotes(header, context))
    for frame in parser.frames(blocks):
        yield data_rows(frame, header.rows, context)


def _first_lines(blocks: Iterator[bytes]) -> tuple[bytes, list[str]]:
    """The first blocks, joined, and enough of their lines to judge the file by."""
    taken: list[bytes] = []
    lines: list[str] = []
    size = 0
    for block in blocks:
        taken.append(block)
        for line in io.BytesIO(block):
            lines.append(line.decode())
            size += len(line)
            if len(lines) >= SAMPLE_ROWS or (size > _SAMPLE_BYTES and len(lines) >= 8):
                return b"".join(taken), lines
    return b"".join(taken), lines or ["\n"]


def _head_row_names(rows: list[Row], lines: list[str], context: ReadContext) -> None:
    """Give an empty heading to a first column of row names, for which R writes none."""
    header, *body = [row for row in rows if any(row) and not row[0].startswith("#")] or [[]]
    if context.options.header is False or usual_length(body) != len(header) + 1:
        return
    body = [row for row in body if len(row) > len(header)]
    labels = [row[0] for row in body]
    if len(set(labels)) < len(labels) or not any(row[-1].strip() for row in body):
        return
    starts = [line[0] for line in lines if line.strip() and not line.startswith("#")]
    in_quotes = starts[:2] == ['"', '"']
    # Without quotes, the header might as well lack its last name, so ask for more.
    numbered = all(map(str.isdecimal, labels)) and (labels[0] == "1" or len(labels) >= 10)
    is_likely = len(labels) >= 3 and (numbered or not any(map(looks_like_value, labels)))
    if not in_quotes and (len(header) < 2 or any(map(looks_like_value, header)) or not is_likely):
        return
    header.insert(0, "")
    text = "The header is one name short, so the first column was read as row names, as R writes."
    context.note("header", text, warning=not in_quotes)


def _without_footnotes(
    blocks: Iterator[bytes], dialect: Dialect, footnotes: Footnotes
) -> Iterator[bytes]:
    """The blocks, each holding back the rows that would be footnotes if the file ended there."""
    held: list[tuple[bytes, Row]] = []
    for block in blocks:
        block = b"".join([*(text for text, _ in held), block]) if held else block
        last_rows = itertools.islice(_rows_from_the_end(block, dialect), MAX_FOOTNOTE_ROWS)
        held = list(itertools.takewhile(lambda last: footnotes.may_include(last[1]), last_rows))
        held.reverse()
        yield block[: len(block) - sum(len(text) for text, _ in held)]
    if above := footnotes.skip([row for _, row in held]):
        yield b"".join(text for text, _ in held[:above])


def _rows_from_the_end(block: bytes, dialect: Dialect) -> Iterator[tuple[bytes, Row]]:
    """The last rows, last first, as written and as cells. A row has an even number of quotes."""
    start = end = len(block)
    quotes = 0
    while start > max(len(block) - _FOOTNOTE_BYTES, 0):
        start, line_end = block.rfind(b"\n", 0, start - 1) + 1, start
        quotes += block.count(b'"', start, line_end)
        if quotes % 2 == 0:
            text, end = block[start:end], start
            rows = list(dialect.sample_rows(io.StringIO(text.decode(), newline="\n").readlines()))
            if len(rows) != 1:
                return
            yield text, rows[0][1]
