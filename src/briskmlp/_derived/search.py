"""What every search for derived columns is given, how it weighs a candidate, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._model.encoder import Encoder
from .._table.features import Derivation
from .._table.table import Table

_MOST_OUTPUTS = 4  # of many classes or targets, those with most left to explain


@dataclass(frozen=True)
class Residuals:
    """What pilot models got wrong, which derived columns are then asked to explain."""

    table: Table
    values: Array  # float32 (rows, outputs): weighted, with mean 0 and variance 1
    targets: Array  # the same for the targets themselves

    @classmethod
    def of(cls, table: Table, y: Array, g: Array, weights: Array) -> "Residuals":
        """Standardise the errors of predictions `g` of `y`, both (rows, outputs)."""
        outputs = np.argsort(-np.var(y - g, axis=0), kind="stable")[:_MOST_OUTPUTS]
        return cls(table, *(standardised(v[:, outputs] * weights[:, None]) for v in (y - g, y)))


def standardised(values: Array) -> Array:
    """Standardise and clip, so that a handful of rows cannot make the case for a column."""
    limit = 8 * values.std(axis=0)
    values = np.clip(values - values.mean(axis=0), -limit, limit)
    values -= values.mean(axis=0)
    return (values / np.maximum(values.std(axis=0), 1e-30)).astype(np.float32)


def evidence(groups: Array, residuals: Array, size: int) -> Array:
    """How far the groups' mean residuals are from 0, in deviations of what chance would give.

    `groups` is (candidates, rows), with values under `size`; the result is (candidates,).
    """
    count = len(groups)
    places = (groups + size * np.arange(count)[:, None]).ravel()

    def totals(values: Array | None) -> Array:
        weights = None if values is None else np.tile(values, count)
        return np.bincount(places, weights, size * count).reshape(count, size)

    rows, found, chance = totals(None), np.zeros(count), np.full(count, 4.0)
    for column in residuals.T:
        # Rows differ widely in variance, and a small group's own squares say little of it.
        squares = totals(np.square(column))
        variance = (squares + rows) / 2 + 4
        found += ((np.square(totals(column)) - squares) / variance).sum(axis=1)
        chance += 2 * (np.square(squares / variance) * (1 - 1 / np.maximum(rows, 1))).sum(axis=1)
    return found / np.sqrt(chance)


@dataclass(frozen=True, eq=False)
class Learned:
    """A fitted derivation, with its columns for the training rows."""

    #: Fitted on all training rows. It is what the model keeps, for new rows.
    derivation: Derivation
    #: Its columns, one at a time, for the network that holds out a fold. They owe nothing to that
    #: fold's targets, nor a row's values to the targets of its own fold. With None, no fold is held
    #: out. Threads may call it side by side. Each is (training rows,), unless there are `cells`.
    columns: Callable[[int | None], Iterable[Array]]
    has_bins: bool = True  # whether networks also get piecewise-linear embeddings of its columns
    reads_targets: bool = True  # if not, its columns are the same for every fold
    #: Where many rows share their values, a column has one value for each cell of such rows. Equal
    #: runs of the columns share their cells, which are numbered on from run to run: (rows, runs).
    cells: Array | None = None

    def cross_fitted(self, fold: int | None) -> Iterator[Array]:
        """Its `columns`, each with a value for every training row."""
        if self.cells is None:
            yield from self.columns(fold)
            return
        columns = iter(self.columns(fold))
        for cells in self.cells.T:
            own = cells.astype(np.intp)
            own -= own.min()
            for _ in range(len(self.derivation.names) // self.cells.shape[1]):
                yield next(columns)[own]


@dataclass(frozen=True)
class Search:
    """What a kind of derived column is proposed from."""

    residuals: Residuals  # of the pilot models, on some rows that they did not train on
    least_evidence: float  # for a candidate to be worth a trial
    encoder: Encoder  # of the input columns that may be used
    doubted: set[str]  # the numeric ones among them that screening has left out
    taken: list[str]  # the names of the columns so far
    table: Table  # all the training rows, which `y`, `weights` and `folds` follow
    outputs: Array  # of the model, which the columns of `y` and of the residuals stand for
    y: Array  # (rows, outputs)
    weights: Array
    folds: Array
