"""Any fitted estimator, seen as a function from a dataset's rows to an array."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular, outputs_of
from .._messages import counted, quoted
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Table


@dataclass(frozen=True)
class Predictor:
    estimator: Any
    schema: Schema
    #: For an estimator that reads its own container: the one that the rows' numbers point into.
    X: Any = None

    @property
    def is_tabular(self) -> bool:
        return isinstance(self.estimator, BaseTabular)

    @property
    def labels(self) -> Array | None:
        return self.estimator.classes_ if is_classifier(self.estimator) else None

    def outputs(self, rows: Dataset, donors: Dataset | None = None) -> Array:
        """Probabilities (rows, labels), or values: (rows,) for one target, else (rows, targets).

        `donors` are as many other rows, with one column, which takes the place of the rows' own.
        """
        table = rows.table if donors is None else rows.table.with_columns(donors.table.columns)
        if self.is_tabular:
            outputs = outputs_of(self.estimator, table)
        else:
            X = self.matrix(table) if self.X is None else self._own_rows(rows, donors)
            method = self.estimator.predict if self.labels is None else self.estimator.predict_proba
            outputs = np.asarray(method(X), np.float64)
        return outputs[:, 0] if self.labels is None and outputs.shape[1:] == (1,) else outputs

    def matrix(self, table: Table) -> Any:
        """Numbers from a file, as MLPClassifier and MLPRegressor take them."""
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
