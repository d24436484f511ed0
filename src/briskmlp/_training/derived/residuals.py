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
    values = values - values.mean(axis=0)
    return (values / np.maximum(values.std(axis=0), 1e-30)).astype(np.float32)


def evidence(sums: Array, squares: Array, axis: int = 0) -> Array:
    """How far groups of residuals are from a mean of 0, in deviations of what chance would give.

    Each group's sum is set against its own sum of squares, as rows differ widely in variance.
    """
    terms = (np.square(sums) - squares) / (squares + 4)
    chance = 2 * np.square(squares / (squares + 4))
    return terms.sum(axis) / np.sqrt(chance.sum(axis) + 4)
