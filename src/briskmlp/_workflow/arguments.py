"""The arguments of `evaluate`, checked and turned into rows with their roles."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier, is_regressor

from .._errors import InputError
from .._estimators.tabular.rows import GivenRows, targets_of
from .._table.cells import Objects, RawTable
from .._table.columns import find_column
from .._table.containers import raw_table
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._training.source import RowSource

_MOST_DENSE_CELLS = 50_000_000


def check_choices(model: Any, splitting: dict[str, Any]) -> None:
    """Refuse a model or a split that cannot be scored. `splitting` holds what is not None."""
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        raise InputError(f"model must be an estimator, such as TabularClassifier(); got {model!r}.")
    if not (is_regressor(model) or (is_classifier(model) and hasattr(model, "predict_proba"))):
        raise InputError("model must be a regressor, or a classifier that has predict_proba.")
    if len(both := [name for name in ("test", "test_size", "cv") if name in splitting]) > 1:
        raise InputError(f"{both[0]} cannot go with {both[1]}. Choose one.")
    share, folds = splitting.get("test_size", 0.5), splitting.get("cv", 2)
    if not (isinstance(share, Real) and 0 < float(share) < 1):
        raise InputError(f"test_size must be a share between 0 and 1, not {share!r}.")
    if not (isinstance(folds, Integral) and int(folds) >= 2):
        raise InputError(f"cv must be a number of folds, 2 or more, not {folds!r}.")
    test = splitting.get("test", (None, None))
    if not (isinstance(test, tuple | list) and len(test) == 2):
        raise InputError("test must be a pair: (X_test, y_test).")


@dataclass(frozen=True)
class EvaluatedRows(GivenRows):
    """The rows that `evaluate` was given, before the features have a schema."""

    X: Any = None  # as the caller holds it, less the columns that are no features

    def read_by(self, schema: Schema) -> Dataset:
        data = self.dataset(schema, self.time_column(schema))
        return replace(data, y=data.y[:, 0]) if data.y.shape[1:] == (1,) else data

    def named_in(self, source: RowSource) -> RowSource:
        """Tell a source of rows which columns have roles, for the model to remember."""
        time = self.time_column(source.schema)
        return replace(source, time=time, group=self.group, targets=self.targets)


def remembered_roles(model: Any, X: Any, groups: Any, time: Any) -> tuple[Any, Any]:
    """Give the groups and times, by default the columns of X that a fitted model names."""
    record = getattr(getattr(model, "_model", None), "training", None)
    if record is None or groups is not None or time is not None:
        return groups, time
    names = raw_table(_dense(X)).names if record.group or record.time else []
    group, time = (name if name in names else None for name in (record.group, record.time))
    return group, time


def given_rows(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> EvaluatedRows:
    """Gather X with its targets, weights, groups and times, each as values or by column name.

    A column so named is no feature, except for the time.
    """
    raw, spent = raw_table(_dense(X)), []

    def values(given: Any, option: str) -> Any:
        if isinstance(given, str):
            spent.append(find_column(given, raw.names, option=option))
            cells = raw[spent[-1]]
            return cells.to_array() if isinstance(cells, Objects) else cells.array
        is_column = given is not None and not isinstance(given, dict)
        if is_column and np.shape(given)[:1] != (raw.height,):
            raise InputError(
                f"{option} must have a value for each of the {raw.height:,} rows of X."
            )
        return given

    if isinstance(y, str) or _are_names(y, raw):
        columns = [values(name, "y") for name in ([y] if isinstance(y, str) else y)]
        y = dict(zip(spent, columns, strict=True))
    order = model._model.target.names if hasattr(model, "_model") else ()
    y, names = targets_of(values(y, "y"), "y", is_classifier(model), order)
    given = EvaluatedRows.of(raw, y, values(sample_weight, "sample_weight"), groups, time)
    spent += filter(None, [given.group])
    if spent:
        X = _without_columns(X, [name not in spent for name in raw.names])
    X = X.tocsr() if scipy.sparse.issparse(X) else X
    return replace(given, raw=given.raw.without(*spent), targets=names, X=X)


def _are_names(y: Any, raw: RawTable) -> bool:
    is_list = isinstance(y, list | tuple) and 0 < len(y) != raw.height
    return is_list and all(isinstance(name, str) and name in raw.names for name in y)


def _without_columns(X: Any, is_kept: list[bool]) -> Any:
    kept = np.flatnonzero(is_kept).tolist()
    if isinstance(X, dict):
        return {
            name: values for (name, values), keep in zip(X.items(), is_kept, strict=True) if keep
        }
    if isinstance(X, list | tuple):
        return X  # records, which a tabular estimator alone reads
    return X.select(kept) if hasattr(X, "field") else getattr(X, "iloc", X)[:, kept]


def _dense(X: Any) -> Any:
    if not scipy.sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise InputError(
            f"X is sparse, and the baselines need it dense, which is limited to "
            f"{_MOST_DENSE_CELLS:,} cells. Use sklearn.model_selection.cross_validate."
        )
    return X.toarray()
