"""A report's charts, as inline SVG that is sized for a phone and scales up."""

import datetime as dt
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.dates
import matplotlib.style
import numpy as np
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from .._evaluation.curves import ChartLine, Dots, Timeline
from .._evaluation.importance import Effect
from .._evaluation.tables import Band
from ..plots import plot_history
from ..plots._style import INK, MARKERS, MUTED, PALETTE, labels, literal_legend
from .sentences import visible

_STYLE = {
    "svg.fonttype": "none",  # text stays text, so the browser finds fonts for any script
    "svg.hashsalt": "briskmlp",
    "font.size": 10.5,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": MUTED,
    "grid.alpha": 0.15,
    "legend.fontsize": 9.5,
    "lines.linewidth": 2,
}
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (3, 1)))
_LEGEND_LETTERS = 40
_dates: Any = matplotlib.dates  # it has no annotations
_GUIDE: dict[str, Any] = {"color": MUTED, "linewidth": 1, "linestyle": ":"}


@contextmanager
def style() -> Iterator[None]:
    """Apply the report's style in a block, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _axes(height: float = 3.1) -> Axes:
    return Figure((4.2, height), layout="constrained").subplots()


def _svg(ax: Axes, description: str) -> Markup:
    text = io.StringIO()
    figure: Any = ax.figure
    figure.savefig(text, format="svg", transparent=True)
    view, body = re.findall(r'<svg [^>]*viewBox="([^"]*)"[^>]*>(.*)', text.getvalue(), re.S)[0]
    body = re.sub(r"<metadata>.*?</metadata>|<style.*?</style>", "", body, flags=re.S)
    body = re.sub(r'<g id="[^"]*"', "<g", body)  # every chart would repeat these
    # The page's theme colours the chart.
    body = re.sub(r'style="[^"]*"(?=[^<]*>)', lambda style: _themed(style[0]), body)
    opening = f'<svg viewBox="{view}" role="img" aria-label="{escape(description)}">'
    return Markup(opening + body)  # matplotlib has escaped the labels


def _themed(style: str) -> str:
    return re.sub(
        f"{INK}|{MUTED}|#000000", "currentColor", style.replace(PALETTE[0], "var(--accent)")
    )


def _legend(ax: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Put a legend beneath the chart, where it hides nothing."""
    names = list(map(visible, names))
    columns = max(1, min(3, 48 // (max(map(len, labels(names, _LEGEND_LETTERS))) + 6)))
    figure: Any = ax.figure
    figure.set_figheight(figure.get_figheight() + 0.24 * -(-len(names) // columns))
    literal_legend(
        figure,
        handles,
        names,
        _LEGEND_LETTERS,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
    )


def _as_shares(ax: Axes, across: str, up: str) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=across, ylabel=up)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


def _as_numbers(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_tick))


def _tick(value: float, _: int) -> str:
    size, suffix = abs(value), ""
    if 1e4 <= size < 1e15:
        power = int(math.log10(size)) // 3
        value, suffix = value / 1000**power, " kMBT"[power]
    return f"{value + 0.0:.9g}{suffix}".replace("-", "−")


def _lines(ax: Axes, lines: Sequence[ChartLine], **settings: Any) -> None:
    handles = [
        ax.plot(line.x, line.y, color=colour, linestyle=dashes, **settings)[0]
        for line, colour, dashes in zip(lines, PALETTE, _DASHES, strict=False)
    ]
    _legend(ax, handles, [line.name for line in lines])


def learning(estimators: Sequence[Any]) -> Markup:
    """Draw the learning curves of one model, or of each fold's over one another."""
    ax = _axes()
    for estimator in estimators:
        plot_history(estimator, ax=ax)
    for line in ax.lines if len(estimators) > 1 else ():
        line.set(linewidth=1.2, alpha=0.8)
    entries = dict(zip(*reversed(ax.get_legend_handles_labels()), strict=True))
    ax.legend(entries.values(), entries, frameon=False)
    return _svg(ax, "Loss through the training")


def over_time(found: Timeline, names: dict[str, str], metric: str) -> Markup:
    """Draw the loss of each of the models in `names` against time."""
    ax, is_named = _axes(), isinstance(found.times[0], str)
    times: Any = np.arange(len(found.times)) if is_named else found.times
    _lines(
        ax, [ChartLine(n, times, np.array(found.losses[m])) for m, n in names.items()], marker="."
    )
    ax.set(ylabel=metric, ylim=0)
    _as_numbers(ax.yaxis)
    if is_named:
        step = -(-len(times) // 4)
        ax.set_xticks(times[::step], labels(found.times[::step]), parse_math=False)
    else:
        _as_values(ax.xaxis, found.times)
    return _svg(ax, "Error over time")


def roc(lines: Sequence[ChartLine]) -> Markup:
    ax = _axes()
    ax.plot([0, 1], [0, 1], **_GUIDE)
    _lines(ax, lines)
    _as_shares(ax, "false alarms", "cases found")
    return _svg(ax, "ROC curve")


def precision_recall(lines: Sequence[ChartLine], prevalence: float | None) -> Markup:
    ax = _axes()
    if prevalence is not None:
        ax.axhline(prevalence, **_GUIDE)
    _lines(ax, lines, drawstyle="steps-post")
    _as_shares(ax, "cases found (recall)", "flags that are right (precision)")
    return _svg(ax, "Precision-recall curve")


def calibration(found: Sequence[Band]) -> Markup:
    ax = _axes()
    ax.plot([0, 1], [0, 1], **_GUIDE)
    given, happened = np.array([(band.predicted, band.actual) for band in found]).T
    ax.plot(given, happened, "o-", color=PALETTE[0], clip_on=False)
    _as_shares(ax, "probability given", "how often it came true")
    if 0 < (top := 1.2 * max(given.max(), happened.max())) < 0.6:  # a rare class's corner
        ax.set(xlim=(0, top), ylim=(0, top))
    return _svg(ax, "Calibration")


def predicted_against_actual(dots: Dots) -> Markup:
    ax = _scatter(dots.actual, dots.predicted, "actual", "predicted")
    ends = [function([dots.actual, dots.predicted]) for function in (np.min, np.max)]
    ax.plot(ends, ends, **_GUIDE)
    return _svg(ax, "Predicted against actual")


def residuals(dots: Dots) -> Markup:
    ax = _scatter(dots.predicted, dots.actual - dots.predicted, "predicted", "actual − predicted")
    ax.axhline(0, **_GUIDE)
    return _svg(ax, "Residuals")


def bands(found: Sequence[Band]) -> Markup:
    ax, places = _axes(), np.arange(len(found)) + 1
    predicted, actual = np.array([(band.predicted, band.actual) for band in found]).T
    lines = [
        ChartLine("mean predicted", places, predicted),
        ChartLine("mean actual", places, actual),
    ]
    _lines(ax, lines, marker="o")
    ax.set(xlabel="band, from the lowest predictions to the highest", xticks=places, ylim=0)
    _as_numbers(ax.yaxis)
    return _svg(ax, "Predicted and actual, by band")


def _scatter(x: Any, y: Any, across: str, up: str) -> Axes:
    ax = _axes(3.5)
    alpha = float(np.clip(150 / len(x), 0.25, 0.7))
    ax.plot(x, y, "o", color=PALETTE[0], alpha=alpha, markersize=4, markeredgewidth=0)
    ax.set(xlabel=across, ylabel=up)
    _as_numbers(ax.xaxis, ax.yaxis)
    return ax


def effects(found: Sequence[Effect], is_probability: bool) -> list[Markup]:
    """Draw partial dependences on one scale, so that their sizes can be compared."""
    means = np.concatenate([line for effect in found for line in effect.lines.values()])
    low, high = 0.0 if is_probability else means.min(), means.max()
    margin = 0.06 * (high - low or abs(high) or 1)
    limits = (low if is_probability else low - margin, high + margin)
    return [_effect(effect, limits, is_probability) for effect in found]


def _effect(found: Effect, limits: tuple[float, float], is_probability: bool) -> Markup:
    is_levels = isinstance(found.values[0], str)
    ax = _axes(max(1.7, 0.9 + 0.27 * len(found.values)) if is_levels else 2.7)
    handles = _level_dots(ax, found) if is_levels else _value_lines(ax, found)
    axis = ax.xaxis if is_levels else ax.yaxis
    axis.set_label_text("average probability" if is_probability else "average prediction")
    ax.set(**{"xlim" if is_levels else "ylim": limits})
    _as_numbers(axis)
    if is_probability:
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if len(handles) > 1:
        _legend(ax, handles, list(found.lines))
    return _svg(ax, f"Effect of {found.column.name}")


def _level_dots(ax: Axes, found: Effect) -> list[Any]:
    places = np.arange(len(found.values))
    ax.set_yticks(places, labels(list(map(visible, found.values))), parse_math=False)
    ax.set_ylim(len(places) - 0.5, -0.5)
    return [
        ax.plot(means, places, marker, color=colour, markersize=8, clip_on=False)[0]
        for means, colour, marker in zip(found.lines.values(), PALETTE, MARKERS, strict=False)
    ]


def _value_lines(ax: Axes, found: Effect) -> list[Any]:
    marker = "o" if len(found.values) <= 8 else ""
    handles = [
        ax.plot(found.values, means, color=colour, linestyle=dashes, marker=marker)[0]
        for means, colour, dashes in zip(found.lines.values(), PALETTE, _DASHES, strict=False)
    ]
    _as_values(ax.xaxis, found.values)
    if getattr(found.column, "time_of_day", False):
        ax.xaxis.set_major_formatter(_dates.DateFormatter("%H:%M"))
    return handles


def _as_values(axis: Any, values: Sequence[Any]) -> None:
    """Mark an axis with dates, whole numbers or any numbers, as the values are."""
    if isinstance(values[0], dt.datetime):
        axis.set_major_locator(locator := _dates.AutoDateLocator(minticks=2, maxticks=6))
        axis.set_major_formatter(_dates.ConciseDateFormatter(locator))
        return
    _as_numbers(axis)
    if all(value == int(value) for value in values):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
