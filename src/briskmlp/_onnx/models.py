"""Whole models as ONNX files: from the caller's inputs to labels, probabilities or values."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._model.model import Model
from .._model.target import ClassTarget, RegressionTarget
from .._network.architecture import Network
from .encoding import Encoded
from .graph import Graph, Value
from .inputs import inputs_for
from .networks import activate, embed, logits

MATRIX_INPUT = "X"
_LAST_AXIS = np.array([1])


@dataclass(frozen=True)
class Plain:
    """A network that reads a matrix of numbers."""

    network: Network
    feature_names: Sequence[str] | None
    classes: Array | None = None
    multilabel: bool = False


def write_table_model(model: Model, path: str | os.PathLike[str]) -> None:
    inputs = inputs_for(model.schema.columns)
    graph = Graph([entry.name for entry in inputs])
    for entry in inputs:
        graph.input(entry.name, entry.dtype, 1, entry.meaning)
    ensemble = model.ensemble
    encoded, terms = Encoded(graph, ensemble.encoder, inputs), []
    for network, share in zip(ensemble.networks, ensemble.shares, strict=True):
        z = graph.cast(logits(graph, network, embed(graph, network, encoded)), np.float64)
        g = activate(graph, network.architecture.output, z, np.dtype(np.float64))
        terms.append(graph("Mul", g, np.float64(share)))
    mean, target = graph("Sum", *terms), model.target
    metadata: dict[str, object] = {"inputs": [entry.describe() for entry in inputs]}
    if isinstance(target, ClassTarget):
        mean = graph("Clip", mean, np.float64(0), np.float64(1))
        probabilities = _probabilities(graph, mean, len(target.labels), np.dtype(np.float64))
        _give_label(graph, graph("ArgMax", probabilities, axis=1, keepdims=0), target.labels)
        _give_probabilities(graph, probabilities, np.dtype(np.float64), target.labels)
        metadata["classes"] = exported_labels(target.labels).tolist()
    else:
        _give_values(graph, _decoded(graph, mean, target), np.dtype(np.float64), target.n_outputs)
    graph.write(path, metadata)


def write_plain_model(model: Plain, path: str | os.PathLike[str]) -> None:
    graph, network = Graph([MATRIX_INPUT]), model.network
    widths, meaning = network.architecture.widths, "The features in their training order."
    z = logits(graph, network, graph.input(MATRIX_INPUT, network.dtype, widths[0], meaning))
    entry = {"name": MATRIX_INPUT, "columns": model.feature_names, "form": "matrix"}
    metadata: dict[str, object] = {"inputs": [entry | {"meaning": meaning}]}
    if model.classes is None:
        g = activate(graph, network.architecture.output, z, network.dtype)
        _give_values(graph, g, network.dtype, widths[-1])
    else:
        _give_classes(graph, z, network, model.classes, model.multilabel)
        metadata["classes"] = exported_labels(model.classes).tolist()
    graph.write(path, metadata)


def exported_labels(labels: Array) -> Array:
    """As bool, int64 or float64 where one of those holds them exactly, else as text."""
    for kinds, dtype in ("b", bool), ("iu", np.int64), ("f", np.float64):
        if labels.dtype.kind in kinds and labels.astype(dtype).tolist() == labels.tolist():
            return labels.astype(dtype)
    encoded = (
        v if isinstance(v, bytes) else str(v).encode(errors="backslashreplace") for v in labels
    )
    return np.array([text.decode(errors="backslashreplace") for text in encoded], object)


def _give_classes(
    graph: Graph, z: Value, network: Network, classes: Array, multilabel: bool
) -> None:
    dtype, output = network.dtype, network.architecture.output
    if multilabel:
        probabilities = activate(graph, output, z, dtype)
        chosen = graph.cast(graph("GreaterOrEqual", z, dtype.type(0)), np.int64)
        graph.output("label", chosen, np.int64, (len(classes),), "1 for each label that applies.")
    elif network.architecture.widths[-1] == 1:
        probabilities = _probabilities(graph, graph("Sigmoid", z), len(classes), dtype)
        tie_goes_to_second = {"axis": 1, "keepdims": 0, "select_last_index": 1}
        _give_label(graph, graph("ArgMax", probabilities, **tie_goes_to_second), classes)
    else:
        scores = z if output == "softmax" else _log_sigmoid(graph, z, dtype)
        probabilities = graph("Softmax", scores)
        _give_label(graph, graph("ArgMax", z, axis=1, keepdims=0), classes)
    _give_probabilities(graph, probabilities, dtype, classes)


def _log_sigmoid(graph: Graph, z: Value, dtype: np.dtype) -> Value:
    """min(z, 0) - log(1 + e^-|z|), which stays finite where the sigmoid rounds to 0."""
    tail = graph("Add", graph("Exp", graph("Neg", graph("Abs", z))), dtype.type(1))
    return graph("Sub", graph("Min", z, dtype.type(0)), graph("Log", tail))


def _probabilities(graph: Graph, g: Value, classes: int, dtype: np.dtype) -> Value:
    """As `ClassTarget.decode`."""
    if classes == 1:
        return graph("Expand", dtype.type(1), graph("Shape", g))
    if classes == 2:
        return graph("Concat", graph("Sub", dtype.type(1), g), g, axis=1)
    return graph("Div", g, graph("ReduceSum", g, _LAST_AXIS))


def _decoded(graph: Graph, g: Value, target: RegressionTarget) -> Value:
    values = graph("Add", graph("Mul", g, np.array(target.scale)), np.array(target.mean))
    return graph("Min", graph("Max", values, np.array(target.low)), np.array(target.high))


def _give_label(graph: Graph, position: Value, classes: Array) -> None:
    labels = exported_labels(classes)
    label = graph("Gather", labels, position)
    graph.output("label", label, labels.dtype, (), "The most probable class.")


def _give_probabilities(graph: Graph, value: Value, dtype: np.dtype, classes: Array) -> None:
    meaning = "A column for each class, in the order of the metadata's classes."
    graph.output("probabilities", value, dtype, (len(classes),), meaning)


def _give_values(graph: Graph, value: Value, dtype: np.dtype, targets: int) -> None:
    graph.output("prediction", value, dtype, (targets,), "A column for each target.")
