"""Dealing training rows into the folds that an ensemble's networks hold out."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from .._arrays import Array
from .._errors import InputError
from .._table.dataset import Dataset, numbered
from .._table.table import bits_of, mixed

NO_FOLD = -1  # a row that no network holds out
FEWEST_ROWS = 4  # with fewer, every row is needed for training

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

    def keys(self, data: Dataset, rng: np.random.Generator) -> Array | None:
        """uint64 (rows,), equal for rows that must share a fold; None if none must."""
        if not self.are_kept_together:
            return None
        hashes = data.table.row_hashes()
        exempt = np.isin(hashes, self.common)
        hashes[exempt] = rng.integers(2**63, size=int(exempt.sum()), dtype=np.uint64)
        return hashes


def deal_folds(data: Dataset, copies: Copies, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold. Each fold gets its share of each class, or of each range of a number.

    The rows of a group stay together, and so do copies of a row.
    """
    if len(data) < FEWEST_ROWS:
        return np.full(len(data), NO_FOLD)
    keys = copies.keys(data, rng)
    units = np.arange(len(data)) if keys is None else numbered(keys)
    if data.groups is None:
        strata = np.empty(units.max() + 1)
        strata[units] = data.y.reshape(len(data), -1)[:, 0]
    else:
        units = _joined(numbered(data.groups), None if keys is None else units, folds)
        strata = -np.bincount(units)  # the largest first keeps the folds even
        if len(strata) < 2:
            raise InputError("groups has a single value, so no group can be held out.")
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    fold_of_unit = np.empty(len(strata), int)
    fold_of_unit[order] = np.arange(len(strata)) % folds if len(strata) > 1 else NO_FOLD
    return fold_of_unit[units]


def _joined(groups: Array, copies: Array | None, folds: int) -> Array:
    """Groups that share a copied row become one, unless that leaves too few to deal."""
    if copies is None:
        return groups
    links = scipy.sparse.coo_array((np.ones(len(groups)), (groups, copies))).tocsr()
    graph = scipy.sparse.block_array([[None, links], [links.T, None]])
    joined = numbered(connected_components(graph, directed=False)[1][groups])
    return joined if np.bincount(joined).max() <= len(groups) / folds else groups


def draw_folds(
    data: Dataset, copies: Copies, folds: int, seed: int, rng: np.random.Generator
) -> Array:
    """As `deal_folds` for one part of a table, with no look at the other parts."""
    keys = copies.keys(data, rng) if data.groups is None else data.groups
    if keys is None:
        return rng.integers(folds, size=len(data))
    return (mixed(mixed(keys ^ np.uint64(seed))) % np.uint64(folds)).astype(np.int64)
