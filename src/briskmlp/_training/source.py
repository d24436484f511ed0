"""Where the training rows are: one part in memory, or many on the disk or on a cluster."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np

from .._table.columns import Column
from .._table.dataset import Dataset
from .._table.schema import Schema
from .checkpoint import Checkpoint
from .learner import Workers
from .recipe import Recipe

T = TypeVar("T")

_SAMPLE_BYTES = 32_000_000
_SAMPLE_ROWS = (2_000, 200_000)


class Parts(Protocol):
    """A table in parts, to which functions of (position, part) are applied.

    A function that returns None leaves the part out from there on.
    """

    def map(self, function: Callable[[int, Any], Any]) -> Any: ...

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        """Merge the parts' results. `merge` gets neighbours in order, perhaps merged already."""


@runtime_checkable
class DealtParts(Parts, Protocol):
    """Parts that are too many for memory, and so are dealt into shards to be trained on."""

    def deal(self, seed: int, rows: int, recipes: Sequence[Recipe]) -> Workers:
        """Store parts that are `shards.to_records`, and give the workers that train on them."""


@dataclass(frozen=True)
class OnePart:
    part: Any

    def map(self, function: Callable[[int, Any], Any]) -> "OnePart":
        return OnePart(None if self.part is None else function(0, self.part))

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        return self.map(function).part


@dataclass(frozen=True)
class RowSource:
    """Typed training rows, wherever they are kept."""

    schema: Schema
    parts: Parts  # of `Dataset`s, none of them empty
    sampling_rate: float = 1.0  # the share of the rows that one process is to hold
    checkpoint: Checkpoint | None = None
    time: Column | None = None  # how the rows' times were read; it need not be in the schema
    group: str | None = None  # the name of the column that their groups came from
    targets: tuple[str, ...] = ()  # their names, if they have any

    @classmethod
    def in_memory(
        cls, schema: Schema, data: Dataset, checkpoint: Checkpoint | None = None
    ) -> "RowSource":
        return cls(schema, OnePart(data), checkpoint=checkpoint)


def added(results: list[T]) -> T:
    """The sum of the parts' results, as a `merge`."""
    return functools.reduce(operator.add, results)


def sampling_rate(rows: int, size: int) -> float:
    """The share of a table of `size` bytes that makes a sample of bounded size."""
    wanted = np.clip(_SAMPLE_BYTES * rows / max(size, 1), *_SAMPLE_ROWS)
    return min(1.0, float(wanted) / max(rows, 1))
