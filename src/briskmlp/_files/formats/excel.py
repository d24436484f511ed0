"""Read a worksheet, finding its table as in a text file."""

import datetime as dt
import io
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ..._errors import InputError, import_extra
from ..._messages import counted, listing, quoted, suggestion
from ..first_rows import Row
from ..footnotes import MAX_FOOTNOTE_ROWS, Footnotes
from ..layout import SAMPLE_ROWS, find_layout
from ..non_data_rows import data_rows
from ..options import MAX_WORKBOOK_BYTES, ReadContext
from ..series import cell_text, series_of
from ..sources import OpenFile

_LAST_EPOCH_YEAR = 1904  # a workbook counts its days from 1900 or from 1904
_COUNTED_CELLS = 5_000_000  # of each sheet, to choose among them
_MOST_BLANK_ROWS = 1000  # in a row; the rest only lead to some stray cell


def read_excel(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the table of one worksheet, which is read whole."""
    calamine = import_extra("python_calamine", "excel", f"Reading the workbook {file.name}")
    try:
        book = calamine.load_workbook(io.BytesIO(file.stream.read(MAX_WORKBOOK_BYTES)))
        sheet = _choose_sheet(calamine, book, context, file.name)
        rows = list(_rows(sheet))
    except calamine.CalamineError as error:
        reason = str(error).partition("\n")[0]
        if _is_too_sparse(error):
            raise InputError(
                f"The sheet in {file.name} has cells too far apart to be read. Delete the stray "
                "ones (Ctrl+End finds the last), or choose another with --sheet."
            ) from error
        raise InputError(
            f"{file.name} is not a workbook that can be read ({reason}). "
            "Remove any password and save it again, as .xlsx or CSV."
        ) from error
    context.marks_missing_in_text = True
    skipped, footer = context.options.skip_rows or 0, context.options.skip_footer
    rows = rows[skipped:]
    filled = [index for index, row in enumerate(rows) if row.count("") < len(row)] if footer else []
    rows = rows[: filled[-footer] if len(filled) >= footer else 0] if footer else rows
    top = next((index for index, row in enumerate(rows) if row.count("") < len(row)), 0)
    first_rows = _as_text((rows := rows[top:])[:SAMPLE_ROWS])
    numbers = range(skipped + top + 1, skipped + top + 1 + len(first_rows))
    layout = find_layout(first_rows, numbers, context, f"Sheet {quoted(sheet.name)} of {file.name}")
    rows = rows[layout.start :]
    if footer is None:
        last_rows = _as_text(rows[-MAX_FOOTNOTE_ROWS:])
        above = Footnotes(first_rows[layout.start :], layout, context).skip(last_rows)
        del rows[len(rows) - len(last_rows) + above :]
    body = [row for row in rows if row[: len(layout.names)] not in layout.header]
    context.repeated_headers += len(rows) - len(body)
    cells = zip(*body, strict=True) if body else [()] * len(layout.names)
    columns = [
        series_of(name or f"Unnamed: {at}", _cells(column), context.options.decimal)
        for at, (name, column) in enumerate(itertools.zip_longest(layout.names, cells))
        if name or column.count("") < len(column)
    ]
    yield data_rows(pl.DataFrame(columns), (), context)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """The rows from the sheet's first, and the columns from the first that is used."""
    blank = 0
    for row in sheet.iter_rows() if sheet.width else ():
        blank = blank + 1 if row.count("") == len(row) else 0
        if blank <= _MOST_BLANK_ROWS:
            yield row


def _is_too_sparse(error: Exception) -> bool:
    return "limit exceeded" in str(error)


def _as_text(rows: Sequence[list[Any]]) -> list[Row]:
    return [[cell_text(cell) or "" for cell in row] for row in rows]


def _cells(column: Sequence[Any]) -> list[Any]:
    """With None for an empty cell, and int for whole numbers, which a sheet holds as floats."""
    if dt.time in set(map(type, column)):  # from 24:00 on, a time comes as a date near the epoch
        column = [_clock(cell) if isinstance(cell, dt.date) else cell for cell in column]
    return [
        int(cell)
        if type(cell) is float and cell.is_integer() and abs(cell) < 2**63
        else None
        if type(cell) is str and not cell.strip()
        else cell
        for cell in column
    ]


def _clock(day: dt.date) -> dt.date | dt.time:
    if day.year > _LAST_EPOCH_YEAR:
        return day
    return day.time() if isinstance(day, dt.datetime) else dt.time()


def _choose_sheet(calamine: Any, book: Any, context: ReadContext, source: str) -> Any:
    names, asked = book.sheet_names, context.options.sheet
    if asked is not None:
        by_position = {str(position): name for position, name in enumerate(names, 1)}
        chosen = str(asked) if str(asked) in names else by_position.get(str(asked))
        if chosen is None:
            raise InputError(
                f"--sheet: {source} has no sheet {quoted(str(asked))}. "
                + (
                    suggestion(str(asked), names)
                    or f"Its sheets, from 1, are {listing(names, 20)}."
                )
            )
        context.note("format", f"Format: Excel, sheet {quoted(chosen)}.")
        return book.get_sheet_by_name(chosen, load_merged_cells=False)
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    names = shown or names
    sizes = (
        {name: _count_filled(book, name, calamine) for name in names}
        if names[1:]
        else dict.fromkeys(names, 1)
    )
    if not any(sizes.values()):
        raise InputError(f"{source} is empty.")
    # The first that is not a mere cover or a page of notes.
    first = next(name for name, size in sizes.items() if 10 * size >= max(sizes.values()))
    text = f"Format: Excel, sheet {quoted(first)}."
    if others := [name for name, size in sizes.items() if size and name != first]:
        text += f" {source} also has {listing(others)}; choose with --sheet."
    context.note("format", text, warning=bool(others))
    if hidden := [name for name in book.sheet_names if name not in names]:
        context.note(
            "format", f"Skipped {counted(len(hidden), 'hidden sheet')}: {listing(hidden)}."
        )
    return book.get_sheet_by_name(first, load_merged_cells=False)


def _count_filled(book: Any, name: str, calamine: Any) -> int:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except calamine.CalamineError as error:
        if _is_too_sparse(error):
            return 1
        raise
    rows = itertools.islice(sheet.iter_rows(), _COUNTED_CELLS // sheet.width) if sheet.width else ()
    return sum(len(row) - row.count("") for row in rows)
