"""Multi-layer perceptrons for tables."""

import importlib
from typing import TYPE_CHECKING, Any

from ._version import __version__

if TYPE_CHECKING:
    from ._errors import DataWarning, InputError
    from ._estimators.conversion import from_sklearn
    from ._estimators.mlp.classifier import MLPClassifier
    from ._estimators.mlp.regressor import MLPRegressor
    from ._estimators.tabular.classifier import TabularClassifier
    from ._estimators.tabular.encoder import TabularEncoder
    from ._estimators.tabular.regressor import TabularRegressor
    from ._export.estimators import to_onnx
    from ._files.api import read_table
    from ._saving.estimators import load, save
    from ._saving.predictor import load_predictor
    from ._tracing.gradient_check import check_gradients
    from ._tracing.step import trace
    from ._workflow.drift import drift
    from ._workflow.evaluate import evaluate
    from ._workflow.trace_problem import trace_data

__all__ = [
    "DataWarning",
    "InputError",
    "MLPClassifier",
    "MLPRegressor",
    "TabularClassifier",
    "TabularEncoder",
    "TabularRegressor",
    "__version__",
    "check_gradients",
    "drift",
    "evaluate",
    "from_sklearn",
    "load",
    "load_predictor",
    "read_table",
    "save",
    "to_onnx",
    "trace",
    "trace_data",
]

# Imported on first use, so that the command line starts without NumPy, LLVM or scikit-learn.
_HOMES = {
    "DataWarning": "._errors",
    "InputError": "._errors",
    "MLPClassifier": "._estimators.mlp.classifier",
    "MLPRegressor": "._estimators.mlp.regressor",
    "TabularClassifier": "._estimators.tabular.classifier",
    "TabularEncoder": "._estimators.tabular.encoder",
    "TabularRegressor": "._estimators.tabular.regressor",
    "drift": "._workflow.drift",
    "evaluate": "._workflow.evaluate",
    "from_sklearn": "._estimators.conversion",
    "load_predictor": "._saving.predictor",
    "load": "._saving.estimators",
    "read_table": "._files.api",
    "save": "._saving.estimators",
    "to_onnx": "._export.estimators",
    "check_gradients": "._tracing.gradient_check",
    "trace": "._tracing.step",
    "trace_data": "._workflow.trace_problem",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'briskmlp' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_HOMES[name], __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)
