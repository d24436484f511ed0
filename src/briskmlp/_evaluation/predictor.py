"""Any fitted estimator, seen as a function from a Polars frame to an array."""

import sys
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular
from .._messages import counted, quoted
from .._table.conversion import typed_frame


class Predictor:
    def __init__(self, estimator: Any, like: Any = None) -> None:
        """`like` is an X that the estimator takes, if it is particular about the container."""
        self.estimator, self._like = estimator, like
        self.is_tabular = isinstance(estimator, BaseTabular)
        self.labels: Array | None = estimator.classes_ if is_classifier(estimator) else None

    def readable(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The columns that `outputs` takes, with their types."""
        if self.is_tabular:
            return typed_frame(frame, self.estimator.columns_)
        names = list(getattr(self.estimator, "feature_names_in_", frame.columns))
        return frame.select(pl.Series(name, frame[name]) for name in names)

    def outputs(self, readable: pl.DataFrame) -> Array:
        """Probabilities (rows, labels), or values: (rows,) for one target, else (rows, targets)."""
        if self.is_tabular:
            return self._shaped(self.estimator._model.predict(readable, self.estimator.n_jobs))
        return self.outputs_of(self.converted(readable))

    def outputs_of(self, X: Any) -> Array:
        method = self.estimator.predict if self.labels is None else self.estimator.predict_proba
        return self._shaped(np.asarray(method(X), np.float64))

    def _shaped(self, outputs: Array) -> Array:
        return outputs[:, 0] if self.labels is None and outputs.shape[1:] == (1,) else outputs

    def converted(self, frame: pl.DataFrame) -> Any:
        if hasattr(self._like, "iloc"):
            columns = {place: series.to_numpy() for place, series in enumerate(frame)}
            table = sys.modules["pandas"].DataFrame(columns).set_axis(self._like.columns, axis=1)
            return table.astype(self._like.dtypes.to_dict())
        if self._like is None:
            _refuse_gaps(frame, type(self.estimator).__name__)
        return frame if hasattr(self.estimator, "feature_names_in_") else frame.to_numpy()


def _refuse_gaps(frame: pl.DataFrame, kind: str) -> None:
    for series in frame:
        if gaps := series.null_count():
            raise InputError(
                f"Column {quoted(series.name)} has {counted(gaps, 'missing value')}, "
                f"and this model, an {kind}, takes none. Fill them in, or use a tabular model."
            )
