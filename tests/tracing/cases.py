"""Small problems for every pairing of output and loss."""

import numpy as np

from briskmlp import MLPClassifier, MLPRegressor

WORKED = {"W1": [[0.5, 0.25], [-0.5, 0.1]], "b1": [0, 0.1], "W2": [1, -1], "b2": -0.5}

_rng = np.random.default_rng(0)
X = _rng.normal(size=(6, 3))
_BINARY, _THREE = np.array(["no", "yes"] * 3), np.arange(6) % 3
_VECTOR = _rng.normal(size=(6, 2))
_SQUARED = {"loss": "squared_error"}

PAIRINGS = {
    "1": (MLPClassifier, {}, _BINARY),
    "2": (MLPClassifier, _SQUARED, _BINARY),
    "3": (MLPClassifier, {}, _THREE),
    "4": (MLPClassifier, {**_SQUARED, "output_activation": "logistic"}, _THREE),
    "5": (MLPClassifier, _SQUARED, _THREE),
    "6": (MLPClassifier, {"output_activation": "logistic"}, _THREE),
    "6-labels": (MLPClassifier, {}, (_VECTOR > 0).astype(int)),
    "7": (MLPRegressor, {}, _VECTOR[:, 0]),
    "7-vector": (MLPRegressor, {}, _VECTOR),
    "poisson": (MLPRegressor, {"loss": "poisson"}, _THREE + 1.0),
    "tweedie": (MLPRegressor, {"loss": "tweedie", "tweedie_power": 1.3}, 1.0 * _THREE),
    "absolute": (MLPRegressor, {"loss": "absolute_error"}, _VECTOR),
    "huber": (MLPRegressor, {"loss": "huber", "huber_delta": 0.7}, _VECTOR),
    "quantile": (MLPRegressor, {"loss": "quantile", "quantile": 0.2}, _VECTOR[:, 0]),
}


def problem(pairing, **parameters):
    """An unfitted model, and its y."""
    kind, own, y = PAIRINGS[pairing]
    defaults = {"hidden_layer_sizes": (4, 3), "activation": "tanh", "random_state": 0}
    return kind(**defaults | own | parameters), y


def train_once(model, x, y, **arguments):
    if isinstance(model, MLPClassifier) and not hasattr(model, "classes_"):
        arguments["classes"] = np.unique(y)
    return model.partial_fit(x, y, **arguments)
