"""Target statistics: the mean target and the count of a column's value, or of a pair of values."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._table.cells import Objects
from ..._table.table import Table

#: A value's code is under this, and so is the number of crosses.
CODE_LIMIT = 2**20
_MOST_CELLS = 2**22
_NO_REACH = 1e-300  # only the number itself is this near


@dataclass(frozen=True)
class Codebook:
    """Numbers a column's values from 1: its `levels`, or its `whole` numbers. Others get 0.

    A number within `reach` of a whole one shares in its statistics, the more the nearer it is. So
    they are continuous in the column.
    """

    column: str
    levels: tuple[str | None, ...] = ()
    whole: tuple[float, ...] = ()  # ascending
    reach: float = _NO_REACH  # at most the least gap between them

    @functools.cached_property
    def code_of(self) -> dict[Any, int]:
        codes: dict[Any, int] = {v: code for code, v in enumerate(self.levels or self.whole, 1)}
        return with_boolean_words(codes)

    def codes(self, table: Table) -> Array:
        values = table[self.column]
        if isinstance(values, Objects):
            code_of = self.code_of
            return values.per_row(np.array([code_of.get(v, 0) for v in values.values], np.int64))
        return found_at(self._whole, values) + 1

    def neighbours(self, table: Table) -> tuple[Array, Array]:
        """The codes below and above each row's value, and its share in each: both (2, rows)."""
        if self.levels:
            codes = self.codes(table)
            return np.array([codes, codes]), np.repeat([[1.0], [0.0]], len(codes), axis=1)
        values = table[self.column]
        codes = self._whole.searchsorted(values, "right") + np.arange(2)[:, None]
        distances = np.abs(values - np.r_[np.nan, self._whole, np.nan][codes])
        return codes.clip(max=len(self.whole)), 1 - np.fmin(distances, self.reach) / self.reach

    @functools.cached_property
    def _whole(self) -> Array:
        return np.array(self.whole)


def with_boolean_words(codes: dict[str | None, int]) -> dict[str | None, int]:
    """The levels 0 and 1 may come back as booleans."""
    if not codes.keys() <= {"0", "1", None}:
        return codes
    return codes | {word: codes[n] for word, n in (("false", "0"), ("true", "1")) if n in codes}


def found_at(ascending: Array, values: Array) -> Array:
    """The position of each value, or -1."""
    positions = np.minimum(ascending.searchsorted(values), len(ascending) - 1)
    return np.where(ascending[positions] == values, positions, -1)


def keys_of(first: Array, second: Array) -> Array:
    """int64 (crosses, rows), from the codes of each cross's two codebooks, of that shape."""
    return (np.arange(len(first))[:, None] * CODE_LIMIT + first) * CODE_LIMIT + second


@dataclass(frozen=True, eq=False)
class Statistics:
    """Each cross gives a few columns, by looking its key up. A key that is unknown gives zeros."""

    names: tuple[str, ...]
    codebooks: tuple[Codebook, ...]
    crosses: tuple[tuple[int, ...], ...]  # two codebooks each; one column alone is named twice
    keys: Array  # int64, ascending, from `keys_of`
    values: Array  # float32 (keys + 1, columns of a cross); the last row is zeros

    @property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        each = (dict.fromkeys(self.codebooks[at].column for at in cross) for cross in self.crosses)
        return tuple(tuple(names) for names in each for _ in range(self.values.shape[1]))

    def columns(self, table: Table) -> Array:
        if table.height == 1:
            columns, known = self._lookups
            row = map(dict.get, known, table.only_row(columns), itertools.repeat(0))
            codes = np.array(list(row))[:, None]
        else:
            codes = np.array([codebook.codes(table) for codebook in self.codebooks])
        first, second = self._sides
        found = self.values.take(self._places(codes[first], codes[second]), axis=0)
        if not (whole := codes[self._numeric]).all():
            rows = np.flatnonzero(~whole.all(axis=0))
            found[:, rows] = self._interpolated(table.take(rows))
        return found.transpose(0, 2, 1).reshape(len(self.names), table.height)

    def _interpolated(self, table: Table) -> Array:
        """(crosses, rows, columns of a cross): bilinear, between the neighbours on each side."""
        neighbours = [book.neighbours(table) for book in self.codebooks]
        codes, shares = (np.array(each) for each in zip(*neighbours, strict=True))
        (first, second), total = self._sides, np.zeros((), np.float64)
        for a, b in itertools.product(range(2), repeat=2):
            share = shares[first, a] * np.where(
                (first == second)[:, None], a == b, shares[second, b]
            )
            found = self.values[self._places(codes[first, a], codes[second, b])]
            total = total + share[..., None] * found
        return total

    def _places(self, first: Array, second: Array) -> Array:
        """(crosses, rows): the row of `values` for each pair of codes."""
        if self._grid is None:
            return found_at(self.keys, keys_of(first, second))
        places, strides, starts = self._grid
        return places.take(first * strides + second + starts)

    @functools.cached_property
    def _sides(self) -> tuple[Array, ...]:
        return tuple(np.transpose(self.crosses).copy())

    @functools.cached_property
    def _numeric(self) -> Array:
        return np.flatnonzero([not book.levels for book in self.codebooks])

    @functools.cached_property
    def _grid(self) -> tuple[Array, ...] | None:
        """A cell for every key that could occur, which spares the search. None if too many."""
        first, second = self._sides
        counts = np.array([1 + len(book.levels or book.whole) for book in self.codebooks])
        strides = np.where(first == second, 0, counts[second])
        sizes = np.where(first == second, 1, counts[first]) * counts[second]
        if sizes.sum() > _MOST_CELLS:
            return None
        starts = np.cumsum(sizes) - sizes
        cross, a, b = np.unravel_index(self.keys, (len(first), CODE_LIMIT, CODE_LIMIT))
        places = np.full(sizes.sum(), -1, np.int32)
        places[starts[cross] + a * strides[cross] + b] = np.arange(len(self.keys))
        return places, strides[:, None], starts[:, None]

    @functools.cached_property
    def _lookups(self) -> tuple[list[str], list[dict[Any, int]]]:
        return [book.column for book in self.codebooks], [book.code_of for book in self.codebooks]

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return (
            all(
                kinds.get(book.column) == ("categorical" if book.levels else "numeric")
                and 0 < len(book.levels or book.whole) < CODE_LIMIT
                and (np.diff(book.whole) > 0).all()
                and 0 < book.reach < np.inf
                for book in self.codebooks
            )
            and all(len(cross) == 2 and max(cross) < len(self.codebooks) for cross in self.crosses)
            and (self.keys.dtype, self.keys.ndim, self.values.ndim) == (np.int64, 1, 2)
            and len(self.values) == len(self.keys) + 1 > 1
            and bool((np.diff(self.keys) > 0).all())
            and self._has_possible_keys()
        )

    def _has_possible_keys(self) -> bool:
        if self.keys[0] < 0 or self.keys[-1] >= len(self.crosses) * CODE_LIMIT**2:
            return False
        cross, *codes = np.unravel_index(self.keys, (len(self.crosses), CODE_LIMIT, CODE_LIMIT))
        books = np.transpose(self.crosses)[:, cross]
        counts = np.array([len(book.levels or book.whole) for book in self.codebooks])
        agree = (books[0] != books[1]) | (codes[0] == codes[1])
        return bool((codes <= counts[books]).all() and agree.all())
