"""A Pipeline as ONNX: skl2onnx converts scikit-learn's steps, and ours are registered with it."""

import sklearn.linear_model

from ..._errors import import_extra

# skl2onnx 1.20 imports these only to list them, and scikit-learn 1.10 no longer has them.
_REMOVED = ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor")


def _import_dependencies() -> None:
    """Import the onnx extra, while empty classes stand in for those that scikit-learn removed."""
    namespace = vars(sklearn.linear_model)
    placeholders = {name: type(name, (), {}) for name in _REMOVED if name not in namespace}
    namespace.update(placeholders)
    try:
        for module in "onnx", "onnxruntime", "pandas", "skl2onnx":
            import_extra(module, "onnx", "Export of a Pipeline to ONNX")
    finally:
        for name in placeholders:
            del namespace[name]


_import_dependencies()
