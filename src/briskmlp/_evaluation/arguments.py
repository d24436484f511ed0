"""The arguments of `evaluate`, checked and turned into datasets and a method."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from .._errors import DataWarning, InputError
from .._estimators.checks import checked_weights
from .._estimators.tabular.base import BaseTabular
from .._model.target import as_quantities, target_array
from .._table.columns import Column, find_column
from .._table.frames import has_names, to_frame
from .._table.inference import infer_columns
from .contest import Method
from .dataset import Dataset, group_values, time_values

_MOST_DENSE_CELLS = 50_000_000


def check_choices(model: Any, splitting: dict[str, Any]) -> None:
    """`splitting` holds those of the arguments on the split that are not None."""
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


def dataset_of(
    model: Any, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
) -> Dataset:
    """Each of the last four is values, or the name of a column of X.

    A column so named is no feature, except for the time.
    """
    frame = to_frame(_dense(X))
    given = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    named = {
        role: find_column(name, frame.columns, option=role)
        for role, name in given.items()
        if isinstance(name, str)
    }
    given |= {role: frame[name] for role, name in named.items()}
    spent = {name for role, name in named.items() if role != "time"}
    frame = frame.select(series for series in frame if series.name not in spent)
    if spent:
        X = X.loc[:, [str(name) not in spent for name in X.columns]] if hasattr(X, "loc") else frame
    targets = target_array(given["y"])
    if targets.ndim == 2 and targets.shape[1] > 1:
        raise InputError(f"y has {targets.shape[1]} columns, and only one can be evaluated.")
    for role, values in given.items():
        if values is not None and np.shape(values)[:1] != (frame.height,):
            raise InputError(
                f"{role} must have a value for each of the {frame.height:,} rows of X."
            )
    return Dataset(
        frame,
        targets.ravel() if is_classifier(model) else as_quantities(targets).ravel(),
        checked_weights(given["sample_weight"], frame.height),
        None if groups is None else group_values(_series("groups", given["groups"])),
        None
        if time is None
        else time_values(_series(named.get("time", "time"), given["time"]), "time"),
        None if isinstance(model, BaseTabular) else X.tocsr() if scipy.sparse.issparse(X) else X,
    ).without_weightless_rows()


def _dense(X: Any) -> Any:
    if not scipy.sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise InputError(
            f"X is sparse, and the baselines need it dense, which is limited to "
            f"{_MOST_DENSE_CELLS:,} cells. Use sklearn.model_selection.cross_validate."
        )
    return X.toarray()


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    table = values.to_frame() if hasattr(values, "to_frame") else {name: values}
    return to_frame(table).to_series().alias(name)


def method_of(model: Any, X: Any) -> Method:
    """Fit clones of `model` on rows of X."""

    def infer(frame: pl.DataFrame) -> tuple[Column, ...]:
        if isinstance(model, BaseTabular):
            model._validate_params()
            return model._infer_columns(frame)
        with warnings.catch_warnings():  # only the baselines read these columns
            warnings.simplefilter("ignore", DataWarning)
            return infer_columns(frame)

    def fit(rows: Dataset, columns: tuple[Column, ...]) -> Any:
        estimator = clone(model)
        if isinstance(estimator, BaseTabular):
            estimator._fit(rows.frame, rows.y, rows.weights, groups=rows.groups, columns=columns)
            estimator._remember_columns(columns, has_names(X))
            return estimator
        if rows.weights is None:
            return estimator.fit(rows.given, rows.y)
        if not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(f"{type(model).__name__}.fit takes no sample_weight.")
        return estimator.fit(rows.given, rows.y, sample_weight=rows.weights)

    return Method(infer, fit, is_classifier(model), getattr(model, "class_weight", None))
