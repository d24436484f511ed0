"""Counting a column's missing values as a model sees them."""

import polars as pl

from .._table.columns import Column
from .._table.conversion import typed_series


def missing_count(frame: pl.DataFrame, column: Column) -> int | None:
    """None if the frame lacks the column."""
    if column.name not in frame:
        return None
    series = frame[column.name]
    if series.dtype.is_float():
        return series.fill_nan(None).null_count()
    return (series if column.kind == "ignored" else typed_series(series, column)).null_count()
