"""Swap noise: training on rows in which a few values come from other rows."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows


@dataclass(frozen=True)
class SwapNoise:
    """A network then cannot lean on one column, or learn a row by heart."""

    share: float
    n_numbers: int
    rng: np.random.Generator

    def __call__(self, rows: Rows, order: Array) -> tuple[Rows, Array]:
        x, numbers = rows.x[order], self.n_numbers
        features = x.shape[1] - numbers
        count = int(self.share * len(order) * features)
        takers, givers = self.rng.integers(len(order), size=(2, count))
        # A number has two columns: its scaled value, and its position.
        columns = self.rng.integers(features, size=count)
        for own in columns + numbers, np.where(columns < numbers, columns, columns + numbers):
            x[takers, own] = rows.x[order[givers], own]
        weights = rows.weights[order] if len(rows.weights) else None
        return Rows.of(x, rows.y[order], weights, dtype=np.float32), np.arange(len(order))
