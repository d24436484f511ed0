"""Rows with their targets, and what else a split or a score needs to know about them."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils import _safe_indexing

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, quoted
from .._table.levels import as_text
from .._table.recognition import recognise


@dataclass(frozen=True)
class Dataset:
    frame: pl.DataFrame  # every column but the target
    y: Array  # (rows,): labels, or float64
    weights: Array | None = None  # all above 0
    groups: Array | None = None  # text
    times: Array | None = None  # anything that sorts
    given: Any = None  # X as the caller holds it, for an estimator that does not read frames

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> "Dataset":
        weights, groups, times = (
            None if values is None else values[rows]
            for values in (self.weights, self.groups, self.times)
        )
        given = None if self.given is None else _safe_indexing(self.given, rows)
        return Dataset(self.frame[rows], self.y[rows], weights, groups, times, given)

    def without_weightless_rows(self) -> "Dataset":
        if self.weights is None or self.weights.all():
            return self
        return self.take(np.flatnonzero(self.weights))


def numbered(values: Array) -> Array:
    """0, 1, 2... for the distinct values, by first appearance, so that spelling changes nothing."""
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()], np.intp)


def group_values(series: pl.Series) -> Array:
    """Rows with no group make one group, as they may well belong together."""
    return as_text(series.alias("group")).fill_null("").to_numpy()


def time_values(series: pl.Series, option: str) -> Array:
    if not (series.dtype.is_numeric() or series.dtype.is_temporal()):
        series = _read_times(as_text(series), option)
    if series.dtype.is_float():
        series = series.fill_nan(None)
    if series.null_count():
        raise InputError(
            f"{option}: {quoted(series.name)} is missing in {counted(series.null_count(), 'row')}, "
            "which could be past or future. Fill in or remove those rows."
        )
    if series.dtype in (pl.Date, pl.Datetime):
        return series.dt.epoch("us").to_numpy()
    return (series.to_physical() if series.dtype.is_temporal() else series).to_numpy()


def _read_times(text: pl.Series, option: str) -> pl.Series:
    if reading := recognise(text):
        return reading.values
    periods = text.drop_nulls().unique().to_list()
    shapes = {re.sub("[0-9]", "0", period) for period in periods}
    if len(shapes) > 1 or not all(shape.startswith("0000") for shape in shapes):
        raise InputError(
            f"{option}: {quoted(text.name)} must hold dates, numbers or periods such as 2024-Q1, "
            f"but it holds values such as {quoted(min(periods))}."
        )
    return text  # the year first and one layout throughout, so that they sort as text
