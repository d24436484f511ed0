"""Mean targets by group: from all rows for the model, and cross-fitted for its training."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._table.disclosure import FEWEST_ROWS

PRIOR_ROWS = 4.0
_BLOCK_CELLS = 1 << 14  # worked on at a time, as there may be as many as rows


@dataclass(frozen=True)
class Means:
    """A group's mean target less the overall mean, shrunk towards 0 as if by a few more rows."""

    y: Array
    weights: Array

    def of_groups(self, groups: Array) -> Array:
        """Each group's means (groups, outputs), from all rows."""
        sums = self.sums(groups)
        return _shrunk(sums, sums.sum(axis=0))

    def sums(self, groups: Array) -> Array:
        """Each group's weight and then its weighted targets, as (groups, 1 + outputs)."""
        sums = [np.bincount(groups, self.weights * column) for column in self.y.T]
        return np.column_stack([np.bincount(groups, self.weights), *sums])


@dataclass(frozen=True)
class Cells:
    """The training rows of one cross, summed by key and fold. Keys that are not used are key 0."""

    keys: Array  # of each cell
    folds: Array
    sums: Array  # as `Means.sums` gives them
    log_counts: Array  # of each key

    @classmethod
    def of(cls, groups: Array, rows: Array, folds: Array, means: Means) -> tuple["Cells", Array]:
        """The cells, and each row's. `rows` counts those of each group, if it is shown."""
        is_used, n_folds = rows > FEWEST_ROWS, int(folds.max()) + 1
        cells, places = distinct_of((n_folds * np.cumsum(is_used) * is_used)[groups] + folds)
        keys, own = map(compact, np.divmod(cells, n_folds))
        # A new row is not in its own count, so neither is a training row.
        return cls(keys, own, means.sums(places), np.log(np.append(1, rows[is_used]))), places

    def columns(self, held: int | None) -> Iterator[Array]:
        """Each cell's log count, and its means from the folds but its own and `held`."""
        yield self.log_counts.astype(np.float32)[self.keys]
        is_read = self.folds != held
        by_key, by_fold = (
            np.column_stack([np.bincount(each, own * is_read) for own in self.sums.T])
            for each in (self.keys, self.folds)
        )
        others = by_fold.sum(axis=0) - by_fold
        means = np.empty((len(self.keys), self.sums.shape[1] - 1), np.float32)
        for start in range(0, len(means), _BLOCK_CELLS):
            at = slice(start, start + _BLOCK_CELLS)
            keys, own = self.keys[at], self.sums[at] * is_read[at, None]
            means[at] = _shrunk(by_key[keys] - own, others[self.folds[at]]) * (keys > 0)[:, None]
        yield from means.T


def _shrunk(sums: Array, totals: Array) -> Array:
    overall = totals[..., 1:] / np.maximum(totals[..., :1], 1e-30)
    return (sums[:, 1:] - sums[:, :1] * overall) / (sums[:, :1] + PRIOR_ROWS)


def compact(values: Array) -> Array:
    """Whole numbers from 0 up, in the smallest type that holds them."""
    return values.astype(np.min_scalar_type(values.max()))


def distinct_of(values: Array) -> tuple[Array, Array]:
    """The distinct ones of whole numbers from 0 up, and each one's place among them."""
    if values.max() > 4 * len(values):
        distinct, places = np.unique(values, return_inverse=True)
        return distinct, compact(places)
    occurs = np.zeros(values.max() + 1, bool)  # far quicker than sorting, in less memory
    occurs[values] = True
    distinct = np.flatnonzero(occurs)
    places = np.zeros(len(occurs), np.min_scalar_type(len(distinct)))
    places[distinct] = np.arange(len(distinct))
    return distinct, places[values]
