"""`save` and `load`: a fitted estimator to a model file, and back."""

import json
import warnings
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import check_is_fitted

from .._engine.engine import OptimiserState
from .._errors import InputError, prefixing_errors, require
from .._estimators.mlp.base import BaseMLP
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.progress import Criterion, Progress
from .._estimators.mlp.regressor import MLPRegressor
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.regressor import TabularRegressor
from .._kernels.codes import MOMENTS, Rule
from .._model.drop_in import DropInModel
from .._model.model import Model
from .._records.codec import AnyArray, Tensors, from_record, to_record
from .._records.values import UnstorableError, read_value, write_value
from .._training.fit import Fitted
from .._training.schedules import EpochSchedule
from .._version import __version__
from . import container
from .description import Description, opened

_SCHEDULES = ("constant", "invscaling", "adaptive", "epoch_decay", "cosine")
ESTIMATORS: dict[Any, Any] = {
    own.__name__: own for own in (MLPClassifier, MLPRegressor, TabularClassifier, TabularRegressor)
}


class _History(TypedDict, total=False):
    """The attributes of these names. L-BFGS sets only the first three."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: float | None
    validation_scores_: list[float] | None
    best_validation_score_: float | None
    validation_loss_curve_: list[float] | None
    _no_improvement_count: int


_ATTRIBUTES = tuple(_History.__annotations__)


class _StoredOptimiser(NamedTuple):
    rule: Literal["sgd", "momentum", "nesterov", "adam"]
    steps: int
    moments: list[dict[str, AnyArray]]
    schedule: EpochSchedule
    criterion: Criterion
    data_fingerprint: int | None

    def validate(self) -> None:
        suits = len(self.moments) in (0, MOMENTS[Rule[self.rule.upper()]])
        require(suits, "its moments do not suit its update rule")
        own = self.schedule
        is_possible = own.kind in _SCHEDULES and own.total_epochs and 0 <= own.factor <= 1
        require(is_possible, "its schedule is impossible")


class _DropInTraining(NamedTuple):
    history: _History
    optimiser: _StoredOptimiser | None

    @classmethod
    def of(cls, estimator: Any) -> "_DropInTraining":
        history: Any = {name: own for name, own in vars(estimator).items() if name in _ATTRIBUTES}
        if not (progress := vars(estimator).get("_optimizer")):
            return cls(history, None)
        state = progress.state_for(estimator._network().architecture)
        moments = list(filter(None, (state.first_moment, state.second_moment)))
        course = progress.schedule, progress.criterion, progress.data
        return cls(history, _StoredOptimiser(progress.rule, state.steps, moments, *course))

    def restore(self, estimator: Any, model: DropInModel) -> None:
        shape = model.network.architecture
        require(shape.activation == estimator.activation, "it names two different activations")
        estimator._publish(model.network)
        estimator.n_features_in_, estimator.n_outputs_ = shape.widths[0], shape.widths[-1]
        vars(estimator).update(self.history, out_activation_=shape.output)
        if model.feature_names is not None:
            estimator.feature_names_in_ = np.array(model.feature_names, object)
        if model.classes is not None:
            estimator.classes_, estimator._label_form = model.classes, model.label_form
        if not (own := self.optimiser):
            return
        best = "best_loss_" if own.criterion.watched == "training" else "best_validation_score_"
        is_whole = len(self.history) == len(_ATTRIBUTES) and self.history.get(best) is not None
        require(is_whole, "it has an optimiser without a history")
        wanted = {name: (size, model.network.dtype) for name, size in shape.shapes().items()}
        for moment in own.moments:
            found = {name: (array.shape, array.dtype) for name, array in moment.items()}
            require(found == wanted, "its moments do not suit its network")
        state = OptimiserState(own.steps, *[*own.moments, None, None][:2])
        course = own.schedule, own.criterion, own.data_fingerprint
        estimator._optimizer = Progress(own.rule, state, *course)


def _drop_in_model(estimator: Any) -> DropInModel:
    names, network = vars(estimator).get("feature_names_in_"), estimator._network()
    classes = getattr(estimator, "classes_", None)
    form: Any = getattr(estimator, "_label_form", "column")
    return DropInModel(network, None if names is None else tuple(names), classes, form)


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
    with prefixing_errors(f"The model cannot be saved to {container.name_of(path)}"):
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
    return _drop_in_model(estimator) if isinstance(estimator, BaseMLP) else estimator._model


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
    return _DropInTraining if isinstance(estimator, BaseMLP) else _TabularTraining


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
