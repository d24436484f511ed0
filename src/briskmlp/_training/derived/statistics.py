"""Choosing and fitting target statistics, cross-fitted by the ensemble's own folds."""

import itertools
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._model.derived.statistics import CODE_LIMIT, Codebook, Statistics, keys_of
from ..._model.encoder import Encoder
from ..._table.columns import unique_names
from ..._table.disclosure import FEWEST_ROWS, WITHHELD, rounded
from ..._table.table import Table
from .base import Learned
from .residuals import Residuals, evidence

_MANY_VALUES = 9  # fewer are one-hot already
_MOST_CODEBOOKS, _MOST_SINGLES, _MOST_PAIRS = 32, 12, 20
_MOST_KEYS = 1_000_000  # bounds the model's size
_MOST_MEANS = 3  # of many classes or targets, the first few
_PRIOR_ROWS = 4.0
_LEAST_PAIR_EVIDENCE = 1.5
_MOST_WEIGHT_OF_A_ROW = 0.75  # of its key's; with more, the mean would be nearly its own target


def codebooks_for(table: Table, encoder: Encoder) -> list[Codebook]:
    """For categories, and for whole numbers that are many and repeat, as codes do."""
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


def find_crosses(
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
) -> Learned | None:
    """Fit the keys that enough rows have, if any do.

    `y` is (rows, outputs). `taken` are the names of the columns so far.
    """
    books = list(dict.fromkeys(book for cross in crosses for book in cross))
    places = [(books.index(a), books.index(b)) for a, b in crosses]
    codes = np.array([book.codes(table) for book in books])
    first, second = codes[np.transpose(places)]
    found = [np.unique(keys, return_inverse=True) for keys in keys_of(first, second)]
    kept = [_are_shown(own, *each, weights) for own, each in zip(crosses, found, strict=True)]
    count = max(1, int((np.cumsum([each.sum() for each in kept]) <= _MOST_KEYS).sum()))
    if not (is_kept := np.concatenate(kept[:count])).any():
        return None
    commonest = np.sort(np.argsort(-y.var(axis=0), kind="stable")[:_MOST_MEANS])
    means = _Means(y[:, commonest], weights / weights.mean(), folds)
    groups = [inverse.astype(np.int32) for _, inverse in found[:count]]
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
        np.concatenate([keys for keys, _ in found[:count]])[is_kept],
        np.vstack([np.concatenate(values)[is_kept], np.zeros(len(parts))], dtype=np.float32),
    )

    def cross_fitted(fold: int | None) -> Array:
        # A new row is not in its own count, so neither is a training row.
        columns = (
            np.vstack([np.log(rows[each]), means.of_rows(each, fold).T], dtype=np.float32)
            * (shown & (rows > FEWEST_ROWS))[each]
            for each, rows, shown in zip(groups, counts, kept, strict=False)
        )
        return np.concatenate(list(columns))

    return Learned(statistics, cross_fitted)


def _are_shown(cross: tuple[Codebook, ...], keys: Array, groups: Array, weights: Array) -> Array:
    """Whether each key's statistics are kept: they must be no one row's.

    Rare levels count as one, with the code 0. Rare numbers cannot, as any other number has it too.
    """
    heaviest = np.zeros(len(keys))
    np.maximum.at(heaviest, groups, weights)
    codes = np.array([keys // CODE_LIMIT, keys]) % CODE_LIMIT
    is_known = codes[[not book.levels for book in cross]].all(axis=0)
    is_shared = heaviest <= _MOST_WEIGHT_OF_A_ROW * np.bincount(groups, weights)
    return is_known & is_shared & (np.bincount(groups) >= FEWEST_ROWS)


@dataclass(frozen=True)
class _Means:
    """A group's mean target less the overall mean, shrunk towards 0 as if by a few more rows."""

    y: Array
    weights: Array
    folds: Array

    def of_groups(self, groups: Array) -> Array:
        """(groups, outputs), from all rows."""
        return self._shrunk(self._sums(groups, self.weights, groups.max() + 1))

    def of_rows(self, groups: Array, held: int | None) -> Array:
        """(rows, outputs), from the folds that are neither the row's own nor `held`."""
        size, n_folds = groups.max() + 1, self.folds.max() + 1
        weights = self.weights * (self.folds != held)
        by_fold = self._sums(self.folds * size + groups, weights, n_folds * size)
        by_fold = by_fold.reshape(n_folds, size, -1)
        return self._shrunk(by_fold.sum(axis=0) - by_fold)[self.folds, groups]

    def _sums(self, groups: Array, weights: Array, size: int) -> Array:
        """(size, 1 + outputs): each group's weight, then its weighted targets."""
        terms = (weights, *(weights * column for column in self.y.T))
        return np.stack([np.bincount(groups, term, size) for term in terms], axis=1)

    @staticmethod
    def _shrunk(sums: Array) -> Array:
        totals = sums.sum(axis=-2, keepdims=True)
        overall = totals[..., 1:] / np.maximum(totals[..., :1], 1e-30)
        return (sums[..., 1:] - sums[..., :1] * overall) / (sums[..., :1] + _PRIOR_ROWS)
