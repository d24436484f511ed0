"""The four estimators that can be written to a file."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from ..._errors import InputError
from ..mlp.base import BaseMLP
from ..mlp.classifier import MLPClassifier
from ..mlp.regressor import MLPRegressor
from ..tabular.classifier import TabularClassifier
from ..tabular.regressor import TabularRegressor

ESTIMATORS: dict[str, Any] = {
    "MLPClassifier": MLPClassifier,
    "MLPRegressor": MLPRegressor,
    "TabularClassifier": TabularClassifier,
    "TabularRegressor": TabularRegressor,
}


def fitted_kind(model: Any, function: str) -> str:
    """The name of the estimator that `model` is, or derives from."""
    for name, estimator in ESTIMATORS.items():
        if isinstance(model, estimator):
            check_is_fitted(model, "coefs_" if isinstance(model, BaseMLP) else "_model")
            return name
    advice = ""
    if hasattr(model, "steps"):
        advice = (
            " Its last step alone would give other predictions, so keep the Pipeline whole: export "
            "it with to_onnx, or pickle it. Or fit a tabular estimator to the raw table instead, "
            "as that holds its own scaling and encoding."
        )
    elif hasattr(model, "best_estimator_"):
        advice = " Pass its best_estimator_."
    kind = f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"
    raise InputError(
        f"{function}(model, path) takes one of briskmlp's {', '.join(ESTIMATORS)}; "
        f"model is a {kind}.{advice}"
    )
