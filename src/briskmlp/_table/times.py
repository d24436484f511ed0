"""The time of each row, as a number that sorts: from dates, numbers, or periods like 2024-Q1."""

import re

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, quoted
from . import disclosure
from .cells import Objects, RawTable, text_of
from .columns import Column
from .inference import as_values
from .kinds.categories import CategoryColumn
from .schema import read_strictly
from .table import warn_of


def time_column(raw: RawTable, name: str, option: str) -> Column:
    """Infer how to read a column of times. `option` is the parameter or flag that named it."""
    reading = as_values(name, raw[name], raw.hints)
    if reading and reading.column.kind in ("numeric", "datetime"):
        warn_of([reading.doubt.strip()] if reading.doubt else [])
        return reading.column
    periods = set(map(text_of, raw[name].objects().values)) - {None}
    shapes = {re.sub("[0-9]", "0", str(period)) for period in periods}
    if len(shapes) > 1 or not all(shape.startswith("0000") for shape in shapes):
        raise InputError(
            f"{option}: {quoted(name)} must hold dates, numbers or periods such as 2024-Q1, "
            f"but it holds values such as {quoted(min(map(str, periods)))}."
        )
    return CategoryColumn(name)  # the year first and one layout, so that their digits sort


def times_of(raw: RawTable, column: Column, option: str) -> Array:
    """Each row's time as float64. Dates are seconds since 1970."""
    times = read_strictly(raw, column).values
    if isinstance(times, Objects):
        digits = (re.sub("[^0-9]", "", period or "") for period in times.values)
        times = times.per_row(np.array([float(each or "nan") for each in digits]))
    if count := int(np.isnan(times).sum()):
        raise InputError(
            f"{option}: {quoted(column.name)} is missing in {counted(count, 'row')}, "
            "which could be past or future. Fill in or remove those rows."
        )
    return times.astype(np.float64)


def span_of(times: Array | None, column: Column | None) -> tuple[str, ...] | None:
    """The first and the last time as text: their days, or round numbers. Periods have none."""
    if times is None or column is None or column.kind == "categorical":
        return None
    if column.kind == "datetime":
        ends = np.array([times.min(), times.max()]) // 86_400
        return tuple(np.datetime_as_string(ends.astype("datetime64[D]")).tolist())
    return tuple(f"{end:.12g}" for end in disclosure.outer_range(np.sort(times)))


def joined_spans(*spans: tuple[str, ...] | None) -> tuple[str, ...] | None:
    """The span that covers all that `span_of` gave for one column."""
    if not (ends := [end for span in spans for end in span or ()]):
        return None
    ends.sort(key=str if ends[0].count("-") > 1 else float)
    return ends[0], ends[-1]
