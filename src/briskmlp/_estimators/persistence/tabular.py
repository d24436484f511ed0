"""What a fitted TabularClassifier or TabularRegressor keeps in a model file."""

from typing import Any

from sklearn.base import is_classifier

from ..._model.target import ClassTarget
from ..._model_file.container import Tensors
from ..._model_file.fields import checked, require, written
from ..._model_file.tables import read_model, write_model

_FITTED = {
    "model": object,
    "named_columns": bool,
    "loss_curve": [float],
    "validation_loss_curve": [float],
}


def describe(estimator: Any) -> tuple[Any, Tensors]:
    model, tensors = write_model(estimator._model)
    record = {
        "model": model,
        "named_columns": hasattr(estimator, "feature_names_in_"),
        "loss_curve": estimator.loss_curve_,
        "validation_loss_curve": estimator.validation_loss_curve_,
    }
    return written(record, _FITTED), tensors


def restore(estimator: Any, stored: Any, tensors: Tensors) -> None:
    record = checked(stored, _FITTED, "fitted")
    estimator._model = model = read_model(record["model"], tensors)
    require(
        isinstance(model.target, ClassTarget) == is_classifier(estimator),
        f"its target is not that of a {type(estimator).__name__}",
    )
    estimator._remember_columns(model.encoder.columns, record["named_columns"])
    estimator.n_networks_ = len(model.networks)
    estimator.loss_curve_ = list(record["loss_curve"])
    estimator.validation_loss_curve_ = list(record["validation_loss_curve"])
    if isinstance(model.target, ClassTarget):
        estimator.classes_ = model.target.labels
