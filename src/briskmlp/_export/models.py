"""A fitted model as a graph. `_model` states the same in NumPy.

A tabular model's parts are walked, and each adds its nodes through `_transformed` or `_outputs`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._model.drop_in import DropInModel
from .._model.ensemble import Ensemble
from .._model.intervals import LEAST_GAP, Intervals, checked_levels, prediction_columns
from .._model.losses.base import MOST_EXPONENT
from .._model.model import Model
from .._model.part import ModelPart
from .._model.target import ClassTarget, LabelsTarget, RegressionTarget
from .._model.trend import Trend
from .._saving.estimators import model_of
from .encoding import Encoded
from .graph import Graph, Value
from .inputs import Input, inputs_for
from .networks import activate, embed, logits

MATRIX_INPUT = "X"
LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)  # of quantiles, unless given
_FLOAT = np.dtype(np.float64)
_LAST_AXIS = np.array([1])


def estimator_graph(estimator: Any, quantiles: Sequence[float] | None = None) -> Graph:
    model = model_of(estimator)
    if quantiles is not None and not getattr(model, "intervals", None):
        raise InputError("quantiles needs a TabularRegressor that was fitted with intervals=True.")
    if isinstance(model, DropInModel):
        return _drop_in_graph(model)
    inputs = inputs_for(model.schema.columns)
    graph = table_graph(inputs)
    encoded = Encoded(graph, model.ensemble.encoder, inputs)
    g, threshold = _mean(graph, model.ensemble, encoded), getattr(estimator, "threshold", None)
    export = _Export(model, encoded, g, threshold, quantiles)
    graph.metadata["targets"] = model.target.shown_names
    for part in model.parts:
        _outputs(part, graph, export)
    return graph


def table_graph(inputs: Sequence[Input]) -> Graph:
    """A graph that has an input for each column, and nothing else yet."""
    graph = Graph([entry.name for entry in inputs])
    for entry in inputs:
        graph.input(entry.name, entry.dtype, entry.width, entry.meaning)
    graph.metadata["inputs"] = [entry.describe() for entry in inputs]
    return graph


@dataclass(frozen=True)
class _Export:
    """What the parts of a tabular model add their nodes to."""

    model: Model
    encoded: Encoded
    g: Value  # the ensemble's outputs
    threshold: float | None
    quantiles: Sequence[float] | None

    def decoded(self, graph: Graph, g: Value) -> Value:
        for part in self.model.steps:
            g = _transformed(part, graph, g, self)
        return g


def _mean(graph: Graph, ensemble: Ensemble, encoded: Encoded) -> Value:
    terms = []
    for network, share in zip(ensemble.networks, ensemble.shares, strict=True):
        z = graph.cast(logits(graph, network, embed(graph, network, encoded)), _FLOAT)
        g = activate(graph, network.architecture.output, z, _FLOAT)
        terms.append(graph("Mul", g, np.float64(share)))
    return graph("Sum", *terms)


@singledispatch
def _transformed(part: ModelPart, graph: Graph, g: Value, export: _Export) -> Value:
    """`ModelPart.transform` as nodes. A part that has one of its own, but no nodes, is refused."""
    if type(part).transform is not ModelPart.transform:
        raise InputError(f"ONNX cannot hold this model's {type(part).__name__}. Use save.")
    return g


@singledispatch
def _outputs(part: ModelPart, graph: Graph, export: _Export) -> None:
    """Add the outputs that a part gives the graph. Most give none."""


@_transformed.register
def _add_trend(part: Trend, graph: Graph, g: Value, export: _Export) -> Value:
    values = ["value"] * len(part.columns)
    u = export.encoded.standardised(part.columns, values, part.centres, part.scales)
    offsets = graph("MatMul", u, np.array(part.slopes))
    if export.model.target.loss.output == "exp":
        return graph("Mul", g, graph("Exp", graph("Min", offsets, np.float64(MOST_EXPONENT))))
    return graph("Add", g, offsets)


@_transformed.register
def _decode_values(part: RegressionTarget, graph: Graph, g: Value, export: _Export) -> Value:
    values = graph("Add", graph("Mul", g, np.array(part.scale)), np.array(part.mean))
    return graph("Min", graph("Max", values, np.array(part.low)), np.array(part.high))


@_transformed.register
def _decode_classes(part: ClassTarget, graph: Graph, g: Value, export: _Export) -> Value:
    g = graph("Clip", g, np.float64(0), np.float64(1))
    return _class_probabilities(graph, g, len(part.labels), _FLOAT)


@_transformed.register
def _decode_labels(part: LabelsTarget, graph: Graph, g: Value, export: _Export) -> Value:
    return graph("Clip", g, np.float64(0), np.float64(1))


@_outputs.register
def _output_labels(part: LabelsTarget, graph: Graph, export: _Export) -> None:
    threshold, shape = 0.5 if export.threshold is None else export.threshold, (part.n_outputs,)
    probabilities = export.decoded(graph, export.g)
    is_second = graph.cast(graph("GreaterOrEqual", probabilities, np.float64(threshold)), np.int64)
    meaning = f"For each target, 1 if its second class has a probability of {threshold:g} or more."
    graph.output("label", is_second, np.int64, shape, meaning)
    graph.output("probabilities", probabilities, _FLOAT, shape, "Of each target's second class.")
    graph.metadata["classes"] = [exported_labels(pair).tolist() for pair in part.pairs]


@_outputs.register
def _output_values(part: RegressionTarget, graph: Graph, export: _Export) -> None:
    _give_values(graph, export.decoded(graph, export.g), _FLOAT, part.n_outputs)


@_outputs.register
def _output_classes(part: ClassTarget, graph: Graph, export: _Export) -> None:
    part.check_threshold(threshold := export.threshold)
    probabilities = export.decoded(graph, export.g)
    if threshold is None:
        _give_label(graph, graph("ArgMax", probabilities, axis=1, keepdims=0), part.labels)
    else:
        second = graph("Gather", probabilities, np.int64(1), axis=1)
        is_second = graph("GreaterOrEqual", second, np.float64(threshold))
        meaning = f"The second class if its probability is at least {threshold:g}, else the first."
        _give_label(graph, graph.cast(is_second, np.int64), part.labels, meaning)
    _give_probabilities(graph, probabilities, _FLOAT, part.labels)


@_outputs.register
def _output_quantiles(part: Intervals, graph: Graph, export: _Export) -> None:
    levels, g = checked_levels(LEVELS if export.quantiles is None else export.quantiles), export.g
    levels = levels[part.supports(levels)] if export.quantiles is None else levels
    mixing, inputs = part.mixing(levels), inputs_for(export.model.schema.columns)
    targets, count, _ = mixing.shape
    names = prediction_columns(np.zeros((0, targets)))
    own = {name: graph("Gather", g, np.array([at]), axis=1) for at, name in enumerate(names)}
    anchors = _mean(graph, part.anchors, Encoded(graph, part.anchors.encoder, inputs, own))
    anchors = graph("Reshape", anchors, np.array([0, targets, count]))
    rising = graph("TopK", anchors, np.array([count]), largest=0)
    rising = graph("Add", rising, LEAST_GAP * np.arange(count))
    g = graph("Add", g, graph("Einsum", rising, mixing, equation="rta,tal->lrt"))
    g = graph("Max", g, np.float64(0)) if export.model.target.loss.output == "exp" else g
    values = graph("Transpose", export.decoded(graph, g), perm=[1, 2, 0])
    shape = (targets, len(levels))[targets == 1 :]
    values = graph("Reshape", values, np.array([0, *shape]))
    graph.output("quantiles", values, _FLOAT, shape, "At the metadata's levels.")
    graph.metadata["levels"] = levels.tolist()


def _drop_in_graph(model: DropInModel) -> Graph:
    graph, network, classes = Graph([MATRIX_INPUT]), model.network, model.classes
    widths, output, dtype = network.architecture.widths, network.architecture.output, network.dtype
    meaning = "The features in their training order."
    z = logits(graph, network, graph.input(MATRIX_INPUT, dtype, widths[0], meaning))
    entry = {"name": MATRIX_INPUT, "columns": model.feature_names, "form": "matrix"}
    graph.metadata["inputs"] = [entry | {"meaning": meaning}]
    if classes is None:
        _give_values(graph, activate(graph, output, z, dtype), dtype, widths[-1])
        return graph
    if model.is_multilabel:
        probabilities = activate(graph, output, z, dtype)
        chosen = graph.cast(graph("GreaterOrEqual", z, dtype.type(0)), np.int64)
        graph.output("label", chosen, np.int64, (len(classes),), "1 for each label that applies.")
    elif widths[-1] == 1:
        probabilities = _class_probabilities(graph, graph("Sigmoid", z), len(classes), dtype)
        tie_goes_to_second = {"axis": 1, "keepdims": 0, "select_last_index": 1}
        _give_label(graph, graph("ArgMax", probabilities, **tie_goes_to_second), classes)
    else:
        scores = z if output == "softmax" else _log_sigmoid(graph, z, dtype)
        probabilities = graph("Softmax", scores)
        _give_label(graph, graph("ArgMax", z, axis=1, keepdims=0), classes)
    _give_probabilities(graph, probabilities, dtype, classes)
    return graph


def _log_sigmoid(graph: Graph, z: Value, dtype: np.dtype) -> Value:
    """min(z, 0) - log(1 + e^-|z|), which stays finite where the sigmoid rounds to 0."""
    tail = graph("Add", graph("Exp", graph("Neg", graph("Abs", z))), dtype.type(1))
    return graph("Sub", graph("Min", z, dtype.type(0)), graph("Log", tail))


def exported_labels(labels: Array) -> Array:
    """Labels as bool, int64 or float64 where one of those holds them exactly, else as text."""
    for kinds, dtype in ("b", bool), ("iu", np.int64), ("f", np.float64):
        if labels.dtype.kind in kinds and labels.astype(dtype).tolist() == labels.tolist():
            return labels.astype(dtype)
    encoded = (
        v if isinstance(v, bytes) else str(v).encode(errors="backslashreplace") for v in labels
    )
    return np.array([text.decode(errors="backslashreplace") for text in encoded], object)


def _class_probabilities(graph: Graph, g: Value, classes: int, dtype: np.dtype) -> Value:
    """A probability for each class, as `ClassTarget.decode` gives."""
    if classes == 1:
        return graph("Expand", dtype.type(1), graph("Shape", g))
    if classes == 2:
        return graph("Concat", graph("Sub", dtype.type(1), g), g, axis=1)
    return graph("Div", g, graph("ReduceSum", g, _LAST_AXIS))


def _give_label(
    graph: Graph, position: Value, classes: Array, meaning: str = "The most probable class."
) -> None:
    labels = exported_labels(classes)
    label = graph("Gather", labels, position)
    graph.output("label", label, labels.dtype, (), meaning)


def _give_probabilities(graph: Graph, value: Value, dtype: np.dtype, classes: Array) -> None:
    meaning = "A column for each class, in the order of the metadata's classes."
    graph.output("probabilities", value, dtype, (len(classes),), meaning)
    graph.metadata["classes"] = exported_labels(classes).tolist()


def _give_values(graph: Graph, value: Value, dtype: np.dtype, targets: int) -> None:
    graph.output("prediction", value, dtype, (targets,), "A column for each target.")
