"""Typed rows with their targets, and what else a fit, a split or a score needs to know of them."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import Array
from .cells import Cells, Hints
from .kinds.categories import CategoryColumn
from .table import Table

_PER_ROW = ("y", "weights", "groups", "times", "row_numbers")


@dataclass(frozen=True)
class Dataset:
    """A table with each row's target, weight, group and time."""

    table: Table
    y: Array  # labels (rows,), or float64 (rows,) or (rows, targets)
    weights: Array | None = None  # all above 0
    groups: Array | None = None  # from `group_keys`
    times: Array | None = None  # anything that sorts
    row_numbers: Array | None = None  # as in `RawTable`

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> "Dataset":
        arrays: Any = (a if (a := getattr(self, name)) is None else a[rows] for name in _PER_ROW)
        return Dataset(self.table.take(rows), *arrays)

    @classmethod
    def joined(cls, parts: Sequence["Dataset"]) -> "Dataset":
        if len(parts) == 1:
            return parts[0]
        fields = ([getattr(part, name) for part in parts] for name in _PER_ROW)
        arrays: Any = (None if values[0] is None else np.concatenate(values) for values in fields)
        return cls(Table.joined([part.table for part in parts]), *arrays)

    @property
    def nbytes(self) -> int:
        return self.table.nbytes + self.y.nbytes


def group_keys(cells: Cells) -> Array:
    """Hash each row's group to a uint64, the same in any part of a table and of any type.

    Rows with no group make one group, as they may well belong together.
    """
    levels = CategoryColumn("").read(cells, Hints()).values
    digests = (hashlib.blake2b((text or "").encode(), digest_size=8) for text in levels.values)
    return levels.per_row(np.frombuffer(b"".join(each.digest() for each in digests), "<u8"))


def numbered(values: Array) -> Array:
    """Number the distinct values from 0 by first appearance, so that their type changes nothing."""
    if values.dtype == object:
        listed = values.tolist()
        numbers = dict(zip(dict.fromkeys(listed), itertools.count()))
        return np.fromiter(map(numbers.__getitem__, listed), np.intp, len(listed))
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
