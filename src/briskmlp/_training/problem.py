"""What a fit is asked to do, and what is settled before any network trains."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows
from .._errors import InputError
from .._kernels.compiling import working_time
from .._model.encoder import Encoder
from .._model.ensemble import network_inputs
from .._model.losses import RegressionLoss
from .._model.target import ClassTarget, RegressionTarget, Target
from .._model.trend import Trend
from .._table import disclosure
from .._table.dataset import Dataset
from .._table.kinds.scalars import with_ends
from .._table.schema import Schema
from .class_weights import weigh_classes
from .monotone import directions_in, signs_of
from .presets import PLAIN, Overrides, Plan, plan_for
from .recipe import PLAIN_LEVELS
from .source import RowSource
from .splits import Copies
from .summary import Summary
from .trend import find_trend

Report = Callable[[float], None]  # hears the share of the training that is done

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
    def finds_trends(self) -> bool:
        return not self.clip and self.preset != PLAIN

    @property
    def deadline(self) -> float:
        return self.started + _TIME_FOR_TRAINING * (self.time_limit or math.inf)

    @property
    def seconds_left(self) -> float:
        return self.deadline - working_time()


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

    @classmethod
    def of(cls, source: RowSource, settings: Settings) -> tuple["Problem", Dataset]:
        """Summarise a source's rows, and give their problem with an even sample of them."""
        summarise = partial(
            Summary.of,
            source.schema.used,
            settings.loss is None,
            source.sampling_rate,
            settings.seed,
        )
        if (summary := source.parts.reduce(summarise, Summary.merged)) is None:
            raise InputError("There are no rows to train on, or all have the weight zero.")
        return cls._summarised(source.schema, summary, settings), summary.sample

    @classmethod
    def _summarised(cls, schema: Schema, summary: Summary, settings: Settings) -> "Problem":
        sample, values, class_weights = summary.sample, summary.target_values, None
        is_whole = len(sample) == summary.rows
        if settings.loss is None:
            target: Target = ClassTarget(values)
            ClassTarget(values).check_threshold(settings.threshold)
            positions, totals = np.arange(len(values)), summary.class_totals
            class_weights = weigh_classes(settings.class_weight, values, positions, totals)
        else:
            settings.loss.check(values)
            y, weights = sample.y.reshape(len(sample), values.shape[1]), sample.weights
            if not is_whole:
                y = np.concatenate([y, values])
                weights = (
                    None if weights is None else np.append(weights, [weights.min(initial=1)] * 2)
                )
            target = RegressionTarget.fit(y, settings.clip, settings.loss, weights)
            columns = map(with_ends, y[: len(sample)].T, values.T)
            target = _rounded(target, list(map(np.sort, columns)), settings.clip)
        copies, encoder = Copies.among(sample, is_whole), summary.encoder(schema)
        encoder = _with_few_levels(encoder) if settings.preset == PLAIN else encoder
        directions = directions_in(schema, encoder, settings.monotone)
        if directions and settings.loss is None and len(values) > 2:
            raise InputError(
                f"monotone is for regression and two classes, and the target has {len(values):,}."
            )
        problem = cls(schema, encoder, target, summary.rows, class_weights, copies, directions)
        if settings.finds_trends and isinstance(target, RegressionTarget) and len(sample):
            trend, encoder = find_trend(problem.weighted(sample), encoder, target, directions)
            return replace(problem, encoder=encoder, trend=trend)
        return problem

    def plan(self, settings: Settings, rows: int) -> Plan:
        signs = signs_of(self.encoder, self.directions)
        return plan_for(settings.preset, rows, self.target, settings.overrides, signs)

    def constant_loss(self, rows: Rows) -> float:
        """The loss of always answering with the mean target."""
        weights, outputs = (
            rows.weights if len(rows.weights) else np.ones(len(rows)),
            self.target.n_outputs,
        )
        mean = np.average(rows.y, axis=0, weights=weights)
        if len(mean) < outputs:  # the targets are classes' numbers
            mean = np.bincount(rows.y[:, 0].astype(np.intp), weights, outputs) / weights.sum()
        return self.target.loss.mean(np.broadcast_to(mean, (len(rows), outputs)), rows.y, weights)

    def weighted(self, data: Dataset) -> Dataset:
        """Rows as networks learn them: targets encoded and less any trend, and classes weighed."""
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


def _rounded(target: RegressionTarget, ascending: list[Array], clip: bool) -> RegressionTarget:
    """The target with no figure that is one row's value, as a median or an extreme would be."""
    scale = disclosure.rounded(np.array(target.scale))
    mean = disclosure.rounded_centre(np.array(target.mean), scale)
    target = replace(target, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()))
    low, high = zip(*map(disclosure.inner_range, ascending), strict=True)
    return replace(target, low=low, high=high) if clip else target


def _with_few_levels(encoder: Encoder) -> Encoder:
    categories = tuple(
        replace(category, pooled=len(category.levels) - PLAIN_LEVELS + 1)
        if category.n_codes > PLAIN_LEVELS
        else category
        for category in encoder.categories
    )
    return replace(encoder, categories=categories)
