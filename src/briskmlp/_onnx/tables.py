"""A tabular model as an ONNX file. `_model.model.Model` states the same in NumPy."""

import os
from collections.abc import Sequence

import numpy as np

from .._errors import InputError
from .._messages import listing
from .._model.ensemble import Ensemble
from .._model.intervals import LEAST_GAP, Intervals, checked_levels, prediction_columns
from .._model.losses.base import MOST_EXPONENT
from .._model.model import Model
from .._model.target import ClassTarget, RegressionTarget
from .encoding import Encoded
from .graph import Graph, Value
from .inputs import inputs_for
from .networks import activate, embed, logits
from .outputs import (
    class_probabilities,
    exported_labels,
    give_label,
    give_probabilities,
    give_values,
)

LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)
_FLOAT = np.dtype(np.float64)


def write_table_model(
    model: Model,
    path: str | os.PathLike[str],
    threshold: float | None = None,
    quantiles: Sequence[float] | None = None,
) -> None:
    """A model with intervals also gives quantiles, at the given levels or at `LEVELS`."""
    _refuse_what_has_no_graph(model, quantiles)
    inputs = inputs_for(model.schema.columns)
    graph, target = Graph([entry.name for entry in inputs]), model.target
    for entry in inputs:
        graph.input(entry.name, entry.dtype, entry.width, entry.meaning)
    encoded = Encoded(graph, model.ensemble.encoder, inputs)
    g = _mean(graph, model.ensemble, encoded)
    metadata: dict[str, object] = {"inputs": [entry.describe() for entry in inputs]}
    if isinstance(target, ClassTarget):
        _give_classes(graph, g, target, threshold)
        metadata["classes"] = exported_labels(target.labels).tolist()
    else:
        give_values(graph, _decoded(graph, g, model, encoded), _FLOAT, target.n_outputs)
    if model.intervals:
        levels = checked_levels(LEVELS if quantiles is None else quantiles)
        levels = levels[model.intervals.supports(levels)] if quantiles is None else levels
        names = prediction_columns(np.zeros((0, target.n_outputs)))
        own = {name: graph("Gather", g, np.array([at]), axis=1) for at, name in enumerate(names)}
        anchors = model.intervals.anchors
        rough = _mean(graph, anchors, Encoded(graph, anchors.encoder, inputs, own))
        g = graph("Add", g, _errors(graph, rough, model.intervals, levels))
        g = graph("Max", g, np.float64(0)) if target.loss.output == "exp" else g
        values = graph("Transpose", _decoded(graph, g, model, encoded), perm=[1, 2, 0])
        shape = (target.n_outputs, len(levels))[target.n_outputs == 1 :]
        values = graph("Reshape", values, np.array([0, *shape]))
        graph.output("quantiles", values, _FLOAT, shape, "At the metadata's levels.")
        metadata["levels"] = levels.tolist()
    graph.write(path, metadata)


def _refuse_what_has_no_graph(model: Model, quantiles: object) -> None:
    if quantiles is not None and not model.intervals:
        raise InputError("quantiles needs a model that was fitted with intervals=True.")
    if names := [column.name for column in model.schema.used if column.kind == "text"]:
        raise InputError(
            f"ONNX cannot encode the text in {listing(names)}. Fit without naming it in text= "
            "(--text), or serve the model with briskmlp.load_predictor."
        )


def _mean(graph: Graph, ensemble: Ensemble, encoded: Encoded) -> Value:
    terms = []
    for network, share in zip(ensemble.networks, ensemble.shares, strict=True):
        z = graph.cast(logits(graph, network, embed(graph, network, encoded)), np.float64)
        terms.append(
            graph("Mul", activate(graph, network.architecture.output, z, _FLOAT), np.float64(share))
        )
    return graph("Sum", *terms)


def _give_classes(graph: Graph, g: Value, target: ClassTarget, threshold: float | None) -> None:
    target.check_threshold(threshold)
    g = graph("Clip", g, np.float64(0), np.float64(1))
    probabilities = class_probabilities(graph, g, len(target.labels), _FLOAT)
    if threshold is None:
        give_label(graph, graph("ArgMax", probabilities, axis=1, keepdims=0), target.labels)
    else:
        is_second = graph(
            "GreaterOrEqual", graph("Squeeze", g, np.array([1])), np.float64(threshold)
        )
        meaning = f"The second class if its probability is at least {threshold:g}, else the first."
        give_label(graph, graph.cast(is_second, np.int64), target.labels, meaning)
    give_probabilities(graph, probabilities, _FLOAT, target.labels)


def _errors(graph: Graph, anchors: Value, intervals: Intervals, levels: np.ndarray) -> Value:
    """(levels, rows, targets)."""
    mixing = intervals.mixing(levels)
    targets, count, _ = mixing.shape
    anchors = graph("Reshape", anchors, np.array([0, targets, count]))
    rising = graph(
        "Add", graph("TopK", anchors, np.array([count]), largest=0), LEAST_GAP * np.arange(count)
    )
    return graph("Einsum", rising, mixing, equation="rta,tal->lrt")


def _decoded(graph: Graph, g: Value, model: Model, encoded: Encoded) -> Value:
    target, trend = model.target, model.trend
    assert isinstance(target, RegressionTarget)
    if trend:
        u = encoded.standardised(
            trend.columns, ["value"] * len(trend.columns), trend.centres, trend.scales
        )
        offsets = graph("MatMul", u, np.array(trend.slopes))
        if target.loss.output == "exp":
            g = graph("Mul", g, graph("Exp", graph("Min", offsets, np.float64(MOST_EXPONENT))))
        else:
            g = graph("Add", g, offsets)
    values = graph("Add", graph("Mul", g, np.array(target.scale)), np.array(target.mean))
    return graph("Min", graph("Max", values, np.array(target.low)), np.array(target.high))
