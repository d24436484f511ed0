"""`load_predictor`."""

from numbers import Real
from typing import Any

from .._errors import InputError
from .._model.target import ClassTarget
from .._model_file import container
from .._model_file.description import DESCRIPTION
from .._model_file.fields import checked, require
from .._model_file.mlp import MLP, read_mlp
from .._model_file.tables import read_model
from .._model_file.values import read_value
from .mlp import MLPClassPredictor, MLPValuePredictor
from .tabular import ClassPredictor, ValuePredictor

_TABULAR = {"model": object, "named_columns": bool}


def load_predictor(path: container.File) -> Any:
    """Open any model file for prediction, with NumPy and safetensors alone.

    The predictor gives the estimator's predictions, warnings and errors. Many threads may use it
    at once, and so may processes that are forked after it is loaded.

    Parameters
    ----------
    path : str, path-like or binary file object
        A file object is read from its position to its end, and left open.

    Returns
    -------
    predictor : object
        With `predict`, `columns_` and `n_features_in_`. One of classes also has `predict_proba`
        and `classes_`, and that of a TabularRegressor `predict_interval` and `predict_quantiles`.
        Each method takes a dict, a list of dicts, or any table that the estimator takes, and gives
        one row for each case, even for a single dict.

    Raises
    ------
    InputError
        With the reason, if the file is cut, altered, of a newer format or not a model.
    """
    try:
        return _predictor(*container.read(path))
    except InputError as error:
        raise InputError(f"{container.name_of(path)} cannot be loaded: {error}") from None


def _predictor(stored: Any, tensors: container.Tensors) -> Any:
    description = checked(stored, DESCRIPTION, "the description")
    estimator, fitted = description["estimator"], description["fitted"]
    classifies = estimator.endswith("Classifier")
    if estimator.startswith("MLP"):
        saved = read_mlp(_fields_of(fitted, MLP, "fitted"), tensors, classifies)
        return (MLPClassPredictor if classifies else MLPValuePredictor)(saved)
    record = _fields_of(fitted, _TABULAR, "fitted")
    model = read_model(record["model"], tensors, record["named_columns"])
    require(
        isinstance(model.target, ClassTarget) == classifies,
        f"its target is not that of a {estimator}",
    )
    if not classifies:
        return ValuePredictor(model)
    require(isinstance(description["parameters"], dict), "the parameters are not a record")
    threshold = read_value(description["parameters"].get("threshold"), "threshold")
    is_probability = isinstance(threshold, Real) and 0 <= float(threshold) <= 1
    require(threshold is None or is_probability, "its threshold is not between 0 and 1")
    return ClassPredictor(model, threshold)


def _fields_of(stored: Any, fields: dict[str, Any], where: str) -> dict[str, Any]:
    """The record's other fields are for training."""
    require(isinstance(stored, dict), f"{where} is not a record")
    return checked({name: stored[name] for name in fields if name in stored}, fields, where)
