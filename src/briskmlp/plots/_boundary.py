"""Where a classifier changes its mind, in the plane of two features."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Number
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from sklearn.utils import _safe_indexing

from .._arrays import Array
from .._errors import InputError
from .._table.cells import Cells, Typed, is_missing, text_of
from .._table.containers import raw_table
from ._style import INK, MARKERS, MUTED, PALETTE, axes_or_new, label, literal_legend

_MOST_POINTS = 5_000
_MOST_IN_LEGEND = 12
_STRONGEST_TINT = 0.42
_GRID_NUMBERS = 4_000_000  # handed to the model at a time


def plot_decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[int | str] | None = None,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by the predicted class, paler where it is less sure, under the points.

    Parameters
    ----------
    model : fitted classifier or pipeline with `predict_proba`
    X : array or data frame
        It sets the ranges. Of more than 5,000 rows, a sample is drawn.
    y : array-like, default=None
        Each point's true class, which gives its colour and shape.
    features : two names or positions, default=None
        By default the first two numeric columns. The others are held at their median, or at
        their commonest level.
    resolution : int, default=200
        Points of the grid along each side.
    ax : matplotlib Axes, default=None
    """
    if not (hasattr(model, "predict_proba") and hasattr(model, "classes_")):
        raise InputError(f"This {type(model).__name__} is not a fitted classifier.")
    if isinstance(model.classes_, list):
        raise InputError("A boundary is between the classes of one target, and this has several.")
    if not (isinstance(resolution, Integral) and 2 <= resolution <= 2000):
        raise InputError(f"resolution must be a whole number from 2 to 2000, not {resolution!r}.")
    table = _PlottedTable(X)
    pair = table.choose(features)
    points = [table.numbers(position) for position in pair]
    if y is not None and np.shape(y) not in ((table.rows,), (table.rows, 1)):
        raise InputError(f"y must hold one class for each of the {table.rows:,} rows of X.")
    across, up = (np.linspace(*padded_range(values), resolution) for values in points)
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    pieces = np.array_split(grid, 1 + len(grid) * len(table.names) // _GRID_NUMBERS)
    probabilities = np.vstack([model.predict_proba(table.slice(pair, part)) for part in pieces])
    probabilities = probabilities.reshape(resolution, resolution, -1)

    ax = axes_or_new(ax, (5.6, 4.6))
    extent = (across[0], across[-1], up[0], up[-1])
    ax.imshow(class_tints(probabilities), origin="lower", extent=extent, aspect="auto")
    for lead in class_leads(probabilities):
        ax.contour(across, up, lead, [0], colors=INK, linewidths=1)
    _draw_points(ax, points, y, model.classes_)
    ax.set_xlabel(label(table.names[pair[0]]), parse_math=False)
    ax.set_ylabel(label(table.names[pair[1]]), parse_math=False)
    if len(table.names) > 2:
        ax.set_title("other features at typical values", loc="right", color=MUTED, size="small")
    return ax


def class_tints(probabilities: Array) -> Array:
    """RGB for probabilities (..., classes): the likeliest class's colour, white where two tie."""
    ranked = np.sort(probabilities, axis=-1)
    margin = ranked[..., -1:] - (ranked[..., -2:-1] if ranked.shape[-1] > 1 else 0)
    colours = to_rgba_array(PALETTE)[probabilities.argmax(axis=-1) % len(PALETTE), :3]
    return 1 - _STRONGEST_TINT * margin.clip(0, 1) * (1 - colours)


def class_leads(probabilities: Array) -> list[Array]:
    """How far each class that wins somewhere is ahead of the rest. Boundaries are where it is 0."""
    winners = np.unique(probabilities.argmax(axis=-1))[:-1]  # the others outline the last
    return [probabilities[..., k] - np.delete(probabilities, k, -1).max(axis=-1) for k in winners]


def padded_range(values: Array) -> tuple[float, float]:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = 0.08 * (high - low) or max(1.0, abs(low))
    return low - margin, high + margin


def _draw_points(ax: Axes, points: list[Array], y: Any, classes: Array) -> None:
    rows = np.random.default_rng(0).permutation(len(points[0]))[:_MOST_POINTS]
    across, up = points[0][rows], points[1][rows]
    size = float(np.clip(500 / np.sqrt(len(rows)), 7, 90))
    style: dict[str, Any] = {"s": size, "edgecolors": "white", "linewidths": 0.5, "zorder": 3}
    labels = [None] * len(rows) if y is None else np.asarray(y).ravel()[rows].tolist()
    number_of = {name: k for k, name in enumerate(np.asarray(classes).tolist())}
    numbers = np.array([number_of.get(name, -1) for name in labels])
    handles, unknown = [], numbers < 0
    for k in range(len(classes)):
        own = numbers == k
        colour, marker = PALETTE[k % len(PALETTE)], MARKERS[k % len(MARKERS)]
        handles.append(ax.scatter(across[own], up[own], c=colour, marker=marker, **style))
    ax.scatter(across[unknown], up[unknown], c=MUTED, **style)
    if len(classes) <= _MOST_IN_LEGEND:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        look: dict[str, Any] = {"markerscale": 7 / size**0.5, "handletextpad": 0.1}
        literal_legend(ax, handles, list(classes), **place, **look)


class _PlottedTable:
    """The user's X, and new rows in its form, as the model may insist on its names and types."""

    def __init__(self, X: Any) -> None:
        is_frame = isinstance(X, Mapping) or hasattr(X, "columns")
        self._X = X if is_frame else np.asarray(X.toarray() if hasattr(X, "toarray") else X)
        if not (is_frame or (self._X.ndim == 2 and self._X.dtype.kind in "fiub")):
            raise InputError("X must be a data frame or a two-dimensional array of numbers.")
        raw = raw_table(self._X if is_frame else self._X.astype(float))
        cells = [raw.cells_at(position) for position in range(len(raw.names))]
        self.rows, self._numbers = raw.height, [_as_numbers(column) for column in cells]
        self._typical = list(map(_typical_row, cells, self._numbers))
        self.names: list[Any] = [f"x{i + 1}" for i in range(len(cells))]
        if is_frame:
            self.names = list(getattr(X, "column_names", getattr(X, "columns", X)))

    def choose(self, features: Sequence[int | str] | None) -> list[int]:
        numeric = [i for i, values in enumerate(self._numbers) if values is not None]
        wanted = numeric[:2] if features is None else features if np.iterable(features) else []
        pair = [self.names.index(item) if item in self.names else item for item in wanted]
        if len(pair) != 2 or pair[0] == pair[1] or not all(item in numeric for item in pair):
            raise InputError(
                f"A boundary needs two numeric features of X, but features is {features!r} and "
                f"the numeric ones are {[self.names[i] for i in numeric[:20]]}."
            )
        return [int(item) for item in pair]

    def numbers(self, position: int) -> Array:
        values: Any = self._numbers[position]
        if not np.isfinite(values).any():
            raise InputError(f"The feature {self.names[position]!r} holds no finite number.")
        return np.where(np.isfinite(values), values, np.nan)

    def slice(self, pair: list[int], grid: Array) -> Any:
        """Typical rows, with the pair of features taken from `grid`."""
        X = self._X
        if isinstance(X, np.ndarray):
            rows = np.tile(np.nanmedian(X.astype(float), axis=0), (len(grid), 1))
            rows[:, pair] = grid
            return rows
        columns = {}
        for name, row in zip(self.names, self._typical, strict=True):
            column = _safe_indexing(X[name], np.full(len(grid), row))
            columns[name] = getattr(column, "array", column)  # without pandas' index
        columns |= {self.names[position]: grid[:, side] for side, position in enumerate(pair)}
        return getattr(X, "from_pydict", type(X))(columns)


def _as_numbers(cells: Cells) -> Array | None:
    """A column as floats with NaN, or None unless its container holds it as numbers."""
    if isinstance(cells, Typed):
        return cells.array.astype(float) if cells.array.dtype.kind in "fiu" else None
    present = [value for value in cells.values if not is_missing(value)]
    if cells.declared or not all(isinstance(v, Number) and type(v) is not bool for v in present):
        return None
    values = [np.nan if is_missing(value) else value for value in cells.values]
    return cells.per_row(np.array(values, float)) if present else None


def _typical_row(cells: Cells, numbers: Array | None) -> int:
    """A row that holds the column's median, or its commonest level."""
    if numbers is not None:
        return int(np.argsort(numbers)[np.count_nonzero(numbers == numbers) // 2])
    objects = cells.objects()
    texts = np.array([text_of(value) or "" for value in objects.values], object)
    levels, codes = np.unique(texts, return_inverse=True)
    codes = objects.per_row(codes)
    return int(np.argmax(codes == np.bincount(codes, (levels != "")[codes]).argmax()))
