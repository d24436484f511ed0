"""A network, layer by layer."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D

from .._errors import InputError
from ._diagram import Diagram, describe
from ._style import INK, MUTED, NEGATIVE, POSITIVE, axes_or_new, labels

_ROW_INCHES, _LAYER_INCHES, _LETTER_INCHES = 0.42, 1.9, 0.078
_THICKEST = 4.0  # points

Column = dict[int, float]  # the height of each unit that is shown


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
                    own = (
                        diagram.intercepts[layer]
                        if source is None
                        else diagram.coefs[layer][source]
                    )
                    values.append(own[unit])
    weights = np.nan_to_num(np.array(values, float), posinf=0, neginf=0)
    if not weights.any():
        ax.add_collection(LineCollection(segments, colors=MUTED, linewidths=0.7, alpha=0.5))
        return 0.0
    sizes = np.abs(weights) / np.abs(weights).max()
    order = np.argsort(sizes)  # the strongest lie on top
    crowd = min(1.0, (60 * (len(columns) - 1) / len(segments)) ** 0.5)  # thinner where many cross
    colours = [
        to_rgba(POSITIVE if weights[i] > 0 else NEGATIVE, 0.2 + 0.7 * sizes[i]) for i in order
    ]
    widths = 0.25 + crowd * _THICKEST * sizes[order]
    ax.add_collection(
        LineCollection([segments[i] for i in order], colors=colours, linewidths=widths)
    )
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
