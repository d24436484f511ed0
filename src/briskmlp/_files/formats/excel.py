"""Read a worksheet, finding its table as in a text file."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from ..._errors import InputError, import_extra
from ..._messages import listing, quoted, suggestion
from ..layout import SAMPLE_ROWS, find_layout
from ..non_data_rows import data_rows
from ..options import MAX_WORKBOOK_BYTES, Job
from ..series import as_text
from ..sources import OpenFile

_NUMBER_CELL = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?$"
_DAY_ZERO = r"^1899-12-3[01] "  # the date that a cell holding only a time is given


def read_excel(file: OpenFile, job: Job) -> Iterator[pl.DataFrame]:
    """Yield the table of one worksheet, which is read whole."""
    content = file.stream.read(MAX_WORKBOOK_BYTES)
    if content.startswith(b"PK"):
        _check_archive(content, file.name)
    fastexcel = import_extra("fastexcel", "excel", f"Reading the workbook {file.name}")
    try:
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, job, file.name)
        text, numbers = (_cells(book, sheet, dtype) for dtype in ("string", "float"))
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{file.name} is not a workbook that can be read ({reason}). "
            "Remove any password and save it again, as .xlsx or CSV."
        ) from error
    job.marks_missing_in_text = True
    rows = [[cell or "" for cell in row] for row in text.head(SAMPLE_ROWS).rows()]
    layout = find_layout(rows, job, f"Sheet {quoted(sheet)} of {file.name}")
    text, numbers = text.slice(layout.start), numbers.slice(layout.start)
    names = layout.names + [f"Unnamed: {index}" for index in range(len(layout.names), text.width)]
    columns = [
        _merged(words, values).alias(name)
        for name, words, values in zip(names, text, numbers, strict=True)
        if name in layout.names or words.null_count() < len(words)
    ]
    yield data_rows(pl.DataFrame(columns), (), job)


def _check_archive(content: bytes, source: str) -> None:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{source} is damaged or cut short ({error}). Save it again.") from error
    names = [member.filename for member in members]
    if not any(name.startswith("xl/") or name == "content.xml" for name in names):
        raise InputError(f"{source} is a zip archive of {listing(names, 3)}. Unzip it first.")
    if sum(member.file_size for member in members) > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{source} unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 10**9} GB for a "
            "workbook. Save the table as CSV."
        )


def _cells(book: Any, sheet: str, dtype: str) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, dtypes=dtype).to_polars()


def _choose_sheet(book: Any, job: Job, source: str) -> str:
    names, asked = book.sheet_names, job.options.sheet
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
        job.note("format", f"Format: Excel, sheet {quoted(chosen)}.")
        return chosen
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    sizes = {sheet.name: sheet.width * sheet.height for sheet in sheets if sheet.width}
    if not sizes:
        raise InputError(f"{source} is empty.")
    # The first that is not a mere cover or a page of notes.
    chosen = next(name for name, size in sizes.items() if 10 * size >= max(sizes.values()))
    text = f"Format: Excel, sheet {quoted(chosen)}."
    if others := [name for name in sizes if name != chosen]:
        text += f" {source} also has {listing(others)}; choose with --sheet."
    job.note("format", text, warning=bool(others))
    return chosen


def _merged(words: pl.Series, numbers: pl.Series) -> pl.Series:
    """One column from its two readings, as the text of a number is rounded to nine decimals."""
    is_number = words.str.contains(_NUMBER_CELL).fill_null(False) & numbers.is_not_null()
    if 0 < is_number.sum() == len(words) - words.null_count():
        return numbers.cast(pl.Int64) if (numbers % 1 == 0).all() else numbers
    return as_text(numbers).zip_with(is_number, words.str.replace(_DAY_ZERO, ""))
