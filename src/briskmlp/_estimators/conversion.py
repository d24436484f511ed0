"""`from_sklearn`: a fitted MLP of scikit-learn as briskmlp's."""

import copy
from typing import Any

import numpy as np
import sklearn.neural_network
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._engine.engine import OptimiserState
from .._errors import InputError
from .._network.architecture import Network
from .._training.schedules import EpochSchedule
from .mlp.classifier import MLPClassifier
from .mlp.parameters import optimiser_of, schedule_kind
from .mlp.progress import Criterion, Progress
from .mlp.regressor import MLPRegressor

_TWINS: dict[Any, Any] = {
    sklearn.neural_network.MLPClassifier: MLPClassifier,
    sklearn.neural_network.MLPRegressor: MLPRegressor,
}
_PREDICTING = ("predict", "predict_proba", "_predict", "_forward_pass_fast")
_SHAPE = ("n_features_in_", "feature_names_in_", "n_outputs_", "out_activation_", "classes_")


def from_sklearn(model: Any) -> Any:
    """Turn a fitted MLP of scikit-learn into briskmlp's, which predicts the same and can be saved.

    The parameters, weights, curves and optimiser's state are copied, so `partial_fit` goes on as it
    would have. The original is left as it is.

    Parameters
    ----------
    model : sklearn.neural_network.MLPClassifier or MLPRegressor, or a Pipeline that ends in one

    Returns
    -------
    model : MLPClassifier or MLPRegressor, or a copy of the Pipeline that ends in it
    """
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        converted = from_sklearn(last)
        pipeline = copy.deepcopy(model, {id(last): converted})
        pipeline.steps = [*pipeline.steps[:-1], (name, converted)]
        return pipeline
    theirs = _kind_of(model)
    check_is_fitted(model, "coefs_")
    # A pickle from an older scikit-learn lacks the newer parameters.
    known = {name: getattr(model, name, value) for name, value in theirs().get_params().items()}
    shared = known.keys() & _TWINS[theirs]().get_params().keys()
    twin = _TWINS[theirs](**copy.deepcopy({name: known[name] for name in shared}))
    twin._validate_params()
    _copy_network(model, twin)
    _copy_history(model, twin)
    return twin


def _kind_of(model: Any) -> Any:
    for theirs in _TWINS:
        if not isinstance(model, theirs):
            continue
        for name in _PREDICTING:
            if getattr(type(model), name, None) is not getattr(theirs, name, None):
                raise InputError(
                    f"{type(model).__name__} has its own {name}, which from_sklearn cannot carry "
                    "over, so the predictions could differ."
                )
        return theirs
    kind = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"
    advice = " Pass its best_estimator_." if hasattr(model, "best_estimator_") else ""
    raise InputError(
        f"from_sklearn takes scikit-learn's MLPClassifier or MLPRegressor, or a Pipeline that "
        f"ends in one; model is a {kind}.{advice}"
    )


def _copy_network(model: Any, twin: Any) -> None:
    twin.coefs_, twin.intercepts_ = model.coefs_, model.intercepts_
    twin.n_features_in_ = len(model.coefs_[0])
    for name in _SHAPE:
        if hasattr(model, name):
            setattr(twin, name, copy.copy(getattr(model, name)))
    twin._publish(copy.deepcopy(twin._network()))
    outputs = ("identity", "exp")
    if isinstance(twin, MLPClassifier):
        outputs, labels = ("logistic", "softmax"), model._label_binarizer
        if labels.y_type_ == "multilabel-indicator":
            twin._label_form = "sparse" if labels.sparse_input_ else "dense"
    if twin.out_activation_ not in outputs:
        raise InputError(f"out_activation_ is {twin.out_activation_!r}; it must be in {outputs}.")


def _copy_history(model: Any, twin: Any) -> None:
    twin.n_iter_, twin.t_ = int(getattr(model, "n_iter_", 0)), int(getattr(model, "t_", 0))
    twin.loss_ = float(getattr(model, "loss_", np.nan))
    if not hasattr(model, "loss_curve_"):
        return
    scores = getattr(model, "validation_scores_", None)
    twin.loss_curve_ = list(map(float, model.loss_curve_))
    twin.validation_scores_ = None if scores is None else list(map(float, scores))
    twin.validation_loss_curve_ = None if scores is None else [np.nan] * len(scores)
    for name in "best_loss_", "best_validation_score_":
        best = getattr(model, name, None)
        setattr(twin, name, None if best is None else float(best))
    twin._no_improvement_count = int(getattr(model, "_no_improvement_count", 0))
    best = twin.best_validation_score_ if twin.early_stopping else twin.best_loss_
    is_adam = hasattr(optimiser := getattr(model, "_optimizer", None), "ms")
    if optimiser and best is not None and twin.solver == ("adam" if is_adam else "sgd"):
        twin._optimizer = _progress(optimiser, twin)


def _progress(optimiser: Any, twin: Any) -> Progress:
    def named(arrays: list[Any]) -> dict[str, Any]:
        arrays = [np.array(array, twin._weights_dtype()) for array in arrays]
        count = len(twin.coefs_)
        return Network.from_layers(arrays[:count], arrays[count:], "relu", "identity").parameters

    rule, rate = optimiser_of(twin).rule, twin.learning_rate_init
    schedule = EpochSchedule(schedule_kind(twin), rate, twin.power_t, twin.max_iter, 0.0, 0.0)
    if rule == "adam":
        state = OptimiserState(int(optimiser.t), named(optimiser.ms), named(optimiser.vs))
    else:
        state = OptimiserState(0, None if rule == "sgd" else named(optimiser.velocities), None)
        schedule.factor = float(optimiser.learning_rate / optimiser.learning_rate_init)
    return Progress(rule, state, schedule, Criterion.of(twin), None)
