"""Any fitted estimator, seen as a function from a dataset's rows to an array."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular, outputs_of, quantiles_of
from .._messages import counted, quoted
from .._model.intervals import interval_levels
from .._model.losses import RegressionLoss, loss_of
from .._model.model import Model
from .._model.wrappers import last_step
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Table
from .._training.class_weights import weigh_classes
from .outcomes import LEVELS, Threshold, positions, positive_position
from .provenance import Provenance


@dataclass(frozen=True)
class FittedEstimator:
    """A fitted estimator, ours or scikit-learn's, that predicts for the rows of a `Dataset`."""

    estimator: Any
    schema: Schema
    #: For an estimator that reads its own container: the one that the rows' numbers point into.
    X: Any = None
    #: For the positive class, in place of the estimator's own threshold.
    given_threshold: float | None = None
    #: The names of the targets' columns, as far as they are known.
    target_names: tuple[str, ...] = ()
    provenance: Provenance = Provenance()  # noqa: RUF009 (it is frozen)

    @property
    def model(self) -> Model | None:
        """The parts of a tabular estimator. Others have none."""
        return self.estimator._model if isinstance(self.estimator, BaseTabular) else None

    @property
    def labels(self) -> Array | None:
        return self.estimator.classes_ if is_classifier(self.estimator) else None

    @property
    def has_several_labels(self) -> bool:
        """Whether it is a classifier that records several targets."""
        is_multilabel = getattr(self.estimator, "_label_form", "column") != "column"
        return self.labels is not None and (is_multilabel or np.ndim(self.labels[0]) > 0)

    @property
    def single_labels(self) -> list[Any] | None:
        """The classes, if it is a classifier of one target."""
        return None if self.labels is None or self.has_several_labels else self.labels.tolist()

    @property
    def width(self) -> int:
        """The number of classes, or of targets, of one of our estimators."""
        if self.labels is not None:
            return len(self.labels)
        return self.model.target.n_outputs if self.model else self.estimator.n_outputs_

    @property
    def loss(self) -> RegressionLoss:
        return loss_of(self.estimator)

    def positive_position(self, given: Any, option: str) -> int:
        """Find the positive class that an option names, or else the one that was recorded."""
        labels = self.single_labels
        if given is None and len(labels or ()) == 2:  # training may have lacked the recorded one
            given = self.provenance.positive
        return positive_position(given, labels, option)

    def with_threshold(self, level: float | None, option: str) -> "FittedEstimator":
        labels = self.labels
        if level is not None and (labels is None or len(self.classes(1)[0]) != 2):  # type: ignore[arg-type]
            found = "predicts a number" if labels is None else f"has {len(labels):,}"
            raise InputError(f"{option} needs a model of two classes, and this one {found}.")
        return replace(self, given_threshold=level)

    def classes(self, targets: int) -> list[Array | None]:
        """List the classes of each of so many targets. A regression has None for each."""
        if (labels := self.labels) is None:
            return [None] * targets
        if np.ndim(labels[0]):
            return list(labels)
        return [labels] if targets == 1 else [np.arange(2)] * targets  # columns of 0 and 1

    def names(self, targets: int) -> list[str]:
        known = getattr(self.estimator, "target_names_", self.target_names)
        numbered = [f"target {k}" for k in range(targets)]
        return list(map(str, known)) if known is not None and len(known) == targets else numbered

    def threshold(self, known: Array | None, labels: Any, positive: int) -> Threshold | None:
        """Say how the model decides between two `known` classes, as positions among `labels`."""
        if known is None or len(known) != 2:
            return None
        if self.given_threshold is not None:
            return Threshold(self.given_threshold, positive, 1 - positive)
        model, (below, above) = last_step(self.estimator), positions(known, labels).tolist()
        level = getattr(model, "threshold", None) if isinstance(model, BaseTabular) else None
        return None if level is None else Threshold(float(level), above, below)

    @property
    def class_weight(self) -> Any:
        given = getattr(last_step(self.estimator), "class_weight", None)
        return "balanced" if isinstance(given, str) else given  # forests have a second spelling

    def class_weights(self, labels: Any, truth: Array, weights: Array | None) -> Array | None:
        """Give the weight that training would put on each of `labels`, were these its rows."""
        return weigh_classes(self.class_weight, np.asarray(labels), truth, weights)

    def outputs(self, rows: Dataset, donors: Dataset | None = None) -> Array:
        """Probabilities (rows, labels), or values: (rows,) for one target, else (rows, targets).

        `donors` are as many other rows, with one column, which takes the place of the rows' own.
        """
        table = rows.table if donors is None else rows.table.with_columns(donors.table.columns)
        if self.model:
            outputs = outputs_of(self.estimator, table)
        else:
            X = self.matrix(table) if self.X is None else self._own_rows(rows, donors)
            method = self.estimator.predict if self.labels is None else self.estimator.predict_proba
            if isinstance(given := method(X), list):  # probabilities for each of several targets
                if any(own.shape[1] != 2 for own in given):
                    raise InputError(
                        "Several targets can be evaluated only if each has two classes."
                    )
                given = np.column_stack([own[:, 1] for own in given])
            outputs = np.asarray(given, np.float64)
        return outputs[:, 0] if self.labels is None and outputs.shape[1:] == (1,) else outputs

    def by_target(self, rows: Dataset, donors: Dataset | None = None) -> list[Array]:
        """Give `outputs` for each target: values (rows,), or probabilities (rows, its classes)."""
        outputs, wanted = self.outputs(rows, donors), rows.y.size // len(rows)
        if self.single_labels and wanted == 1:
            return [outputs]
        columns = list(outputs.reshape(len(rows), -1).T)
        if len(columns) != wanted:
            raise InputError(
                f"This model predicts {counted(len(columns), 'target')}, and there are true "
                f"values for {wanted:,}. Give one column for each."
            )
        return columns if self.labels is None else [np.column_stack([1 - p, p]) for p in columns]

    def bounds(self, rows: Dataset) -> Array | None:
        """Predict intervals (rows, targets, `LEVELS`, 2). A level that the model lacks is NaN."""
        if not (self.model and self.model.intervals):
            return None
        levels = np.ravel([interval_levels(level) for level in LEVELS])
        known = self.model.intervals.supports(levels)
        quantiles = quantiles_of(self.estimator, rows.table, levels[known])
        bounds = np.full((len(rows), rows.y.size // len(rows), len(levels)), np.nan)
        bounds[..., known] = quantiles.reshape(*bounds.shape[:2], -1)
        return bounds.reshape(len(rows), -1, len(LEVELS), 2)

    def matrix(self, table: Table) -> Any:
        """Turn a table of numbers into the array or frame that a drop-in estimator takes."""
        for name in table.columns:
            if gaps := int(table.missing(name).sum()):
                raise InputError(
                    f"Column {quoted(name)} has {counted(gaps, 'missing or unreadable value')}, "
                    f"and this model, an {type(self.estimator).__name__}, takes none. Fill them "
                    "in, or use a tabular model."
                )
        frame = pl.DataFrame(table.columns).cast(pl.Float64)
        return frame if hasattr(self.estimator, "feature_names_in_") else frame.to_numpy()

    def _own_rows(self, rows: Dataset, donors: Dataset | None) -> Any:
        X = _safe_indexing(self.X, rows.row_numbers)
        if donors is None:
            return X
        (name,) = donors.table.columns
        at = [column.name for column in self.schema.columns].index(name)
        other = _safe_indexing(self.X, donors.row_numbers)
        if hasattr(X, "isetitem"):
            X.isetitem(at, other.iloc[:, at].array)
        elif hasattr(X, "replace_column"):
            X.replace_column(at, other.to_series(at))
        elif hasattr(X, "set_column"):
            X = X.set_column(at, X.field(at), other.column(at))
        elif scipy.sparse.issparse(X):
            X = scipy.sparse.hstack([X[:, :at], other[:, [at]], X[:, at + 1 :]], format="csr")
        else:
            X = np.array(X, object if isinstance(X, list) else None)
            X[:, at] = np.asarray(other, X.dtype)[:, at]
        return X
