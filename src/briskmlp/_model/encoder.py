"""The fitted encoding of a table, as plain data that training, prediction and export all read."""

import bisect
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._arrays import Array
from .._errors import require
from .._messages import listing, quoted
from .._table.cells import Objects
from .._table.columns import Column, unique_names
from .._table.features import CYCLES, HARD_LIMIT, Category, Derivation, Number, phase, standardise
from .._table.kinds.numbers import NumberColumn
from .._table.schema import Schema
from .._table.table import ColumnWarning, Table

SOFT_LIMIT = 3.0  # scaled values approach this size and never reach it
_FAR = 3.0  # times the training range, beyond either end of it
_BLOCK_NUMBERS = 1 << 16  # encoded at a time, so that they stay in the cache
_LEAST_MISSING_SHARE, _LEAST_MISSING_RISE, _TOO_UNLIKELY = 0.02, 0.25, 1e-3
_FEW_VALUES = 400  # up to here, searching for each beats the fixed cost of guessing
_FEW_NUMBERS = 96  # in one row; up to here, Python beats the fixed cost of NumPy's calls
_PIECE_VALUES = 1 << 13  # guessed at a time, so that they stay in the cache
_CELLS = 1024  # of a column's grid


class Knots:
    """The knots of many columns, among which values are placed all at once.

    A position is i at knots[i], linear between knots and constant beyond them; or 0 if none.
    A column has a stretch below its first knot and one from each knot on. Complex numbers sort by
    their real part first, so column + i · knot puts the stretches of all columns in one order.
    """

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        self._knotted = [column for column, own in enumerate(knots) if own]
        self._columns = np.arange(len(knots), dtype=np.complex128)[:, None]
        sizes = np.array([1 + len(own) for own in knots])
        ends, keys = np.cumsum(sizes), np.repeat(self._columns[:, 0], sizes)
        keys.imag = -np.inf
        self._lines = np.zeros((3, len(keys)))  # a stretch's first knot, slope and position
        for column in self._knotted:
            own = np.array(knots[column])
            stretches = slice(ends[column] - len(own), ends[column])
            keys.imag[stretches] = own
            with np.errstate(over="ignore"):
                slopes = np.minimum(1 / np.diff(own, append=np.inf), np.finfo(float).max)
            self._lines[:, stretches] = own, slopes, np.arange(len(own))
        self._edges, self._lows = keys[1:], keys.imag.copy()
        self._highs = np.roll(self._lows, -1)
        self._highs[ends - 1], self._ends = np.inf, [0, *ends.tolist()]

    def positions(self, u: Array) -> Array:
        """The positions of finite values (columns, rows)."""
        if u.size <= _FEW_VALUES:
            return self._along(u, self._searched(self._columns.repeat(u.shape[1], axis=1), u))
        positions, step = np.zeros(u.shape, np.float32), max(1, _PIECE_VALUES // u.shape[1])
        for first in range(0, len(self._knotted), step):
            columns = self._knotted[first : first + step]
            for start in range(0, u.shape[1], _PIECE_VALUES):
                piece = columns, slice(start, start + _PIECE_VALUES)
                positions[piece] = self._along(own := u[piece], self._guessed(own, first))
        return positions

    def stretches(self, column: int) -> list[list[float]]:
        """The first knot, the slope and the position of each of a column's stretches."""
        return self._lines[:, self._ends[column] : self._ends[column + 1]].T.tolist()

    def _along(self, u: Array, stretches: Array) -> Array:
        lines = self._lines.take(stretches, axis=1)
        return (u - lines[0]) * lines[1] + lines[2]

    def _searched(self, columns: Array, u: Array) -> Array:
        """Find the values' stretches by binary search. `columns` is overwritten."""
        columns.imag = u
        return self._edges.searchsorted(columns, "right")

    def _guessed(self, u: Array, first: int) -> Array:
        """Find the stretches of consecutive knotted columns by a grid, and search where it errs."""
        cells = u / (1 + np.abs(u)) * (_CELLS / 2)
        cells += (np.arange(first, first + len(u))[:, None] + 0.5) * _CELLS
        stretches = self._grid.take(cells.astype(np.intp), mode="clip")
        stretches += u >= self._highs.take(stretches)
        is_wrong = (u >= self._highs.take(stretches)) | (u < self._lows.take(stretches))
        wrong = np.flatnonzero(is_wrong)
        columns = np.take(self._knotted[first : first + len(u)], wrong // u.shape[1])
        stretches.put(wrong, self._searched(columns.astype(np.complex128), u.take(wrong)))
        return stretches

    @functools.cached_property
    def _grid(self) -> Array:
        """The stretch in which each cell begins. Cells are even steps of u / (1 + |u|)."""
        squashed = np.linspace(-1, 1, _CELLS, endpoint=False).clip(1e-9 - 1)
        columns = self._columns[self._knotted].repeat(_CELLS, axis=1)
        return self._searched(columns, squashed / (1 - np.abs(squashed))).ravel()


@dataclass(frozen=True)
class Encoder:
    """All the features of a table, and the matrix that they make of its rows."""

    numbers: tuple[Number, ...]
    categories: tuple[Category, ...]
    derived: tuple[Derivation, ...] = ()  # their columns are among the numbers

    @classmethod
    def fit(
        cls, schema: Schema, table: Table, summaries: Mapping[Column, Any] | None = None
    ) -> Self:
        """Fit each column's features. `summaries` are of all rows, if `table` is a sample."""
        numbers: list[Number] = []
        categories: list[Category] = []
        derived: list[Derivation] = []
        for column in schema.used:
            values = table[column.name]
            summary = summaries[column] if summaries else column.summary(values)
            own = column.features(values, summary, functools.partial(schema.new_names, derived))
            numbers += filter(None, own.numbers)
            categories += own.categories
            derived += own.derived
        return cls(tuple(numbers), tuple(categories), tuple(derived))

    @functools.cached_property
    def n_columns(self) -> int:
        return 2 * len(self.numbers) + len(self.categories)

    def validate_for(self, columns: Sequence[Column]) -> None:
        """Raise an InputError unless this encoder, as a file gave it, can read these columns."""
        kinds: dict[str, str] = {column.name: column.kind for column in columns}
        for own in self.derived:
            is_sound = own.is_sound(kinds) and 0 < len(own.names) == len(own.sources)
            require(is_sound, f"its derived columns ({own.kind}) cannot be computed")
        made = {name: NumberColumn(name) for own in self.derived for name in own.names}
        named: dict[str, Column] = {column.name: column for column in columns} | made
        count = len(columns) + sum(len(own.names) for own in self.derived)
        require(len(named) == count, "derived columns share a name")
        uses: list[tuple[str, object]] = [(f.column, f) for f in self.numbers]
        uses += [(category.column, category) for category in self.categories]
        uses += [(name, own) for own in self.derived for name in set().union(*own.sources)]
        for name, feature in uses:
            suits = name in named and named[name].suits(feature)
            require(suits, f"a feature from column {quoted(name)} has no column of its kind")

    def sources(self, column: str) -> tuple[str, ...]:
        """The input columns behind a feature's column."""
        return self._derived_from.get(column, (column,))

    @functools.cached_property
    def _derived_from(self) -> dict[str, tuple[str, ...]]:
        return {n: s for d in self.derived for n, s in zip(d.names, d.sources, strict=True)}

    def extended(self, table: Table) -> Table:
        """Add the derived columns that a table lacks. Training brings cross-fitted ones."""
        for derivation in self.derived:
            if derivation.names[0] not in table.columns:
                columns = zip(derivation.names, derivation.columns(table), strict=True)
                table = table.with_columns(dict(columns))
        return table

    def encode(self, table: Table) -> Array:
        """Encode rows as float32: the numbers' scaled values, their positions, then the codes."""
        if table.height == 1 and len(self.numbers) <= _FEW_NUMBERS:
            return np.array([self._row_numbers(table) + self._row_codes(table)], np.float32)
        count, out = len(self.numbers), np.empty((table.height, self.n_columns), np.float32)
        for rows, values in self._blocks(table):
            u = standardise(values, *self._figures)
            softened = np.square(u / SOFT_LIMIT)
            softened += 1.0
            out[rows, :count] = np.divide(u, np.sqrt(softened, softened), softened).T
            out[rows, count : 2 * count] = self._knots.positions(u).T
        if table.height == 1:
            out[0, 2 * count :] = self._row_codes(table)
            return out
        for index, category in enumerate(self.categories, 2 * count):
            out[:, index] = category.codes(table[category.column])
        return out

    def _row_numbers(self, table: Table) -> list[float]:
        """The scaled values and the positions of a table of one row, to the bit as in a block."""
        columns, scaled, positions = table.columns, [], []
        values = [columns[name].item() for name in self._layout[0]]
        for part in self._derived_parts(table):
            values += part.ravel().tolist()
        for place, cycle, centre, scale, knots, stretches in self._row_figures:
            u = ((float(phase(values[place], *cycle)) if cycle else values[place]) - centre) / scale
            if not -HARD_LIMIT < u < HARD_LIMIT:
                u = math.copysign(HARD_LIMIT, u) if u == u else 0.0
            knot, slope, position = stretches[bisect.bisect(knots, u)]
            positions.append((u - knot) * slope + position)
            share = u / SOFT_LIMIT
            scaled.append(u / math.sqrt(share * share + 1.0))
        return scaled + positions

    def _row_codes(self, table: Table) -> list[Any]:
        columns, codes, others = self._lookups
        return list(map(dict.get, codes, table.only_row(columns), others))

    def standardised(self, table: Table) -> Array:
        """The centred and scaled numbers, u, as float64 (numbers, rows)."""
        u = np.empty((len(self.numbers), table.height))
        for rows, values in self._blocks(table):
            u[:, rows] = standardise(values, *self._figures)
        return u

    def data_warnings(self, table: Table) -> list[ColumnWarning]:
        """Find far values, unseen levels, and columns with far more gaps than in training."""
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

    def gaps(self, missing: Mapping[str, int], rows: int) -> list[ColumnWarning]:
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
        """Yield blocks of rows, each with its numbers as float64 (numbers, rows)."""
        if not self.numbers:
            return
        columns, (inputs, places, cyclic, cycles) = table.columns, self._layout
        parts = [*(columns[name] for name in inputs), *self._derived_parts(table)]
        step = max(_BLOCK_NUMBERS // len(self.numbers), 256)
        for start in range(0, table.height, step):
            rows, height = slice(start, start + step), min(step, table.height - start)
            block = parts if height == table.height else [part[..., rows] for part in parts]
            values = np.concatenate(block, None, dtype=np.float64).reshape(-1, height)
            values = values if places is None else values.take(places, axis=0)
            if len(cyclic):
                values[cyclic] = phase(values[cyclic], *cycles)
            yield rows, values

    def _derived_parts(self, table: Table) -> Iterator[Array]:
        """Yield the derived columns, each (rows,) or several as (names, rows)."""
        for derivation in self.derived:
            if derivation.names[0] in table.columns:
                yield from (table[name] for name in derivation.names)
            else:
                yield derivation.columns(table)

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
    def _row_figures(self) -> list[tuple[Any, ...]]:
        """Each number's place and cycle, its centre and scale, and its knots and stretches."""
        places = range(len(self.numbers)) if self._layout[1] is None else self._layout[1].tolist()
        return [
            (place, CYCLES.get(n.part), n.centre, n.scale, n.knots, self._knots.stretches(at))
            for at, (place, n) in enumerate(zip(places, self.numbers, strict=True))
        ]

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
        """Each input column's share of missing values in training."""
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


def _columns_of(category: Category, max_levels: int) -> tuple[int, int]:
    """Count the codes that one-hot encoding merges, and its columns. Two levels need only one."""
    merged = max(0, category.n_codes - max_levels)
    return merged, 1 if category.n_codes == 2 else category.n_codes - merged


def flatten(encoder: Encoder, table: Table, max_levels: int) -> Array:
    """Encode a table for a model with no embeddings: scaled numbers, then one-hot levels."""
    encoded, start = encoder.encode(table), len(encoder.numbers)
    shapes = [_columns_of(category, max_levels) for category in encoder.categories]
    out = np.zeros((len(encoded), start + sum(width for _, width in shapes)), np.float32)
    out[:, :start] = encoded[:, :start]
    for codes, (merged, width) in zip(encoded[:, 2 * start :].T, shapes, strict=True):
        columns = np.maximum(codes.astype(np.intp) - merged, 0)
        rows = np.flatnonzero(((codes >= 0) | (merged > 0)) & (columns < width))
        out[rows, start + columns[rows]] = 1.0
        start += width
    return out


def flat_names(encoder: Encoder, max_levels: int, renamed: Mapping[str, str]) -> list[str]:
    def named(column: str, part: str) -> str:
        return renamed.get(column, column) + ("" if part == "value" else f":{part}")

    names = [named(number.column, number.part) for number in encoder.numbers]
    for category in encoder.categories:
        merged, width = _columns_of(category, max_levels)
        column = named(category.column, "value")
        levels = category.levels[merged - category.n_codes :][:width]
        own = [f"{column}:missing" if level is None else f"{column}={level}" for level in levels]
        if merged or category.pooled > 1 or category.rare_hashes:
            own[0] = f"{column}:other"
        names += own
    return unique_names(names)


def _far_values(
    number: Number, values: Array, lowest: float, highest: float
) -> ColumnWarning | None:
    far = values[(values < np.float64(lowest)) | (values > np.float64(highest))]
    if not len(far):
        return None
    texts = [
        str(np.datetime64(int(value), "s")) if number.is_date else f"{value:.6g}"
        for value in (far[0], number.low, number.high)
    ]
    detail = f"such as {quoted(texts[0])}, against {texts[1]} to {texts[2]}"
    return ColumnWarning(number.column, "far", len(far), detail)


def _unseen_levels(category: Category, levels: Objects) -> ColumnWarning | None:
    new = {level: rows for level, rows in levels.counts().items() if not category.was_seen(level)}
    if not new:
        return None
    return ColumnWarning(category.column, "unseen", sum(new.values()), listing(list(new), 3))


def _gone_missing(column: str, usual: float, missing: int, rows: int) -> ColumnWarning | None:
    if not missing or (missing < rows and missing / rows < usual + _LEAST_MISSING_RISE):
        return None
    # Chernoff's bound on the chance of so many, if each row is missing as often as in training.
    rate, present = max(usual, _LEAST_MISSING_SHARE), rows - missing
    log_chance = missing * math.log(rate * rows / missing)
    log_chance += present and present * math.log((1 - rate) * rows / present)
    if log_chance > math.log(_TOO_UNLIKELY):
        return None
    shares = f"{missing / rows:.0%} of rows, against {usual:.0%}"
    detail = shares if present else "the whole column is empty"
    return ColumnWarning(column, "empty", missing, detail)
