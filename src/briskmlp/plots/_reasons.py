"""Pictures of Shapley values: how one prediction came about, and what moves them all."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy.stats import rankdata

from .._arrays import Array
from .._errors import InputError
from .._messages import counted, listing
from .._shapley.explanation import Explanation
from .._table.cells import is_missing, text_of
from ._style import INK, MUTED, NEGATIVE, PALETTE, POSITIVE, axes_or_new, label

_LOW_TO_HIGH = LinearSegmentedColormap.from_list("", [PALETTE[0], "#c9b8c4", PALETTE[5]])
_MOST_DOTS = 2000  # for one column
_SWARM_BINS = 80


def plot_reasons(
    found: Explanation,
    row: int | None = None,
    *,
    output: Any = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw how one row's columns lead from the base value to its prediction, largest first.

    Parameters
    ----------
    found : Explanation
        From `explain`, or one row of that.
    row : int, default=None
        Which, if `found` has several.
    output : class, or a target's name or position, default=None
        Of several classes or targets, the one to draw. None takes the predicted class, or the
        first target.
    max_columns : int, default=10
        The columns past these share one bar.
    """
    _check(found, max_columns)
    if "rows" in found.axes:
        if row is None and len(found) != 1:
            raise InputError(f"This explains {len(found):,} rows. Choose one, as with row=0.")
        found = found[row or 0]
    if output is None and "outputs" in found.axes and found.of_classes:
        found = found[:, (found.base_values + found.values.sum(axis=0)).argmax()]
    found = _one_output(found, output)
    order = np.argsort(-np.abs(found.values), kind="stable")
    shown, rest = order[:max_columns], order[max_columns:]
    names = [f"{label(found.feature_names[at])} = {_shown(found.data[at])}" for at in shown]
    values, base = found.values[shown], float(found.base_values)
    if len(rest):
        names.append(counted(len(rest), "other column"))
        values = np.append(values, found.values[rest].sum())
    ends = base + np.cumsum(values[::-1])[::-1]  # the smallest starts from the base
    places = np.arange(len(values))

    ax = axes_or_new(ax, (6.4, 1.4 + 0.32 * len(values)))
    colours = [POSITIVE if value > 0 else NEGATIVE for value in values]
    ax.barh(places, values, 0.66, ends - values, color=colours)
    ax.vlines(ends[1:], places[:-1], places[1:], color=MUTED, linewidth=0.6, zorder=0)
    digits = _digits(np.abs(values).max())
    for place, value, end in zip(places, values, ends, strict=True):
        right, text = max(end, end - value), f"{value:+{digits}}".replace("-", "−")
        note = ax.annotate(text, (right, place), (4, 0), textcoords="offset points", va="center")
        note.set(color=INK, size="small", bbox={"fc": "white", "lw": 0, "pad": 1})
    ax.axvline(base, color=MUTED, linestyle=":", zorder=0)
    low, high = min(base, ends.min()), max(base, ends.max())
    if high > low:
        ax.set_xlim(low - 0.04 * (high - low), high + 0.2 * (high - low))
    ax.set_title(f"From the base of {base:{digits}} to {ends[0]:{digits}}", loc="left")
    return _finish(ax, names, _quantity(found))


def plot_reasons_summary(
    found: Explanation, *, output: Any = None, max_columns: int = 10, ax: Axes | None = None
) -> Axes:
    """Draw every row's Shapley value as a dot, for the columns that matter most.

    A number's dots are coloured by its rank. Categories, dates and missing values are grey.

    Parameters
    ----------
    found : Explanation
        From `explain`.
    output : class, or a target's name or position, default=None
        Of several classes or targets, the one to draw. None takes the first.
    max_columns : int, default=10
    """
    _check(found, max_columns)
    if "rows" not in found.axes or not len(found):
        raise InputError("This needs the explanation of many rows. For one, use plot_reasons.")
    found = _one_output(found, output)
    order = np.argsort(-np.abs(found.values).mean(axis=0), kind="stable")[:max_columns]
    found = found[:: -(-len(found) // _MOST_DOTS), order]

    ax = axes_or_new(ax, (6.4, 1.2 + 0.38 * len(order)))
    edges = np.histogram_bin_edges(found.values, _SWARM_BINS)
    colours = _LOW_TO_HIGH.with_extremes(bad=MUTED)
    ranks = np.array([_ranks(data) for data in found.data.T])
    for place, values in enumerate(found.values.T):
        heights = place + _swarm(np.digitize(values, edges))
        ax.scatter(values, heights, 10, colours(ranks[place]), linewidths=0, alpha=0.85)
    ax.axvline(0, color=MUTED, linewidth=0.6, zorder=0)
    if not np.isnan(ranks).all():
        bar = ax.figure.colorbar(ScalarMappable(cmap=colours), ax=ax, aspect=40)
        bar.set_ticks([0, 1], labels=["low", "high"])
        bar.set_label("the column's value", labelpad=-16)
        bar.ax.spines[:].set_visible(False)
    return _finish(ax, list(map(label, found.feature_names)), f"effect on the {_quantity(found)}")


def _check(found: Any, max_columns: int) -> None:
    if type(found) is not Explanation or "columns" not in found.axes:
        raise InputError("Pass what model.explain(X) returned, with its columns.")
    if max_columns < 1:
        raise InputError(f"max_columns must be 1 or more, not {max_columns!r}.")


def _one_output(found: Explanation, output: Any) -> Explanation:
    if "outputs" not in found.axes:
        if output is not None and text_of(output) != (found.output_names or "0"):
            raise InputError(f"This explains the {_quantity(found)} alone. Leave out output=.")
        return found
    names, wanted = found.output_names, text_of(output)
    if wanted in names:
        return found[..., names.index(wanted)]
    positions = [] if found.of_classes else list(map(str, range(len(names))))
    if output is not None and wanted not in positions:
        raise InputError(f"There is no output {output!r}, only {listing(names)}.")
    return found[..., int(wanted or 0)]


def _quantity(found: Explanation) -> str:
    kind = "probability" if found.of_classes else "prediction"
    return kind if found.output_names is None else f"{kind} of {label(found.output_names)}"


def _shown(value: Any) -> str:
    if is_missing(value):
        return "missing"
    if isinstance(value, str):
        return label(value)
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def _digits(size: float) -> str:
    """A format that gives three figures to a number of this size."""
    return f",.{max(0, 2 - int(np.floor(np.log10(size))))}f" if 1e-4 < size < 1e12 else ".3g"


def _ranks(data: Array) -> Array:
    """Each number's rank from 0 to 1, with ties alike, and NaN for what is no number."""
    numbers = np.array([np.nan if isinstance(value, str) else value for value in data], float)
    if not np.fmin.reduce(numbers) < np.fmax.reduce(numbers):
        return np.full(len(data), np.nan)
    ranks = rankdata(numbers, nan_policy="omit")
    return (ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks))


def _swarm(bins: Array) -> Array:
    """Heights that stack each bin's dots outwards from 0, within ±0.4."""
    order = np.argsort(bins, kind="stable")
    turns = np.empty(len(bins))
    turns[order] = np.arange(len(bins)) - bins[order].searchsorted(bins[order])
    heights = np.ceil(turns / 2) * np.where(turns % 2, 1, -1)
    return 0.4 * heights / max(heights.max(), 5)


def _finish(ax: Axes, names: list[str], quantity: str) -> Axes:
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.set_xlabel(quantity, parse_math=False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax
