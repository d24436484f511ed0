"""Differences and ratios of two numeric columns, and the search for those that help."""

import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._table.columns import unique_names
from .._table.disclosure import rounded
from .._table.features import Derivation
from .._table.table import Table
from .search import Learned, Search, evidence

_MOST_COLUMNS = 64  # are paired, so that the search is linear in the columns beyond that
_MOST_PAIRS, _MOST_WITH_A_COLUMN = 12, 4
_BINS, _ROWS_FOR_EDGES = 16, 256
_NUMBERS_IN_ALL, _NUMBERS_AT_A_TIME = 12_000_000, 1 << 17
_FEWEST_ROWS = 3000
_LEAST_EVIDENCE_IF_DOUBTED = 6.0  # or chance pairs with noise would crowd out the weak true ones
_BEYOND_FLOAT32 = 2.0**128 - 2.0**103  # the least that rounds to infinity
_SMALL_SHARE = 0.02  # of the divisors that are not 0


@np.errstate(all="ignore")
def combined(left: Array, right: Array, is_ratio: Array, floors: Array) -> Array:
    """Differences and ratios, in float32, so that 0.3 - 0.1 and 0.5 - 0.3 are one value.

    Once its divisor is smaller than its floor, a ratio goes straight to 0, and so has no jump
    there. With a floor of 0, x / 0 is missing.
    """
    ratios = np.where(np.abs(right) < floors, left / floors * (right / floors), left / right)
    values = np.where(is_ratio, ratios, left - right).astype(np.float32)
    values[np.isinf(values)] = np.nan
    return values


def _one_combined(left: float, right: float, is_ratio: bool, floor: float) -> float:
    """What `combined` rounds to float32, for one row, without the fixed cost of NumPy's calls."""
    if not is_ratio:
        value = left - right
    elif abs(right) < floor:
        value = left / floor * (right / floor)
    else:
        value = left / right if right else math.nan
    return value if abs(value) < _BEYOND_FLOAT32 else math.nan


@dataclass(frozen=True)
class Pairs(Derivation):
    kind = "pairs"
    names: tuple[str, ...]
    sources: tuple[tuple[str, ...], ...]  # (left, right)
    is_ratio: tuple[bool, ...]
    floors: tuple[float, ...] = ()  # for each pair; none is 0 for all

    def columns(self, table: Table) -> Array:
        names, places, is_ratio, floors = self._layout
        if table.height == 1:
            own = [table.columns[name].item() for name in names]
            row = [_one_combined(own[a], own[b], ratio, floor) for a, b, ratio, floor in self._each]
            return np.array(row, np.float32)[:, None]
        values = np.concatenate([table.columns[name] for name in names], dtype=np.float64)
        operands = values.reshape(len(names), table.height).take(places, axis=0)
        return combined(operands[0], operands[1], is_ratio, floors)

    def each_column(self, table: Table) -> Iterator[Array]:
        """The same as `columns`, in the memory of one."""
        for names, is_ratio, floor in zip(self.sources, *self._layout[2:], strict=True):
            left, right = (np.asarray(table[name], np.float64) for name in names)
            yield combined(left, right, is_ratio, floor)

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return (
            len(self.names) == len(self.is_ratio)
            and len(self.floors) in (0, len(self.names))
            and all(len(pair) == 2 for pair in self.sources)
            and all(kinds.get(name) in ("numeric", "datetime") for name in self._operands)
        )

    @functools.cached_property
    def _operands(self) -> list[str]:
        return list(dict.fromkeys(name for pair in self.sources for name in pair))

    @functools.cached_property
    def _layout(self) -> tuple[list[str], Array, Array, Array]:
        """The operands, each side's places among them as (2, pairs), then the fields as columns."""
        place_of = {name: place for place, name in enumerate(self._operands)}
        places = np.array([[place_of[name] for name in pair] for pair in self.sources]).T.copy()
        floors = np.array(self.floors or (0.0,) * len(self.names))
        return self._operands, places, np.array(self.is_ratio)[:, None], floors[:, None]

    @functools.cached_property
    def _each(self) -> list[tuple[int, int, bool, float]]:
        """Each pair's places among the operands, and its fields."""
        _, places, _, floors = self._layout
        return list(zip(*places.tolist(), self.is_ratio, floors.ravel().tolist(), strict=True))


def propose(search: Search) -> Learned | None:
    """The pairs whose step functions explain the most, if there is evidence for the first."""
    residuals, encoder, taken = search.residuals, search.encoder, search.taken
    numbers = [n for n in encoder.underived.numbers if n.part == "value" and n.knots]
    if len(numbers) < 2:
        return None
    if len(numbers) > _MOST_COLUMNS:
        columns = (residuals.table[number.column][None].astype(np.float32) for number in numbers)
        alone = np.concatenate([_step_evidence(each, residuals.targets) for each in columns])
        numbers = [numbers[at] for at in np.sort(np.argsort(-alone, kind="stable")[:_MOST_COLUMNS])]
    values = np.array([residuals.table[n.column] for n in numbers], np.float64)
    left, right = (np.tile(side, 2) for side in np.triu_indices(len(numbers), 1))
    is_ratio = np.arange(len(left)) >= len(left) // 2
    is_date = np.array([number.is_date for number in numbers])
    has_date, are_alike = is_date[left] | is_date[right], is_date[left] == is_date[right]
    possible = np.where(is_ratio, ~has_date, are_alike)
    left, right, is_ratio = left[possible], right[possible], is_ratio[possible]
    rows = min(values.shape[1], max(_FEWEST_ROWS, _NUMBERS_IN_ALL // max(len(left), 1)))
    floors = np.array(list(map(_floor, values)))[right] * is_ratio
    values, step = values[:, :rows], max(1, _NUMBERS_AT_A_TIME // rows)
    scores = np.zeros(len(left))
    for start in range(0, len(left), step):
        at = slice(start, start + step)
        operands = values[left[at]], values[right[at]]
        candidates = combined(*operands, is_ratio[at, None], floors[at, None])
        scores[at] = _step_evidence(candidates, residuals.values[:rows])
    is_doubted = np.array([number.column in search.doubted for number in numbers])
    counts = ~(is_doubted[left] | is_doubted[right]) | (scores > _LEAST_EVIDENCE_IF_DOUBTED)
    left, right, is_ratio, floors, scores = (
        each[counts] for each in (left, right, is_ratio, floors, scores)
    )
    if not scores.max(initial=0) > search.least_evidence:
        return None
    chosen = _varied(np.argsort(-scores, kind="stable"), left, right)
    sources = tuple((numbers[left[i]].column, numbers[right[i]].column) for i in chosen)
    ratios = tuple(is_ratio[chosen].tolist())
    names = [f"{a} {'/' if r else '-'} {b}" for (a, b), r in zip(sources, ratios, strict=True)]
    names = unique_names(taken + names)[len(taken) :]
    pairs = Pairs(tuple(names), sources, ratios, tuple(floors[chosen].tolist()))
    table = search.table  # the rest of the search is not to live as long as the fit
    return Learned(pairs, lambda fold: pairs.each_column(table), reads_targets=False)


def _floor(divisors: Array) -> float:
    """A round size that is small for these divisors, but not so small that a ratio is steep."""
    sizes = np.abs(divisors[np.abs(divisors) > 0])
    if not len(sizes):
        return 1.0
    least, small = np.quantile(sizes, [0, _SMALL_SHARE])
    return float(rounded(max(least / 2, small / 8), 2))


def _varied(ranked: Array, left: Array, right: Array) -> list[int]:
    """Choose the best pairs, but let no column that matters alone fill every place."""
    chosen: list[int] = []
    uses: Array = np.zeros(right.max(initial=0) + 1, int)
    for index in ranked.tolist():
        pair = [left[index], right[index]]
        if uses[pair].max() < _MOST_WITH_A_COLUMN and len(chosen) < _MOST_PAIRS:
            uses[pair] += 1
            chosen.append(index)
    return chosen


def _step_evidence(candidates: Array, residuals: Array) -> Array:
    """The evidence for each row of `candidates`, cut into quantile bins and one for 0."""
    sample = np.sort(np.nan_to_num(candidates[:, :_ROWS_FOR_EDGES], nan=-np.inf), axis=1)
    edges = sample[:, np.arange(1, _BINS) * sample.shape[1] // _BINS]
    around_zero = np.broadcast_to(np.array([-1e-30, 0, -3e38], np.float32), (len(edges), 3))
    bins = np.zeros(candidates.shape, np.uint8)
    for edge in np.hstack([edges, around_zero]).T:
        bins += candidates > edge[:, None]
    return evidence(bins, residuals, _BINS + 3)
