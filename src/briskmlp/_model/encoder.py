"""The fitted encoding of a table, as plain data that training, prediction and export all read."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import require
from .._messages import listing, quoted
from .._table.cells import Objects
from .._table.columns import Column
from .._table.disclosure import WITHHELD, short_hash
from .._table.kinds.dates import DAY
from .._table.kinds.lists import MAX_LENGTH
from .._table.table import Surprise, Table
from .derivation import Derivation, Entries
from .knots import Knots

# A moment, in seconds since 1970, also gives floor(((seconds + shift) mod period) / grain).
CYCLES = {  # part: (shift, period, grain)
    "time_of_day": (0.0, 1.0 * DAY, 1.0),
    "weekday": (3.0 * DAY, 7.0 * DAY, 1.0 * DAY),  # 1970 began on a Thursday
    "day_of_year": (0.0, 365.2425 * DAY, 1.0 * DAY),
}
SOFT_LIMIT = 3.0  # scaled values approach this size and never reach it
HARD_LIMIT = 1e15  # keeps u² finite
_FAR = 3.0  # times the training range, beyond either end of it
_BLOCK_NUMBERS = 1 << 16  # encoded at a time, so that they stay in the cache
_LEAST_MISSING_SHARE, _LEAST_MISSING_RISE, _TOO_UNLIKELY = 0.02, 0.25, 1e-3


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
    low: float  # round numbers around the range seen in training
    high: float
    missing_share: float = 0.0
    is_date: bool = False

    @property
    def bins(self) -> int:
        return max(0, len(self.knots) - 1)

    def validate_for(self, kind: str | None) -> None:
        name = f"the number from column {quoted(self.column)}"
        suits = kind == "datetime" if self.part in CYCLES else self.part == "value"
        require(suits and kind in ("numeric", "datetime"), f"{name} has no column of its kind")
        figures = (self.centre, self.scale, self.low, self.high, *self.knots)
        require(all(map(math.isfinite, figures)) and self.scale > 0, f"{name} has no usable scale")
        rising = all(a < b for a, b in itertools.pairwise(self.knots))
        require(rising and len(self.knots) != 1, f"{name} has knots that do not rise")


def part_of(values: Array, part: str) -> Array:
    return values if part == "value" else _phase(values, *CYCLES[part])


def _phase(values: Array, shift: Any, period: Any, grain: Any) -> Array:
    return np.floor((values + shift) % period / grain)


@np.errstate(over="ignore")
def standardise(values: Array, centre: Array | float, scale: Array | float) -> Array:
    """u, from float64 values."""
    u = (values - centre) / scale
    u[np.isnan(u)] = 0.0
    return np.minimum(np.maximum(u, -HARD_LIMIT, out=u), HARD_LIMIT, out=u)


@dataclass(frozen=True)
class Category:
    """One categorical feature: a column's levels, or whether a number is missing.

    Levels run from the rarest to the commonest, with None for missing. The first `pooled` of
    them share code 0 and the rest count on from there. An unseen level joins the pool, or gets
    the code -1 if there is none. For part "missing" the levels are (None, "present").
    One pooled level, WITHHELD, stands for all that too few rows have to be named.
    """

    column: str
    part: str  # "value" or "missing"
    levels: tuple[str | None, ...]
    pooled: int = 0
    missing_share: float = 0.0
    rare_hashes: tuple[int, ...] = ()  # of the withheld levels, so that they raise no warning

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

    @functools.cached_property
    def known(self) -> frozenset[str | None]:
        """The levels that are named, and missing."""
        return frozenset([None, WITHHELD, *self.code_of])

    def was_seen(self, level: str) -> bool:
        return level in self.known or short_hash(level, len(self.rare_hashes)) in self._rare

    @functools.cached_property
    def _rare(self) -> frozenset[int]:
        return frozenset(self.rare_hashes)

    def codes(self, values: Array | Objects) -> Array:
        if not isinstance(values, Objects):
            return values == values
        code_of, unseen = self.code_of, self.unseen_code
        return values.per_row(np.array([code_of.get(level, unseen) for level in values.values]))

    def validate_for(self, kind: str | None) -> None:
        name, levels = f"the category from column {quoted(self.column)}", self.levels
        wanted = {"missing": ("numeric", "datetime"), "value": ("categorical",)}.get(self.part, ())
        require(kind in wanted, f"{name} has no column of its kind")
        is_flag = levels == (None, "present") and not self.pooled
        require(is_flag or self.part == "value", f"{name} has other levels")
        require(0 < len(set(levels)) == len(levels), f"{name} has no levels, or repeats one")
        require(self.pooled <= len(levels), f"{name} pools more levels than it has")


def with_boolean_words(codes: dict[str | None, int]) -> dict[str | None, int]:
    """The levels 0 and 1 may come back as booleans."""
    if not codes.keys() <= {"0", "1", None}:
        return codes
    return codes | {word: codes[n] for word, n in (("false", "0"), ("true", "1")) if n in codes}


@dataclass(frozen=True)
class Encoder:
    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    derived: tuple[Derivation, ...] = ()  # their columns are among the numbers

    @functools.cached_property
    def n_columns(self) -> int:
        return 2 * len(self.numbers) + len(self.categories)

    def validate_for(self, columns: Sequence[Column]) -> None:
        """Raise an InputError unless this encoder, as a file gave it, can read these columns."""
        kinds: dict[str, str] = {column.name: column.kind for column in columns}
        for own in self.derived:
            is_sound = own.is_sound(kinds) and 0 < len(own.names) == len(own.sources)
            require(is_sound, f"its derived columns ({own.kind}) cannot be computed")
        lengths = {own.column: len(own.names) - 1 for own in self.derived if type(own) is Entries}
        is_short = all(lengths.get(c.name, c.length) == c.length <= MAX_LENGTH for c in columns)
        require(is_short, "a column's lists have an impossible length")
        made = [name for derivation in self.derived for name in derivation.names]
        kinds |= dict.fromkeys(made, "numeric")
        require(len(kinds) == len(columns) + len(made), "derived columns share a name")
        features: list[Number | Category] = [*self.numbers, *self.categories]
        for feature in features:
            feature.validate_for(kinds.get(feature.column))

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
        count, out = len(self.numbers), np.empty((table.height, self.n_columns), np.float32)
        for rows, values in self._blocks(table):
            u = standardise(values, *self._figures)
            softened = np.square(u / SOFT_LIMIT)
            softened += 1.0
            out[rows, :count] = np.divide(u, np.sqrt(softened, softened), softened).T
            out[rows, count : 2 * count] = self._knots.positions(u).T
        if table.height == 1:
            columns, codes, others = self._lookups
            out[0, 2 * count :] = list(map(dict.get, codes, table.only_row(columns), others))
            return out
        for index, category in enumerate(self.categories, 2 * count):
            out[:, index] = category.codes(table[category.column])
        return out

    def standardised(self, table: Table) -> Array:
        """u, as float64 (numbers, rows)."""
        u = np.empty((len(self.numbers), table.height))
        for rows, values in self._blocks(table):
            u[:, rows] = standardise(values, *self._figures)
        return u

    def surprises(self, table: Table) -> list[Surprise]:
        """Far values, unseen levels, and columns with far more missing values than in training."""
        columns, found = table.columns, []
        for number, lowest, highest in self._near_ranges:
            values = columns[number.column]
            if table.height != 1 or (value := values.item()) < lowest or value > highest:
                found.append(_far_values(number, values, lowest, highest))
        for category in self._levelled:
            if not category.known.issuperset(columns[category.column].values):
                found.append(_unseen_levels(category, columns[category.column]))
        if table.height > 1:  # one row may lack any value
            found += self.gaps(table.missing_counts(), table.height)
        return list(filter(None, found))

    def gaps(self, missing: Mapping[str, int], rows: int) -> list[Surprise]:
        """Name the columns that have gone missing, from the count of missing values in each."""
        shares = self._missing_shares.items()
        found = (_gone_missing(name, share, missing.get(name, 0), rows) for name, share in shares)
        return list(filter(None, found))

    @functools.cached_property
    def underived(self) -> "Encoder":
        """The features of the input columns alone."""
        own = tuple(n for n in self.numbers if n.column not in self._derived_from)
        return Encoder(own, self.categories)

    def _blocks(self, table: Table) -> Iterator[tuple[slice, Array]]:
        """Some rows at a time, with their values as float64 (numbers, rows)."""
        if not self.numbers:
            return
        columns, (inputs, places, cyclic, cycles) = table.columns, self._layout
        parts = [columns[name] for name in inputs]  # each is (rows,), or (names, rows)
        for derivation in self.derived:
            if derivation.names[0] in columns:
                parts += [columns[name] for name in derivation.names]
            else:
                parts.append(derivation.columns(table))
        step = max(_BLOCK_NUMBERS // len(self.numbers), 256)
        for start in range(0, table.height, step):
            rows, height = slice(start, start + step), min(step, table.height - start)
            block = parts if height == table.height else [part[..., rows] for part in parts]
            values = np.concatenate(block, None, dtype=np.float64).reshape(-1, height)
            values = values if places is None else values.take(places, axis=0)
            if len(cyclic):
                values[cyclic] = _phase(values[cyclic], *cycles)
            yield rows, values

    @functools.cached_property
    def _layout(self) -> tuple[list[str], Array | None, Array, tuple[Array, ...]]:
        """The input columns that numbers read, and each number's place among those and the derived.

        Then the numbers that are parts of dates, and the figures of their cycles.
        """
        inputs = list(dict.fromkeys(number.column for number in self.underived.numbers))
        place_of = {name: place for place, name in enumerate([*inputs, *self._derived_from])}
        places = [place_of[number.column] for number in self.numbers]
        parts = {at: CYCLES[n.part] for at, n in enumerate(self.numbers) if n.part != "value"}
        return (
            inputs,
            None if places == list(place_of.values()) else np.array(places),
            np.array(list(parts), np.intp),
            tuple(np.array(list(parts.values())).T[..., None]),
        )

    @functools.cached_property
    def _figures(self) -> tuple[Array, ...]:
        """The centres and the scales, each (numbers, 1)."""
        return tuple(np.array([(n.centre, n.scale) for n in self.numbers]).T[:, :, None].copy())

    @functools.cached_property
    def _knots(self) -> Knots:
        return Knots([number.knots for number in self.numbers])

    @functools.cached_property
    def _near_ranges(self) -> list[tuple[Number, float, float]]:
        """For each input column, the bounds past which a value is far."""
        own = [number for number in self.underived.numbers if number.part == "value"]
        return [(n, n.low - _FAR * (n.high - n.low), n.high + _FAR * (n.high - n.low)) for n in own]

    @functools.cached_property
    def _levelled(self) -> list[Category]:
        return [category for category in self.categories if category.part == "value"]

    @functools.cached_property
    def _missing_shares(self) -> dict[str, float]:
        """Of each input column in training. Text and lists have theirs in what is derived."""
        own: list[Number | Category] = [*self.underived.numbers, *self._levelled]
        shares = {each.column: each.missing_share for each in own if each.part == "value"}
        for number in self.numbers:
            if number.column in self._derived_from:
                shares.setdefault(self.sources(number.column)[0], number.missing_share)
        return shares

    @functools.cached_property
    def _lookups(self) -> tuple[list[str], list[dict[Any, int]], list[int]]:
        """Each category's column, its codes, and the code of any other value."""
        own = self.categories
        others = [1 if each.part == "missing" else each.unseen_code for each in own]
        return [each.column for each in own], [each.code_of for each in own], others


def _far_values(number: Number, values: Array, lowest: float, highest: float) -> Surprise | None:
    far = values[(values < np.float64(lowest)) | (values > np.float64(highest))]
    if not len(far):
        return None
    texts = [
        str(np.datetime64(int(value), "s")) if number.is_date else f"{value:.6g}"
        for value in (far[0], number.low, number.high)
    ]
    detail = f"such as {quoted(texts[0])}, against {texts[1]} to {texts[2]}"
    return Surprise(number.column, "far", len(far), detail)


def _unseen_levels(category: Category, levels: Objects) -> Surprise | None:
    new = {level: rows for level, rows in levels.counts().items() if not category.was_seen(level)}
    if not new:
        return None
    return Surprise(category.column, "unseen", sum(new.values()), listing(list(new), 3))


def _gone_missing(column: str, usual: float, missing: int, rows: int) -> Surprise | None:
    if not missing or (missing < rows and missing / rows < usual + _LEAST_MISSING_RISE):
        return None
    # Chernoff's bound on the chance of so many, if each row is missing as often as in training.
    rate, present = max(usual, _LEAST_MISSING_SHARE), rows - missing
    log_chance = missing * math.log(rate * rows / missing)
    log_chance += present and present * math.log((1 - rate) * rows / present)
    if log_chance > math.log(_TOO_UNLIKELY):
        return None
    detail = f"{missing / rows:.0%} of rows, against {usual:.0%}"
    return Surprise(column, "empty", missing, detail if present else "the whole column is empty")
