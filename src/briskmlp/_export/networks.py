"""A network's forward pass as a graph. `_network.reference` states the same in NumPy."""

import numpy as np

from .._arrays import Array
from .._kernels.codes import GELU_CUBIC, GELU_LINEAR, LEAKY_SLOPE, PIECEWISE_OUTPUTS
from .._network.architecture import Embedding, Network, Parameters, level_width
from .encoding import Encoded
from .graph import Graph, Value

_OPERATORS = {
    "identity": "Identity",
    "relu": "Relu",
    "tanh": "Tanh",
    "logistic": "Sigmoid",
    "exp": "Exp",
    "softmax": "Softmax",
}


def activate(graph: Graph, name: str, a: Value, dtype: np.dtype) -> Value:
    """A hidden or an output activation, from operators that ONNX Runtime has in float64 too."""
    if name in _OPERATORS:
        return graph(_OPERATORS[name], a)
    number = dtype.type
    if name == "leaky_relu":
        return graph("Max", a, graph("Mul", a, number(LEAKY_SLOPE)))
    gate = a
    if name != "silu":
        assert name == "gelu", name
        cubic = graph("Mul", graph("Mul", a, a), number(GELU_CUBIC))
        gate = graph("Mul", a, graph("Add", cubic, number(GELU_LINEAR)))
    # Not a · Sigmoid(gate), which ONNX Runtime fuses into an operator that has only float32.
    return graph("Div", a, graph("Add", graph("Exp", graph("Neg", gate)), number(1)))


def logits(graph: Graph, network: Network, inputs: Value) -> Value:
    """The logits z (rows, outputs), from the first layer's inputs."""
    architecture, h = network.architecture, inputs
    for layer in range(architecture.n_layers - 1):
        a = graph("Gemm", h, network.weights[layer], network.biases[layer])
        h = activate(graph, architecture.activation, a, network.dtype)
        if architecture.learned_gains:
            bend = graph("Mul", graph("Sub", h, a), network.parameters[f"gains.{layer}"])
            h = graph("Add", a, bend)
    return graph("Gemm", h, network.weights[-1], network.biases[-1])


def embed(graph: Graph, network: Network, encoded: Encoded) -> Value:
    """The first layer's inputs, in the order that `Embedding` gives."""
    embedding, parameters = network.architecture.embedding, network.parameters
    if embedding is None:
        return encoded.matrix
    parts = [encoded.scaled] if embedding.numeric else []
    if "wave_weights" in parameters:
        parts.append(_waves(graph, parameters, encoded.scaled))
    if any(embedding.bins):
        parts.append(_ramps(graph, embedding, parameters, encoded))
    for column, (levels, codes) in enumerate(zip(embedding.levels, encoded.codes, strict=True)):
        table = parameters.get(f"levels.{column}")
        if table is None:
            table = np.eye(levels, level_width(levels, embedding.one_hot_limit), dtype=np.float32)
        parts.append(graph("Gather", np.pad(table, ((0, 1), (0, 0))), codes))  # -1 finds the zeros
    return graph("Mul", graph("Concat", *parts, axis=1), parameters["scales"])


def _waves(graph: Graph, parameters: Parameters, scaled: Value) -> Value:
    values = graph("Unsqueeze", graph("Transpose", scaled), np.array([2]))  # (numbers, rows, 1)
    angles = graph("Mul", values, 2 * np.pi * parameters["wave_frequencies"].T[:, None])
    cosines = graph("Cos", graph("Add", angles, parameters["wave_phases"].T[:, None]))
    sums = graph("MatMul", cosines, parameters["wave_weights"].transpose(2, 0, 1))
    sums = graph("Transpose", sums, perm=[1, 2, 0])  # (rows, 3, numbers)
    return graph("Flatten", graph("Add", sums, parameters["wave_offsets"]))


def _ramps(graph: Graph, embedding: Embedding, parameters: Parameters, encoded: Encoded) -> Value:
    """A number's sum of ramps is linear within a bin: its value at the start, plus a slope."""
    slopes = [
        parameters.get(f"ramps.{column}", np.zeros((count, PIECEWISE_OUTPUTS), np.float32))
        for column, count in enumerate(encoded.bin_counts)
    ]
    found, through = (
        graph("Gather", value, np.flatnonzero(embedding.bins), axis=1) for value in encoded.bins
    )
    start = graph("Gather", np.concatenate(list(map(_sums_at_bin_starts, slopes))), found)
    slope = graph("Gather", np.concatenate(slopes), found)  # (rows, numbers with bins, 4)
    rise = graph("Mul", slope, graph("Unsqueeze", through, np.array([2])))
    return graph("Flatten", graph("Add", start, rise))


def _sums_at_bin_starts(ramps: Array) -> Array:
    passed = np.cumsum(ramps, axis=0, dtype=np.float64)
    return (passed - ramps - passed[-1] / 2).astype(np.float32)
