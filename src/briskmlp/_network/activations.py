"""The activations' values in NumPy. `reference` adds their derivatives."""

from collections.abc import Callable

import numpy as np

from .._arrays import Array
from .._kernels.codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE


def sigmoid(a: Array) -> Array:
    most = 87 if a.dtype == np.float32 else 708  # keeps the exponential finite
    return 1 / (1 + np.exp(np.minimum(-a, most)))


def log_softmax(z: Array, axis: int = -1) -> Array:
    z = z - z.max(axis=axis, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=axis, keepdims=True))


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda a: a,
    "relu": lambda a: np.maximum(a, 0),
    "leaky_relu": lambda a: np.maximum(a, LEAKY_SLOPE * a),
    "tanh": np.tanh,
    "logistic": sigmoid,
    "silu": lambda a: a * sigmoid(a),
    "gelu": lambda a: a * sigmoid(GELU_LINEAR * a + GELU_CUBIC * a**3),
    "softmax": lambda z: np.exp(log_softmax(z)),
    "exp": np.exp,
}


def activation(name: str, a: Array) -> Array:
    """h = f(a) for a hidden layer, or g = o(z) for the outputs, which lie along the last axis."""
    return _ACTIVATIONS[name](a)
