"""The arguments of `evaluate`, checked and turned into rows with their roles."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier, is_regressor

from .._errors import InputError
from .._estimators.checks import checked_weights
from .._model.target import as_regression_target, target_array
from .._table.arrays import from_column
from .._table.cells import Objects, RawTable
from .._table.columns import Column, find_column
from .._table.containers import raw_table
from .._table.dataset import Dataset, group_keys
from .._table.schema import Schema
from .roles import times_of, value_column

_MOST_DENSE_CELLS = 50_000_000


def check_choices(model: Any, splitting: dict[str, Any]) -> None:
    """Refuse a model or a split that cannot be scored. `splitting` holds what is not None."""
    if isinstance(model, type) or not hasattr(model, "__sklearn_tags__"):
        raise InputError(f"model must be an estimator, such as TabularClassifier(); got {model!r}.")
    if not (is_regressor(model) or (is_classifier(model) and hasattr(model, "predict_proba"))):
        raise InputError("model must be a regressor, or a classifier that has predict_proba.")
    for rivals in (("test", "test_size", "cv"), ("groups", "time")):
        if len(both := [name for name in rivals if name in splitting]) > 1:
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
class GivenRows:
    """The rows whose weight is not 0, before the features have a schema."""

    raw: RawTable
    beside: tuple[Any, ...]  # the targets, weights, groups and times
    X: Any  # as the caller holds it, less the columns that are no features
    time: Column | None = None  # how the times were read
    target_names: tuple[str, ...] = ()  # of several

    def dataset(self, schema: Schema, model: Any) -> Dataset:
        y, weights, groups, times = self.beside
        table = schema.read(self.raw, type(model).__name__)
        return Dataset(table, y, weights, groups, times, self.raw.numbered_rows())


def given_rows(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> GivenRows:
    """Gather X with its targets, weights, groups and times, each as values or a column's name.

    A column so named is no feature, except for the time.
    """
    raw = raw_table(_dense(X))
    given = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    named = {
        role: find_column(name, raw.names, option=role)
        for role, name in given.items()
        if isinstance(name, str)
    }
    cells = {role: raw[name] for role, name in named.items()}
    given |= {
        role: c.to_array() if isinstance(c, Objects) else c.array for role, c in cells.items()
    }
    if spent := {name for role, name in named.items() if role != "time"}:
        X = _without_columns(X, [name not in spent for name in raw.names])
        raw = raw.without(*spent)
    targets = target_array(given["y"])
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise InputError(f"y has {targets.shape[1]} columns, and only one can be evaluated.")
    for role, values in given.items():
        if values is not None and np.shape(values)[:1] != (raw.height,):
            raise InputError(f"{role} must have a value for each of the {raw.height:,} rows of X.")
    weights, times = checked_weights(given["sample_weight"], raw.height), None
    column = None
    if time is not None:
        name = named.get("time", "time")
        moments = RawTable([name], raw.height, lambda _: from_column(given["time"]))
        times = times_of(moments, column := value_column(moments, name, "time"), "time")
    beside = (
        targets.ravel() if is_classifier(model) else as_regression_target(targets).ravel(),
        weights,
        None if groups is None else group_keys(from_column(given["groups"])),
        times,
    )
    rows = np.arange(raw.height) if weights is None else np.flatnonzero(weights)
    X = X.tocsr() if scipy.sparse.issparse(X) else X
    kept, names = tuple(v if v is None else v[rows] for v in beside), getattr(y, "columns", ())
    return GivenRows(raw.take(rows), kept, X, column, tuple(map(str, names)))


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
