"""The parts of a table as futures on a cluster, and the one shuffle that deals them out."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from distributed import Client, Future

from .._arrays import Array
from .._engine.layout import ceil_div
from .._files.pieces import Piece
from .._table.dataset import Dataset
from .._training.recipe import Recipe
from .._training.shards import Shard
from .._training.source import T, added
from ._cluster import in_groups, results, submit, workers_of
from ._workers import ClusterWorkers, lanes_for

_MERGED_AT_ONCE = 8
_SHARD_BYTES = 256_000_000  # making a shard takes three times its size
_MOST_TRANSFERS = 40_000  # in the shuffle; past this, parts travel together
_FEWEST_LANE_ROWS = 1000


@dataclass(frozen=True)
class ClusterParts:
    client: Client
    futures: Sequence[Future]

    def map(self, function: Callable[[int, Any], Any]) -> "ClusterParts":
        shared = submit(self.client, _unwrap, Constant(function))  # an encoder is sent only once
        count = len(self.futures)
        futures = self.client.map(_apply, [shared] * count, range(count), self.futures, pure=False)
        return ClusterParts(self.client, futures)

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        level = self.map(function).futures
        while len(level) > 1:
            groups = in_groups(level, _MERGED_AT_ONCE)
            level = [submit(self.client, _merge, merge, *group) for group in groups]
        return results(self.client, level)[0] if level else None

    def deal(self, seed: int, rows: int, recipes: Sequence[Recipe]) -> ClusterWorkers:
        """Every shard gets an equal slice of every part, so all are alike however parts differ."""
        client = self.client
        size = self.reduce(_size, added) or 0
        lanes = len(lanes_for(workers_of(client), len(recipes)))
        lanes = max(1, min(lanes, rows // _FEWEST_LANE_ROWS))
        count = lanes * max(1, ceil_div(size, lanes * _SHARD_BYTES))
        groups = in_groups(self.futures, ceil_div(len(self.futures) * count, _MOST_TRANSFERS))
        cuts = [submit(client, _cut, count, turn, *group) for turn, group in enumerate(groups)]
        workers = ClusterWorkers(client, lanes, recipes)
        for index in range(count):
            slices = client.map(operator.getitem, cuts, [index] * len(cuts), pure=False)
            home = workers.home_of(index % lanes)
            workers.shards.append(submit(client, _shard, (seed, index), *slices, **home))
        return workers


@dataclass(frozen=True)
class Constant:
    """A value that Dask must not search for tasks, nor take for a task's key."""

    value: Any


def _unwrap(wrapped: Constant) -> Callable[[int, Any], Any]:
    return wrapped.value


def _apply(function: Callable[[int, Any], Any], position: int, part: Any) -> Any:
    return None if part is None else function(position, part)


def _merge(merge: Callable[[list[T]], T], *parts: T | None) -> T | None:
    present = [part for part in parts if part is not None]
    return merge(present) if present else None


def _size(position: int, records: Array) -> int:
    return records.nbytes


def _cut(count: int, turn: int, *parts: Array | None) -> list[list[Array]]:
    """For each shard, its slices. The longer ones go round, so that tiny parts spread too."""
    slices: list[list[Array]] = [[] for _ in range(count)]
    for index, records in enumerate(parts, turn * len(parts)):
        if records is not None:
            for shard, piece in enumerate(np.array_split(records, count), index):
                slices[shard % count].append(piece)
    return slices


def _shard(seed: tuple[int, int], *slices: list[Array]) -> Shard | None:
    pieces = [piece for group in slices for piece in group if len(piece)]
    return Shard.of(np.concatenate(pieces), np.random.default_rng(seed)) if pieces else None


@sizeof.register(Piece)
@sizeof.register(Dataset)
def _part_bytes(part: Piece | Dataset) -> int:
    """Dask places tasks, and spills to disk, by size."""
    return part.nbytes
