"""Rows and labels that are probably no data: sums, targets such as 9999, and 'paid ' for 'paid'."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._messages import counted, listing, quoted
from .cells import Objects, row_name
from .dataset import Dataset

_ENDS = 6  # distinct values kept from each end of the target
_SUM_TOLERANCE = 2e-3  # a sum may be rounded
_FAR = 20  # times the range of all the other targets
_MARKER = re.compile(r"-?9{3,}(\.9*)?")  # for which a quarter of that will do
_FEWEST_ROWS = 10

Ends = dict[float, tuple[int, int]]  # a target's least and greatest: (rows, the first of them)


@dataclass(frozen=True)
class Extremes:
    """A table's sums, largest values and labels, by which to warn of rows that are no data."""

    rows: int
    sums: Array  # (columns,), the target first
    largest: Array  # (2, columns): the two values of the greatest size
    largest_rows: Array  # (columns,): the number of the row that holds the first
    ends: list[Ends]  # of each target
    labels: frozenset[str]

    @classmethod
    def of(cls, data: Dataset, classifies: bool) -> "Extremes":
        assert data.row_numbers is not None
        if not len(data):
            return cls(0, np.zeros(0), np.zeros((2, 0)), np.zeros(0), [], frozenset())
        y = np.zeros((1, len(data))) if classifies else data.y.reshape(len(data), -1).T
        sums, largest, largest_rows = [], [], []
        for values in (y[0], *data.table.columns.values()):
            if isinstance(values, Objects) or values.ndim > 1:
                continue
            sizes = np.fmax(np.abs(values), 0)
            sizes[first := sizes.argmax()] = 0
            with np.errstate(over="ignore", invalid="ignore"):
                sums.append(np.nansum(values, dtype=np.float64))
            largest.append((np.nan_to_num(values[first]), sizes.max()))
            largest_rows.append(data.row_numbers[first])
        ends = [_ends_of(target, data.row_numbers) for target in y]
        labels = set(data.y.tolist()) if data.y.ndim == 1 and data.y.dtype.kind in "OUT" else ()
        texts = frozenset(label for label in labels if isinstance(label, str))
        return cls(
            len(data), np.array(sums), np.array(largest).T, np.array(largest_rows), ends, texts
        )

    @classmethod
    def merged(cls, parts: Sequence["Extremes"]) -> "Extremes":
        parts = [part for part in parts if part.rows] or parts
        largest = np.concatenate([part.largest for part in parts])
        order = np.argsort(-np.abs(largest), axis=0, kind="stable")[:2]
        rows = np.array([part.largest_rows for part in parts])
        return cls(
            sum(part.rows for part in parts),
            np.sum([part.sums for part in parts], axis=0),
            np.take_along_axis(largest, order, axis=0),
            np.take_along_axis(rows, order[:1] // 2, axis=0)[0],
            list(map(_merged_ends, zip(*(part.ends for part in parts), strict=True))),
            frozenset().union(*(part.labels for part in parts)),
        )

    def warnings(self, source: str = "") -> list[str]:
        """`source` is the name of the file, if there is one."""
        found = []
        if self.rows >= _FEWEST_ROWS:
            far = (self._far_targets(at, source) for at in range(len(self.ends)))
            found = [sum_row] if (sum_row := self._sum_row(source)) else list(far)
        return list(filter(None, [*found, self._near_labels()]))

    def _sum_row(self, source: str) -> str:
        first, second = self.largest
        is_sum = np.abs(self.sums / 2 - first) < _SUM_TOLERANCE * np.abs(first)
        is_sum &= np.abs(first) / 1.5 > np.abs(second)
        for row, columns in Counter(self.largest_rows[is_sum].tolist()).most_common(1):
            if columns > 1 or is_sum[0]:
                return (
                    f"The values in {row_name(row, source)} are the sums of all other rows', and "
                    "were read as data. If it is a row of totals, delete it."
                )
        return ""

    def _far_targets(self, at: int, source: str) -> str:
        ends, values = self.ends[at], sorted(self.ends[at])
        target = f"Target {at + 1} of {len(self.ends)}" if len(self.ends) > 1 else "The target"
        for count in range(1, 4):  # the fewest values that stand apart
            for low in range(count + 1):
                rest = values[low : len(values) - (count - low)]
                far = [value for value in values if value not in rest]
                rows = sum(ends[value][0] for value in far)
                if len(rest) < 4 or rows > self.rows / 4:
                    continue
                gaps = [max(rest[0] - value, value - rest[-1]) for value in far]
                are_markers = all(_MARKER.fullmatch(f"{value:.10g}") for value in far)
                if min(gaps) > (_FAR / 4 if are_markers else _FAR) * (rest[-1] - rest[0]):
                    first = row_name(min(ends[value][1] for value in far), source)
                    lowest, highest = quoted(f"{rest[0]:.6g}"), quoted(f"{rest[-1]:.6g}")
                    return (
                        f"{target} is {listing([f'{value:.10g}' for value in far])} in "
                        f"{counted(rows, 'row')}, first in {first}, and from {lowest} to "
                        f"{highest} in all others. That will sway the whole model. If such a "
                        "value is a slip or stands for missing, correct or drop those rows (in a "
                        "file, name it in --na-values)."
                    )
        return ""

    def _near_labels(self) -> str:
        by_form: dict[str, list[str]] = {}
        for label in sorted(self.labels):
            form = " ".join(unicodedata.normalize("NFKC", label).split())
            by_form.setdefault(form.casefold() if len(form) > 1 else form, []).append(label)
        alike = [label for labels in by_form.values() if len(labels) > 1 for label in labels]
        if not alike:
            return ""
        return (
            f"The classes {listing(alike, 6)} differ only in case or spacing, and are learned as "
            "different classes. If they mean the same, write them alike."
        )


def _ends_of(target: Array, row_numbers: Array) -> Ends:
    distinct, firsts, counts = np.unique(target, return_index=True, return_counts=True)
    kept = _both_ends(list(range(np.count_nonzero(distinct == distinct))))
    return {float(distinct[i]): (int(counts[i]), int(row_numbers[firsts[i]])) for i in kept}


def _merged_ends(parts: Sequence[Ends]) -> Ends:
    ends: Ends = {}
    for value, (count, first) in (pair for part in parts for pair in part.items()):
        earlier, first = ends.get(value, (0, first))
        ends[value] = earlier + count, first
    return {value: ends[value] for value in _both_ends(sorted(ends))}


def _both_ends(ordered: list) -> list:
    return ordered if len(ordered) <= 2 * _ENDS else ordered[:_ENDS] + ordered[-_ENDS:]
