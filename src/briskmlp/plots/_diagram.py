"""What a picture of a network shows, read from any kind of model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._kernels.codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._model.encoder import Encoder, flat_names
from .._model.model import Model
from .._model.target import ClassTarget
from .._model.wrappers import last_step
from .._network.architecture import Embedding

_MOST_LAYERS = 40


@dataclass
class Diagram:
    widths: tuple[int, ...]
    coefs: list[Array] = field(default_factory=list)  # (fan_in, fan_out); none for a bare shape
    intercepts: list[Array] = field(default_factory=list)
    activation: str = ""
    output: str = ""
    feature_names: Sequence[Any] | None = None
    class_names: Sequence[Any] | None = None
    note: str = ""


def describe(model: Any) -> Diagram:
    final = last_step(model)
    if isinstance(plain := getattr(final, "_model", final), Model):
        diagram = _of_table_model(plain)
    elif hasattr(final, "coefs_") and hasattr(final, "intercepts_"):
        diagram = _of_estimator(final)
        if diagram.feature_names is None and len(getattr(model, "steps", ())) > 1:
            diagram.feature_names = _names_out(model[:-1], diagram.widths[0])
    elif hasattr(final, "fit"):
        raise InputError(
            f"This {type(final).__name__} is not a fitted MLP. Fit it first, or pass the widths "
            "of the layers, such as (2, 4, 1)."
        )
    else:
        diagram = _of_widths(model)
    if len(diagram.widths) > _MOST_LAYERS:
        raise InputError(
            f"{len(diagram.widths)} layers cannot be drawn; the limit is {_MOST_LAYERS}."
        )
    return diagram


def _of_widths(given: Any) -> Diagram:
    widths = tuple(given) if np.iterable(given) else ()
    if len(widths) < 2 or not all(isinstance(w, Integral) and 0 < int(w) < 10**9 for w in widths):
        raise InputError(
            "Give a fitted model, or the widths of the inputs, hidden layers and outputs as "
            f"positive whole numbers such as (2, 4, 1); got {given!r}."
        )
    return Diagram(tuple(map(int, widths)))


def _of_estimator(model: Any) -> Diagram:
    coefs = [np.asarray(array, float) for array in model.coefs_]
    intercepts = [np.asarray(array, float).ravel() for array in model.intercepts_]
    widths = (*(len(array) for array in coefs[:1]), *map(len, intercepts))
    if not coefs or [a.shape for a in coefs] != [widths[i : i + 2] for i in range(len(intercepts))]:
        raise InputError("The shapes in coefs_ and intercepts_ do not form a network.")
    output, features = (
        getattr(model, "out_activation_", ""),
        getattr(model, "feature_names_in_", None),
    )
    classes = getattr(model, "classes_", None)
    return Diagram(widths, coefs, intercepts, model.activation, output, features, classes)


def _names_out(transformer: Any, count: int) -> Sequence[Any] | None:
    try:
        names = transformer.get_feature_names_out()
    except AttributeError:
        return None
    return names if len(names) == count else None


def _of_table_model(model: Model) -> Diagram:
    network = model.ensemble.networks[0]
    architecture, coefs = network.architecture, network.weights
    diagram = Diagram(
        architecture.widths, coefs, network.biases, architecture.activation, architecture.output
    )
    if architecture.embedding:
        inputs = _embedded_inputs(model.ensemble.encoder, architecture.embedding)
        # A wide layer shows its first units, so those that a reader will recognise go there.
        order = sorted(range(len(inputs)), key=lambda i: inputs[i][1])
        coefs[0] = (network.parameters["scales"][:, None] * coefs[0])[order]
        diagram.feature_names = [inputs[i][0] for i in order]
    if isinstance(model.target, ClassTarget):
        diagram.class_names = list(model.target.labels)
    if len(model.ensemble.networks) > 1:
        diagram.note = (
            f"the first of {len(model.ensemble.networks)} networks, whose outputs are averaged"
        )
    return diagram


def _embedded_inputs(encoder: Encoder, embedding: Embedding) -> list[tuple[str, bool]]:
    """Each input's name, and whether it is learned, in the order that `Embedding` states."""
    limit = embedding.one_hot_limit
    numbers = flat_names(Encoder(encoder.numbers, ()), limit, {})
    inputs = [(name, False) for name in numbers]
    if embedding.waves:
        outputs = range(1, PERIODIC_OUTPUTS + 1)
        inputs += [(f"{name}: periodic {j}", True) for j in outputs for name in numbers]
    binned = [name for name, bins in zip(numbers, embedding.bins, strict=True) if bins]
    outputs = range(1, PIECEWISE_OUTPUTS + 1)
    inputs += [(f"{name}: piecewise {j}", True) for name in binned for j in outputs]
    for category in encoder.categories:
        if category.n_codes > limit:
            inputs += [(f"{category.column}: vector {j + 1}", True) for j in range(LEVEL_OUTPUTS)]
        else:
            alone = Encoder((), (category,))
            inputs += [(name, False) for name in flat_names(alone, limit, {})]
    return inputs or [("constant", False)]
