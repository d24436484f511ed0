"""Read a worksheet, finding its table as in a text file."""

import datetime as dt
import io
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ..._errors import InputError, import_extra
from ..._messages import listing, quoted, suggestion
from ..layout.first_rows import Row, count_filled
from ..layout.header import SAMPLE_ROWS, find_header
from ..layout.non_data_rows import MAX_FOOTNOTE_ROWS, Footnotes, data_rows
from ..options import MAX_WORKBOOK_BYTES, ReadContext
from ..series import cell_text, series_of
from ..sources import OpenFile

_LAST_EPOCH_YEAR = 1904  # a workbook counts its days from 1900 or from 1904
_COUNTED_ROWS = 100_000  # of each sheet, to choose among them
_TOO_FAR_APART = "limit exceeded"  # what calamine says of a sheet that spans too many cells
_MOST_BLANK_ROWS = 1000  # in a row; the rest only lead to some stray cell


def read_excel(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the table of one worksheet, which is read whole."""
    calamine = import_extra("python_calamine", "excel", f"Reading the workbook {file.name}")
    try:
        book = calamine.load_workbook(io.BytesIO(file.stream.read(MAX_WORKBOOK_BYTES)))
        name = _choose_sheet(book, calamine, context, file.name)
        rows = list(_rows(book, name))[context.options.skip_rows :]
    except calamine.CalamineError as error:
        reason = str(error).partition("\n")[0]
        advice = "Remove any password and save it again, as .xlsx or CSV."
        if _TOO_FAR_APART in reason:
            advice = "Delete the sheet's stray cells (Ctrl+End finds the last), or pass --sheet."
        raise InputError(
            f"{file.name} is not a workbook that can be read ({reason}). {advice}"
        ) from error
    context.marks_missing_in_text, footer = True, context.options.skip_footer
    filled = [index for index, row in enumerate(rows) if count_filled(row)]
    top = filled[0] if filled else 0
    rows = rows[top : filled[-footer:][0] if footer and filled else None]
    numbers = range(top + 1 + (context.options.skip_rows or 0), sys.maxsize)
    source = f"Sheet {quoted(name)} of {file.name}"
    header = find_header(_as_text(rows[:SAMPLE_ROWS]), numbers, context, source)
    rows = rows[header.start :]
    if footer is None:
        last_rows = _as_text(rows[-MAX_FOOTNOTE_ROWS:])
        del rows[len(rows) - len(last_rows) + Footnotes(header, context).skip(last_rows) :]
    body = [row for row in rows if row[: len(header.names)] not in header.rows]
    context.skipped["repeated header"] += len(rows) - len(body)
    cells = zip(*body, strict=True) if body else [()] * len(header.names)
    columns = [
        series_of(name or f"Unnamed: {at}", _cells(column), context.options.decimal)
        for at, (name, column) in enumerate(itertools.zip_longest(header.names, cells))
        if name or count_filled(column)
    ]
    yield data_rows(pl.DataFrame(columns), (), context)


def _rows(book: Any, name: str) -> Iterator[list[Any]]:
    """A sheet's rows from its first, with the columns from the first that is used."""
    sheet, blank = book.get_sheet_by_name(name, load_merged_cells=False), 0
    for row in sheet.iter_rows() if sheet.width else ():
        blank = 0 if count_filled(row) else blank + 1
        if blank <= _MOST_BLANK_ROWS:
            yield row


def _as_text(rows: Sequence[list[Any]]) -> list[Row]:
    return [[cell_text(cell) or "" for cell in row] for row in rows]


def _cells(column: Sequence[Any]) -> list[Any]:
    """A column's values, with None for an empty cell and int for a whole float."""
    if dt.time in set(map(type, column)):  # from 24:00 on, a time comes as a date near the epoch
        column = [_clock(cell) if isinstance(cell, dt.date) else cell for cell in column]
    cells = [None if type(cell) is str and not cell.strip() else cell for cell in column]
    return [int(c) if type(c) is float and c.is_integer() and abs(c) < 2**63 else c for c in cells]


def _clock(day: dt.date) -> dt.date | dt.time:
    if day.year > _LAST_EPOCH_YEAR:
        return day
    return day.time() if isinstance(day, dt.datetime) else dt.time()


def _choose_sheet(book: Any, calamine: Any, context: ReadContext, source: str) -> str:
    """The sheet that was asked for, or the first visible one that is not a mere cover."""
    names, others = book.sheet_names, []
    if context.options.sheet is not None:
        asked = str(context.options.sheet)
        chosen = asked if asked in names else {str(n): s for n, s in enumerate(names, 1)}.get(asked)
        if chosen is None:
            advice = suggestion(asked, names) or f"Its sheets, from 1, are {listing(names, 20)}."
            raise InputError(f"--sheet: {source} has no sheet {quoted(asked)}. {advice}")
    else:
        visible = calamine.SheetVisibleEnum.Visible
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible] or names
        sizes = {name: _size(book, name, calamine) if shown[1:] else 1 for name in shown}
        chosen = next(name for name, size in sizes.items() if 10 * size >= max(sizes.values()))
        others = [name for name, size in sizes.items() if size and name != chosen]
        if hidden := [name for name in names if name not in shown]:
            context.note("format", f"Skipped the hidden sheets: {listing(hidden)}.")
    choice = f" {source} also has {listing(others)}; choose with --sheet." if others else ""
    context.note("format", f"Format: Excel, sheet {quoted(chosen)}.{choice}", warning=bool(others))
    return chosen


def _size(book: Any, name: str, calamine: Any) -> int:
    """The filled cells in a sheet's first rows."""
    try:
        return sum(map(count_filled, itertools.islice(_rows(book, name), _COUNTED_ROWS)))
    except calamine.CalamineError as error:
        if _TOO_FAR_APART not in str(error):
            raise
        return 1
