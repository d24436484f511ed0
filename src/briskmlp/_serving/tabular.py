"""The predictors of TabularClassifier and TabularRegressor."""

from typing import Any

from numpy.typing import ArrayLike

from .._arrays import Array
from .._model.forward import numpy_forward
from .._model.intervals import checked_levels, interval_levels
from .._model.model import Model
from .._model.target import ClassTarget
from .._table.containers import raw_table
from .._table.table import Table, warn_of
from .base import Predictor


class _TablePredictor(Predictor):
    def __init__(self, model: Model) -> None:
        super().__init__(model.schema)
        self._model = model
        # Stack the networks and index the levels now: no request waits, and forked workers share.
        empty = dict.fromkeys(column.name for column in model.schema.columns)
        for rows in [empty], [empty] * 2:
            model.surprises(table := model.schema.read(raw_table(rows)))
            model.predict(table, numpy_forward)
            if model.intervals:
                model.quantiles(table, interval_levels(0.9), numpy_forward)

    def _table(self, X: Any) -> Table:
        table = self._read(X)
        if surprises := self._model.surprises(table):
            warn_of(surprises)
        return table


class ClassPredictor(_TablePredictor):
    _estimator = "TabularClassifier"

    def __init__(self, model: Model, threshold: float | None) -> None:
        super().__init__(model)
        assert isinstance(model.target, ClassTarget)
        self._target, self.classes_, self.threshold = model.target, model.target.labels, threshold

    def predict(self, X: Any) -> Array:
        """The most probable class for each row, or the one that `threshold` picks."""
        probabilities = self._model.predict(self._table(X), numpy_forward)
        return self._target.decide(probabilities, self.threshold)

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        return self._model.predict(self._table(X), numpy_forward)


class ValuePredictor(_TablePredictor):
    _estimator = "TabularRegressor"

    def predict(self, X: Any) -> Array:
        """Predictions of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        values = self._model.predict(self._table(X), numpy_forward)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """Lower and upper bounds, (n_samples, 2) or (n_samples, n_targets, 2)."""
        levels = interval_levels(coverage)
        return self._model.quantiles(self._table(X), levels, numpy_forward)

    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Array:
        """(n_samples, n_quantiles), or (n_samples, n_targets, n_quantiles). They never cross."""
        levels = checked_levels(quantiles)
        return self._model.quantiles(self._table(X), levels, numpy_forward)
