"""Give a frame the types that its columns had in training."""

import math
import re
import warnings
from collections.abc import Sequence

import numpy as np
import polars as pl

from .._errors import DataWarning, InputError
from .._messages import counted, listing, quoted, suggestion
from .columns import Column
from .levels import TRUTH, as_levels, as_text
from .spelling import Reading, read_dates, read_numbers

_MICROSECONDS = pl.Datetime("us")
_NUMERIC_MARKER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]{1,2})?(e[+-]?[0-9]+)?|inf)", re.I)
_DAY = 86_400_000_000


def typed_frame(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Return the columns that are not ignored, matched by name, in the order of `columns`.

    Numeric ones are Float64 (Float32 stays) and finite, categorical ones are strings in their
    canonical spelling, and datetime ones are naive Datetime("us"), in UTC if they had a zone.
    Missing values are null. A value that cannot be read as its column's kind is an error.
    """
    used = [column for column in columns if column.kind != "ignored"]
    require_columns(frame.columns, used)
    if not used:
        return pl.DataFrame(height=frame.height)
    # From a list, Polars would rename a column whose name is empty.
    return pl.DataFrame({c.name: typed_series(frame.get_column(c.name), c) for c in used})


def require_columns(
    names: Sequence[str], columns: Sequence[Column], source: str = "The data"
) -> None:
    """Raise unless `names` has every column that is not ignored."""
    present = set(names)
    absent = [c.name for c in columns if c.kind != "ignored" and c.name not in present]
    if absent:
        spare = present.difference(column.name for column in columns)
        raise InputError(
            f"{source} lacks {counted(len(absent), 'column')} that the model was trained on: "
            f"{listing(absent, 10)}. "
            + (suggestion(absent[0], sorted(spare)) or "Add what is missing, even if it is empty.")
        )


def typed_series(series: pl.Series, column: Column) -> pl.Series:
    """Convert one series as `typed_frame` does."""
    if column.kind == "categorical":
        return as_levels(series, column)
    if series.null_count() == len(series):
        dtype = pl.Float64 if column.kind == "numeric" else _MICROSECONDS
        return pl.Series(series.name, [None] * len(series), dtype)
    return _numbers(series, column) if column.kind == "numeric" else _moments(series, column)


def without_markers(values: pl.Series, markers: Sequence[str]) -> pl.Series:
    """Numbers with null in place of NaN and of those `markers` that are numbers, such as -200."""
    if values.dtype.is_float() and math.isnan(values.sum()):
        values = pl.Series(values.name, values.to_numpy(), nan_to_null=True)
    for marker in filter(_NUMERIC_MARKER.fullmatch, markers):
        floats = values if values.dtype.is_float() else values.cast(pl.Float64)
        marked = floats == float(marker.replace(",", "."))
        if marked.any():
            values = values.set(marked.fill_null(False), None)
    return values


def unreadable_error(
    text: pl.Series, reading: Reading, source: str = "", first_row: int = 1
) -> InputError:
    """The error for values that are not of their column's kind. A file's rows count from 1."""
    column, row = reading.column, int(reading.unreadable[0])
    wanted = "numbers" if column.kind == "numeric" else "times" if column.time_of_day else "dates"
    if column.day_first is not None:
        wanted += f" with the {'day' if column.day_first else 'month'} first"
    place = f"data row {row + first_row:,}" if source else f"row {row:,} (counting from 0)"
    return InputError(
        f"Column {quoted(column.name)}{source and ' of ' + source} should hold {wanted}, but has "
        f"{counted(len(reading.unreadable), 'other value')}, first {quoted(text[row])} in "
        f"{place}. Correct such values, or mark them as missing (in a file, with --na-values)."
    )


def _numbers(series: pl.Series, column: Column) -> pl.Series:
    dtype = series.dtype
    if dtype in (pl.Float64, pl.Float32):
        values = series
    elif dtype.is_numeric() or dtype == pl.Boolean:
        values = series.cast(pl.Float64)
    elif dtype == pl.Duration:
        values = series.dt.total_microseconds() / 1e6
    else:
        text = as_text(series)
        reading = read_numbers(text, column)
        if len(reading.unreadable) and _is_boolean(text):
            values = text.str.to_lowercase().replace_strict(TRUTH, return_dtype=pl.Float64)
        else:
            values = _accepted(text, reading, column)
    values = without_markers(values, column.missing)
    if not math.isfinite(values.sum()) and (count := int(np.isinf(values.to_numpy()).sum())):
        raise InputError(
            f"Column {quoted(column.name)} has {counted(count, 'infinite value')}. Replace "
            "infinity with a number or a missing value (in a file, with --na-values=inf,-inf)."
        )
    return values


def _is_boolean(text: pl.Series) -> bool:
    return bool(text.drop_nulls().str.to_lowercase().is_in(list(TRUTH)).all())


def _moments(series: pl.Series, column: Column) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pl.Datetime):  # the stored integers are UTC, whatever the zone
        moments = series.to_physical().cast(pl.Datetime(dtype.time_unit)).cast(_MICROSECONDS)
        return (moments.to_physical() % _DAY).cast(_MICROSECONDS) if column.time_of_day else moments
    if dtype == pl.Date and not column.time_of_day:
        return series.cast(_MICROSECONDS)
    if dtype == pl.Time and column.time_of_day:
        return (series.to_physical() // 1000).cast(_MICROSECONDS)
    text = as_text(series)
    return _accepted(text, read_dates(text, column), column)


def _accepted(text: pl.Series, reading: Reading, trained: Column) -> pl.Series:
    if len(reading.unreadable):
        raise unreadable_error(text, reading)
    doubt = reading.doubt
    if reading.ambiguous and contradicts(reading.column, trained):
        doubt = (
            f"Column {quoted(trained.name)} is written with another decimal mark or date order "
            "than in training, and was read as its own values show."
        )
    if doubt:
        warnings.warn(doubt, DataWarning, stacklevel=2)
    return reading.values


def contradicts(one: Column, other: Column) -> bool:
    """Whether two readings of a column disagree on the decimal mark or the date order."""
    marks, orders = {one.decimal, other.decimal}, {one.day_first, other.day_first}
    return marks == {".", ","} or orders == {True, False}
