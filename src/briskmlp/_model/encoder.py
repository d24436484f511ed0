"""The fitted encoding of a table, as plain data that training, prediction and export all read."""

import functools
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._messages import listing
from .._table.cells import Objects
from .._table.kinds.dates import DAY
from .._table.table import Surprise, Table
from .derived.base import Derivation
from .derived.statistics import with_boolean_words

# A moment, in seconds since 1970, also gives floor(((seconds + shift) mod period) / grain).
CYCLES = {  # part: (shift, period, grain)
    "time_of_day": (0.0, 1.0 * DAY, 1.0),
    "weekday": (3.0 * DAY, 7.0 * DAY, 1.0 * DAY),  # 1970 began on a Thursday
    "day_of_year": (0.0, 365.2425 * DAY, 1.0 * DAY),
}
SOFT_LIMIT = 3.0  # scaled values approach this size and never reach it
HARD_LIMIT = 1e15  # keeps u² finite
_FAR = 3.0  # times the training range, beyond either end of it
_BLOCK_NUMBERS = 1 << 18  # encoded at a time, so that they stay in the cache
_LEAST_MISSING_SHARE, _TOO_UNLIKELY = 0.02, 1e-3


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
    missing_share: float = 0.0
    is_date: bool = False

    @property
    def bins(self) -> int:
        return max(0, len(self.knots) - 1)


def part_of(values: Array, part: str) -> Array:
    if part == "value":
        return values
    shift, period, grain = CYCLES[part]
    return np.floor((values + shift) % period / grain)


def standardise(values: Array, centre: Array | float, scale: Array | float) -> Array:
    """u, from float64 values."""
    with np.errstate(over="ignore"):
        u = (values - centre) / scale
    u[np.isnan(u)] = 0.0
    return np.minimum(np.maximum(u, -HARD_LIMIT, out=u), HARD_LIMIT, out=u)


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
    missing_share: float = 0.0

    @property
    def n_codes(self) -> int:
        return len(self.levels) - max(0, self.pooled - 1)

    @property
    def unseen_code(self) -> int:
        return 0 if self.pooled else -1

    @functools.cached_property
    def code_of(self) -> dict[str | None, int]:
        skipped = max(0, self.pooled - 1)
        codes = {level: max(0, index - skipped) for index, level in enumerate(self.levels)}
        return with_boolean_words(codes)

    def codes(self, values: Array | Objects) -> Array:
        if not isinstance(values, Objects):
            return values == values
        code_of, unseen = self.code_of, self.unseen_code
        return values.per_row(np.array([code_of.get(level, unseen) for level in values.values]))


@dataclass(frozen=True)
class Encoder:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    derived: tuple[Derivation, ...] = ()  # their columns are among the numbers

    @property
    def n_columns(self) -> int:
        return 2 * len(self.numbers) + len(self.categories)

    def sources(self, column: str) -> tuple[str, ...]:
        """The input columns behind a feature's column."""
        return self._derived_from.get(column, (column,))

    @functools.cached_property
    def _derived_from(self) -> dict[str, tuple[str, ...]]:
        return {n: s for d in self.derived for n, s in zip(d.names, d.sources, strict=True)}

    def extended(self, table: Table) -> Table:
        """With the derived columns that it lacks. Training brings cross-fitted ones of its own."""
        for derivation in self.derived:
            if derivation.names[0] not in table.columns:
                columns = zip(derivation.names, derivation.columns(table), strict=True)
                table = table.with_columns(dict(columns))
        return table

    def encode(self, table: Table) -> Array:
        """float32 (rows, 2 · numbers + categories): scaled values, positions, then codes."""
        table = self.extended(table)
        count, out = len(self.numbers), np.zeros((table.height, self.n_columns), np.float32)
        for rows in self._blocks(table):
            u = self.standardised(table, rows)
            positions = np.zeros(u.shape, np.float32)
            for index, knots, steps in self._knots:
                positions[index] = np.interp(u[index], knots, steps)
            out[rows, :count] = (u / np.sqrt(1 + (u / SOFT_LIMIT) ** 2)).T
            out[rows, count : 2 * count] = positions.T
        for index, category in enumerate(self.categories, 2 * count):
            out[:, index] = category.codes(table[category.column])
        return out

    def standardised(self, table: Table, rows: slice = slice(None)) -> Array:
        """u, as float64 (numbers, rows)."""
        centre, scale, _, _ = self._figures
        return standardise(self._values(table, rows), centre, scale)

    def surprises(self, table: Table) -> list[Surprise]:
        """Far values, unseen levels, and columns that have gone empty."""
        if self.derived:
            return self.underived.surprises(table)
        _, _, lowest, highest = self._figures
        is_odd = np.zeros(len(self.numbers), bool)
        for rows in self._blocks(table):
            values = self._values(table, rows)
            is_odd |= ((values < lowest) | (values > highest)).any(axis=1)
        found = [self._far_values(index, table) for index in is_odd.nonzero()[0].tolist()]
        levelled = [category for category in self.categories if category.part == "value"]
        found += filter(None, (_unseen_levels(each, table[each.column]) for each in levelled))
        if table.height > 1:  # one row may lack any value
            features: list[Number | Category] = [*self.numbers, *levelled]
            found += filter(None, (_gone_empty(f, table) for f in features if f.part == "value"))
        return found

    @functools.cached_property
    def underived(self) -> "Encoder":
        """The features of the input columns alone."""
        own = tuple(n for n in self.numbers if n.column not in self._derived_from)
        return Encoder(own, self.categories)

    def _blocks(self, table: Table) -> list[slice]:
        step = max(_BLOCK_NUMBERS // max(len(self.numbers), 1), 1024)
        return [slice(start, start + step) for start in range(0, table.height, step)]

    def _values(self, table: Table, rows: slice) -> Array:
        values = [part_of(table.columns[n.column][rows], n.part) for n in self.numbers]
        return (
            np.array(values, np.float64)
            if values
            else np.zeros((0, len(range(table.height)[rows])))
        )

    @functools.cached_property
    def _figures(self) -> Array:
        """(4, numbers, 1): the centre, the scale, and the bounds past which a value is far."""
        figures = []
        for n in self.numbers:
            margin = _FAR * (n.high - n.low) if n.part == "value" else np.inf
            figures.append((n.centre, n.scale, n.low - margin, n.high + margin))
        return np.array(figures).reshape(-1, 4).T[:, :, None].copy()

    @functools.cached_property
    def _knots(self) -> list[tuple[int, Array, Array]]:
        return [
            (index, np.array(number.knots), np.arange(len(number.knots), dtype=np.float64))
            for index, number in enumerate(self.numbers)
            if number.knots
        ]

    def _far_values(self, index: int, table: Table) -> Surprise:
        number, (lowest, highest) = self.numbers[index], self._figures[2:, index, 0]
        values = table[number.column]
        far = values[(values < lowest) | (values > highest)]
        texts = [
            str(np.datetime64(int(value), "s")) if number.is_date else f"{value:.6g}"
            for value in (far[0], number.low, number.high)
        ]
        detail = "such as {}, against {} to {}".format(*texts)
        return Surprise(number.column, "far", len(far), detail)


def _unseen_levels(category: Category, levels: Objects) -> Surprise | None:
    code_of = category.code_of
    if all(level is None or level in code_of for level in levels.values):
        return None
    new = {k: rows for k, rows in levels.counts().items() if k is not None and k not in code_of}
    return Surprise(category.column, "unseen", sum(new.values()), listing(list(new), 3))


def _gone_empty(feature: Number | Category, table: Table) -> Surprise | None:
    chance = max(feature.missing_share, _LEAST_MISSING_SHARE) ** table.height
    if chance > _TOO_UNLIKELY or not table.missing(feature.column).all():
        return None
    return Surprise(feature.column, "empty", table.height, "the whole column is empty")
