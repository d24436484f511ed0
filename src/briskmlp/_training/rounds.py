"""Cutting a network's run into rounds, between which it is checked, saved or averaged."""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._kernels.compiling import working_time
from .._table.table import mixed
from .inputs import Inputs
from .recipe import Recipe

_MOST_ROUNDS_AT_ONCE = 16  # bounds the work between two checkpoints
_SECOND_SPAN = 0.25  # of the schedule, at most: the first round may have waited for a compiler


@dataclass(frozen=True)
class Round:
    index: int
    start: float  # shares of the schedule
    end: float
    effort: float  # the share of a recipe's steps in that span that each copy of a network takes

    def steps(self, recipe: Recipe) -> int:
        total = self.effort * recipe.steps
        return max(1, round(self.end * total) - round(self.start * total))

    def train(
        self, engine: Engine, recipe: Recipe, inputs: Inputs, order: Array, seed: tuple[int, ...]
    ) -> float:
        """Train on the batches of `order`, and give the mean loss."""
        count = self.steps(recipe)
        progress = self.start + (self.end - self.start) * (np.arange(count) + 0.5) / count
        return recipe.train(engine, inputs, order, progress, (*seed, self.index))


def passes(size: int, start: int, count: int, seed: tuple[int, ...]) -> Array:
    """Positions `start` onwards of endless passes over `size` rows that are shuffled already.

    Each pass walks through them with a stride of its own. That visits each once, needs no state to
    resume from, and costs nothing for the rows that are not asked for.
    """
    turns, places = np.divmod(np.arange(start, start + count), size)
    counters = np.arange(2 * turns[0], 2 * turns[-1] + 2, dtype=np.uint64)
    for number in seed:
        counters = mixed(mixed(counters + np.uint64(number + 1)))
    offsets, strides = (counters % np.uint64(size)).astype(np.int64).reshape(-1, 2).T
    while (repeats := np.gcd(strides, size) != 1).any():
        strides += repeats
    turns -= turns[0]
    return (offsets[turns] + strides[turns] * places) % size


class RoundPlanner:
    """Hands out the rounds of a run, a stretch at a time. A stretch ends at a held-out check.

    If the steps would not be done by the deadline, each counts for more of the schedule, so that
    the rate still falls to 0 in time.
    """

    def __init__(self, rounds: int, checks: int, effort: float, probe: float, deadline: float):
        """`effort` is as in `Round`. `probe` is the share of the run that finds its pace."""
        self._checks, self._per_check = checks, math.ceil(rounds / checks)
        self._rounds, self._effort = self._per_check * checks, effort
        self._probe, self._deadline = min(probe, 1 / self._rounds), deadline
        self.done, self.index = 0.0, 0  # the share of the schedule, and the next round
        self._last: tuple[float, float] | None = None  # the latest round's start time and work

    @property
    def checks_passed(self) -> int:
        return int(self.done * self._checks + 1e-9)

    @property
    def is_over(self) -> bool:
        return self.done > 1 - 1e-9 or (self.index > 0 and working_time() >= self._deadline)

    def stretch(self) -> list[Round]:
        if math.isfinite(self._deadline):
            return [self._timed_round()]
        first = round(self.done * self._rounds)
        count = min(self._per_check - first % self._per_check, _MOST_ROUNDS_AT_ONCE)
        ends = [min((first + i) / self._rounds, 1.0) for i in range(count + 1)]
        return [Round(self.index + i, ends[i], ends[i + 1], self._effort) for i in range(count)]

    def _timed_round(self) -> Round:
        """A round that takes a check's share of the time left, at the pace of the one before."""
        now, work, span = working_time(), self._probe, self._probe
        if self._last:
            pace = self._last[1] / max(now - self._last[0], 1e-9)
            affordable = pace * max(self._deadline - now, 1e-9)
            work = affordable / (self._checks - min(self.checks_passed, self._checks - 1))
            work = min(max(work, self._probe), 1 / self._rounds)
            span = (1 - self.done) * work / affordable
            span = max(work, min(span, _SECOND_SPAN) if self.index == 1 else span)
        self._last = now, work
        return Round(self.index, self.done, min(self.done + span, 1), self._effort * work / span)

    def record(self, rounds: list[Round]) -> None:
        self.done, self.index = rounds[-1].end, rounds[-1].index + 1
