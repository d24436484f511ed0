"""Read a worksheet, finding its table as in a text file."""

import datetime as dt
import io
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ..._errors import InputError, import_extra
from ..._messages import listing, quoted, suggestion
from ..footnotes import MAX_FOOTNOTE_ROWS, Footnotes
from ..layout import SAMPLE_ROWS, Row, find_layout
from ..non_data_rows import data_rows
from ..options import MAX_WORKBOOK_BYTES, ReadContext
from ..series import cell_text, series_of
from ..sources import OpenFile

_LAST_EPOCH_YEAR = 1904  # a workbook counts its days from 1900 or from 1904


def read_excel(file: OpenFile, context: ReadContext) -> Iterator[pl.DataFrame]:
    """Yield the table of one worksheet, which is read whole."""
    calamine = import_extra("python_calamine", "excel", f"Reading the workbook {file.name}")
    try:
        book = calamine.load_workbook(io.BytesIO(file.stream.read(MAX_WORKBOOK_BYTES)))
        sheet = _choose_sheet(book, context, file.name)
        rows = sheet.to_python()
    except calamine.CalamineError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is not a workbook that can be read ({reason}). "
            "Remove any password and save it again, as .xlsx or CSV."
        ) from error
    context.marks_missing_in_text = True
    first_rows = _as_text(rows[:SAMPLE_ROWS])
    layout = find_layout(first_rows, context, f"Sheet {quoted(sheet.name)} of {file.name}")
    rows = rows[layout.start :]
    last_rows = _as_text(rows[-MAX_FOOTNOTE_ROWS:])
    above = Footnotes(first_rows[layout.start :], layout, context).skip(last_rows)
    del rows[len(rows) - len(last_rows) + above :]
    body = [row for row in rows if row[: len(layout.header)] != layout.header or not layout.header]
    context.repeated_headers += len(rows) - len(body)
    names = layout.names + [f"Unnamed: {index}" for index in range(len(layout.names), sheet.width)]
    columns = [
        series_of(name, _cells([row[position] for row in body]), context.options.decimal)
        for position, name in enumerate(names)
    ]
    named = len(layout.names)
    columns[named:] = [column for column in columns[named:] if column.null_count() < len(body)]
    yield data_rows(pl.DataFrame(columns), (), context)


def _as_text(rows: Sequence[list[Any]]) -> list[Row]:
    return [[cell_text(cell) or "" for cell in row] for row in rows]


def _cells(column: list[Any]) -> list[Any]:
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


def _choose_sheet(book: Any, context: ReadContext, source: str) -> Any:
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
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheets = [sheet for sheet in sheets if sheet.width]
    if not sheets:
        raise InputError(f"{source} is empty.")
    largest = max(sheet.width * sheet.height for sheet in sheets)
    # The first that is not a mere cover or a page of notes.
    first = next(sheet for sheet in sheets if 10 * sheet.width * sheet.height >= largest)
    text = f"Format: Excel, sheet {quoted(first.name)}."
    if others := [sheet.name for sheet in sheets if sheet is not first]:
        text += f" {source} also has {listing(others)}; choose with --sheet."
    context.note("format", text, warning=bool(others))
    return first
