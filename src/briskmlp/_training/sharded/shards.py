"""Encoded rows as records that can be dealt out, and the shards that they are trained from."""

import math
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._engine.rows import Rows
from ..folds import NO_FOLD


def to_records(rows: Rows, folds: Array, rng: np.random.Generator) -> Array:
    """One record for each row, shuffled, so that any stretch of them is a fair sample."""
    fields = {"x": rows.x, "y": rows.y, "fold": folds.astype(np.int32)}
    if len(rows.weights):
        fields["weight"] = rows.weights
    layout = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    records, places = np.empty(len(rows), layout), rng.permutation(len(rows))
    for name, values in fields.items():
        records[name][places] = values
    return records


@dataclass(frozen=True)
class Shard:
    """Rows in random order within each fold."""

    rows: Rows
    folds: Array  # ascending

    @classmethod
    def of(cls, records: Array, rng: np.random.Generator) -> "Shard":
        order = rng.permutation(len(records))
        order = order[np.argsort(records["fold"][order].astype(np.int16), kind="stable")]
        weights = records["weight"][order] if "weight" in (records.dtype.names or ()) else None
        rows = Rows.of(records["x"][order], records["y"][order], weights, dtype=np.float32)
        return cls(rows, records["fold"][order])

    def in_fold(self, fold: int) -> Array:
        return np.arange(*self._bounds(fold))

    def order(self, fold: int, start: int, count: int, seed: tuple[int, ...]) -> Array:
        """Positions `start` onwards of endless passes over the rows that are outside `fold`.

        The rows are shuffled already, so a pass need only walk through them with a stride of its
        own. That visits each once, and costs nothing for the rows that are not asked for.
        """
        first, last = self._bounds(fold)
        size = len(self.rows) - (last - first)
        pieces = []
        for turn in range(start // size, (start + count - 1) // size + 1):
            rng = np.random.default_rng([*seed, turn])
            offset, stride = (int(number) for number in rng.integers(size, size=2))
            while math.gcd(stride, size) != 1:
                stride += 1
            steps = np.arange(max(start - turn * size, 0), min(start + count - turn * size, size))
            pieces.append((offset + stride * steps) % size)
        order = np.concatenate(pieces)
        return order + (order >= first) * (last - first)

    def _bounds(self, fold: int) -> tuple[int, int]:
        if fold == NO_FOLD:
            return 0, 0
        first, last = np.searchsorted(self.folds, np.array([fold, fold + 1], self.folds.dtype))
        return (0, 0) if last - first == len(self.folds) else (int(first), int(last))
