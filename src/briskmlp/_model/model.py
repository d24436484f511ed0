"""A fitted tabular model as plain data. It knows nothing of training."""

from dataclasses import dataclass

from .._arrays import Array
from .._table.schema import Schema
from .._table.table import Surprise, Table
from .ensemble import Ensemble, Forward
from .target import Target


@dataclass(frozen=True)
class Model:
    """target.decode(ensemble(schema.read(X)))."""

    schema: Schema
    ensemble: Ensemble
    target: Target

    def predict(self, table: Table, forward: Forward) -> Array:
        """float64 probabilities (rows, classes), or values (rows, targets)."""
        return self.target.decode(self.ensemble.outputs(table, forward))

    def surprises(self, table: Table) -> list[Surprise]:
        return [*table.surprises, *self.ensemble.encoder.surprises(table)]
