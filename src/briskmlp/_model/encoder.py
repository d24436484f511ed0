"""The fitted encoding of a table, as plain data that training, prediction and export all read."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Array
from .._messages import counted, listing, quoted
from .._table.columns import Column

_DAY = 86_400.0
# A moment, in seconds since 1970, also gives floor(((seconds + shift) mod period) / grain).
CYCLES = {  # part: (shift, period, grain)
    "time_of_day": (0.0, _DAY, 1.0),
    "weekday": (3 * _DAY, 7 * _DAY, _DAY),  # 1970 began on a Thursday
    "day_of_year": (0.0, 365.2425 * _DAY, _DAY),
}
SOFT_LIMIT = 3.0  # scaled values approach this size and never reach it
HARD_LIMIT = 1e15  # keeps u² finite
_FAR = 3.0  # times the training range, beyond either end of it


@dataclass(frozen=True)
class Number:
    """One numeric feature. With u = (value - centre) / scale, and 0 where it is missing,

    its scaled value is u / √(1 + (u / 3)²), and its position is i at u = knots[i], linear between
    knots and constant beyond them. With no knots the position is 0.
    """

    column: str
    part: str  # "value", or for a date a key of CYCLES
    centre: float
    scale: float
    knots: tuple[float, ...]
    low: float  # the range seen in training
    high: float

    @property
    def bins(self) -> int:
        return max(0, len(self.knots) - 1)

    def standardise(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            u = (values - self.centre) / self.scale
        u[np.isnan(u)] = 0.0
        return u.clip(-HARD_LIMIT, HARD_LIMIT, out=u)


@dataclass(frozen=True)
class Category:
    """One categorical feature: a column's levels, or whether a number is missing.

    Levels run from the rarest to the commonest, with None for missing. The first `pooled` of
    them share code 0 and the rest count on from there. An unseen level joins the pool, or gets
    the code -1 if there is none. For part "missing" the levels are (None, "present").
    """

    column: str
    part: str  # "value" or "missing"
    levels: tuple[str | None, ...]
    pooled: int = 0

    @property
    def n_codes(self) -> int:
        return len(self.levels) - max(0, self.pooled - 1)

    @property
    def unseen_code(self) -> int:
        return 0 if self.pooled else -1

    @functools.cached_property
    def code_of(self) -> dict[str | None, int]:
        skipped = max(0, self.pooled - 1)
        return {level: max(0, index - skipped) for index, level in enumerate(self.levels)}

    def codes(self, series: pl.Series) -> Array:
        if self.part == "missing":
            return series.is_not_null().to_numpy()
        code_of, unseen = self.code_of, self.unseen_code
        if len(series) <= max(200, len(code_of)):  # sooner than building a table of the levels
            return np.array([code_of.get(level, unseen) for level in series.to_list()], np.int32)
        named = {level: code for level, code in code_of.items() if level is not None}
        codes = series.replace_strict(named, default=unseen, return_dtype=pl.Int32).to_numpy()
        return np.where(series.is_null().to_numpy(), code_of.get(None, unseen), codes)


def number_values(series: pl.Series, part: str) -> Array:
    """float64, with NaN where missing."""
    if series.dtype == pl.Datetime:
        values = series.to_physical().to_numpy() / 1e6
    else:
        values = series.to_numpy().astype(np.float64)
    if part == "value":
        return values
    shift, period, grain = CYCLES[part]
    return np.floor((values + shift) % period / grain)


@dataclass(frozen=True)
class Surprise:
    """Values at prediction that are unlike any in training. Those of batches can be added up."""

    column: str
    kind: str  # "unseen" levels or "far" numbers
    rows: int
    detail: str

    def __str__(self) -> str:
        what = "a level not seen in" if self.kind == "unseen" else "a value far outside those of"
        return (
            f"Column {quoted(self.column)} has {what} training in "
            f"{counted(self.rows, 'row')} ({self.detail})."
        )


@dataclass(frozen=True)
class Encoder:
    """Its methods take a frame from `conversion.typed_frame(frame, self.columns)`."""

    columns: tuple[Column, ...]
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]

    def encode(self, typed: pl.DataFrame) -> Array:
        """float32 (rows, 2 · numbers + categories): scaled values, positions, then codes."""
        count = len(self.numbers)
        out = np.zeros((typed.height, 2 * count + len(self.categories)), np.float32)
        for start, piece in _pieces(typed):
            # Filled feature by feature, and turned while it is still in the cache.
            block = np.zeros((out.shape[1], piece.height), np.float32)
            for index, number in enumerate(self.numbers):
                u = number.standardise(number_values(piece[number.column], number.part))
                block[index] = u / np.sqrt(1 + (u / SOFT_LIMIT) ** 2)
                if number.knots:
                    block[count + index] = np.interp(u, number.knots, range(len(number.knots)))
            for index, category in enumerate(self.categories):
                block[2 * count + index] = category.codes(piece[category.column])
            out[start : start + piece.height] = block.T
        return out

    def surprises(self, typed: pl.DataFrame) -> list[Surprise]:
        found = [_far_values(number, typed[number.column]) for number in self.numbers]
        found += [_unseen_levels(category, typed[category.column]) for category in self.categories]
        return [surprise for surprise in found if surprise]


def _pieces(frame: pl.DataFrame, rows: int = 32_768) -> Sequence[tuple[int, pl.DataFrame]]:
    return [(start, frame.slice(start, rows)) for start in range(0, frame.height, rows)]


def _far_values(number: Number, series: pl.Series) -> Surprise | None:
    if number.part != "value":
        return None
    values, margin = number_values(series, "value"), _FAR * (number.high - number.low)
    far = values[(values < number.low - margin) | (values > number.high + margin)]
    if not len(far):
        return None
    shown = [far[0], number.low, number.high]
    if series.dtype == pl.Datetime:
        texts = [str(np.datetime64(int(seconds), "s")) for seconds in shown]
    else:
        texts = [f"{value:.6g}" for value in shown]
    detail = "such as {}, against {} to {}".format(*texts)
    return Surprise(number.column, "far", len(far), detail)


def _unseen_levels(category: Category, series: pl.Series) -> Surprise | None:
    if category.part != "value":
        return None
    distinct = (series if len(series) < 200 else series.unique(maintain_order=True)).to_list()
    new = [v for v in dict.fromkeys(distinct) if v is not None and v not in category.code_of]
    if not new:
        return None
    return Surprise(category.column, "unseen", int(series.is_in(new).sum()), listing(new, 3))
