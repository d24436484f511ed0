"""The time of each row, as a number that sorts: from dates, numbers, or periods like 2024-Q1."""

import re
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, quoted
from . import disclosure
from .cells import Objects, RawTable, text_of
from .columns import Column
from .features import DAY
from .inference import as_values
from .kinds.categories import CategoryColumn
from .kinds.dates import DateColumn
from .schema import Schema, read_strictly
from .table import warn_of

GIVEN_TIMES = "time="  # the name of times that are given as values, and are no column of X

_DAY = re.compile(r"-?[0-9]+-[0-9]+-[0-9]+")
_OFFSET_STEP, _MOST_OFFSET = 15 * 60, 14 * 3600  # seconds, of any zone's clock from UTC


def time_column_in(schema: Schema, raw: RawTable, name: str, option: str) -> Column:
    """Find how to read a column of times: as the feature that it is, if it is one."""
    own = (c for c in schema.used if c.name == name and c.kind in ("numeric", "datetime"))
    return next(own, None) or time_column(raw, name, option)


def time_column(raw: RawTable, name: str, option: str) -> Column:
    """Infer how to read a column of times. `option` is the parameter or flag that named it."""
    cells = raw[name]
    if isinstance(cells, Objects) and cells.declared:  # categories may be dates or numbers too
        cells = Objects(cells.values, cells.codes)
    reading = as_values(name, cells, raw.hints)
    if reading and reading.column.kind in ("numeric", "datetime"):
        warn_of([reading.doubt.strip()] if reading.doubt else [])
        return reading.column
    periods = set(map(text_of, cells.objects().values)) - {None}
    shapes = {re.sub("[0-9]", "0", str(period)) for period in periods}
    if len(shapes) > 1 or not all(shape.startswith("0000") for shape in shapes):
        raise InputError(
            f"{_subject(name, option)} must hold dates, numbers or periods such as 2024-Q1, "
            f"but it holds values such as {quoted(min(map(str, periods)))}."
        )
    return CategoryColumn(name)  # the year first and one layout, so that their digits sort


def times_of(raw: RawTable, column: Column, option: str) -> Array:
    """Each row's time as float64. Dates are seconds since 1970, in UTC if they have a zone."""
    if isinstance(column, DateColumn) and column.zoned and not column.time_of_day:
        column = replace(column, zone="")  # local clocks do not keep the order of events
    times = read_strictly(raw, column).values
    if isinstance(times, Objects):
        digits = (re.sub("[^0-9]", "", period or "") for period in times.values)
        times = times.per_row(np.array([float(each or "nan") for each in digits]))
    if count := int(np.isnan(times).sum()):
        raise InputError(
            f"{_subject(column.name, option)} is missing in {counted(count, 'row')}, "
            "which could be past or future. Fill in or remove those rows."
        )
    return times.astype(np.float64)


def are_local_times(values: Array, times: Array | None) -> bool:
    """Whether a feature's values are these times, each on some zone's clock."""
    if times is None or values.shape != times.shape:
        return False
    offsets = _OFFSET_STEP * np.round((values - times) / _OFFSET_STEP)
    return np.array_equal(values, times + offsets.clip(-_MOST_OFFSET, _MOST_OFFSET))


def _subject(name: str, option: str) -> str:
    return option if name == GIVEN_TIMES else f"{option}: {quoted(name)}"


def span_of(
    times: Array | None, column: Column | None, earlier: tuple[str, ...] | None = None
) -> tuple[str, ...] | None:
    """The first and the last time as text: their days, or round numbers. Periods have none.

    It also covers an `earlier` span of the same kind.
    """
    if times is None or column is None or column.kind == "categorical":
        return earlier
    if earlier and bool(_DAY.fullmatch(earlier[0])) != (column.kind == "datetime"):
        return earlier
    if column.kind == "datetime":
        days = (np.array([times.min(), times.max()]) // DAY).astype("datetime64[D]")
        days = np.sort(np.append(days, np.array(earlier or (), days.dtype)))
        return tuple(np.datetime_as_string(days[[0, -1]]).tolist())
    if earlier:
        ends = disclosure.widened_range(float(earlier[0]), float(earlier[1]), times)
    else:
        ends = disclosure.outer_range(np.sort(times))
    return tuple(f"{end:.12g}" for end in ends)
