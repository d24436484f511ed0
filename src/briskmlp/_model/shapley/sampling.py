"""Which paths are walked: from which background row, through which network, in which order."""

import math
from dataclasses import dataclass

import numpy as np

from ..._arrays import Array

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

    def moves_first(self, left: Array, right: Array) -> Array:
        """(2, pairs, len(left)): whether each column of `left` moves before its fellow."""
        first = self.step_of[0][:, self.group_of[left]] < self.step_of[0][:, self.group_of[right]]
        return np.stack([first, ~first])


def deal(
    shares: tuple[float, ...], ranking: Array, rounds: int, columns: int, groups: int
) -> list[Batch]:
    """Every background row gets the same weight, and every network exactly its share.

    The rows are laid along [0, 1] `rounds` times over, and that line is cut into the shares.
    `ranking` sorts them by prediction, so that any stretch can be made to hold low and high ones.
    """
    random, count = np.random.default_rng(0), len(ranking) * rounds
    turns = np.arange(len(ranking)) * _GOLDEN + random.random((rounds, 1))
    line = ranking[np.argsort(np.argsort(turns % 1))].ravel()
    parts = 1 if groups == columns else math.ceil(_LEAST_BATCHES / len(shares))
    cuts = np.cumsum([0, *np.repeat(shares, parts)])
    cuts = cuts / cuts[-1] * count
    batches = []
    for index in np.flatnonzero(np.diff(cuts) > 0).tolist():
        low, high = cuts[index : index + 2]
        places = np.arange(math.floor(low), math.ceil(high))
        weights = (np.minimum(places + 1, high) - np.maximum(places, low)) / count
        steps = random.permuted(np.tile(np.arange(groups), (len(places), 1)), axis=1)
        group_of = np.arange(columns) if groups == columns else random.permutation(columns) % groups
        both = np.stack([steps, groups - 1 - steps])
        batches.append(Batch(index // parts, line[places], weights, group_of, both))
    return batches
