"""A fitted tabular model as plain data. It knows nothing of training."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._table.schema import Schema
from .._table.table import Surprise, Table
from .ensemble import Ensemble, Forward
from .intervals import Intervals
from .target import RegressionTarget, Target
from .trend import Trend


@dataclass(frozen=True)
class Model:
    """target.decode(ensemble(schema.read(X)))."""

    schema: Schema
    ensemble: Ensemble
    target: Target
    trend: Trend | None = None
    intervals: Intervals | None = None
    background: Table | None = None  # the rows that explanations compare with

    def predict(self, table: Table, forward: Forward) -> Array:
        """float64 probabilities (rows, classes), or values (rows, targets)."""
        return self.target.decode(self.outputs(table, forward))

    def outputs(self, table: Table, forward: Forward) -> Array:
        """Predictions of the target as it is encoded."""
        g = self.ensemble.outputs(table, forward)
        return self.target.loss.shifted(g, self.trend.offsets(table)) if self.trend else g

    def quantiles(self, table: Table, levels: Array, forward: Forward) -> Array:
        """(rows, levels), or (rows, targets, levels) for several targets."""
        if self.intervals is None or not isinstance(self.target, RegressionTarget):
            raise InputError(
                "This model has no intervals. Fit a TabularRegressor with intervals=True (on the "
                "command line, train with --intervals)."
            )
        errors = self.intervals.errors(self.intervals.anchors.outputs(table, forward), levels)
        g = self.outputs(table, forward) + np.moveaxis(errors, 2, 0)
        values = np.moveaxis(self.target.decode(g), 0, 2)
        return values[:, 0] if self.target.n_outputs == 1 else values

    def surprises(self, table: Table) -> list[Surprise]:
        return [*table.surprises, *self.ensemble.encoder.surprises(table)]
