"""Target statistics: the count and the mean target of a value, or of a pair of values.

They are chosen by the residuals that they explain, and cross-fitted by the ensemble's own folds.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._model.encoder import Encoder
from .._table.cells import Objects
from .._table.columns import unique_names
from .._table.disclosure import FEWEST_ROWS, WITHHELD, rounded
from .._table.features import Derivation, with_boolean_words
from .._table.table import Table
from .means import PRIOR_ROWS, Cells, Means, compact, distinct_of
from .search import Learned, Residuals, Search, evidence

#: A value's code is under this, and so is the number of crosses.
CODE_LIMIT = 2**20
_MOST_CELLS = 2**22
_NO_REACH = 1e-300  # only the number itself is this near
_MANY_VALUES = 9  # fewer are one-hot already
_MOST_CODEBOOKS, _MOST_SINGLES, _MOST_PAIRS = 32, 12, 20
_MOST_KEYS = 1_000_000  # bounds the model's size
_MOST_MEANS = 3  # of many classes or targets, the first few
_LEAST_PAIR_EVIDENCE = 1.5
_MOST_WEIGHT_OF_A_ROW = 0.75  # of its key's; with more, the mean would be nearly its own target


@dataclass(frozen=True)
class Codebook:
    """Numbers a column's values from 1: its `levels`, or its `whole` numbers. Others get 0.

    A number within `reach` of a whole one shares in its statistics, the more the nearer it is, and
    has those of 0 for the rest. So they are continuous in the column.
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
        """The codes below and above each row's value and then 0, with its shares: (3, rows)."""
        if self.levels:
            codes = self.codes(table)
            return np.array([codes] * 3), np.repeat([[1.0], [0.0], [0.0]], len(codes), axis=1)
        values = table[self.column]
        codes = self._whole.searchsorted(values, "right") + np.arange(2)[:, None]
        distances = np.abs(values - np.r_[np.nan, self._whole, np.nan][codes])
        shares = 1 - np.fmin(distances, self.reach) / self.reach
        codes = np.pad(codes.clip(max=len(self.whole)), ((0, 1), (0, 0)))
        return codes, np.vstack([shares, 1 - shares.sum(axis=0)])

    def extended(self, table: Table) -> tuple["Codebook", Array]:
        """The codebook with the values that enough of these rows have, and each old code's new."""
        values = table[self.column]
        if isinstance(values, Objects):
            shared = (level for level, rows in values.counts().items() if rows >= FEWEST_ROWS)
            levels = (*self.levels, *(level for level in shared if level not in self.code_of))
            return replace(self, levels=levels[: CODE_LIMIT - 1]), np.arange(len(self.levels) + 1)
        distinct, rows = np.unique(values[values % 1 == 0], return_counts=True)
        whole = np.union1d(
            self.whole, distinct[rows >= FEWEST_ROWS][: CODE_LIMIT - 1 - len(self.whole)]
        )
        reach = float(np.diff(whole).min(initial=self.reach))
        book = Codebook(self.column, (), tuple(whole.tolist()), reach)
        return book, np.append(0, whole.searchsorted(self.whole) + 1)

    @functools.cached_property
    def _whole(self) -> Array:
        return np.array(self.whole)


def found_at(ascending: Array, values: Array) -> Array:
    """The position of each value, or -1."""
    positions = np.minimum(ascending.searchsorted(values), len(ascending) - 1)
    return np.where(ascending[positions] == values, positions, -1)


def keys_of(first: Array, second: Array) -> Array:
    """The keys of pairs of codes. All three are (crosses, rows), and the keys int64."""
    return (np.arange(len(first))[:, None] * CODE_LIMIT + first) * CODE_LIMIT + second


@dataclass(frozen=True, eq=False)
class Statistics(Derivation):
    """Tables of target statistics. A cross gives a few columns, zeros for an unknown key."""

    kind = "statistics"
    names: tuple[str, ...]
    codebooks: tuple[Codebook, ...]
    crosses: tuple[tuple[int, ...], ...]  # two codebooks each; one column alone is named twice
    keys: Array  # int64, ascending, from `keys_of`
    values: Array  # float32 (keys + 1, columns of a cross); the last row is zeros
    outputs: tuple[int, ...] = ()  # of the model, whose means follow the count; () if unknown
    rows: int = 0  # that the counts are out of; 0 if unknown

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
            values = np.array([table[self.codebooks[at].column] for at in self._numeric])
            if len(rows := np.flatnonzero(((whole == 0) & ~np.isnan(values)).any(axis=0))):
                found[:, rows] = self._interpolated(table.take(rows))
        return found.transpose(0, 2, 1).reshape(len(self.names), table.height)

    def updated(self, table: Table, y: Array, weights: Array, old_rows: int) -> "Statistics":
        """Merge in the keys that enough new rows have. Counts keep the first fit's scale."""
        outputs = self.outputs or (0,) * (y.shape[1:] == (1,))
        if not outputs:  # a format 2 file does not say which of several
            return self
        y = y[:, outputs] if y.ndim > 1 else y[:, None] == outputs
        means = Means(y, weights / weights.mean())
        books, recoded = zip(*(book.extended(table) for book in self.codebooks), strict=True)
        cross, *old = np.unravel_index(self.keys, (len(self.crosses), CODE_LIMIT, CODE_LIMIT))
        codes, scale = np.array([book.codes(table) for book in books]), self.rows or old_rows
        all_keys, all_values = [], []
        for at, new in enumerate(keys_of(*codes[np.transpose(self.crosses)])):
            (a, b), own = self.crosses[at], np.flatnonzero(cross == at)
            known = (at * CODE_LIMIT + recoded[a][old[0][own]]) * CODE_LIMIT + recoded[b][
                old[1][own]
            ]
            new, groups = np.unique(new, return_inverse=True)
            shown = _are_shown(groups, weights)
            keys = np.union1d(known, new[shown])
            values, places = np.zeros((len(keys), 1 + len(outputs))), keys.searchsorted(new[shown])
            values[keys.searchsorted(known)] = self.values[own]
            before = np.expm1(values[places, :1]) * old_rows / scale
            added = np.bincount(groups)[shown, None]
            sums = values[places, 1:] * (before + PRIOR_ROWS)
            sums += means.of_groups(groups)[shown] * (added + PRIOR_ROWS)
            values[places, :1] = np.log1p((before + added) * scale / (old_rows + len(y)))
            values[places, 1:] = rounded(sums / (before + added + PRIOR_ROWS))
            all_keys.append(keys)
            all_values.append(values)
        stacked = np.vstack([*all_values, self.values[-1]], dtype=np.float32)
        return Statistics(
            self.names, books, self.crosses, np.concatenate(all_keys), stacked, outputs, scale
        )

    def _interpolated(self, table: Table) -> Array:
        """Interpolate bilinearly between whole numbers: (crosses, rows, columns of a cross)."""
        neighbours = [book.neighbours(table) for book in self.codebooks]
        codes, shares = (np.array(each) for each in zip(*neighbours, strict=True))
        (first, second), total = self._sides, np.zeros((), np.float64)
        for a, b in itertools.product(range(3), repeat=2):
            share = shares[first, a] * np.where(
                (first == second)[:, None], a == b, shares[second, b]
            )
            found = self.values[self._places(codes[first, a], codes[second, b])]
            total = total + share[..., None] * found
        return total

    def _places(self, first: Array, second: Array) -> Array:
        """The row of `values` for each pair of codes, as (crosses, rows)."""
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
            and len(self.outputs) in (0, self.values.shape[1] - 1)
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


def propose(search: Search) -> Learned | None:
    """The statistics of the columns and pairs that explain the most, if there is evidence."""
    crosses, found = _best_crosses(search.residuals, _codebooks(search.table, search.encoder))
    if not found > search.least_evidence:
        return None
    rows = search.table, search.y, search.weights, search.folds
    return fit_statistics(crosses, *rows, search.taken, search.outputs)


def _codebooks(table: Table, encoder: Encoder) -> list[Codebook]:
    """Codebooks for categories, and for whole numbers that are many and repeat, as codes do."""
    books = [
        Codebook(category.column, levels)
        for category in encoder.categories
        if category.part == "value" and len(category.levels) < CODE_LIMIT
        if (levels := tuple(level for level in category.levels if level != WITHHELD))
    ]
    for number in encoder.underived.numbers:
        values = table[number.column]
        if not number.is_date and not (values[:1000] % 1 > 0).any():
            distinct, rows = np.unique(values[np.abs(values) < 2**53], return_counts=True)
            shared = tuple(map(float, distinct[rows >= FEWEST_ROWS]))
            if 1 < len(distinct) < min(len(values) / 2, CODE_LIMIT) and not (distinct % 1).any():
                gap = int(np.diff(distinct).min())
                unit = 10 ** (len(str(gap)) - 1)
                books += [Codebook(number.column, (), shared, gap // unit * unit)] * bool(shared)
    return books


def _best_crosses(
    residuals: Residuals, books: list[Codebook]
) -> tuple[list[tuple[Codebook, Codebook]], float]:
    """The columns and pairs whose values' mean residuals are furthest from 0, and the evidence."""
    codes = [np.unique(book.codes(residuals.table), return_inverse=True)[1] for book in books]
    alone = np.array([_group_evidence(each, residuals.targets) for each in codes])
    kept = np.argsort(-alone, kind="stable")[:_MOST_CODEBOOKS].tolist()
    singles = [at for at in kept if codes[at].max() >= _MANY_VALUES][:_MOST_SINGLES]
    scores = {(at, at): _group_evidence(codes[at], residuals.values) for at in singles}
    pairs = {
        (a, b): _group_evidence(codes[a] * (codes[b].max() + 1) + codes[b], residuals.values)
        for a, b in itertools.combinations(sorted(kept), 2)
    }
    ranked = sorted(pairs, key=lambda pair: -pairs[pair])[:_MOST_PAIRS]
    scores |= {pair: pairs[pair] for pair in ranked if pairs[pair] > _LEAST_PAIR_EVIDENCE}
    return [(books[a], books[b]) for a, b in scores], max(scores.values(), default=0.0)


def _group_evidence(groups: Array, residuals: Array) -> float:
    if groups.max() > 8 * len(groups):
        groups = np.unique(groups, return_inverse=True)[1]
    return float(evidence(groups[None], residuals, groups.max() + 1)[0])


def fit_statistics(
    crosses: list[tuple[Codebook, Codebook]],
    table: Table,
    y: Array,
    weights: Array,
    folds: Array,
    taken: list[str],
    outputs: Array,
) -> Learned | None:
    """Fit the keys that enough rows have, if any do.

    `y` has a column for each of the model's `outputs`. `taken` are the names of the columns so far.
    """
    books = list(dict.fromkeys(book for cross in crosses for book in cross))
    places = [(books.index(a), books.index(b)) for a, b in crosses]
    codes, keys, groups = [compact(book.codes(table)) for book in books], [], []
    for at, (a, b) in enumerate(places):
        stride = int(codes[b].max()) + 1
        own, inverse = distinct_of(codes[a] * np.int64(stride) + codes[b])
        first, second = np.divmod(own, stride)
        keys.append((at * CODE_LIMIT + first) * CODE_LIMIT + second)
        groups.append(inverse)
    kept = [_are_shown(each, weights) for each in groups]
    count = max(1, int((np.cumsum([each.sum() for each in kept]) <= _MOST_KEYS).sum()))
    if not (is_kept := np.concatenate(kept[:count])).any():
        return None
    commonest = np.sort(np.argsort(-y.var(axis=0), kind="stable")[:_MOST_MEANS])
    means = Means(y[:, commonest], weights / weights.mean())
    del groups[count:]
    counts = [np.bincount(each) for each in groups]
    values = [
        np.column_stack([np.log1p(rows), rounded(means.of_groups(each))])
        for each, rows in zip(groups, counts, strict=True)
    ]
    parts = ["count", *(f"mean target {at + 1}" for at in commonest)]
    names = [
        f"{part.removesuffix(' 1' * (y.shape[1] == 1))} by "
        + " & ".join(dict.fromkeys(book.column for book in cross))
        for cross in crosses[:count]
        for part in parts
    ]
    statistics = Statistics(
        tuple(unique_names(taken + names)[len(taken) :]),
        tuple(books),
        tuple(places[:count]),
        np.concatenate(keys[:count])[is_kept],
        np.vstack([np.concatenate(values)[is_kept], np.zeros(len(parts))], dtype=np.float32),
        tuple(outputs[commonest].tolist()),
        len(y),
    )
    cells, tallies = np.empty((len(y), count), np.int32), list[Cells]()
    for at, (rows, shown) in enumerate(zip(counts, kept, strict=False)):
        own, cells[:, at] = Cells.of(groups.pop(0), rows * shown, folds, means)
        cells[:, at] += sum(len(each.keys) for each in tallies)
        tallies.append(own)

    def columns(fold: int | None) -> Iterator[Array]:
        return (column for each in tallies for column in each.columns(fold))

    return Learned(statistics, columns, has_bins=False, cells=cells)


def _are_shown(groups: Array, weights: Array) -> Array:
    """Whether each key's statistics are kept: they must be no one row's. Rare values share 0."""
    heaviest = np.zeros(int(groups.max()) + 1)
    np.maximum.at(heaviest, groups, weights)
    is_shared = heaviest <= _MOST_WEIGHT_OF_A_ROW * np.bincount(groups, weights)
    return is_shared & (np.bincount(groups) >= FEWEST_ROWS)
