"""A graph's outputs: labels, probabilities or values."""

import numpy as np

from .._arrays import Array
from .graph import Graph, Value

_LAST_AXIS = np.array([1])


def exported_labels(labels: Array) -> Array:
    """As bool, int64 or float64 where one of those holds them exactly, else as text."""
    for kinds, dtype in ("b", bool), ("iu", np.int64), ("f", np.float64):
        if labels.dtype.kind in kinds and labels.astype(dtype).tolist() == labels.tolist():
            return labels.astype(dtype)
    encoded = (
        v if isinstance(v, bytes) else str(v).encode(errors="backslashreplace") for v in labels
    )
    return np.array([text.decode(errors="backslashreplace") for text in encoded], object)


def class_probabilities(graph: Graph, g: Value, classes: int, dtype: np.dtype) -> Value:
    """As `ClassTarget.decode`."""
    if classes == 1:
        return graph("Expand", dtype.type(1), graph("Shape", g))
    if classes == 2:
        return graph("Concat", graph("Sub", dtype.type(1), g), g, axis=1)
    return graph("Div", g, graph("ReduceSum", g, _LAST_AXIS))


def give_label(
    graph: Graph, position: Value, classes: Array, meaning: str = "The most probable class."
) -> None:
    labels = exported_labels(classes)
    label = graph("Gather", labels, position)
    graph.output("label", label, labels.dtype, (), meaning)


def give_probabilities(graph: Graph, value: Value, dtype: np.dtype, classes: Array) -> None:
    meaning = "A column for each class, in the order of the metadata's classes."
    graph.output("probabilities", value, dtype, (len(classes),), meaning)


def give_values(graph: Graph, value: Value, dtype: np.dtype, targets: int) -> None:
    graph.output("prediction", value, dtype, (targets,), "A column for each target.")
