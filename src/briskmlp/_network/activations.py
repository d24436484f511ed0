"""The activations and their slopes in NumPy: the twins of those in the kernels."""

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


def activate(name: str, a: Array) -> tuple[Array, Array]:
    """A hidden activation's value h = f(a), and its slope f'(a)."""
    h = activation(name, a)
    if name in ("identity", "relu", "leaky_relu"):
        below = {"identity": 1, "relu": 0, "leaky_relu": LEAKY_SLOPE}[name]
        return h, np.where(a > 0, 1, below).astype(a.dtype)
    if name in ("tanh", "logistic"):
        return h, 1 - h**2 if name == "tanh" else h * (1 - h)
    linear, cubic = {"silu": (1.0, 0.0), "gelu": (GELU_LINEAR, GELU_CUBIC)}[name]
    gate = sigmoid(linear * a + cubic * a**3)
    return h, gate + h * (1 - gate) * (linear + 3 * cubic * a**2)
