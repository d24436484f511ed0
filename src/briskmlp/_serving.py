"""The predictors: a model file's predictions, with NumPy and safetensors alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._errors import InputError
from ._messages import counted, quoted
from ._model.drop_in import DropInModel
from ._model.forward import numpy_forward
from ._model.hidden_layer import embed, require_hidden_layer
from ._model.intervals import checked_levels, interval_levels
from ._model.model import Model
from ._model.target import ClassTarget, LabelsTarget
from ._network.activations import activation
from ._network.reference import Forward, forward
from ._table.columns import default_names
from ._table.containers import as_record, is_sequence, raw_table, record_table
from ._table.features import Category
from ._table.kinds.lists import ListColumn
from ._table.kinds.numbers import NumberColumn
from ._table.schema import Schema
from ._table.table import Table, warn_of

_BLOCK_NUMBERS = 1 << 20  # in a layer at a time
_KNOWN_LEVELS = 256
_ABSENT = object()


class Predictor:
    """What all predictors share: their columns, and reading records by them."""

    _estimator: ClassVar[str]  # the name of the one that was saved

    def __init__(self, schema: Schema, categories: Sequence[Category] = ()) -> None:
        self._schema, common = schema, {c.column: c.levels[-_KNOWN_LEVELS:] for c in categories}
        self._readers = [  # with the commonest levels read beforehand
            (c.name, c.read_one, {level: c.read_one(level) for level in common.get(c.name, ())})
            for c in schema.used
        ]
        self.columns_, self.n_features_in_ = schema.columns, len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([column.name for column in schema.columns], object)

    def __repr__(self) -> str:
        return f"<predictor of a {self._estimator}, {self.n_features_in_:,} columns>"

    def _read(self, X: Any) -> Table:
        record = X if type(X) is dict else None if hasattr(X, "columns") else as_record(X)
        if record is None or self._holds_columns(record):
            return self._schema.read(raw_table(X), self._estimator)
        return self._read_plain(record) or self._schema.read(record_table(record), self._estimator)

    def _read_plain(self, record: Mapping[Any, Any]) -> Table | None:
        """Read a record that has every column, and no value that needs a closer look."""
        columns = {}
        for name, read_one, known in self._readers:
            value = record.get(name, _ABSENT)
            values = known.get(value) if type(value) is str else None
            if values is None and (value is _ABSENT or (values := read_one(value)) is None):
                return None
            columns[name] = values
        return Table(columns, 1) if columns else None

    def _holds_columns(self, X: Mapping[Any, Any]) -> bool:
        """Whether a dict of lists is a table, which it is unless each could be one row's value."""
        if not all(map(is_sequence, X.values())):
            return False
        if not (self._schema.used and all(column.holds_lists for column in self._schema.used)):
            return True
        if not (lists := {c.name for c in self._schema.used if isinstance(c, ListColumn)}):
            raise InputError(
                "A dict of lists could be one record of tags, or a table of texts. Pass a list of "
                "records, or a frame."
            )
        entries = (entry for name in X if name in lists for entry in X[name])
        return any(is_sequence(entry) or str(entry).startswith("[") for entry in entries)


class _TablePredictor(Predictor):
    def __init__(self, model: Model) -> None:
        super().__init__(model.schema, model.ensemble.encoder.categories)
        self._model, self.target_names_ = model, model.target.shown_names
        # Stack the networks and index the levels now: no request waits, and forked workers share.
        empty = dict.fromkeys(column.name for column in model.schema.columns)
        for rows in [empty], [empty] * 2:
            model.data_warnings(table := model.schema.read(raw_table(rows)))
            model.predict(table, numpy_forward)
            if model.intervals:
                model.quantiles(table, interval_levels(0.9), numpy_forward)

    def embed(self, X: Any) -> Array:
        """Each row's place in a hidden layer, in at most 128 numbers."""
        return embed(self._model.ensemble, self._table(X))

    def _table(self, X: Any) -> Table:
        table = self._read(X)
        if data_warnings := self._model.data_warnings(table):
            warn_of(data_warnings)
        return table


class ClassPredictor(_TablePredictor):
    _estimator = "TabularClassifier"

    def __init__(self, model: Model, threshold: float | None) -> None:
        super().__init__(model)
        assert isinstance(model.target, ClassTarget | LabelsTarget)
        self._target, self.classes_, self.threshold = model.target, model.target.classes, threshold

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


class _MLPPredictor(Predictor):
    def __init__(self, saved: DropInModel) -> None:
        network, self._shape = saved.network, saved.network.architecture
        names = saved.feature_names or default_names(self._shape.widths[0])
        columns = tuple(NumberColumn(name, "numbers") for name in names)
        super().__init__(Schema(columns, saved.feature_names is not None))
        wide = {name: own.astype(np.float64) for name, own in network.parameters.items()}
        self._network = replace(network, parameters=wide)

    def embed(self, X: Any) -> Array:
        """Each row's values in the last hidden layer."""
        require_hidden_layer(self._shape.n_layers)
        return self._in_blocks(self._matrix(X), lambda passed: passed.h[-1])

    def _logits(self, x: Any) -> Array:
        return self._in_blocks(x, lambda passed: passed.z)

    def _in_blocks(self, x: Any, pick: Callable[[Forward], Array]) -> Array:
        step = max(1, _BLOCK_NUMBERS // max(self._shape.widths[1:]))
        if x.shape[0] > step:
            starts = range(0, x.shape[0], step)
            return np.concatenate([self._in_blocks(x[at : at + step], pick) for at in starts])
        return pick(forward(self._network, x))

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
        if strays := [str(each) for each in table.data_warnings if each.kind == "stray"]:
            raise InputError(f"{strays[0]} {self._estimator} takes only numbers.")
        x = np.array(list(table.columns.values()), np.float64)
        if np.isnan(x).any():
            name = next(name for name in table.columns if table.missing(name).any())
            gaps = counted(int(table.missing(name).sum()), "missing value")
            raise InputError(
                f"Input X contains NaN: column {quoted(name)} has {gaps}, and {self._estimator} "
                "takes none. Fill them in, or use a tabular model."
            )
        warn_of(table.data_warnings)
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
