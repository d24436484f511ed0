"""Dealing training rows into the folds that a bag's members hold out."""

import numpy as np

from .._arrays import Array
from .._errors import InputError

_FEWEST_ROWS = 20  # below this a fold says nothing, and every row is needed for training


def deal_folds(strata: Array, groups: Array | None, folds: int, rng: np.random.Generator) -> Array:
    """Each row's fold, or -1 for never held out.

    Every fold gets its share of each class, or of each range of a number, in `strata`. With
    `groups` (numbered from 0), a group's rows stay together instead.
    """
    rows = len(strata)
    if rows < _FEWEST_ROWS:
        return np.full(rows, -1)
    if groups is not None:
        sizes = np.bincount(groups)
        if np.count_nonzero(sizes) < 2:
            raise InputError("groups has a single value, so no group can be held out.")
        order = rng.permutation(len(sizes))
        order = order[np.argsort(-sizes[order], kind="stable")]  # largest first keeps folds even
        fold_of_group = np.empty(len(sizes), int)
        fold_of_group[order] = np.arange(len(sizes)) % folds
        return fold_of_group[groups]
    order = rng.permutation(rows)
    order = order[np.argsort(strata[order], kind="stable")]
    result = np.empty(rows, int)
    result[order] = np.arange(rows) % folds
    return result
