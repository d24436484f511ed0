"""What a fitted MLPClassifier or MLPRegressor keeps in a model file."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..._engine.engine import OptimiserState
from ..._engine.snapshots import MOMENTS_OF_RULE
from ..._model_file.container import Tensors
from ..._model_file.fields import OrAbsent, OrNull, checked, require, written
from ..._model_file.mlp import MLP, read_mlp
from ..._model_file.networks import prefixed, take_parameters
from ..._model_file.values import write_array
from ..._network.architecture import Architecture
from ..._training.schedules import EpochSchedule
from ..mlp.progress import Criterion, Progress

# field: (attribute, kind). L-BFGS sets only the first three.
_HISTORY = {
    "iterations": ("n_iter_", int),
    "rows_seen": ("t_", int),
    "loss": ("loss_", float),
    "loss_curve": ("loss_curve_", [float]),
    "best_loss": ("best_loss_", OrNull(float)),
    "validation_scores": ("validation_scores_", OrNull([float])),
    "best_validation_score": ("best_validation_score_", OrNull(float)),
    "validation_loss_curve": ("validation_loss_curve_", OrNull([float])),
    "epochs_without_gain": ("_no_improvement_count", int),
}
SCHEDULE = {
    "kind": {"constant", "invscaling", "adaptive", "epoch_decay", "cosine"},
    "initial_rate": float,
    "power": float,
    "total_epochs": int,
    "weight_decay": float,
    "dropout": float,
    "epoch": int,
    "factor": float,
}
_OPTIMISER = {
    "rule": {"sgd", "momentum", "nesterov", "adam"},
    "steps": int,
    "moments": int,
    "schedule": SCHEDULE,
    "criterion": {"loss": str, "watched": str},
    "data_fingerprint": OrNull(int),
}
_FITTED = {
    **MLP,
    "history": {field: OrAbsent(kind) for field, (_, kind) in _HISTORY.items()},
    "optimiser": OrAbsent(_OPTIMISER),
}


def describe(model: Any) -> tuple[Any, Tensors]:
    network, found = model._network(), vars(model)
    tensors = prefixed("networks/0", network.parameters)
    record = {
        "network": network.architecture,
        "feature_names": found.get("feature_names_in_"),
        "history": {field: found[name] for field, (name, _) in _HISTORY.items() if name in found},
    }
    if is_classifier(model):
        record |= {"classes": write_array(model.classes_), "label_form": model._label_form}
    if progress := found.get("_optimizer"):
        state = progress.state_for(network.architecture)
        moments = list(filter(None, (state.first_moment, state.second_moment)))
        for index, moment in enumerate(moments):
            tensors |= prefixed(f"moments/{index}", moment)
        record["optimiser"] = {
            "rule": progress.rule,
            "steps": state.steps,
            "moments": len(moments),
            "schedule": progress.schedule,
            "criterion": progress.criterion,
            "data_fingerprint": progress.data,
        }
    return written(record, _FITTED), tensors


def restore(model: Any, stored: Any, tensors: Tensors) -> None:
    record = checked(stored, _FITTED, "fitted")
    network, names, classes, label_form = read_mlp(record, tensors, is_classifier(model))
    shape = network.architecture
    require(shape.activation == model.activation, "it names two different activations")
    model._publish(network)
    model.n_features_in_, model.n_outputs_ = shape.widths[0], shape.widths[-1]
    model.out_activation_ = shape.output
    if names is not None:
        model.feature_names_in_ = np.array(names, object)
    if classes is not None:
        model.classes_, model._label_form = classes, label_form
    for field, value in record["history"].items():
        setattr(model, _HISTORY[field][0], list(value) if isinstance(value, tuple) else value)
    if "optimiser" in record:
        model._optimizer = _read_progress(record["optimiser"], record["history"], shape, tensors)


def _read_progress(
    record: dict[str, Any], history: dict[str, Any], shape: Architecture, tensors: Tensors
) -> Progress:
    count, criterion = record["moments"], Criterion(**record["criterion"])
    require(
        count in (0, MOMENTS_OF_RULE[record["rule"]]), "its moments do not suit its update rule"
    )
    best = "best_loss" if criterion.watched == "training" else "best_validation_score"
    require(
        history.keys() == _HISTORY.keys() and history[best] is not None,
        "it has an optimiser without a history",
    )
    schedule = EpochSchedule(**record["schedule"])
    require(schedule.total_epochs and 0 <= schedule.factor <= 1, "its schedule is impossible")
    first, second = (
        take_parameters(tensors, f"moments/{index}", shape) if index < count else None
        for index in range(2)
    )
    state = OptimiserState(record["steps"], first, second)
    return Progress(record["rule"], state, schedule, criterion, record["data_fingerprint"])
