"""The predictors of MLPClassifier and MLPRegressor."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, quoted
from .._model.drop_in import DropInModel
from .._network.activations import activation
from .._network.reference import forward
from .._table.columns import Column, default_names
from .._table.schema import Schema
from .._table.table import warn_of
from .base import Predictor

_BLOCK_NUMBERS = 1 << 20  # in a layer at a time


class _MLPPredictor(Predictor):
    def __init__(self, saved: DropInModel) -> None:
        network, self._shape = saved.network, saved.network.architecture
        names = saved.feature_names or default_names(self._shape.widths[0])
        columns = tuple(Column(name, "numeric", "numbers") for name in names)
        super().__init__(Schema(columns, saved.feature_names is not None))
        wide = {name: own.astype(np.float64) for name, own in network.parameters.items()}
        self._network = replace(network, parameters=wide)

    def _logits(self, x: Any) -> Array:
        step = max(1, _BLOCK_NUMBERS // max(self._shape.widths[1:]))
        if x.shape[0] > step:
            starts = range(0, x.shape[0], step)
            return np.concatenate([self._logits(x[start : start + step]) for start in starts])
        return forward(self._network, x).z

    def _matrix(self, X: Any) -> Any:
        """Finite numbers (rows, features), which stay sparse if they came so."""
        if hasattr(X, "tocsr"):
            if X.shape[1:] != (self.n_features_in_,) or not X.shape[0]:
                raise InputError(
                    f"X has the shape {X.shape}, but {self._estimator} is expecting "
                    f"{self.n_features_in_} features as input, in one row or more."
                )
            if (X := X.tocsr()).dtype.kind == "c" or not np.isfinite(X.data).all():
                raise InputError("Input X contains NaN, infinity or complex numbers.")
            return X
        if not self._schema.named and _is_finite_matrix(X, self.n_features_in_):
            return X
        table = self._read(X)
        if strays := [str(each) for each in table.surprises if each.kind == "stray"]:
            raise InputError(f"{strays[0]} {self._estimator} takes only numbers.")
        x = np.array(list(table.columns.values()), np.float64)
        if np.isnan(x).any():
            name = next(name for name in table.columns if table.missing(name).any())
            gaps = counted(int(table.missing(name).sum()), "missing value")
            raise InputError(
                f"Input X contains NaN: column {quoted(name)} has {gaps}, and {self._estimator} "
                "takes none. Fill them in, or use a tabular model."
            )
        warn_of(table.surprises)
        return x.T


def _is_finite_matrix(X: Any, width: int) -> bool:
    is_matrix = type(X) is np.ndarray and X.dtype.kind in "fiub" and X.shape[1:] == (width,)
    return is_matrix and len(X) > 0 and bool(np.isfinite(X).all())


class MLPClassPredictor(_MLPPredictor):
    _estimator = "MLPClassifier"

    def __init__(self, saved: DropInModel) -> None:
        super().__init__(saved)
        assert saved.classes is not None
        self.classes_, self._several_labels = saved.classes, saved.is_multilabel

    def predict(self, X: Any) -> Array:
        """The most probable class for each row; for several labels, 1 where p ≥ 0.5."""
        z = self._logits(self._matrix(X))
        if self._several_labels:
            return (z >= 0).astype(int)
        if z.shape[1] > 1:
            return self.classes_[z.argmax(axis=1)]
        return self.classes_[(z[:, 0] >= 0) * (len(self.classes_) - 1)]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        z, output = self._logits(self._matrix(X)), self._shape.output
        if len(self.classes_) == 1:
            return np.ones_like(z)
        if self._several_labels or output == "softmax":
            return activation(output, z)
        if z.shape[1] == 1:
            return activation(output, np.concatenate([-z, z], axis=1))
        return activation("softmax", -np.logaddexp(0, -z))  # a sigmoid for each class, normalised


class MLPValuePredictor(_MLPPredictor):
    _estimator = "MLPRegressor"

    def predict(self, X: Any) -> Array:
        """Predictions of shape (n_samples,), or (n_samples, n_outputs) for several targets."""
        g = activation(self._shape.output, self._logits(self._matrix(X)))
        return g[:, 0] if g.shape[1] == 1 else g
