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
