"""Encoded rows as records that can be dealt out, and the shards that they are trained from."""

from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.rows import Rows
from .._table.dataset import Dataset
from .inputs import Inputs
from .problem import Problem
from .recipe import Recipe
from .rounds import Round, passes
from .splits import NO_FOLD, Folds, positions_in, row_numbers_of


@dataclass(frozen=True)
class Encoding:
    """Turns a part of the table into records, with the folds and columns that the sample chose."""

    problem: Problem
    folds: Folds | None  # None if no network holds any rows out
    sampled: Array  # the sample's row numbers
    cross_fitted: dict[str, Array]  # its derived columns, which must not show a row its own target
    seed: int

    def __call__(self, position: int, part: Dataset) -> Array | None:
        if not len(part := self.problem.weighted(part)):
            return None
        if self.cross_fitted:
            table = self.problem.encoder.extended(part.table)
            places = positions_in(self.sampled, row_numbers_of(part))
            columns = {
                name: np.where(places < 0, table[name], values[places])
                for name, values in self.cross_fitted.items()
            }
            part = replace(part, table=table.with_columns(columns))
        folds = self.folds.of(part) if self.folds else np.full(len(part), NO_FOLD)
        rng = np.random.default_rng([self.seed, position, 3])
        return to_records(self.problem.encoded(part), folds, rng)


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
    """A fair sample of the encoded rows, in random order within each fold."""

    rows: Rows
    folds: Array  # ascending

    @classmethod
    def of(cls, records: Array, rng: np.random.Generator) -> "Shard":
        order = rng.permutation(len(records))
        order = order[np.argsort(records["fold"][order].astype(np.int16), kind="stable")]
        weights = records["weight"][order] if "weight" in (records.dtype.names or ()) else None
        rows = Rows.of(records["x"][order], records["y"][order], weights, dtype=np.float32)
        return cls(rows, records["fold"][order])

    def train(
        self, engine: Engine, recipe: Recipe, round_: Round, visit: int, seed: tuple[int, ...]
    ) -> float:
        """Train for a round, going on through the rows from the last visit, and give the loss."""
        count = round_.steps(recipe) * recipe.batch_size
        order = self.order(recipe.split, visit * count, count, seed)
        return round_.train(engine, recipe, Inputs(self.rows), order, seed)

    def order(self, fold: int, start: int, count: int, seed: tuple[int, ...]) -> Array:
        """Positions `start` onwards of endless passes over the rows that are outside `fold`."""
        first, last = np.searchsorted(self.folds, np.array([fold, fold + 1], self.folds.dtype))
        skipped = (last - first) % len(self.folds)  # none, if the shard holds nothing else
        order = passes(len(self.folds) - int(skipped), start, count, seed)
        return order + (order >= first) * skipped
