"""`save` and `load`: a fitted estimator to a model file, and back."""

import json
import warnings
from typing import Any, NamedTuple

from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import check_is_fitted

from .._errors import InputError, require
from .._estimators.mlp.base import BaseMLP
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.regressor import MLPRegressor
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.regressor import TabularRegressor
from .._model.drop_in import DropInModel
from .._model.model import Model
from .._records.codec import Tensors, from_record, to_record
from .._records.values import UnstorableError, read_value, write_value
from .._training.fit import Fitted
from .._version import __version__
from . import container, drop_in
from .description import Description, opened

ESTIMATORS: dict[Any, Any] = {
    own.__name__: own for own in (MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor)
}


class _TabularTraining(NamedTuple):
    loss_curve: list[float]
    validation_loss_curve: list[float]
    agreement: dict[str, float] | None

    @classmethod
    def of(cls, estimator: Any) -> "_TabularTraining":
        return cls(*(getattr(estimator, f"{name}_", None) for name in cls._fields))  # type: ignore[arg-type]

    def restore(self, estimator: Any, model: Model) -> None:
        estimator._publish(Fitted(model, **self._asdict()))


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
    kind, tensors = fitted_kind(model, "save"), Tensors()
    try:
        own, training = model_of(model), _training_kind(model).of(model)
        description = Description(
            __version__,
            kind,
            _write_parameters(model, ESTIMATORS[kind]),
            to_record(own, type(own), tensors, "model"),
            to_record(training, type(training), tensors, "training"),
            get_metadata(model),
        )
        _restored(description, dict(tensors))  # never replace a file with one that will not load
        container.write(path, description._asdict(), tensors)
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
    with opened(path) as (description, tensors):
        return _restored(description, tensors)


def fitted_kind(model: Any, function: str) -> Any:
    """The name of the estimator that `model` is, or derives from."""
    for name, estimator in ESTIMATORS.items():
        if isinstance(model, estimator):
            check_is_fitted(model, "coefs_" if isinstance(model, BaseMLP) else "_model")
            return name
    advice = ""
    if hasattr(model, "steps"):
        advice = (
            " Its predictions need every step, so keep the Pipeline whole: export it with "
            "briskmlp.to_onnx, or pickle it. Or fit TabularClassifier or TabularRegressor to the "
            "raw table instead, as they hold their own scaling and encoding and can be saved."
        )
    elif hasattr(model, "best_estimator_"):
        advice = " Pass its best_estimator_."
    elif type(model).__module__.startswith("sklearn.neural_network._multilayer"):
        advice = " briskmlp.from_sklearn(model) converts it."
    kind = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"
    raise InputError(
        f"{function}(model, path) takes one of briskmlp's {', '.join(ESTIMATORS)}; "
        f"model is a {kind}.{advice}"
    )


def model_of(estimator: Any) -> Model | DropInModel:
    """All that a fitted estimator predicts with, as plain data."""
    return drop_in.model_of(estimator) if isinstance(estimator, BaseMLP) else estimator._model


def set_metadata(model: Any, metadata: dict[str, Any]) -> None:
    """Attach strict JSON to a fitted model. It is saved and loaded, and lapses with a new fit."""
    model._attached = (_learned(model), json.dumps(metadata, allow_nan=False))


def get_metadata(model: Any) -> dict[str, Any]:
    """A copy of what `set_metadata` attached, or {}."""
    learned, text = getattr(model, "_attached", (None, "{}"))
    return json.loads(text) if learned is _learned(model) else {}


def _learned(model: Any) -> object:
    """What the estimator has learned, as an object that any further training replaces."""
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


def _training_kind(estimator: Any) -> Any:
    return drop_in.Training if isinstance(estimator, BaseMLP) else _TabularTraining


def _restored(description: Description, tensors: Tensors) -> Any:
    estimator = ESTIMATORS[description.estimator]()
    _set_parameters(estimator, description.parameters)
    training = from_record(description.training, _training_kind(estimator), tensors, "training")
    training.restore(estimator, description.read_model(tensors))
    require(not tensors, f"nothing uses the arrays {sorted(tensors)[:3]}")
    try:
        if description.metadata:
            set_metadata(estimator, description.metadata)
    except ValueError:
        require(False, "the metadata is not strict JSON")
    return estimator


def _set_parameters(model: Any, stored: Any) -> None:
    """Set the stored parameters. Those that were added since keep their defaults."""
    if unknown := sorted(stored.keys() - model.get_params().keys()):
        raise InputError(
            f"its parameters {unknown[:3]} are from a newer release. Upgrade briskmlp."
        )
    model.set_params(**{name: read_value(value, name) for name, value in stored.items()})
    try:
        model._validate_params()
    except InvalidParameterError as error:
        raise InputError(f"it has an invalid parameter. {error}") from None
