"""`read_table`: the command line's reader, for Python."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import DataWarning
from .._table.arrays import from_polars
from .._table.cells import Hints, Objects
from .._table.columns import TEXT_MARKERS
from .._table.inference import as_values
from .._table.kinds.categories import CategoryColumn
from .._table.kinds.dates import DateColumn
from .._table.kinds.numbers import NumberColumn, missing_numbers
from .options import ReadOptions
from .reading import FileCells, read_cells
from .series import as_text


def read_table(
    source: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na_values: Sequence[str | float] | str | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    skip_footer: int | None = None,
    sheet: str | int | None = None,
    day_first: bool | None = None,
) -> pl.DataFrame:
    """Read a file as the command line does, whatever its format, dialect and encoding.

    Text becomes numbers or dates only where that loses nothing. Codes such as 02139, numbers with
    a unit, time stamps with several offsets, and columns with stray words stay text, for an
    estimator and its overrides to decide.
    Every guess is raised as a DataWarning.

    Parameters
    ----------
    source : str or path-like
        A file, a folder, a glob, or "-" for standard input.
    sep : str, default=None
        One character, "tab" or "whitespace". Like the rest, None works it out from the file.
    decimal : {".", ","}, default=None
    encoding : str, default=None
    na_values : list of str or float, default=None
        More values that mean missing.
    header : bool, default=None
        Whether the first row holds the names.
    skip_rows : int, default=None
        The rows above the table, blank ones included.
    skip_footer : int, default=None
        The rows below the table that are not blank. 0 keeps footnotes and rows of totals.
    sheet : str or int, default=None
        A worksheet's name, or its position from 1.
    day_first : bool, default=None
        Whether 03/04/2024 is in April.

    Returns
    -------
    table : polars.DataFrame
    """
    markers: Any = na_values
    options = ReadOptions(
        sep, decimal, encoding, markers, header, skip_rows, skip_footer, sheet, day_first
    )
    cells = read_cells(source, options)
    for note in cells.notes:
        if note.warning:
            warnings.warn(note.text, DataWarning, stacklevel=2)
    return typed_frame(cells)


def typed_frame(cells: FileCells) -> pl.DataFrame:
    return pl.DataFrame({c.name: _typed(c, cells.raw.hints) for c in cells.frame})


def _typed(series: pl.Series, hints: Hints) -> pl.Series:
    if series.dtype.is_numeric():
        return _without(series, missing_numbers(hints.missing))
    if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return series
    reading = as_values(series.name, from_polars(series), hints)
    column = reading and reading.column
    if reading and isinstance(column, DateColumn) and not column.zone:  # or offsets would be lost
        values, is_plain = _moments(reading.values, column), column.day_first is None
    elif reading and isinstance(column, NumberColumn) and not column.unit:
        if CategoryColumn.of("", Objects(reading.texts), hints).verbatim:
            return _words(series, hints)
        values, is_plain = pl.Series(reading.values, nan_to_null=True), column.decimal != ","
    else:
        return _words(series, hints)
    if column.stray_hashes:  # the rest is written so that it reads one way
        text = _words(series, hints)
        return text if is_plain else as_text(values).fill_null(text)
    if reading.doubt:
        warnings.warn(reading.doubt.strip(), DataWarning, stacklevel=4)
    if isinstance(column, NumberColumn) and not column.decimal:
        whole = series.str.strip_chars().cast(pl.Int64, strict=False)
        whole = _without(whole, missing_numbers(hints.missing))
        return whole if whole.null_count() == values.null_count() else values
    return values


def _moments(seconds: Array, column: DateColumn) -> pl.Series:
    micros = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
    moments = micros.cast(pl.Datetime("us", "UTC" if column.zoned else None))
    return moments.dt.time() if column.time_of_day else moments


def _words(series: pl.Series, hints: Hints) -> pl.Series:
    """The column as trimmed text, with null where it is marked as missing."""
    markers = set(hints.missing)
    if hints.marks_missing_in_text:
        real = CategoryColumn.of(series.name, from_polars(series), hints).not_missing
        markers |= TEXT_MARKERS.difference(real) | {""}
    words = _without(series.cast(pl.String).str.strip_chars(), sorted(markers))
    return words if series.dtype == pl.String else words.cast(pl.Categorical)


def _without(series: pl.Series, markers: Sequence[str | float]) -> pl.Series:
    if not markers:
        return series
    values = series.cast(pl.Float64) if series.dtype.is_numeric() else series
    return series.set(values.is_in(markers).fill_null(False), None)
