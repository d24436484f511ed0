"""The mathematics in plain NumPy: the oracle for the kernels, and the source of traced numbers.

Rows are examples and weights are (fan_in, fan_out), so the textbook's W x is `x @ W` here.
Nothing trains on this code.
"""

import functools
from collections.abc import Container
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .activations import activate, activation
from .architecture import Network, Objective, Optimiser, Parameters
from .reference_embedding import embed, embedding_gradients
from .reference_losses import loss_and_delta


@dataclass(frozen=True)
class Forward:
    """The values of a forward pass: for each hidden layer, but `h` starts with the inputs."""

    network: Network
    masks: list[Array] | None
    a: list[Array]
    h: list[Array]
    z: Array

    @functools.cached_property
    def g(self) -> Array:
        return activation(self.network.architecture.output, self.z)

    @functools.cached_property
    def slopes(self) -> list[Array]:
        """∂h/∂a."""
        slopes = [activate(self.network.architecture.activation, a)[1] for a in self.a]
        if self.network.architecture.learned_gains:
            gains = (self.network.parameters[f"gains.{layer}"] for layer in range(len(slopes)))
            slopes = [1 + gain * (slope - 1) for gain, slope in zip(gains, slopes, strict=True)]
        return self._masked(slopes)

    @functools.cached_property
    def bends(self) -> list[Array]:
        """∂h/∂α, for learned gains."""
        name = self.network.architecture.activation
        return self._masked([activation(name, a) - a for a in self.a])

    def _masked(self, values: list[Array]) -> list[Array]:
        return values if self.masks is None else list(map(np.multiply, values, self.masks))


def to_bfloat16(x: Array) -> Array:
    """An array rounded to 8 significant bits, ties to even, in its own type."""
    fraction, exponent = np.frexp(x.astype(np.float32))
    return np.ldexp(np.rint(fraction * 256), exponent - 8).astype(x.dtype)


def _product(left: Array, right: Array, is_rounded: bool) -> Array:
    return to_bfloat16(left) @ to_bfloat16(right) if is_rounded else left @ right


def forward(
    network: Network, x: Array, masks: list[Array] | None = None, rounded: Container[int] = ()
) -> Forward:
    """Run rows through a network.

    `masks` are dropout's factors on each hidden layer: 0, or 1 / (1 - rate).
    The products of the `rounded` layers take their operands in bfloat16.
    """
    architecture, parameters = network.architecture, network.parameters
    if architecture.embedding:
        x = embed(architecture.embedding, parameters, x) * parameters["scales"]
    is_rounded = 0 in rounded and architecture.n_layers > 1
    first = _product(x, parameters["weights.0"], is_rounded) + parameters["biases.0"]
    passed = forward_from(network, first, masks, rounded)
    passed.h.insert(0, x)
    return passed


def forward_from(
    network: Network, sums: Array, masks: list[Array] | None = None, rounded: Container[int] = ()
) -> Forward:
    """Run on from the first layer's sums (..., units). `h` then lacks the inputs."""
    architecture, parameters, a, h = network.architecture, network.parameters, [sums], []
    for layer in range(1, architecture.n_layers):
        value = activation(architecture.activation, a[-1])
        if architecture.learned_gains:
            value = a[-1] + parameters[f"gains.{layer - 1}"] * (value - a[-1])
        h.append(value if masks is None else value * masks[layer - 1])
        is_rounded = layer in rounded and layer < architecture.n_layers - 1
        sums = _product(h[-1], parameters[f"weights.{layer}"], is_rounded)
        a.append(sums + parameters[f"biases.{layer}"])
    return Forward(network, masks, a[:-1], h, a[-1])


def backward(
    network: Network, x: Array, passed: Forward, delta: Array, rounded: Container[int] = ()
) -> tuple[Parameters, list[Array]]:
    """Gradients summed over the examples, and each hidden layer's error e = (Wᵀ δ) ⊙ f'(a)."""
    architecture = network.architecture
    gradients: Parameters = {}
    errors: list[Array] = []
    error = delta
    for layer in reversed(range(architecture.n_layers)):
        gradients[f"weights.{layer}"] = _product(passed.h[layer].T, error, layer in rounded)
        gradients[f"biases.{layer}"] = error.sum(axis=0)
        dh = _product(error, network.weights[layer].T, layer in rounded)
        if layer > 0:
            error = dh * passed.slopes[layer - 1]
            errors.insert(0, error)
            if architecture.learned_gains:
                gradients[f"gains.{layer - 1}"] = (dh * passed.bends[layer - 1]).sum(axis=0)
    if architecture.embedding:
        gradients |= embedding_gradients(architecture.embedding, network.parameters, x, dh)
    return gradients, errors


def objective_and_gradients(
    network: Network,
    objective: Objective,
    x: Array,
    y: Array,
    weights: Array | None = None,
    masks: list[Array] | None = None,
    rounded: Container[int] = (),
) -> tuple[float, Parameters]:
    """The batch's objective and its gradient. `y` is (rows, outputs)."""
    weights = np.ones(len(x)) if weights is None else weights
    total = weights.sum()
    passed = forward(network, x, masks, rounded)
    losses, delta = loss_and_delta(objective, network.architecture.output, passed.z, y)
    gradients, _ = backward(network, x, passed, delta * weights[:, None] / total, rounded)
    value = losses @ weights / total
    for layer, matrix in enumerate(network.weights):
        value += objective.penalty / 2 * (matrix**2).sum() / total
        gradients[f"weights.{layer}"] += objective.penalty * matrix / total
    return float(value), gradients


def update(
    optimiser: Optimiser,
    theta: Array,
    gradient: Array,
    first: Array,
    second: Array,
    step: int,
    rate: float,
    shrink: Array | float = 0.0,
) -> tuple[Array, Array, Array]:
    """(θ, first moment, second moment) after update number `step`, counted from 1."""
    mu, beta_2 = optimiser.momentum, optimiser.beta_2
    theta = theta * (1 - shrink)
    if optimiser.rule == "sgd":
        return theta - rate * gradient, first, second
    if optimiser.rule == "adam":
        first = mu * first + (1 - mu) * gradient
        second = beta_2 * second + (1 - beta_2) * gradient**2
        rate *= np.sqrt(1 - beta_2**step) / (1 - mu**step)
        return theta - rate * first / (np.sqrt(second) + optimiser.epsilon), first, second
    velocity = mu * first - rate * gradient
    changes = {"momentum": velocity, "nesterov": mu * velocity - rate * gradient}
    return theta + changes[optimiser.rule], velocity, second
