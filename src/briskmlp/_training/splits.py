"""Dealing rows into folds, and the (training, held-out) splits that networks are given."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._arrays import Array
from .._errors import InputError
from .._table.dataset import Dataset, numbered
from .._table.table import bits_of

NO_FOLD = -1  # a row that no network holds out

_FEWEST_ROWS = 4  # with fewer, every row is needed for training
_FEWEST_GROUPS = 3
_FEWEST_DISTINCT_ROWS = 30
_LARGEST_SHARE_OF_COPIES = 0.03
_CROWDED = 0.6  # the share of all combinations of values that the rows take up
_MANY_OBSERVATIONS = 8


@dataclass(frozen=True)
class Copies:
    """Which rows with identical features must share a fold, lest memorising them be rewarded.

    Rows also repeat because there are few ways for them to differ. New rows will then be repeats
    too, and holding out all of a kind would hide what there is to learn.
    """

    are_kept_together: bool
    common: Array  # the hashes of rows that are too many for one fold, and so are exempt

    @classmethod
    def among(cls, sample: Dataset, is_whole: bool) -> "Copies":
        hashes, firsts, kinds, counts = np.unique(
            sample.table.row_hashes(), return_index=True, return_inverse=True, return_counts=True
        )
        common = hashes[counts > max(1, _LARGEST_SHARE_OF_COPIES * len(sample))]
        if len(hashes) == len(sample):
            return cls(not is_whole, common)
        if len(hashes) < _FEWEST_DISTINCT_ROWS and counts.mean() > _MANY_OBSERVATIONS:
            return cls(False, common)
        crowding = float(len(hashes))
        for values in sample.table.take(firsts).columns.values():
            shares = np.unique(bits_of(values), return_counts=True)[1] / len(hashes)
            crowding *= float(shares @ shares)
        y = sample.y.reshape(len(sample), -1)[:, 0]
        disagrees = np.bincount(kinds, y != y[firsts][kinds]) > 0
        observed = counts[disagrees & (counts >= _MANY_OBSERVATIONS)].sum() > len(sample) / 2
        if len(hashes) * _LARGEST_SHARE_OF_COPIES < 2:
            common = hashes[counts > len(sample) / 4]
        return cls(crowding < _CROWDED and not observed, common)

    def keys(self, data: Dataset) -> Array:
        """uint64 (rows,), equal for rows that must share a fold."""
        own = row_numbers_of(data).astype(np.uint64)
        if not self.are_kept_together:
            return own
        hashes = data.table.row_hashes()
        return np.where(np.isin(hashes, self.common), own, hashes)


@dataclass(frozen=True)
class Split:
    """The rows that a network trains on and is checked on, as positions."""

    unseen: Array  # it trains on all others
    held_out: Array
    fold: int | None = None  # the one whose targets its derived columns must not have seen

    def training(self, rows: int) -> Array:
        return np.delete(np.arange(rows), self.unseen)


@dataclass(frozen=True)
class Folds:
    """The fold of each row in memory. Any other row is in that of its group or copy, or in none."""

    of_rows: Array
    keys: Array  # of those rows; equal for rows that must share a fold
    copies: Copies

    @classmethod
    def deal(cls, data: Dataset, copies: Copies, count: int, seed: int) -> "Folds":
        """Give each of `count` folds its share of each class, or of each range of a number.

        The rows of a group stay together, and so do copies of a row.
        """
        keys = copies.keys(data)
        units = numbered(keys)
        if not count or len(data) < _FEWEST_ROWS or (data.groups is None and not units.any()):
            return cls(np.full(len(data), NO_FOLD), keys, copies)
        if data.groups is not None:
            keys, groups = data.groups, numbered(data.groups)
            if groups.max() + 1 < _FEWEST_GROUPS:
                raise InputError(
                    f"There are too few groups to hold some out: {groups.max() + 1}, and the folds "
                    f"need {_FEWEST_GROUPS} or more. Give finer groups, or none."
                )
            units = _joined(groups, units, count) if copies.are_kept_together else groups
        order = np.random.default_rng(seed).permutation(units.max() + 1)
        order = order[np.lexsort([each[order] for each in _strata(data.y, units)])]
        fold_of_unit = np.empty(len(order), int)
        fold_of_unit[order] = np.arange(len(order)) % count
        return cls(fold_of_unit[units], keys, copies)

    @property
    def count(self) -> int:
        return int(self.of_rows.max()) + 1

    def of(self, part: Dataset) -> Array:
        """The folds of any rows of the table."""
        places = positions_in(
            self.keys, self.copies.keys(part) if part.groups is None else part.groups
        )
        return np.where(places < 0, NO_FOLD, self.of_rows[places])

    def splits(self, validation: Dataset | None = None) -> list[Split]:
        """A split that holds out each fold. Given validation rows, it holds those out instead."""
        if validation is not None or not self.count:
            return [Split(np.zeros(0, int), np.arange(len(validation or ())))] * max(self.count, 1)
        folds = (np.flatnonzero(self.of_rows == fold) for fold in range(self.count))
        return [Split(rows, rows, fold) for fold, rows in enumerate(folds)]


def row_numbers_of(data: Dataset) -> Array:
    return np.arange(len(data)) if data.row_numbers is None else data.row_numbers


def positions_in(known: Array, wanted: Array) -> Array:
    """A position in `known` of each wanted value, or -1."""
    order = np.argsort(known, kind="stable")
    places = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[places] == wanted, places, -1)


def _strata(y: Array, units: Array) -> tuple[Array, ...]:
    """Keys that sort units of rows, the last first, so that those next to each other are alike."""
    y = np.nan_to_num(y.reshape(len(y), -1)[:, 0])
    if y.dtype.kind == "f":
        return (np.bincount(units, y) / np.bincount(units),)
    # Classes: by a unit's rarest class, and then by its rows of that class.
    rarity, rarest = (
        np.argsort(np.argsort(np.bincount(y), kind="stable"))[y],
        np.full(units.max() + 1, y.max() + 1),
    )
    np.minimum.at(rarest, units, rarity)
    return -np.bincount(units, rarity == rarest[units]), rarest


def _joined(groups: Array, copies: Array, folds: int) -> Array:
    """Groups that share a copied row become one, unless that leaves too few to deal."""
    links = scipy.sparse.coo_array((np.ones(len(groups)), (groups, copies))).tocsr()
    graph = scipy.sparse.block_array([[None, links], [links.T, None]])
    joined = numbered(connected_components(graph, directed=False)[1][groups])
    return joined if np.bincount(joined).max() <= len(groups) / folds else groups
