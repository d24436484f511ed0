"""`load_predictor`: a model file opened for prediction, with NumPy and safetensors alone."""

from numbers import Real
from typing import Any

from .._errors import require
from .._records.values import read_value
from .._serving import ClassPredictor, MLPClassPredictor, MLPValuePredictor, ValuePredictor
from . import container
from .description import opened

_PREDICTORS: dict[str, Any] = {
    own._estimator: own for own in (MLPClassPredictor, MLPValuePredictor, ValuePredictor)
}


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
        With `predict`, `embed`, `columns_` and `n_features_in_`. One of classes also has
        `predict_proba` and `classes_`, and that of a TabularRegressor `predict_interval` and
        `predict_quantiles`.
        Each method takes a dict, a list of dicts, or any table that the estimator takes, and gives
        one row for each case, even for a single dict.

    Raises
    ------
    InputError
        With the reason, if the file is cut, altered, of a newer format or not a model.
    """
    with opened(path) as (description, tensors):
        model = description.read_model(tensors)
        if description.estimator != ClassPredictor._estimator:
            return _PREDICTORS[description.estimator](model)
        threshold = read_value(description.parameters.get("threshold"), "threshold")
        is_probability = isinstance(threshold, Real) and 0 <= float(threshold) <= 1
        require(threshold is None or is_probability, "its threshold is not between 0 and 1")
        return ClassPredictor(model, threshold)
