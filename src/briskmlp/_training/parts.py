"""A table as parts, wherever they are: one in memory, or many on the disk or on a cluster."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

T = TypeVar("T")

_SAMPLE_BYTES = 32_000_000
_SAMPLE_ROWS = (2_000, 200_000)


class Parts(Protocol):
    """Functions get (position, part). One that returns None leaves the part out from there on."""

    def map(self, function: Callable[[int, Any], Any]) -> Any: ...

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        """`merge` gets neighbouring results, in order; they may be merged ones themselves."""


@dataclass(frozen=True)
class OnePart:
    part: Any

    def map(self, function: Callable[[int, Any], Any]) -> "OnePart":
        return OnePart(None if self.part is None else function(0, self.part))

    def reduce(
        self, function: Callable[[int, Any], T | None], merge: Callable[[list[T]], T]
    ) -> T | None:
        return self.map(function).part


def added(results: list[T]) -> T:
    """The `merge` of counts."""
    return functools.reduce(operator.add, results)


def sampling_rate(rows: int, size: int) -> float:
    """The share of a table of `size` bytes that makes a sample of bounded size."""
    wanted = np.clip(_SAMPLE_BYTES * rows / max(size, 1), *_SAMPLE_ROWS)
    return min(1.0, float(wanted) / max(rows, 1))
