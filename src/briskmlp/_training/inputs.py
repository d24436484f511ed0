"""The encoded training rows as one network reads them, with its derived columns.

A table with those columns would be several times the data, and each thread would need its own. So
they are kept apart, and joined to the rows that are about to be used.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._derived.features import EncodedColumns
from .._engine.engine import Engine
from .._engine.rows import Rows

_WHOLE_NUMBERS = 1 << 22  # a table of no more is joined once, as its rows are used many times
_PIECE_NUMBERS = 1 << 19  # handed to the kernel at a time
_BLOCK_NUMBERS = 1 << 16  # joined at a time, so that they stay in the cache


@dataclass(frozen=True)
class Inputs:
    rows: Rows  # which all networks share
    numbers: int = 0  # among their features. Derived ones follow, as in `with_features`.
    derived: Sequence[EncodedColumns] = ()

    @classmethod
    def of(cls, rows: Rows, numbers: int, derived: Sequence[EncodedColumns]) -> "Inputs":
        inputs = cls(rows, numbers, derived)
        if derived and len(rows) * inputs.n_columns <= _WHOLE_NUMBERS:
            return cls(inputs.take(np.arange(len(rows))))
        return inputs

    @property
    def n_columns(self) -> int:
        return self.rows.shape[1] + 2 * sum(each.count for each in self.derived)

    def __getitem__(self, order: Array) -> Array:
        """The encoded rows at some positions, as a new array."""
        if not self.derived:
            return self.rows.x.take(order, axis=0)
        x, own = np.zeros((len(order), self.n_columns), np.float32), self.numbers
        count = own + sum(each.count for each in self.derived)
        step = max(1, _BLOCK_NUMBERS // self.n_columns)
        for start in range(0, len(order), step):
            some, out = order[start : start + step], x[start : start + step]
            shared, numbers = self.rows.x.take(some, axis=0), out[:, : 2 * count]
            numbers = numbers.reshape(len(some), 2, count)  # scaled values, then positions
            numbers[:, :, :own] = shared[:, : 2 * own].reshape(len(some), 2, own)
            out[:, 2 * count :], first = shared[:, 2 * own :], own
            for each in self.derived:
                values = each.take(some)
                numbers[:, : values.shape[1], first : first + each.count] = values
                first += each.count
        return x

    def take(self, order: Array) -> Rows:
        """A copy of the rows at some positions, with their targets and weights."""
        weights = self.rows.weights[order] if len(self.rows.weights) else None
        return Rows.of(self[order], self.rows.y.take(order, axis=0), weights, dtype=np.float32)

    def among(self, order: Array) -> tuple["Inputs", Array]:
        """Some rows and their positions, to be read again and again. A few are copied."""
        if len(order) * self.n_columns > _PIECE_NUMBERS:
            return self, order
        return Inputs(self.take(order)), np.arange(len(order))

    def logits(self, engine: Engine, order: Array) -> Array:
        """A network's logits z (rows, outputs) at some positions."""
        pieces = self._pieces(order, 1)
        return np.concatenate([engine.predict(rows, own, raw=True) for rows, own in pieces])

    def train(self, engine: Engine, order: Array, batch_size: int, schedule: Array) -> float:
        """Do as `Engine.train` does, a few batches at a time, and give the mean loss."""
        total, first = 0.0, engine.steps
        for rows, own in self._pieces(order, batch_size):
            steps = schedule[engine.steps - first :] if len(schedule) > 1 else schedule
            loss = engine.train(rows, own, batch_size, steps[: math.ceil(len(own) / batch_size)])
            total += loss.data * (len(own) / len(order))
            if not math.isfinite(total):
                break
        return total

    def _pieces(self, order: Array, batch_size: int) -> Iterator[tuple[Rows, Array]]:
        """Yield rows and positions among them, in whole batches, which together make `order`."""
        if not self.derived:
            yield self.rows, order
            return
        step = batch_size * max(1, _PIECE_NUMBERS // (batch_size * self.n_columns))
        for start in range(0, len(order), step):
            some = order[start : start + step]
            yield self.take(some), np.arange(len(some))
