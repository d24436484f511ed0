"""A few hashes of the training rows' features, by which a model recognises those rows later."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import require
from .._table.dataset import Dataset
from .part import ModelPart

_SIZE = 512
_DROPPED_BITS = np.uint64(11)  # the other 53 fit a number in JSON


@dataclass(frozen=True)
class RowSketch(ModelPart):
    """The least hashes (a bottom-k sketch). They cover no target, and so give none away."""

    hashes: tuple[int, ...]
    chance: float  # the share of new rows that have a training row's features all the same

    @classmethod
    def of(cls, least: Counter[int], has_copies: bool) -> "RowSketch":
        """Build one from `least_hashes`. `has_copies` says that equal rows are no coincidence."""
        repeated = sum(rows for rows in least.values() if rows > 1) / least.total()
        return cls(tuple(sorted(least)), 0.0 if has_copies and repeated > 0.9 else repeated)

    def extended(self, more: "RowSketch") -> "RowSketch":
        hashes = sorted({*self.hashes, *more.hashes})[:_SIZE]
        return RowSketch(tuple(hashes), max(self.chance, more.chance))

    def share_seen(self, hashes: Array) -> float:
        """Estimate the share of rows that were trained on, or give 0 if chance explains it."""
        hashes = hashes >> _DROPPED_BITS
        comparable = hashes if len(self.hashes) < _SIZE else hashes[hashes <= self.hashes[-1]]
        if not len(comparable):
            return 0.0
        share = float(np.isin(comparable, np.array(self.hashes, np.uint64)).mean())
        margin = np.sqrt(self.chance * (1 - self.chance)) * (0.3 + 3 / np.sqrt(len(comparable)))
        return share if share > self.chance + margin else 0.0

    def validate(self) -> None:
        are_hashes = all(0 <= each < 2**53 for each in self.hashes)
        require(are_hashes and 0 <= self.chance <= 1, "its hashes of rows are out of range")


def least_hashes(position: int, part: Dataset) -> Counter[int]:
    """Count the rows of a part that have each of its least hashes."""
    hashes, rows = np.unique(part.table.row_hashes() >> _DROPPED_BITS, return_counts=True)
    return Counter(dict(zip(hashes[:_SIZE].tolist(), rows[:_SIZE].tolist(), strict=True)))


def merged_hashes(parts: Iterable[Counter[int]]) -> Counter[int]:
    return Counter(dict(sorted(sum(parts, Counter[int]()).items())[:_SIZE]))
