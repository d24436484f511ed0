"""A network, layer by layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from .._arrays import Array
from .._errors import InputError
from .._kernels.codes import LEVEL_OUTPUTS, PERIODIC_OUTPUTS, PIECEWISE_OUTPUTS
from .._model.encoder import Encoder, flat_names
from .._model.model import Model
from .._model.target import ClassTarget
from .._model.wrappers import last_step
from .._network.architecture import Embedding
from ._style import INK, MUTED, NEGATIVE, POSITIVE, axes_or_new, labels

_MOST_LAYERS = 40
_ROW_INCHES, _LAYER_INCHES, _LETTER_INCHES = 0.42, 1.9, 0.078
_THICKEST = 4.0  # points

Column = dict[int, float]  # the height of each unit that is shown


@dataclass
class Diagram:
    """What a picture of a network shows, read from any kind of model."""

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
    if (layers := len(diagram.widths)) > _MOST_LAYERS:
        raise InputError(f"{layers} layers cannot be drawn; the limit is {_MOST_LAYERS}.")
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
    output = getattr(model, "out_activation_", "")
    features = getattr(model, "feature_names_in_", None)
    classes = getattr(model, "classes_", None)
    return Diagram(widths, coefs, intercepts, model.activation, output, features, classes)


def _names_out(transformer: Any, count: int) -> Sequence[Any] | None:
    try:
        names = transformer.get_feature_names_out()
    except AttributeError:
        return None
    return names if len(names) == count else None


def _of_table_model(model: Model) -> Diagram:
    network, count = model.ensemble.networks[0], len(model.ensemble.networks)
    shape, coefs = network.architecture, network.weights
    diagram = Diagram(shape.widths, coefs, network.biases, shape.activation, shape.output)
    if shape.embedding:
        inputs = _embedded_inputs(model.ensemble.encoder, shape.embedding)
        # A wide layer shows its first units, so those that a reader will recognise go there.
        order = sorted(range(len(inputs)), key=lambda i: inputs[i][1])
        coefs[0] = (network.parameters["scales"][:, None] * coefs[0])[order]
        diagram.feature_names = [inputs[i][0] for i in order]
    if isinstance(model.target, ClassTarget):
        diagram.class_names = list(model.target.labels)
    if count > 1:
        diagram.note = f"the first of {count} networks, whose outputs are averaged"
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


def plot_network(
    model: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_units: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw the layers and their biases. An edge's colour is its weight's sign, its width the size.

    Parameters
    ----------
    model : fitted MLP, tabular model or pipeline; or the layers' widths, such as (2, 4, 1)
        Of a tabular model's networks, the first is drawn.
    feature_names, class_names : list of str, default=None
        For the inputs and the outputs. By default the model's own.
    max_units : int, default=12
        A wider layer shows its first units and its last, and says how many it has.
    ax : matplotlib Axes, default=None
    """
    if not (isinstance(max_units, Integral) and 3 <= max_units <= 200):
        raise InputError(f"max_units must be a whole number from 3 to 200, not {max_units!r}.")
    diagram = describe(model)
    columns = [_column(width, max_units) for width in diagram.widths]
    inputs = _input_labels(diagram, feature_names, columns[0])
    outputs = _output_labels(diagram, class_names, columns[-1])
    rows = min(max(diagram.widths), max_units)
    margins = [0.45 + _LETTER_INCHES * max(map(len, texts)) for texts in (inputs, outputs)]
    width = max(5.0, _LAYER_INCHES * (len(columns) - 1) + sum(margins))
    row_inches = max(_ROW_INCHES, 2.6 / (rows + 1))
    ax = axes_or_new(ax, (width, row_inches * (rows + 1) + 1.3))

    top = (rows - 1) / 2 + 0.5  # of the tallest column
    box = ax.get_window_extent()
    diameter = float(np.clip(0.62 * box.height * 72 / ax.figure.dpi / (rows + 1), 3, 26))
    largest = _draw_edges(ax, diagram, columns)
    for layer, column in enumerate(columns):
        _draw_units(ax, layer, column, diagram, diameter)
        heading = _heading(diagram, layer)
        _write(ax, heading, (layer, top), (0, 4), ha="center", va="bottom", color=MUTED)
    gap = diameter / 2 + 5
    for text, height in zip(inputs, columns[0].values(), strict=True):
        _write(ax, text, (0, height), (-gap, 0), ha="right")
    for text, height in zip(outputs, columns[-1].values(), strict=True):
        _write(ax, text, (len(columns) - 1, height), (gap, 0), ha="left")
    ax.set(xlim=(-0.15, len(columns) - 0.85), ylim=(-top - 1.1, top))
    ax.set_axis_off()
    if largest:
        _draw_key(ax, largest, diagram.note)
    return ax


def _column(width: int, most: int) -> Column:
    """The heights of a layer's units. A wide layer leaves one place empty for the dots."""
    places = min(width, most)
    units = range(width) if width <= most else [*range(most - 2), None, width - 1]
    return {unit: (places - 1) / 2 - i for i, unit in enumerate(units) if unit is not None}


def _bias_height(column: Column) -> float:
    return min(column.values()) - 1.1


def _input_labels(diagram: Diagram, given: Sequence[Any] | None, column: Column) -> list[str]:
    names = diagram.feature_names if given is None else list(given)
    if names is not None and len(names) != diagram.widths[0]:
        raise InputError(f"feature_names has {len(names)} names for {diagram.widths[0]} inputs.")
    return labels([f"x{unit + 1}" if names is None else names[unit] for unit in column])


def _output_labels(diagram: Diagram, given: Sequence[Any] | None, column: Column) -> list[str]:
    names, count = diagram.class_names if given is None else list(given), diagram.widths[-1]
    if names is None:
        return [f"ŷ{unit + 1 if count > 1 else ''}" for unit in column]
    if count == 1 and len(names) == 2:  # the one output speaks for the second class
        return [f"P({labels(names)[1]})"]
    if len(names) != count:
        raise InputError(f"class_names has {len(names)} names for {count} outputs.")
    return labels([names[unit] for unit in column])


def _heading(diagram: Diagram, layer: int) -> str:
    width, last = diagram.widths[layer], len(diagram.widths) - 1
    plural = "s" if width > 1 else ""
    ends = {0: (f"input{plural}", ""), last: (f"output{plural}", diagram.output)}
    noun, function = ends.get(layer, ("hidden", diagram.activation))
    return f"{width:,} {noun}" + (f"\n{function}" if diagram.activation else "")


def _draw_edges(ax: Axes, diagram: Diagram, columns: list[Column]) -> float:
    """Draw the weights, and return the size of the largest one shown."""
    segments, values = [], []
    for layer in range(len(columns) - 1):
        sources = [*columns[layer].items(), (None, _bias_height(columns[layer]))]
        for unit, end in columns[layer + 1].items():
            for source, start in sources:
                segments.append([(layer, start), (layer + 1, end)])
                if diagram.coefs:
                    coefs, intercepts = diagram.coefs[layer], diagram.intercepts[layer]
                    values.append(intercepts[unit] if source is None else coefs[source, unit])
    weights = np.nan_to_num(np.array(values, float), posinf=0, neginf=0)
    if not weights.any():
        ax.add_collection(LineCollection(segments, colors=MUTED, linewidths=0.7, alpha=0.5))
        return 0.0
    sizes = np.abs(weights) / np.abs(weights).max()
    order = np.argsort(sizes)  # the strongest lie on top
    crowd = min(1.0, (60 * (len(columns) - 1) / len(segments)) ** 0.5)  # thinner where many cross
    signs = np.where(weights > 0, POSITIVE, NEGATIVE)
    colours = to_rgba_array(signs[order], 0.2 + 0.7 * sizes[order])
    lines, widths = [segments[i] for i in order], 0.25 + crowd * _THICKEST * sizes[order]
    ax.add_collection(LineCollection(lines, colors=colours, linewidths=widths))
    return float(np.abs(weights).max())


def _draw_units(ax: Axes, layer: int, column: Column, diagram: Diagram, diameter: float) -> None:
    style: dict[str, Any] = {"edgecolors": INK, "linewidths": 1.1, "zorder": 3, "clip_on": False}
    heights = list(column.values())
    ax.scatter([layer] * len(column), heights, diameter**2, "white", **style)
    if len(column) < diagram.widths[layer]:
        dots = heights[-1] + 1 + np.array([-0.22, 0, 0.22])
        ax.scatter([layer] * 3, dots, (diameter / 6) ** 2, INK, linewidths=0, zorder=3)
    if layer < len(diagram.widths) - 1:
        place = (layer, _bias_height(column))
        ax.scatter(*place, s=(0.8 * diameter) ** 2, c="#e8ecf0", marker="s", **style)
        _write(ax, "1", place, (0, -0.5), ha="center", size=min(10, 0.55 * diameter))
        _write(ax, "bias", place, (0, -0.4 * diameter - 3), ha="center", va="top", color=MUTED)


def _write(
    ax: Axes, text: str, point: tuple[float, float], offset: tuple[float, float], **style: Any
) -> None:
    style = {"va": "center", "color": INK, "parse_math": False, "zorder": 4, **style}
    ax.annotate(text, point, offset, textcoords="offset points", annotation_clip=False, **style)


def _draw_key(ax: Axes, largest: float, note: str) -> None:
    handles = [Line2D([], [], color=colour, linewidth=3) for colour in (POSITIVE, NEGATIVE)]
    title = "; ".join(filter(None, [note, f"the thickest edge is ±{largest:.3g}"]))
    ax.legend(
        handles,
        ["positive weight", "negative weight"],
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, -0.01),
        ncols=2,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )
