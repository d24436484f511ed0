"""A network that reads a matrix of numbers, as an ONNX file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._network.architecture import Network
from .graph import Graph, Value
from .networks import activate, logits
from .outputs import (
    class_probabilities,
    exported_labels,
    give_label,
    give_probabilities,
    give_values,
)

MATRIX_INPUT = "X"


@dataclass(frozen=True)
class Plain:
    """A network that reads a matrix of numbers."""

    network: Network
    feature_names: Sequence[str] | None
    classes: Array | None = None
    multilabel: bool = False


def write_plain_model(model: Plain, path: str | os.PathLike[str]) -> None:
    graph, network = Graph([MATRIX_INPUT]), model.network
    widths, meaning = network.architecture.widths, "The features in their training order."
    z = logits(graph, network, graph.input(MATRIX_INPUT, network.dtype, widths[0], meaning))
    entry = {"name": MATRIX_INPUT, "columns": model.feature_names, "form": "matrix"}
    metadata: dict[str, object] = {"inputs": [entry | {"meaning": meaning}]}
    if model.classes is None:
        g = activate(graph, network.architecture.output, z, network.dtype)
        give_values(graph, g, network.dtype, widths[-1])
    else:
        _give_classes(graph, z, network, model.classes, model.multilabel)
        metadata["classes"] = exported_labels(model.classes).tolist()
    graph.write(path, metadata)


def _give_classes(
    graph: Graph, z: Value, network: Network, classes: Array, multilabel: bool
) -> None:
    dtype, output = network.dtype, network.architecture.output
    if multilabel:
        probabilities = activate(graph, output, z, dtype)
        chosen = graph.cast(graph("GreaterOrEqual", z, dtype.type(0)), np.int64)
        graph.output("label", chosen, np.int64, (len(classes),), "1 for each label that applies.")
    elif network.architecture.widths[-1] == 1:
        probabilities = class_probabilities(graph, graph("Sigmoid", z), len(classes), dtype)
        tie_goes_to_second = {"axis": 1, "keepdims": 0, "select_last_index": 1}
        give_label(graph, graph("ArgMax", probabilities, **tie_goes_to_second), classes)
    else:
        scores = z if output == "softmax" else _log_sigmoid(graph, z, dtype)
        probabilities = graph("Softmax", scores)
        give_label(graph, graph("ArgMax", z, axis=1, keepdims=0), classes)
    give_probabilities(graph, probabilities, dtype, classes)


def _log_sigmoid(graph: Graph, z: Value, dtype: np.dtype) -> Value:
    """min(z, 0) - log(1 + e^-|z|), which stays finite where the sigmoid rounds to 0."""
    tail = graph("Add", graph("Exp", graph("Neg", graph("Abs", z))), dtype.type(1))
    return graph("Sub", graph("Min", z, dtype.type(0)), graph("Log", tail))
