"""Dealing rows into folds, and the (training, held-out) splits that networks are given."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._arrays import Array
from .._errors import InputError
from .._table.dataset import Dataset, numbered
from .._table.table import bits_of

NO_FOLD = -1  # a row that no network holds out

_FEWEST_ROWS = 4  # with fewer, every row is needed for training
_FEWEST_BLOCKS = 3  # groups or different times, for folds to go by them
_TIME_BLOCKS = 40
_HORIZON = 1 / 3  # the later rows that a forward split holds out, over those that it trains on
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
        own = row_numbers_of(data).astype(np.int64, copy=False).view(np.uint64)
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
        return np.delete(_positions(rows), self.unseen)


@dataclass(frozen=True)
class Folds:
    """The fold of each row in memory. Another row follows its group, time or copy, if any."""

    of_rows: Array
    keys: Array  # of those rows; equal for rows that must share a fold
    keys_of: Callable[[Dataset], Array]

    @classmethod
    def deal(cls, data: Dataset, copies: Copies, count: int, seed: int) -> "Folds":
        """Deal rows into `count` folds, keeping together a group, a block of time, or copies.

        Without times, each fold gets its share of each class, or of each range of a number. With
        them, the folds take turns through time.
        """
        blocks = count * math.ceil(_TIME_BLOCKS / max(count, 1))
        keys_of: Callable[[Dataset], Array] = copies.keys
        if data.groups is not None:
            keys_of = attrgetter("groups")
        elif data.times is not None:
            keys_of = partial(_time_blocks, _block_starts(data.times, blocks))
        units = numbered(keys := keys_of(data))
        if not count or len(data) < _FEWEST_ROWS or not units.any():
            return cls(np.full(len(data), NO_FOLD), keys, keys_of)
        if data.groups is not None and copies.are_kept_together:
            units = _joined(units, numbered(copies.keys(data)), count)
        order = np.random.default_rng(seed).permutation(size := units.max() + 1)
        strata = _strata(data.y if data.times is None else data.times, units)
        order = order[np.lexsort([each[order] for each in strata])]
        turns = np.arange(size) * (size if data.times is None else min(blocks, size)) // size
        return cls((turns % count).astype(np.int32)[np.argsort(order)][units], keys, keys_of)

    @property
    def count(self) -> int:
        return int(self.of_rows.max()) + 1

    def of(self, part: Dataset) -> Array:
        """The folds of any rows of the table."""
        places = positions_in(self.keys, self.keys_of(part))
        return np.where(places < 0, NO_FOLD, self.of_rows[places])

    def splits(self, validation: Dataset | None = None) -> list[Split]:
        """A split that holds out each fold. Given validation rows, it holds those out instead."""
        if validation is not None or not self.count:
            return [Split(np.zeros(0, int), np.arange(len(validation or ())))] * max(self.count, 1)
        places = _positions(len(self.of_rows))
        folds = (places[self.of_rows == fold] for fold in range(self.count))
        return [Split(rows, rows, fold) for fold, rows in enumerate(folds)]


def _positions(rows: int) -> Array:
    return np.arange(rows, dtype=np.int32 if rows < 2**31 else np.intp)


def forward_splits(times: Array, shares: Sequence[float]) -> list[Split]:
    """Splits that train on the earliest share of the rows, and hold out some that follow."""
    splits = []
    for share in shares:
        cut, end = np.quantile(times, [share, min(share * (1 + _HORIZON), 1)], method="higher")
        if times.min() < cut:
            later = np.flatnonzero(times >= cut)
            splits.append(Split(later, later[times[later] <= end]))
    return splits


def _block_starts(times: Array, blocks: int) -> Array:
    """The times that cut the rows into about so many blocks, or one for each time if fewer."""
    if len(distinct := np.unique(times)) <= blocks:
        return distinct[1:]
    starts = np.unique(np.quantile(times, np.arange(1, blocks) / max(blocks, 1), method="higher"))
    return starts if len(starts) > blocks / 2 else distinct[:: len(distinct) // max(blocks, 1)]


def _time_blocks(starts: Array, data: Dataset) -> Array:
    assert data.times is not None
    return np.searchsorted(starts, data.times, "right")


def require_enough_groups(data: Dataset) -> None:
    if data.groups is not None and (count := len(np.unique(data.groups))) < _FEWEST_BLOCKS:
        raise InputError(
            f"There are too few groups to hold some out: {count}, and the folds need "
            f"{_FEWEST_BLOCKS} or more. Give finer ones, or none."
        )


def splittable(data: Dataset, fewest: int = _FEWEST_BLOCKS) -> Dataset:
    """The rows without their groups, or their times, if there are fewer than so many of those."""

    def kept(values: Array | None) -> Array | None:
        return values if values is None or len(np.unique(values)) >= fewest else None

    return replace(data, groups=kept(data.groups), times=kept(data.times))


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
    rarity = np.argsort(np.argsort(np.bincount(y), kind="stable"))[y]
    rarest = np.full(units.max() + 1, y.max() + 1)
    np.minimum.at(rarest, units, rarity)
    return -np.bincount(units, rarity == rarest[units]), rarest


def _joined(groups: Array, copies: Array, folds: int) -> Array:
    """Groups that share a copied row become one, unless that leaves too few to deal."""
    links = scipy.sparse.coo_array((np.ones(len(groups)), (groups, copies))).tocsr()
    graph = scipy.sparse.block_array([[None, links], [links.T, None]])
    joined = numbered(connected_components(graph, directed=False)[1][groups])
    return joined if np.bincount(joined).max() <= len(groups) / folds else groups
