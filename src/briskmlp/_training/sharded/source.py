"""The source of rows that are never in one place: encode them, deal them out, and train."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..._arrays import Array
from ..._engine.rows import Rows
from ..._errors import DataWarning, InputError
from ..._kernels.compiling import working_time
from ..._table.dataset import Dataset
from ..._table.schema import Schema
from ..folds import NO_FOLD, deal_folds, draw_folds
from ..member import BestSoFar, Member
from ..networks import STARTING_ROWS, affordable_count, cost_of, new_engine
from ..parts import Parts, added
from ..problem import Problem, Report, Settings
from ..recipe import Plan, Recipe
from .checkpoint import Checkpoint
from .learner import Learner, Workers
from .run import train_learners
from .shards import Shard, to_records

_FEWEST_ROWS = 10  # with fewer, a fold drawn at random may take them all
_HELD_OUT_NUMBERS = 8_000_000  # in all folds together, unless that leaves one under 1,000 rows
_SAMPLED_ROWS = 2_000  # from which each network picks some to set its first weights
_LEAST_SHARE_OF_TIME = 0.25

GroupFolds = tuple[Array, Array] | None  # the groups in order, and the fold of each


class DealtParts(Parts, Protocol):
    def deal(self, seed: int, rows: int, recipes: Sequence[Recipe]) -> tuple[Parts, Workers]:
        """Store parts that are records. The stored parts, and workers that train on them."""


@dataclass(frozen=True)
class Sharded:
    schema: Schema
    parts: DealtParts
    sampling_rate: float
    checkpoint: Checkpoint | None = None

    def train(
        self,
        problem: Problem,
        plan: Plan,
        settings: Settings,
        validation: Dataset | None,
        report: Report,
    ) -> tuple[list[Member], bool]:
        rows, seed, checkpoint = problem.rows, settings.seed, self.checkpoint
        own = None if validation is None else problem.encoded(problem.weighted(validation))
        slots = 0 if own or rows < _FEWEST_ROWS else _fold_slots(plan, problem)
        is_small = slots and self.sampling_rate == 1 and problem.copies.are_kept_together
        homes = _group_folds(self.parts, problem, slots, seed) if is_small else None
        encode = partial(_encode, problem, plan.folds, slots, homes, seed)
        stored, workers = self.parts.map(encode).deal(seed, rows, plan.members)
        # A huge group can make its fold far larger than was meant.
        in_folds = stored.reduce(_count_in_folds, added) or 1
        share = min(1.0, 1.2 * rows * plan.folds / max(slots, 1) / in_folds)
        hold = partial(_hold, share, _SAMPLED_ROWS / rows, checkpoint is not None)
        held = stored.reduce(hold, _Held.merged)
        del stored
        if held is None:
            raise InputError("class_weight gives every row the weight zero.")
        deadline = _deadline(settings)
        if not checkpoint:  # a resumed run must have the same networks
            costs = [
                workers.effort * cost_of(r, problem.encoder, problem.target) for r in plan.members
            ]
            count = affordable_count(costs, workers.threads, deadline - working_time())
            plan = replace(plan, members=plan.members[:count])
        learners = _learners(plan, problem, settings, held.records, own)
        place = 0.0, 0
        if checkpoint:
            facts = (
                held.digest,
                plan,
                problem.encoder,
                problem.target,
                own and _digest(own.x, own.y),
            )
            place = checkpoint.resume(learners, hashlib.sha256(repr(facts).encode()).hexdigest())
        del held
        return train_learners(learners, workers, deadline, checkpoint, place, report)


@dataclass(frozen=True)
class _Held:
    """What is brought together of the encoded rows."""

    records: Array  # those in a fold, and a few more
    digest: int

    @classmethod
    def merged(cls, parts: Sequence["_Held"]) -> "_Held":
        records = np.concatenate([part.records for part in parts])
        return cls(records, sum(part.digest for part in parts))


def _learners(
    plan: Plan, problem: Problem, settings: Settings, records: Array, own: Rows | None
) -> list[Learner]:
    held, learners = Shard.of(records, np.random.default_rng(settings.seed)), []
    for index, recipe in enumerate(plan.members):
        seed, loss = (settings.seed, index), problem.target.loss
        sample = held.rows.x[held.order(recipe.fold, 0, STARTING_ROWS, seed)]
        rng = np.random.default_rng(seed)
        engine = new_engine(recipe, problem.encoder, problem.target, sample, rng, settings.n_jobs)
        checked = np.arange(len(own)) if own else held.in_fold(recipe.fold)
        best = BestSoFar(engine, recipe, loss, own or held.rows, checked)
        learners.append(Learner(recipe, loss, seed, engine, best, []))
    return learners


def _deadline(settings: Settings) -> float:
    limit = settings.time_limit or math.inf
    spent = (now := working_time()) - settings.started
    if spent <= (1 - _LEAST_SHARE_OF_TIME) * limit:
        return settings.deadline
    warnings.warn(
        f"Reading and encoding the rows took {spent:.1f} s, so the time limit of {limit:g} s "
        f"will be passed: training gets {_LEAST_SHARE_OF_TIME * limit:.2g} s more.",
        DataWarning,
        stacklevel=6,
    )
    return now + _LEAST_SHARE_OF_TIME * limit


def _fold_slots(plan: Plan, problem: Problem) -> int:
    """As the plan has it, or more for a table so wide that its folds would fill the memory."""
    most = max(_HELD_OUT_NUMBERS / (problem.encoder.n_columns + 1) / plan.folds, 1000)
    return max(plan.slots, math.ceil(problem.rows / most))


def _group_folds(parts: Parts, problem: Problem, slots: int, seed: int) -> GroupFolds:
    """Groups that share a copied row need one fold, and only a look at all rows can find them."""
    whole = parts.reduce(_if_grouped, Dataset.joined)
    if whole is None or not len(whole := problem.weighted(whole)):
        return None
    groups, firsts = np.unique(np.asarray(whole.groups), return_index=True)
    return groups, deal_folds(whole, problem.copies, slots, np.random.default_rng(seed))[firsts]


def _if_grouped(position: int, part: Dataset) -> Dataset | None:
    return None if part.groups is None else part


def _encode(
    problem: Problem,
    folds: int,
    slots: int,
    homes: GroupFolds,
    seed: int,
    position: int,
    part: Dataset,
) -> Array | None:
    if not len(part := problem.weighted(part)):
        return None
    rng, slot = np.random.default_rng([seed, position, 3]), np.full(len(part), NO_FOLD)
    if homes and part.groups is not None:
        slot = homes[1][np.searchsorted(homes[0], part.groups)]
    elif slots:
        slot = draw_folds(part, problem.copies, slots, seed, rng)
    return to_records(problem.encoded(part), np.where(slot < folds, slot, NO_FOLD), rng)


def _count_in_folds(position: int, records: Array) -> int:
    return int(np.count_nonzero(records["fold"] != NO_FOLD))


def _hold(share: float, rate: float, digests: bool, position: int, records: Array) -> _Held:
    """`share` of the rows that are in a fold, and `rate` of all rows. They are shuffled."""
    chosen = records["fold"] != NO_FOLD
    chosen[math.ceil(share * len(records)) :] = False
    chosen[: math.ceil(rate * len(records))] = True
    digest = (2 * position + 1) * _digest(records.view(np.uint8)) if digests else 0
    return _Held(records[chosen], digest)


def _digest(*arrays: Any) -> int:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.data)
    return int.from_bytes(digest.digest())
