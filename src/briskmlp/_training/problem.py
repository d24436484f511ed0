"""What a fit is asked to do, and what is settled before any network trains."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows
from .._errors import InputError
from .._kernels.compiling import working_time
from .._messages import quoted
from .._model.encoder import Encoder
from .._model.ensemble import network_inputs
from .._model.losses import RegressionLoss
from .._model.model import Model
from .._model.target import ClassTarget, LabelsTarget, RegressionTarget, Target
from .._model.trend import Trend
from .._table import disclosure
from .._table.dataset import Dataset
from .._table.kinds.scalars import with_ends
from .._table.schema import Schema
from .._table.times import are_local_times
from .class_weights import weigh_classes
from .monotone import directions_in, signs_of
from .presets import PLAIN, Overrides, Plan, plan_for
from .recipe import PLAIN_LEVELS
from .source import RowSource
from .splits import Copies
from .summary import Summary
from .trend import find_trend

Report = Callable[[float], None]  # hears the share of the training that is done

_WEIGHT_OF_OLDEST = 0.02  # so that what only old rows show is still learned
_TIME_FOR_TRAINING = 0.97  # of a time limit; the rest is for joining the networks


@dataclass(frozen=True)
class Settings:
    preset: str
    seed: int
    n_jobs: int | None
    time_limit: float | None
    started: float  # the working time from which the limit counts
    overrides: Overrides
    loss: RegressionLoss | None = None  # None for classes
    clip: bool = True
    class_weight: Any = None
    threshold: float | None = None
    monotone: Mapping[Any, Any] | None = None
    intervals: bool = False

    def within(self, share: float) -> "Settings":
        """The settings of a first stage, which may take this share of the time limit."""
        return replace(self, time_limit=self.time_limit and share * self.time_limit)

    @property
    def deadline(self) -> float:
        return self.started + _TIME_FOR_TRAINING * (self.time_limit or math.inf)

    @property
    def seconds_left(self) -> float:
        return self.deadline - working_time()


class Recency(NamedTuple):
    """Weights that halve with every `half_life` of a row's age."""

    latest: float
    half_life: float

    def weighted(self, data: Dataset) -> Dataset:
        if data.times is None:
            return data
        halvings = np.maximum(self.latest - data.times, 0) / self.half_life
        weights = _WEIGHT_OF_OLDEST + (1 - _WEIGHT_OF_OLDEST) * 0.5**halvings
        return replace(data, weights=weights if data.weights is None else weights * data.weights)


@dataclass(frozen=True)
class Problem:
    schema: Schema
    encoder: Encoder
    target: Target
    rows: int
    class_weights: Array | None
    copies: Copies
    directions: dict[str, int]  # of the monotone constraints
    trend: Trend | None = None
    recency: Recency | None = None

    @classmethod
    def of(cls, source: RowSource, settings: Settings) -> tuple["Problem", Dataset]:
        """Summarise a source's rows, and give their problem with an even sample of them."""
        columns, classifies = source.schema.used, settings.loss is None
        summarise = partial(Summary.of, columns, classifies, source.sampling_rate, settings.seed)
        if (summary := source.parts.reduce(summarise, Summary.merged)) is None:
            raise InputError("There are no rows to train on, or all have the weight zero.")
        problem = cls._summarised(source, summary, settings)
        if settings.loss and settings.preset != PLAIN and len(summary.sample):
            problem = problem._with_trend(summary, settings.clip)
        return problem, summary.sample

    @classmethod
    def _summarised(cls, source: RowSource, summary: Summary, settings: Settings) -> "Problem":
        schema, target = source.schema, _target(summary, source.targets, settings)
        encoder = summary.encoder(schema)
        encoder = _with_few_levels(encoder) if settings.preset == PLAIN else encoder
        directions = directions_in(schema, encoder, settings.monotone)
        if directions and target.loss.output == "softmax":
            raise InputError(
                f"monotone is for regression and two classes, and there are {target.n_outputs:,}."
            )
        class_weights = _class_weights(target, summary.class_totals, settings)
        copies = Copies.among(summary.sample, len(summary.sample) == summary.rows)
        return cls(schema, encoder, target, summary.rows, class_weights, copies, directions)

    @classmethod
    def continuing(cls, model: Model, data: Dataset, settings: Settings) -> "Problem":
        """The problem that a fitted model solved, for new rows."""
        target, encoder, totals = model.target, model.ensemble.encoder, None
        if isinstance(target, ClassTarget):
            totals = np.bincount(target.encode(data.y), data.weights, len(target.labels))
        directions = directions_in(model.schema, encoder, settings.monotone)
        weights, copies = _class_weights(target, totals, settings), Copies.among(data, True)
        problem = cls(model.schema, encoder, target, len(data), weights, copies, directions)
        return replace(problem, trend=model.trend)

    def _with_trend(self, summary: Summary, clip: bool) -> "Problem":
        """The problem with a trend: in time if rows have times, else in any column if unclipped."""
        sample, target = summary.sample, self.target
        assert isinstance(target, RegressionTarget)
        names = None if sample.times is None else columns_of_times(sample)
        trend, encoder = None, self.encoder
        if names or (names is None and not clip):
            rows = self.weighted(sample)
            trend, encoder = find_trend(rows, encoder, target, self.directions, names)
        if names is not None:
            goes_on = np.any(trend.slopes, axis=0) | (not clip) if trend else not clip
            low = np.where(goes_on, np.where(summary.target_values[0] >= 0, 0, -np.inf), target.low)
            high = np.where(goes_on, np.inf, target.high)
            target = replace(target, low=tuple(low.tolist()), high=tuple(high.tolist()))
        return replace(self, encoder=encoder, target=target, trend=trend)

    def plan(self, settings: Settings, rows: int) -> Plan:
        signs, numbers = signs_of(self.encoder, self.directions), len(self.encoder.numbers)
        return plan_for(settings.preset, rows, numbers, self.target, settings.overrides, signs)

    def constant_loss(self, rows: Rows) -> float:
        """The loss of always answering with the mean target."""
        weights = rows.weights if len(rows.weights) else np.ones(len(rows))
        outputs = self.target.n_outputs
        if rows.y.shape[1] < outputs:  # the targets are classes' numbers
            mean = np.bincount(rows.y[:, 0].astype(np.intp), weights, outputs) / weights.sum()
        else:
            mean = weights @ np.nan_to_num(rows.y) / np.maximum(weights @ ~np.isnan(rows.y), 1e-300)
        return self.target.loss.mean(np.broadcast_to(mean, (len(rows), outputs)), rows.y, weights)

    def weighted(self, data: Dataset) -> Dataset:
        """Rows as networks learn them: targets encoded and less any trend, and classes weighed."""
        data = self.recency.weighted(data) if self.recency else data
        if isinstance(self.target, RegressionTarget):
            self.target.loss.check(data.y)
            y, weights = self.target.encode(data.y.reshape(len(data), -1)), data.weights
            if self.trend:
                y, weights = self.target.loss.unshifted(y, weights, self.trend.offsets(data.table))
            return replace(data, y=y, weights=weights)
        data = replace(data, y=self.target.encode(data.y))
        if self.class_weights is None:
            return data
        weights = self.class_weights[data.y] * (1 if data.weights is None else data.weights)
        data = replace(data, weights=weights)
        return data if weights.all() else data.take(np.flatnonzero(weights))

    def encoded(self, weighted: Dataset) -> Rows:
        if not len(weighted):
            raise InputError("class_weight gives every row the weight zero.")
        x = network_inputs(self.encoder, weighted.table)
        return Rows.of(x, weighted.y, weighted.weights, dtype=np.float32)


def columns_of_times(data: Dataset) -> list[str]:
    """The names of the features that are the rows' times."""
    numbers = {name: v for name, v in data.table.columns.items() if isinstance(v, np.ndarray)}
    equal = [name for name, values in numbers.items() if np.array_equal(values, data.times)]
    return equal or [name for name, own in numbers.items() if are_local_times(own, data.times)]


def _target(summary: Summary, names: tuple[str, ...], settings: Settings) -> Target:
    sample, values = summary.sample, summary.target_values
    if settings.loss is None and values.ndim == 2:
        return LabelsTarget.fit(values, names)
    if settings.loss is None:
        (classes := ClassTarget(values, names=names)).check_threshold(settings.threshold)
        return classes
    for at in np.flatnonzero(np.isnan(values[0])):
        raise InputError(f"The target {quoted(names[at]) if names else at} has no values. Drop it.")
    settings.loss.check(values)
    y, weights = sample.y.reshape(len(sample), values.shape[1]), sample.weights
    ascending = [np.sort(own[own == own]) for own in map(with_ends, y.T, values.T)]
    if len(sample) == summary.rows >= disclosure.FEWEST_ROWS:
        for at in np.flatnonzero((y == y).sum(axis=0) < disclosure.FEWEST_ROWS):
            raise InputError(
                f"The target {quoted(names[at]) if names else at} is known in fewer than "
                f"{disclosure.FEWEST_ROWS} rows, which is too few to learn from. Drop it."
            )
    if len(sample) < summary.rows:
        y = np.concatenate([y, values])
        weights = None if weights is None else np.append(weights, [weights.min(initial=1)] * 2)
    target = RegressionTarget.fit(y, settings.clip, settings.loss, weights)
    # No figure may be one row's value, as a median or an extreme would be.
    scale = disclosure.rounded(np.array(target.scale))
    mean = disclosure.rounded_centre(np.array(target.mean), scale)
    target = replace(target, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()), names=names)
    low, high = zip(*map(disclosure.inner_range, ascending), strict=True)
    return replace(target, low=low, high=high) if settings.clip else target


def _class_weights(target: Target, totals: Array | None, settings: Settings) -> Array | None:
    if isinstance(target, ClassTarget):
        positions = np.arange(len(target.labels))
        return weigh_classes(settings.class_weight, target.labels, positions, totals)
    if settings.class_weight is not None:
        raise InputError("class_weight is for one target, not several. Use sample_weight.")
    return None


def _with_few_levels(encoder: Encoder) -> Encoder:
    categories = tuple(
        replace(category, pooled=len(category.levels) - PLAIN_LEVELS + 1)
        if category.n_codes > PLAIN_LEVELS
        else category
        for category in encoder.categories
    )
    return replace(encoder, categories=categories)
