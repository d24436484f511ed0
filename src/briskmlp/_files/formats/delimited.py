"""Read CSV and its dialects: judge the file by its first lines, then parse it block by block.

Polars reads each block. It is lenient about short rows and strict about stray quotes, so a block
that it refuses, or whose separators do not add up, goes to Python's csv module, which knows lines.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from ..._errors import InputError
from ..._messages import counted, quoted
from ..._table.inference import looks_like_value
from ..layout.first_rows import Row, usual_length
from ..layout.header import SAMPLE_ROWS, Header, find_header
from ..layout.non_data_rows import MAX_FOOTNOTE_ROWS, Footnotes, data_rows, holds_only_features
from ..matching import kept_names
from ..options import MAX_CELL_CHARACTERS, MAX_LINE_BYTES, WHITESPACE, ReadContext
from ..series import MAY_BE_THOUSANDS
from ..sources import OpenFile, read_blocks, without_first_lines, without_last_lines
from .dialect import Dialect, find_dialect

_SAMPLE_BYTES = 1_000_000
_FOOTNOTE_BYTES = 65_536
_SCAN_BYTES = 1 << 19  # at a time, which stay in the cache
_TEXTS = pl.col(pl.String)
_RULE = re.compile(r"\s*[-=_]{4}[-=_+\s]*")
# From 16 digits on, a whole number may be a code that no float holds.
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_FLOAT = re.compile(r"-?((0|[1-9][0-9]{0,14})(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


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
        raise _cell_too_long(file.name, first_line + skipped)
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


def plain_numbers(rows: list[Row], header: Header, context: ReadContext) -> dict[str, pl.DataType]:
    """The columns that Polars can parse as it reads, which is much faster, with nothing lost."""
    numeric = {column.name for column in context.columns if column.kind == "numeric"}
    columns = zip(*(row for row in rows if len(row) == header.fields), strict=True)
    spellings = {
        name: {cell.lstrip(" ") for cell in column} - {""}
        for name, column in zip(header.names, columns, strict=False)
    }
    # A position may or may not count the empty columns that have no name.
    shown = [name for name, cells in spellings.items() if cells or name not in context.unnamed]
    as_text = kept_names(header.names, context) | kept_names(shown, context)
    dtypes: dict[str, pl.DataType] = {}
    for name, cells in spellings.items():
        if not cells or name in as_text or (context.columns and name not in numeric):
            continue
        if not all(map(_FLOAT.fullmatch, cells)) or len(set(map(float, cells))) < len(cells):
            continue  # 250.1 and 250.10 may be two codes
        if all(map(_INTEGER.fullmatch, cells)):
            widths = set(map(len, cells))
            if len(widths) > 1 or widths == {1}:  # with one width, a code like 02139 may follow
                dtypes[name] = pl.Int64()
        elif context.options.decimal != ",":
            fractions = [cell for cell in cells if "." in cell]
            if not all(map(MAY_BE_THOUSANDS.fullmatch, fractions)):
                dtypes[name] = pl.Float64()
    return dtypes


def _cell_too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line:,}: a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} "
        "characters. Look for a quote that is never closed."
    )


class Parser:
    """The parser of one file's blocks, which keeps count of its lines."""

    def __init__(
        self, source: str, dialect: Dialect, header: Header, context: ReadContext, line: int
    ) -> None:
        self.source, self.dialect, self.header, self.context = source, dialect, header, context
        self.line = line  # the number of the next line to be read
        self.usual_from = line  # the first line that has the usual number of fields
        self.dtypes: dict[str, pl.DataType] = dict.fromkeys(header.names, pl.String())
        # With one column, a blank line is how a missing value is written.
        self.keeps_blank_lines = header.fields == 1 and holds_only_features(header.names, context)

    def frames(self, blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        """One frame for each block. A row that a block cuts inside quotes goes with the next."""
        rest = b""
        for block in blocks:
            block = rest + block if rest else block
            frame, rest = self._read_quickly(block) or self._read_carefully(block)
            if len(rest) > MAX_LINE_BYTES:
                break
            yield frame
        if rest:
            raise InputError(
                f"{self.source}, line {self.line:,}: a quote opens and is never closed. "
                'Close it, or write a quote inside a quoted cell as "".'
            )

    def _read_quickly(self, block: bytes) -> tuple[pl.DataFrame, bytes] | None:
        """Read with Polars, or return None unless the result is certain."""
        separator, has_quotes = self.dialect.separator, b'"' in block
        if separator == WHITESPACE or not separator.isascii() or self.header.fields == 1:
            return None
        if not block or (has_quotes and self.dialect.padded):
            return None
        end, lines, separators = _count_whole_rows(block, separator)
        frame = self._polars(block[:end]) if end else None
        if frame is None or not self._is_sound(frame, has_quotes, separators):
            return None
        self.line += lines
        if self.dialect.padded:
            frame = frame.with_columns(_TEXTS.str.strip_chars_start(" ").replace("", None))
        frame = frame[:, : len(self.header.names)]
        frame.columns = self.header.names
        return frame, block[end:]

    def _polars(self, block: bytes) -> pl.DataFrame | None:
        def read(dtypes: list[pl.DataType]) -> pl.DataFrame | None:
            dtypes += [pl.String()] * (self.header.fields - len(dtypes))
            schema = {f"column_{index}": dtype for index, dtype in enumerate(dtypes)}
            try:
                return pl.read_csv(
                    block, has_header=False, separator=self.dialect.separator, schema=schema
                )
            except (pl.exceptions.PolarsError, OSError):
                return None

        frame = read(list(self.dtypes.values()))
        if frame is None and any(dtype != pl.String for dtype in self.dtypes.values()):
            frame = read([])
            for name, cells in zip(self.header.names, [] if frame is None else frame, strict=False):
                if cells.cast(self.dtypes[name], strict=False).null_count() > cells.null_count():
                    self.dtypes[name] = pl.String()  # not as plain as its first rows
        return frame

    def _is_sound(self, frame: pl.DataFrame, has_quotes: bool, separators: int) -> bool:
        """Whether every row had all its fields and no more, and no cell passes the limit."""
        separator, columns = self.dialect.separator, frame.get_columns()
        if any(extra.null_count() < frame.height for extra in columns[len(self.header.names) :]):
            return False
        longest = frame.select(_TEXTS.str.len_bytes().max())
        if any((length.item() or 0) > MAX_CELL_CHARACTERS for length in longest):
            return False
        if not columns[-1].null_count():  # Polars fills a short row with nulls
            return True
        if has_quotes:
            inside = frame.select(_TEXTS.str.count_matches(separator, literal=True).sum())
            separators -= sum(count.item() for count in inside)
        return separators == frame.height * (frame.width - 1)

    def _read_carefully(self, block: bytes) -> tuple[pl.DataFrame, bytes]:
        """Read with the csv module, and raise on the first row that is wrong."""
        lines = io.StringIO(block.decode(), newline="\n").readlines()
        rows: list[list[str]] = []
        done = 0
        for row, end in self._records(lines):
            is_rule = self.dialect.separator == WHITESPACE and _RULE.fullmatch(lines[done])
            is_blank = len(row) < 2 and not "".join(row).strip() and not self.keeps_blank_lines
            if is_blank or is_rule:
                self.context.skipped["blank row"] += 1
            else:
                rows.append(self._fitted(row, self.line + done))
            done = end
        self.line += done
        schema = dict.fromkeys(self.header.names, pl.String)
        frame = pl.DataFrame(rows, schema, orient="row").with_columns(_TEXTS.replace("", None))
        return frame, "".join(lines[done:]).encode()

    def _records(self, lines: list[str]) -> Iterator[tuple[list[str], int]]:
        """Each whole row, and the number of lines read by its end."""
        reader, start = self.dialect.reader(lines, strict=True), 0
        while start < len(lines):
            try:
                row = next(reader)
            except csv.Error as error:
                if "end of data" in str(error):
                    return
                if "field limit" in str(error):
                    raise _cell_too_long(self.source, self.line + start) from None
                if reader.line_num > start + 1 or lines[start].count('"') % 2:
                    raise InputError(
                        f"{self.source}, line {self.line + start:,}: the quotes do not pair up. "
                        'Close each one, and write a quote inside a quoted cell as "".'
                    ) from None
                # Text after a closing quote, as in `"Big" Joe`, belongs to the same cell.
                _, row = next(self.dialect.sample_rows([lines[start]]), (0, []))
                if not row:
                    raise _cell_too_long(self.source, self.line + start) from None
            start = reader.line_num
            yield row, start

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.header.names)
        if len(row) == width:
            return row
        if not "".join(row).strip():
            return [""] * width
        if len(row) == self.header.fields and not "".join(row[width:]).strip():
            return row[:width]
        if self.dialect.alignment and len(row) == width + 1 and row[-1][:1].isalpha():
            text = f"Skipped remarks to the right of the table, such as {quoted(row[-1])}."
            self.context.note("rows", text, warning=True)
            return row[:width]
        start = max(line, self.usual_from)
        raise InputError(
            f"{self.source}, line {line:,}: found {counted(len(row), 'field')} where "
            f"{'the header has' if self.header.rows else 'other rows have'} {width:,}. "
            f"Correct the line, or say what else is wrong: --skip-rows {start - 1} if the table "
            f"starts on line {start:,}, --skip-footer N if its last N rows are not data, or --sep "
            f"if the separator is not {self.dialect}."
        )


def _count_whole_rows(block: bytes, separator: str) -> tuple[int, int, int]:
    """Where the last line outside quotes ends, and the lines and separators up to there.

    Polars would join rows across a stray quote, so all are 0 unless each quote opens or closes a
    field, or is doubled.
    """
    codes, may_adjoin = np.frombuffer(block, np.uint8), f'{separator}"\r\n'.encode()
    inside = lines = separators = 0
    for start in range(0, len(codes), _SCAN_BYTES):
        piece = codes[start : start + _SCAN_BYTES]
        lines += int(np.count_nonzero(piece == ord("\n")))
        separators += int(np.count_nonzero(piece == ord(separator)))
        if block.find(b'"', start, start + _SCAN_BYTES) < 0:
            continue
        quotes = np.flatnonzero(piece == ord('"'))
        # For a quote at the very start, index -1 gives a line end, as it should.
        before_opening = codes.take(quotes[inside::2] + (start - 1))
        after_closing = codes.take(quotes[1 - inside :: 2] + (start + 1))
        if (before_opening.tobytes() + after_closing.tobytes()).translate(None, may_adjoin):
            return 0, 0, 0
        inside ^= len(quotes) % 2
    end = len(block)
    while inside:
        line_start = block.rfind(b"\n", 0, block.rfind(b'"', 0, end)) + 1
        inside ^= block.count(b'"', line_start, end) % 2
        end = line_start
    return end, lines - block.count(b"\n", end), separators - block.count(separator.encode(), end)
