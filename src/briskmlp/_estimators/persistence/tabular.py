"""What a fitted TabularClassifier or TabularRegressor keeps in a model file."""

from typing import Any

from sklearn.base import is_classifier

from ..._model.target import ClassTarget
from ..._model_file.container import Tensors
from ..._model_file.fields import OrAbsent, checked, require, written
from ..._model_file.tables import read_model, write_model
from ..._training.fit import Fitted

_FITTED = {
    "model": object,
    "named_columns": bool,
    "loss_curve": [float],
    "validation_loss_curve": [float],
    "agreement": OrAbsent([{"name": str, "value": float}]),
}


def describe(estimator: Any) -> tuple[Any, Tensors]:
    model, tensors = write_model(estimator._model)
    record = {
        "model": model,
        "named_columns": estimator._model.schema.named,
        "loss_curve": estimator.loss_curve_,
        "validation_loss_curve": estimator.validation_loss_curve_,
    }
    if hasattr(estimator, "agreement_"):
        record["agreement"] = [{"name": n, "value": v} for n, v in estimator.agreement_.items()]
    return written(record, _FITTED), tensors


def restore(estimator: Any, stored: Any, tensors: Tensors) -> None:
    record = checked(stored, _FITTED, "fitted")
    model = read_model(record["model"], tensors, record["named_columns"])
    require(
        isinstance(model.target, ClassTarget) == is_classifier(estimator),
        f"its target is not that of a {type(estimator).__name__}",
    )
    curves = list(record["loss_curve"]), list(record["validation_loss_curve"])
    agreement = {entry["name"]: entry["value"] for entry in record.get("agreement", ())}
    estimator._publish(Fitted(model, *curves, agreement=agreement))
