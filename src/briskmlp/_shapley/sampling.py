"""Which paths are walked: from which background row, through which network, in which order."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array

_LEAST_BATCHES = 8  # where columns move in groups, as each batch has but one grouping
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Batch:
    """Paths through one network. Columns move a group at a time, and each path has its reverse."""

    network: int
    starts: Array  # (pairs,) background rows
    weights: Array  # (pairs,), which sum to 1 over all batches
    group_of: Array  # (columns,)
    step_of: Array  # (2, pairs, groups): when each group moves, forwards and in reverse

    @property
    def groups(self) -> int:
        return self.step_of.shape[2]

    @functools.cached_property
    def has_moved(self) -> Array:
        """Whether each group has moved at each point of a path: (2, pairs, points, groups)."""
        return self.step_of[:, :, None] < np.arange(self.groups + 1)[:, None]

    def by_group(self, by_step: Array) -> Array:
        """Reorder values (rows, 2, pairs, steps, ...) so that each step is at its group."""
        direction, pair = np.arange(2)[:, None, None], np.arange(len(self.starts))[:, None]
        return by_step[:, direction, pair, self.step_of]

    def moves_first(self, left: Array, right: Array) -> Array:
        """Whether each column of `left` moves before its fellow: (2, pairs, len(left))."""
        first = self.step_of[0][:, self.group_of[left]] < self.step_of[0][:, self.group_of[right]]
        return np.stack([first, ~first])


def deal(
    shares: tuple[float, ...], ranking: Array, rounds: int, columns: int, groups: int
) -> list[Batch]:
    """Deal out paths, so that background rows weigh alike and each network has its share.

    The rows are laid along [0, 1] `rounds` times over, and that line is cut into the shares.
    `ranking` sorts them by prediction, so that any stretch can be made to hold low and high ones.
    """
    random, rows, lengths = np.random.default_rng(0), len(ranking), np.array(shares)
    if np.count_nonzero(shares) <= 1.5 * rounds:  # whole rounds leave no error from the dealing
        lengths = np.maximum(np.round(lengths * rounds), lengths > 0)
        rounds = int(lengths.sum())
    line = np.tile(ranking[np.argsort(np.argsort(np.arange(rows) * _GOLDEN % 1))], rounds)
    orders = _orders(random, rounds, rows, groups)
    parts = 1 if groups == columns else math.ceil(_LEAST_BATCHES / len(shares))
    cuts = np.cumsum([0, *np.repeat(lengths, parts)])
    cuts = np.round(cuts / cuts[-1] * len(line), 6)
    batches = []
    for index in np.flatnonzero(np.diff(cuts) > 0).tolist():
        low, high = cuts[index : index + 2]
        places = np.arange(math.floor(low), math.ceil(high))
        weights = np.minimum(places + 1, high) - np.maximum(places, low)
        weights *= shares[index // parts] / (parts * (high - low))
        steps = orders[places]
        group_of = np.arange(columns) if groups == columns else random.permutation(columns) % groups
        both = np.stack([steps, groups - 1 - steps])
        batches.append(Batch(index // parts, line[places], weights, group_of, both))
    return batches


def _orders(random: np.random.Generator, rounds: int, rows: int, groups: int) -> Array:
    """The step at which each group moves, as (rounds · rows, groups).

    A path and its reverse are exact for interactions of two columns, and wrong for three by which
    is in the middle. So a row's order is used three times, turned by a third each time.
    """
    cycles, turns = np.divmod(np.arange(rounds), 3)
    fresh = random.random((cycles[-1] + 1, rows, groups)).argsort()
    return ((fresh[cycles] + turns[:, None, None] * groups // 3) % groups).reshape(-1, groups)


def whole_paths(start: Array, between: Array, end: Array) -> Array:
    """Values at all points (rows, 2, pairs, points, n). Their shared ends are run but once."""
    shape = (*between.shape[:3], 1, between.shape[4])
    return np.concatenate([np.broadcast_to(start, shape), between, np.broadcast_to(end, shape)], 3)
