"""Polars series and frames of cells: made, stacked, written as text and sampled without loss."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from .._errors import InputError
from .._table.arrays import from_polars
from .._table.cells import text_of

#: A number that means a thousand times more where the point groups digits.
MAY_BE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")

# The cells' types, a type that holds them all, and the least whole number that it would not.
_COMMON_TYPES: list[tuple[set[type], Any, int]] = [
    ({bool}, pl.Boolean, 0),
    ({int}, pl.Int64, 2**63),
    ({int, float}, pl.Float64, 2**53),
    ({dt.date, dt.datetime}, pl.Datetime("us"), 0),
    ({dt.time}, pl.Time, 0),
    ({dt.timedelta}, pl.Duration("us"), 0),
]
_MOST_SHAPES = 60


def series_of(name: str, cells: list[Any], decimal: str | None = None) -> pl.Series:
    """The cells in their common type if that loses nothing, or else as text."""
    types = set(map(type, cells)) - {type(None)}
    for accepted, dtype, limit in _COMMON_TYPES if types else ():
        if types <= accepted and all(abs(cell) < limit for cell in cells if type(cell) is int):
            return pl.Series(name, cells, dtype, strict=False)
    texts = (cell_text(cell, decimal) for cell in cells)
    valid = [text and text.encode(errors="backslashreplace").decode() for text in texts]
    return pl.Series(name, valid, pl.String)


def cell_text(cell: Any, decimal: str | None = ".") -> str | None:
    """A cell as text. A number keeps its value whichever `decimal` mark the text has."""
    if isinstance(cell, dt.timedelta):
        cell = cell.total_seconds()
    if not isinstance(cell, float) or cell != cell:
        return text_of(cell)
    text = repr(cell).removesuffix(".0")
    if decimal:
        return text.replace(".", decimal)
    return text + "0" if MAY_BE_THOUSANDS.fullmatch(text) else text


def as_text(series: pl.Series) -> pl.Series:
    """Any series as strings, with NaN as null, so that equal values are written alike."""
    if series.dtype in (pl.String, pl.Categorical, pl.Enum) or series.dtype.is_integer():
        return series.cast(pl.String)
    cells = from_polars(series).objects()
    texts = pl.Series(series.name, list(map(text_of, cells.values)), pl.String)
    return texts if cells.codes is None else texts.gather(cells.codes)


def detached(frame: pl.DataFrame) -> pl.DataFrame:
    """A copy of selected rows. Polars would keep all the text that they were selected from."""
    if not frame.width:
        return frame
    return pl.read_ipc_stream(frame.write_ipc_stream(None).getvalue())


def stacked(frames: Sequence[pl.DataFrame], source: str = "the data") -> pl.DataFrame:
    """All the frames as one. A column that is text anywhere is text throughout."""
    frames = [frame for frame in frames if frame.height] or frames[:1]
    if all(frame.schema == frames[0].schema for frame in frames):
        return pl.concat(frames, rechunk=False)
    filled = {c.name for frame in frames for c in frame if c.null_count() < frame.height}
    frames = [  # where a column is empty, its type is an accident
        frame.with_columns(
            pl.lit(None).alias(column.name)
            for column in frame
            if column.name in filled and column.null_count() == frame.height
        )
        for frame in frames
    ]
    worded = {column.name for frame in frames for column in frame if column.dtype == pl.String}
    frames = [
        frame.with_columns(_as_cells(column) for column in frame if column.name in worded)
        for frame in frames
    ]
    try:
        return pl.concat(frames, how="diagonal_relaxed", rechunk=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The parts of {source} disagree on a column's type: {reason}.") from error


def _as_cells(column: pl.Series) -> pl.Series:
    return column.cast(pl.String) if column.dtype.is_numeric() else as_text(column)


def extremes(frame: pl.DataFrame) -> pl.DataFrame:
    """Rows with each column's least and greatest value, a gap, a fraction and text of each shape.

    The rows are made up: each column repeats its own values until it is as long as the longest.
    """
    if not (frame.height and frame.width):
        return frame.clear()
    columns = [_extreme_values(column) for column in frame]
    rows = np.arange(max(map(len, columns)))
    return detached(pl.DataFrame([column.gather(rows % len(column)) for column in columns]))


def _extreme_values(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Null, pl.Object, pl.Binary):
        return column.head(1)
    if column.dtype.is_float():
        column = column.fill_nan(None)
    keys = column if column.dtype == pl.String else column.to_physical()
    places = [keys.arg_min(), keys.arg_max()]
    if column.null_count():
        places.append(column.is_null().arg_max())
    if column.dtype == pl.String or column.dtype.is_float():
        numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
        places += [numbers.arg_min(), numbers.arg_max(), (numbers % 1).arg_max()]
    found = column.gather([place for place in places if place is not None])
    if column.dtype != pl.String:
        return found
    words = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()
    words = words.unique(maintain_order=True)
    shapes = words.str.head(40).str.replace_all("[0-9]+", "0")
    return pl.concat([found, words.filter(shapes.is_first_distinct()).head(_MOST_SHAPES)])


@dataclass(frozen=True)
class RowSample:
    """Rows drawn evenly from a table, with its extremes. The samples of parts can be merged."""

    drawn: pl.DataFrame
    extremes: pl.DataFrame
    rows: int  # of the whole

    @classmethod
    def of(cls, frame: pl.DataFrame, rate: float, rng: np.random.Generator) -> "RowSample":
        drawn = detached(frame.filter(rng.random(frame.height) < rate)) if rate < 1 else frame
        return cls(drawn, extremes(frame), frame.height)

    @classmethod
    def merged(cls, samples: Sequence["RowSample"]) -> "RowSample":
        return cls(
            stacked([sample.drawn for sample in samples]),
            extremes(stacked([sample.extremes for sample in samples])),
            sum(sample.rows for sample in samples),
        )

    @property
    def frame(self) -> pl.DataFrame:
        """Rows that have the whole table's types, ranges and gaps, and about its quantiles."""
        if self.drawn.height == self.rows:
            return self.drawn
        return stacked([self.extremes, self.drawn])
