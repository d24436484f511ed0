"""Fitting a tabular estimator to a table that is never in one place, but comes in parts."""

import hashlib
import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ..._arrays import Array
from ..._engine.rows import Rows
from ..._errors import DataWarning, InputError
from ..._kernels.compiling import working_time
from ..._model.encoder import Encoder
from ..._model.target import ClassTarget, RegressionTarget
from ..._table.columns import Column
from ..._table.levels import as_levels
from ..._table.summary import Features, Targets
from ..._training.bagging import affordable_count, cost_of
from ..._training.ensemble import join
from ..._training.member import BestSoFar
from ..._training.recipe import Plan, engine_for, initial_network
from ..._training.sharded.checkpoint import Checkpoint
from ..._training.sharded.learner import Learner, Parts, added
from ..._training.sharded.run import train_learners
from ..._training.sharded.shards import NO_FOLD, Shard, to_records
from ..checks import Interrupted
from .base import BaseTabular, Target, weighted_rows
from .progress import progress_bar

_FEWEST_ROWS = 20  # with fewer, none is held out
_HELD_OUT_NUMBERS = 8_000_000  # in all folds together, unless that leaves one under 1,000 rows
_STARTING_ROWS = 2_000  # from which each member picks some to set its first weights
_LEAST_SHARE_OF_TIME = 0.25
_FREE_SETTINGS = ("time_limit", "n_jobs", "verbose", "client", "checkpoint")  # at a resumption


@dataclass(frozen=True)
class Examples:
    """One part of the training set. It has rows, and none of them has the weight zero."""

    frame: pl.DataFrame
    y: Array
    weights: Array | None
    groups: Array | None  # a number for each, the same in every part


@dataclass(frozen=True)
class _Held:
    """What is brought together of the encoded rows."""

    records: Array  # those in a fold, and a few more
    digest: int

    @classmethod
    def merged(cls, parts: Sequence["_Held"]) -> "_Held":
        records = np.concatenate([part.records for part in parts])
        return cls(records, sum(part.digest for part in parts))


class FitInParts:
    """Made before the long passes over the data, so that bad settings fail at once."""

    def __init__(
        self,
        estimator: BaseTabular,
        checkpoint: str | os.PathLike[str] | None,
        more_settings: dict[str, object] | None = None,
    ) -> None:
        estimator._validate_params()
        self._estimator = estimator
        self.seed = int(check_random_state(estimator.random_state).randint(2**31 - 1))
        self._checkpoint = None
        if checkpoint is not None:
            if not isinstance(estimator.random_state, int | np.integer):
                raise InputError("A checkpoint can be resumed only if random_state is an integer.")
            settings = {k: v for k, v in estimator.get_params().items() if k not in _FREE_SETTINGS}
            self._checkpoint = Checkpoint(checkpoint, settings | (more_settings or {}))

    def run(
        self,
        parts: Parts,
        columns: Sequence[Column],
        rate: float,
        started: float,
        validation: tuple[Any, Any, Any] = (None, None, None),
    ) -> None:
        """Train on parts that are typed `Examples`, and publish the model; then raise any Ctrl-C.

        `rate` is the share of the rows that makes a sample, and the time limit counts from the
        working time `started`. The estimator knows its columns.
        """
        estimator, seed = self._estimator, self.seed
        summarise = partial(_summarise, is_classifier(estimator), rate, seed)
        summary = parts.reduce(summarise, _merge_summaries)
        if summary is None:
            raise InputError("There are no rows to train on, or all have the weight zero.")
        encoder, rows = summary[0].encoder(columns), summary[0].values.rows
        target, of_class = self._target(summary[1])
        del summary
        plan = estimator._plan(rows, encoder, target)
        own = estimator._validation_rows(*validation, encoder, target, of_class)
        slots = 0 if own or rows < _FEWEST_ROWS else _fold_slots(plan, rows, encoder)
        encode = partial(_encode, encoder, target, of_class, plan.folds, slots, seed)
        stored, crew = parts.map(encode).deal(seed, rows, plan.members)
        # A huge group can make its fold far larger than was meant.
        in_folds = stored.reduce(_count_in_folds, added) or 1
        share = min(1.0, 1.2 * rows * plan.folds / max(slots, 1) / in_folds)
        hold = partial(_hold, share, _STARTING_ROWS / rows, self._checkpoint is not None)
        held = stored.reduce(hold, _Held.merged)
        del stored
        if held is None:
            raise InputError("class_weight gives every row the weight zero.")
        deadline = self._deadline(started)
        if not self._checkpoint:  # a resumed run must have the same members
            costs = [crew.effort * cost_of(each, encoder, target) for each in plan.members]
            count = affordable_count(costs, crew.threads, deadline - working_time())
            plan = replace(plan, members=plan.members[:count])
        learners = self._learners(plan, encoder, target, held.records, own)
        place = 0.0, 0
        if self._checkpoint:
            facts = repr((held.digest, plan, encoder, target, own and _digest(own.x, own.y)))
            place = self._checkpoint.resume(learners, hashlib.sha256(facts.encode()).hexdigest())
        del held
        with progress_bar(bool(estimator.verbose), "Training") as report:
            members, interrupted = train_learners(
                learners, crew, deadline, self._checkpoint, place, report
            )
        estimator._publish(join(members, encoder, target), members)
        if interrupted:
            raise Interrupted

    def _target(self, targets: Targets) -> tuple[Target, Array | None]:
        """The target, and each class's weight if they are weighted."""
        fitted = targets.fitted
        if isinstance(fitted, ClassTarget):
            codes = np.arange(len(fitted.labels))
            return fitted, self._estimator._class_weights(fitted, codes, targets.totals)
        ends = self._estimator._fit_target(np.array([fitted.low, fitted.high]))
        assert isinstance(ends, RegressionTarget)
        return replace(fitted, low=ends.low, high=ends.high), None

    def _learners(
        self, plan: Plan, encoder: Encoder, target: Target, records: Array, own: Rows | None
    ) -> list[Learner]:
        held, learners = Shard.of(records, np.random.default_rng(self.seed)), []
        for index, recipe in enumerate(plan.members):
            seed = (self.seed, index)
            rng = np.random.default_rng(seed)
            sample = held.rows.x[held.order(recipe.fold, 0, 512, seed)]
            network = initial_network(recipe, encoder, target, sample, rng)
            engine = engine_for(recipe, network, int(rng.integers(2**31)), self._estimator.n_jobs)
            checked = np.arange(len(own)) if own else held.in_fold(recipe.fold)
            best = BestSoFar(engine, recipe, own or held.rows, checked)
            learners.append(Learner(recipe, seed, engine, best, []))
        return learners

    def _deadline(self, started: float) -> float:
        limit = self._estimator.time_limit or math.inf
        spent = (now := working_time()) - started
        if spent <= (1 - _LEAST_SHARE_OF_TIME) * limit:
            return started + 0.97 * limit
        warnings.warn(
            f"Reading and encoding the rows took {spent:.1f} s, so the time limit of {limit:g} s "
            f"will be passed: training gets {_LEAST_SHARE_OF_TIME * limit:.2g} s more.",
            DataWarning,
            stacklevel=4,
        )
        return now + _LEAST_SHARE_OF_TIME * limit


def _summarise(
    has_classes: bool, rate: float, seed: int, position: int, part: Examples
) -> tuple[Features, Targets]:
    features = Features.of(part.frame, rate, np.random.default_rng([seed, position, 2]))
    if has_classes:
        return features, Targets.of_classes(part.y, part.weights)
    return features, Targets.of_quantities(part.y)


def _merge_summaries(parts: list[tuple[Features, Targets]]) -> tuple[Features, Targets]:
    features, targets = zip(*parts, strict=True)
    return Features.merged(features), Targets.merged(targets)


def _fold_slots(plan: Plan, rows: int, encoder: Encoder) -> int:
    """As the plan has it, or more for a table so wide that its folds would fill the memory."""
    width = 2 * len(encoder.numbers) + len(encoder.categories) + 1
    most = max(_HELD_OUT_NUMBERS / width / plan.folds, 1000)
    return max(plan.slots, math.ceil(rows / most))


def _encode(
    encoder: Encoder,
    target: Target,
    of_class: Array | None,
    folds: int,
    slots: int,
    seed: int,
    position: int,
    part: Examples,
) -> Array | None:
    codes = target.encode(part.y)
    if of_class is not None and not of_class[codes].any():
        return None
    rows, kept = weighted_rows(encoder, part.frame, codes, part.weights, of_class)
    rng = np.random.default_rng([seed, position, 3])
    slot = np.full(len(rows), folds)
    if slots:
        slot = rng.integers(slots, size=len(rows)) if part.groups is None else part.groups[kept]
        slot = (slot % slots).astype(np.int64)
    return to_records(rows, np.where(slot < folds, slot, NO_FOLD), rng)


def _count_in_folds(position: int, records: Array) -> int:
    return int(np.count_nonzero(records["fold"] != NO_FOLD))


def _hold(share: float, rate: float, digests: bool, position: int, records: Array) -> _Held:
    """`share` of the rows that are in a fold, and `rate` of all rows. They are shuffled."""
    chosen = records["fold"] != NO_FOLD
    chosen[math.ceil(share * len(records)) :] = False
    chosen[: math.ceil(rate * len(records))] = True
    digest = (2 * position + 1) * _digest(records.view(np.uint8)) if digests else 0
    return _Held(records[chosen], digest)


def _digest(*arrays: Array) -> int:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.data)
    return int.from_bytes(digest.digest())


def group_numbers(groups: pl.Series, seed: int = 0) -> Array:
    """A number for each value, whichever part it is met in and whatever type it has there."""
    levels = as_levels(groups, Column(groups.name, "categorical"))
    return levels.hash(seed=seed).to_numpy()
