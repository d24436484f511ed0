"""Training one network for one round between checkpoints, and planning a run's rounds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array
from ..._engine.engine import Engine, Losses
from ..._engine.rows import Rows
from ..._kernels.compiling import working_time
from ..loop import run_epochs
from ..member import CHECKS
from ..recipe import Recipe
from ..schedules import annealed
from .shards import Shard

_MOST_ROUNDS_AT_ONCE = 16  # bounds the work between two checkpoints
_FEWEST_STEPS = 40  # in a round that a deadline has shortened; the first ones are this short


@dataclass(frozen=True)
class Round:
    index: int
    start: float  # shares of the schedule
    end: float
    share: float  # of a recipe's steps, which each copy of the network takes

    def steps(self, recipe: Recipe) -> int:
        return max(1, round(self.share * recipe.steps))


class _Batches:
    """Source and schedule of one round."""

    def __init__(self, recipe: Recipe, round_: Round, rows: Rows, order: Array) -> None:
        self._recipe, self._round, self._rows, self._order = recipe, round_, rows, order

    def epoch(self) -> Iterable[tuple[Rows, Array]]:
        yield self._rows, self._order

    def for_batches(self, first_step: int, count: int) -> Array:
        round_, recipe = self._round, self._recipe
        progress = round_.start + (round_.end - round_.start) * (np.arange(count) + 0.5) / count
        return annealed(progress, recipe.rate, recipe.weight_decay, recipe.dropout)


def train_round(
    engine: Engine, recipe: Recipe, round_: Round, shard: Shard, visit: int, seed: tuple[int, ...]
) -> float:
    """The mean loss. Each `visit` to a shard goes on through its rows from where the last ended."""
    count = round_.steps(recipe) * recipe.batch_size
    batches = _Batches(
        recipe, round_, shard.rows, shard.order(recipe.fold, visit * count, count, seed)
    )
    heard: list[Losses] = []

    def monitor(losses: Losses) -> bool:
        heard.append(losses)
        return False

    run_epochs(engine, batches, batches, monitor, recipe.batch_size, 1)
    return heard[0].data


class RoundPlanner:
    """Hands out the rounds of a run, a stretch at a time; a stretch never passes a held-out check.

    With a deadline, rounds get shorter if they are slow, and each counts for more of the schedule,
    so that the rate still falls to 0 in time.
    """

    def __init__(
        self, rounds: int, effort: float, steps: int, deadline: float, done: float, index: int
    ) -> None:
        """All rounds together take the share `effort` of a recipe's steps, at most `steps`."""
        self._per_check = math.ceil(rounds / CHECKS)
        self._rounds = self._per_check * CHECKS
        self._share, self._deadline = effort / self._rounds, deadline
        self._position = round(done * self._rounds, 6)  # in rounds of full length
        self.index = index  # of the next round
        self._shortest = min(1.0, _FEWEST_STEPS / (self._share * steps))
        self._length = self._stride = self._shortest if math.isfinite(deadline) else 1.0
        self._stretches = 0
        self._started = 0.0

    @property
    def done(self) -> float:
        return self._position / self._rounds

    @property
    def checks(self) -> int:
        return int(self._position // self._per_check)

    @property
    def is_over(self) -> bool:
        return self._position >= self._rounds - 1e-6

    def stretch(self) -> list[Round]:
        count = math.ceil(((self.checks + 1) * self._per_check - self._position) / self._stride)
        count = min(max(count, 1), _MOST_ROUNDS_AT_ONCE)
        if math.isfinite(self._deadline):
            count = min(count, max(1, self._stretches))
        ends = np.minimum((self._position + self._stride * np.arange(count + 1)) / self._rounds, 1)
        self._started = working_time()
        share = self._share * self._length
        return [Round(self.index + i, ends[i], ends[i + 1], share) for i in range(count)]

    def record(self, rounds: list[Round]) -> None:
        """The last stretch is done."""
        self._position = min(self._position + self._stride * len(rounds), self._rounds)
        self.index += len(rounds)
        self._stretches += 1
        if not math.isfinite(self._deadline):
            return
        now = working_time()
        if self._stretches == 1:  # it may have compiled kernels in other processes
            self._deadline += now - self._started
            return
        seconds, left = (
            max(now - self._started, 1e-6) / len(rounds),
            max(self._deadline - now, 1e-6),
        )
        checks_left = CHECKS - min(self.checks, CHECKS - 1)
        growth = min(max(left / checks_left / seconds, 0.5), 4.0, 1 / self._length)
        length = max(self._length * growth, self._shortest)
        affordable = max(int(left / (seconds * length / self._length)), 1)
        self._length = length
        self._stride = max(self._length, (self._rounds - self._position) / affordable)
