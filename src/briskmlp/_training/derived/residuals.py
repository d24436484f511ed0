"""What a first team of networks got wrong, which derived columns are then asked to explain."""

from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._table.table import Table

_MOST_OUTPUTS = 4  # of many classes or targets, those with most left to explain


@dataclass(frozen=True)
class Residuals:
    table: Table
    values: Array  # float32 (rows, outputs): weighted, with mean 0 and variance 1
    targets: Array  # the same for the targets themselves

    @classmethod
    def of(cls, table: Table, y: Array, g: Array, weights: Array) -> "Residuals":
        """`y` and the predictions `g` are (rows, outputs)."""
        outputs = np.argsort(-np.var(y - g, axis=0), kind="stable")[:_MOST_OUTPUTS]
        return cls(table, *(_standardised(v[:, outputs] * weights[:, None]) for v in (y - g, y)))


def _standardised(values: Array) -> Array:
    """Within a few deviations, so that a handful of rows cannot make the case for a column."""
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
