"""A histogram of each training column, and the mean prediction: what drift is measured against."""

import functools
import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._arrays import Array
from .._errors import require
from .._table.cells import Objects
from .._table.dataset import Dataset, numbered
from .._table.disclosure import FEWEST_ROWS, blurred, rounded, rounded_centre
from .ensemble import Forward
from .part import ModelPart

if TYPE_CHECKING:
    from .model import Model

BUCKETS = 16  # that the levels with no bin of their own are hashed into

_MOST_ROWS, MOST_PREDICTED_ROWS = 100_000, 1000
_FEWEST_NEW_ROWS = 200
_QUANTILES = np.array([0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98])
_LEAST_SHARE = 0.01  # of the rows, for a level or a repeated number to have a bin of its own
_MARGIN = 0.27  # of the way to its neighbour, on each side of a repeated number


@dataclass(frozen=True)
class Histogram:
    """How one column's values were spread in training.

    Numbers have a bin on each side of every edge. Levels have one each if they are common, and
    then come BUCKETS for the others.
    """

    column: str
    present: float  # rows
    missing: float
    counts: tuple[float, ...]
    edges: tuple[float, ...] = ()
    median: float | None = None
    levels: tuple[str, ...] | None = None  # None for numbers
    rare: float = 0.0  # rows of levels so rare that as many new ones are to be expected
    #: Rows of a group are alike, so that this many say only as much as one independent row.
    design_effect: float = 1.0

    @classmethod
    def fit(cls, column: str, values: Array | Objects, groups: Array | None) -> Self:
        """Count a column's values, in bins that show no value of fewer than three rows."""
        if isinstance(values, Objects):
            counts = {level: rows for level, rows in values.counts().items() if level is not None}
            least = max(FEWEST_ROWS, _LEAST_SHARE * len(values))
            levels = sorted(
                (v for v in counts if counts[v] >= least), key=lambda v: (-counts[v], v)
            )
            rare = sum(rows for rows in counts.values() if rows < FEWEST_ROWS)
            empty = cls(column, 0, 0, (), levels=tuple(levels), rare=rare)
            missing, *rows = np.bincount(empty.bins(values), minlength=1 + empty.n_bins).tolist()
        else:
            ascending = np.sort(values.astype(np.float64, copy=False))
            ascending = ascending[: ascending.searchsorted(np.nan)]
            empty = cls(column, 0, 0, (), _edges(ascending), median_of(ascending))
            ends = [0, *ascending.searchsorted(empty.edges, "right").tolist(), len(ascending)]
            missing, rows = len(values) - len(ascending), np.diff(ends).tolist()
        effect = 1.0 if groups is None else _design_effect(empty.bins(values), groups)
        return replace(
            empty, present=sum(rows), missing=missing, counts=tuple(rows), design_effect=effect
        )

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1 if self.levels is None else len(self.levels) + BUCKETS

    def bins(self, values: Array | Objects) -> Array:
        """Each row's bin, counted from 1, or 0 if its value is missing."""
        if not isinstance(values, Objects):
            return np.where(values == values, 1 + np.searchsorted(self.edges, values), 0)
        return values.per_row(np.array(list(map(self._bin_of, values.values)), np.intp))

    def _bin_of(self, level: str | None) -> int:
        if level is None or level in self._own_bins:
            return self._own_bins.get(level, 0)
        return self.n_bins - zlib.crc32(level.encode(errors="replace")) % BUCKETS

    @functools.cached_property
    def _own_bins(self) -> dict[str | None, int]:
        return {level: position for position, level in enumerate(self.levels or (), 1)}


def median_of(ascending: Array) -> float | None:
    """The median, rounded unless three rows share it. None if there are fewer values."""
    if len(ascending) < FEWEST_ROWS:
        return None
    return float(blurred(ascending, np.array([len(ascending) // 2]))[0])


def _edges(ascending: Array) -> tuple[float, ...]:
    """Quantiles. A repeated number gets an edge well to each side, so that noise keeps its bin."""
    if len(ascending) < FEWEST_ROWS:
        return ()
    points = np.unique(blurred(ascending, (_QUANTILES * len(ascending)).astype(np.intp)))
    rows = ascending.searchsorted(points, "right") - ascending.searchsorted(points)
    is_repeated = rows >= max(FEWEST_ROWS, _LEAST_SHARE * len(ascending))
    halves = np.diff(points / 2, prepend=-np.inf, append=np.inf)  # halves cannot overflow
    gaps = np.minimum(halves[:-1], halves[1:]) if len(points) > 1 else (abs(points) + 1) / 200
    margins = 2 * _MARGIN * gaps * is_repeated
    edges = np.unique([points - margins, points + margins])
    return tuple(edges[np.isfinite(edges)].tolist())


def _design_effect(bins: Array, groups: Array) -> float:
    """By how much groups raise the variance of a share of the rows: the most, of a few shares."""
    effects = [1.0]
    for is_in in bins == 0, bins <= np.median(bins), bins == np.bincount(bins).argmax():
        if squares := np.square(residuals := is_in - is_in.mean()).sum():
            effects.append(np.square(np.bincount(groups, residuals)).sum() / squares)
    return float(rounded(max(effects)))


@dataclass(frozen=True)
class Profile(ModelPart):
    """What a model keeps of its training rows, for `drift` to compare new rows with."""

    histograms: tuple[Histogram, ...]
    means: tuple[float, ...] = ()  # of each output's predictions
    deviations: tuple[float, ...] = ()

    @classmethod
    def fit(cls, model: "Model", sample: Dataset, forward: Forward) -> Self:
        """Describe an even sample of the training rows."""
        order = np.random.default_rng(0).permutation(len(sample))
        rows = sample.take(np.sort(order[:_MOST_ROWS])) if len(sample) > _MOST_ROWS else sample
        groups = None if rows.groups is None else numbered(rows.groups)
        histograms = tuple(
            Histogram.fit(column.name, column.measured(rows.table[column.name]), groups)
            for column in model.schema.used
        )
        predictions = model.predict(sample.table.take(order[:MOST_PREDICTED_ROWS]), forward)
        return cls(histograms, *moments_of(predictions))

    @classmethod
    def after_update(
        cls, old: "Model", new: "Model", rows: Dataset, forward: Forward
    ) -> "Profile | None":
        """Describe an update's rows, which later ones should be like, unless they are too few."""
        if len(rows) >= _FEWEST_NEW_ROWS:
            return cls.fit(new, rows, forward)
        return old.profile and old.profile.shifted(old, new, forward)

    def shifted(self, old: "Model", new: "Model", forward: Forward) -> Self:
        """Move the mean predictions by as much as a changed model moves its background's."""
        if not (table := old.background):
            return self
        change = (new.predict(table, forward) - old.predict(table, forward)).mean(axis=0)
        return replace(self, means=tuple((self.means + change).tolist()))

    def facts(self) -> dict[str, Any]:
        return {"drift_histograms": len(self.histograms)}

    def sentences(self) -> list[str]:
        return ["It holds a histogram of each column, for `briskmlp drift`."]

    def validate_in(self, model: "Model") -> None:
        blank, outputs = model.missing_rows(1), model.target.n_outputs
        wanted = [
            (column.name, isinstance(column.measured(blank[column.name]), Objects))
            for column in model.schema.used
        ]
        found = [(own.column, own.levels is not None) for own in self.histograms]
        require(found == wanted, "its histograms are not those of its columns")
        widths = {outputs, 2} if outputs == 1 else {outputs}  # two classes have one output
        require(len(self.means) == len(self.deviations) in widths, "it lacks its mean predictions")
        for own in self.histograms:
            rows = np.array(
                [own.present, own.missing, own.rare, own.design_effect - 1, *own.counts]
            )
            require(
                len(own.counts) == own.n_bins <= 1000
                and (np.isfinite(rows) & (rows >= 0)).all()
                and np.isfinite([*own.edges, own.median or 0]).all()
                and list(own.edges) == sorted(own.edges),
                "one of its histograms is impossible",
            )


def moments_of(predictions: Array) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The rounded mean and standard deviation of each output."""
    size = np.maximum(np.abs(predictions).max(axis=0), np.finfo(float).tiny)  # squares stay finite
    means, deviations = (predictions / size).mean(axis=0), (predictions / size).std(axis=0)
    means, deviations = rounded_centre(means * size, deviations * size), rounded(deviations * size)
    return tuple(means.tolist()), tuple(deviations.tolist())
