"""A fitted tabular model as plain data. It knows nothing of training."""

from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._table.schema import Schema
from .._table.table import Surprise, Table
from .ensemble import Ensemble, Forward
from .intervals import Intervals, prediction_columns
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
        return self.decoded(self.ensemble.outputs(table, forward), table)

    def decoded(self, g: Array, table: Table) -> Array:
        """The predictions that the ensemble's outputs `g` stand for."""
        if self.trend:
            g = self.target.loss.shifted(g, self.trend.offsets(table))
        return self.target.decode(g)

    def quantiles(self, table: Table, levels: Array, forward: Forward) -> Array:
        """(rows, levels), or (rows, targets, levels) for several targets."""
        if self.intervals is None or not isinstance(self.target, RegressionTarget):
            raise InputError(
                "This model has no intervals. Fit a TabularRegressor with intervals=True (on the "
                "command line, train with --intervals)."
            )
        g = self.ensemble.outputs(table, forward)
        anchors = self.intervals.anchors.outputs(table.with_columns(prediction_columns(g)), forward)
        g = g + np.moveaxis(self.intervals.errors(anchors, levels), 2, 0)  # (levels, rows, targets)
        g = np.maximum(g, 0) if self.target.loss.output == "exp" else g
        values = np.moveaxis(self.decoded(g, table), 0, 2)
        return values[:, 0] if self.target.n_outputs == 1 else values

    def surprises(self, table: Table) -> list[Surprise]:
        return [*table.surprises, *self.ensemble.encoder.surprises(table)]
