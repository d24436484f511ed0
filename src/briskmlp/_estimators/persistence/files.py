"""`save` and `load`. docs/shipping.md describes the file."""

import json
import warnings
from typing import Any

from sklearn.utils._param_validation import InvalidParameterError

from ..._errors import InputError
from ..._model_file import container
from ..._model_file.description import DESCRIPTION
from ..._model_file.fields import checked, require
from ..._model_file.values import UnstorableError, read_value, write_value
from ..._version import __version__
from ..mlp.base import BaseMLP
from . import mlp, tabular
from .kinds import ESTIMATORS, fitted_kind


def save(model: Any, path: container.File) -> None:
    """Write a fitted estimator to one file, which every later release can load.

    The file holds no code. It replaces an older one only once it is complete.

    Parameters
    ----------
    model : MLPClassifier, MLPRegressor, TabularClassifier or TabularRegressor
        A subclass is saved as the one of these that it derives from. A function given as
        `callback` or `scoring` cannot be stored: it is saved as None, with a warning.
    path : str, path-like or binary file object
        A file object is written at its position, and left open.
    """
    kind = fitted_kind(model, "save")
    try:
        fitted, tensors = (mlp if isinstance(model, BaseMLP) else tabular).describe(model)
        description = {
            "written_by": __version__,
            "estimator": kind,
            "parameters": _write_parameters(model, ESTIMATORS[kind]),
            "fitted": fitted,
            "metadata": get_metadata(model),
        }
        _restore(description, dict(tensors))  # never replace a file with one that will not load
        container.write(path, description, tensors)
    except InputError as error:
        name = container.name_of(path)
        raise InputError(f"The model cannot be saved to {name}: {error}") from None


def load(path: container.File) -> Any:
    """Read an estimator written by `save`. No code from the file is run.

    Parameters
    ----------
    path : str, path-like or binary file object
        A file object is read from its position to its end, and left open.

    Returns
    -------
    model : MLPClassifier, MLPRegressor, TabularClassifier or TabularRegressor

    Raises
    ------
    InputError
        With the reason, if the file is cut, altered, of a newer format or not a model.
    """
    try:
        return _restore(*container.read(path))
    except InputError as error:
        raise InputError(f"{container.name_of(path)} cannot be loaded: {error}") from None


def set_metadata(model: Any, metadata: dict[str, Any]) -> None:
    """Attach strict JSON to a fitted model. It is saved and loaded, and lapses with a new fit."""
    model._attached = (_learned(model), json.dumps(metadata, allow_nan=False))


def get_metadata(model: Any) -> dict[str, Any]:
    """A copy of what `set_metadata` attached, or {}."""
    learned, text = getattr(model, "_attached", (None, "{}"))
    return json.loads(text) if learned is _learned(model) else {}


def _learned(model: Any) -> object:
    """An object that any training replaces."""
    return model.coefs_ if isinstance(model, BaseMLP) else model._model


def _write_parameters(model: Any, estimator: Any) -> dict[str, Any]:
    stored = {}
    for name, default in estimator().get_params().items():
        try:
            stored[name] = write_value(getattr(model, name, default))
        except UnstorableError:
            stored[name] = write_value(default)
            message = (
                f"A model file holds no code or Python objects, so {name} is saved as {default!r}. "
                "Predictions do not depend on it; to train further, set it again after loading."
            )
            warnings.warn(message, stacklevel=3)
    return stored


def _restore(stored: Any, tensors: container.Tensors) -> Any:
    description = checked(stored, DESCRIPTION, "the description")
    model = ESTIMATORS[description["estimator"]]()
    _set_parameters(model, description["parameters"])
    (mlp if isinstance(model, BaseMLP) else tabular).restore(model, description["fitted"], tensors)
    require(not tensors, f"nothing uses the arrays {sorted(tensors)[:3]}")
    if metadata := description["metadata"]:
        require(isinstance(metadata, dict), "the metadata is not a record")
        try:
            set_metadata(model, metadata)
        except ValueError:
            require(False, "the metadata is not strict JSON")
    return model


def _set_parameters(model: Any, stored: Any) -> None:
    """Those that the file lacks, having been added since, keep their defaults."""
    require(isinstance(stored, dict), "the parameters are not a record")
    if unknown := sorted(stored.keys() - model.get_params().keys()):
        raise InputError(
            f"its parameters {unknown[:3]} are from a newer release. Upgrade briskmlp."
        )
    model.set_params(**{name: read_value(value, name) for name, value in stored.items()})
    try:
        model._validate_params()
    except InvalidParameterError as error:
        raise InputError(f"it has an invalid parameter. {error}") from None
