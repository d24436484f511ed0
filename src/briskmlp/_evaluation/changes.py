"""Testing whether a column's values have moved since training, and saying how."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from .._arrays import Array
from .._messages import quoted
from .._model.encoder import Encoder
from .._model.profile import BUCKETS, Histogram, median_of
from .._table.cells import Objects
from .._table.columns import Column
from .._table.disclosure import FEWEST_ROWS
from .._table.features import DAY, Category
from .wording import percent

_LEAST_EFFECT = 0.2  # Cohen's h, as between shares of 50% and 60%, or of 5% and 10%
_LEAST_DIFFERENCE = 0.015  # between two shares
_MOST_DRAWN = 8  # bins
_ASSUMED_ROWS = 200  # of an older model's training, where it does not say


@dataclass
class Tally:
    """The new rows in each of a histogram's bins, after those that are missing."""

    counts: Array
    unseen: int = 0  # rows of levels that training lacked

    def add(self, histogram: Histogram, values: Any, category: Category | None) -> None:
        self.counts += np.bincount(histogram.bins(values), minlength=len(self.counts))
        self.unseen += _unseen_levels(values, category).total()


@dataclass(frozen=True)
class Bin:
    """Some values of a column, with their share of the rows in training and now."""

    label: str
    before: float
    now: float


class _Shares(NamedTuple):
    """Sets of values, each with its share of the rows before and now."""

    before: Array
    now: Array
    is_changed: Array  # by enough to matter, and beyond chance

    @property
    def sizes(self) -> Array:
        return np.abs(self.now - self.before)


@dataclass(frozen=True)
class ColumnChange:
    """One column's training histogram beside its new rows."""

    column: Column
    histogram: Histogram
    tally: Tally
    sample: Any  # of the new values, as `Column.measured` gives them
    category: Category | None
    chance: float  # of a false alarm, that each of its three tests may take
    is_exact: bool  # else the histogram's counts are only upper limits

    def result(self) -> tuple[bool, float, str]:
        """Whether the column has drifted, the largest change in a share of its rows, and words."""
        old, (missing, *counts) = self.histogram, self.tally.counts.tolist()
        present = sum(counts)
        gaps = self._compared(
            [old.missing], old.missing + old.present, [missing], missing + present
        )
        tests, words = [gaps], []
        if present and old.present and old.levels is None:
            tests.append(ranges := self._ranges(counts))
            words += self._of_numbers(ranges)
        elif present and old.present:
            tests.append(levels := self._compared(old.counts, old.present, counts, present))
            unseen = self._compared([old.rare], old.present, [self.tally.unseen], present, False)
            tests.append(unseen)
            words += self._of_unseen(unseen) + self._of_levels(levels, unseen.is_changed[0])
        if gaps.is_changed[0] or not words:
            words.insert(0, f"missing in {percent(gaps.now[0])}, was {percent(gaps.before[0])}")
        changes = np.concatenate([test.sizes[test.is_changed] for test in tests])
        size = changes.max() if len(changes) else max(test.sizes.max() for test in tests)
        return bool(len(changes)), float(size), "; ".join(words)

    def bins(self) -> tuple[Bin, ...]:
        """A few bins to draw: those of training's histogram, merged. None for an older model."""
        old, new = self.histogram, self.tally.counts
        if not self.is_exact:
            return ()
        rows = np.array([[old.missing, *old.counts], new])
        shares = rows / np.maximum(rows.sum(axis=1, keepdims=True), 1)
        if old.levels is None:
            cuts = np.unique(np.linspace(0, old.n_bins, _MOST_DRAWN + 1).round().astype(int))
            members: dict[str, list[int]] = {}
            for start, end in itertools.pairwise(cuts.tolist()):
                members.setdefault(self._span(start, end), []).extend(range(start + 1, end + 1))
        else:
            moved = np.abs(shares[1] - shares[0])[1 : 1 + len(old.levels)]
            drawn = sorted(1 + np.argsort(-moved, kind="stable")[: _MOST_DRAWN - 1])
            members = {old.levels[at - 1]: [at] for at in drawn}
            members["(other)"] = sorted(set(range(1, old.n_bins + 1)).difference(drawn))
        sums = {
            label: shares[:, own].sum(axis=1)
            for label, own in (members | {"(missing)": [0]}).items()
        }
        return tuple(Bin(label, *pair.tolist()) for label, pair in sums.items() if pair.any())

    def _compared(
        self, old: Any, old_rows: float, new: Any, new_rows: float, may_fall: bool = True
    ) -> _Shares:
        """Test each pair of counts by the likelihood ratio, with Bonferroni's correction."""
        before, now = np.minimum(np.divide(old, max(old_rows, 1)), 1), np.divide(new, new_rows)
        if not (may_fall and self.is_exact):
            before = np.minimum(before, now)
        both = (old_rows * before + new_rows * now) / (old_rows + new_rows)
        log_ratio = sum(
            rows * (rel_entr(share, both) + rel_entr(1 - share, 1 - both))
            for rows, share in ((old_rows, before), (new_rows, now))
        )
        is_real = log_ratio / self.histogram.design_effect > math.log(2 * len(now) / self.chance)
        effect = 2 * np.abs(np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before)))
        matters = (effect >= _LEAST_EFFECT) & (np.abs(now - before) >= _LEAST_DIFFERENCE)
        return _Shares(before, now, is_real & matters)

    def _spans(self) -> tuple[Array, ...]:
        """Every run of neighbouring bins, as its first and the one after its last."""
        return np.triu_indices(self.histogram.n_bins + 1, 1)

    def _ranges(self, counts: list[int]) -> _Shares:
        starts, ends = self._spans()
        old, new = np.cumsum([0, *self.histogram.counts]), np.cumsum([0, *counts])
        present = self.histogram.present
        return self._compared(old[ends] - old[starts], present, new[ends] - new[starts], new[-1])

    def _of_numbers(self, ranges: _Shares) -> list[str]:
        old, words = self.histogram, []
        values = np.sort(self.sample[self.sample == self.sample].astype(np.float64))
        medians = [self._figure(v) for v in (median_of(values), old.median) if v is not None]
        if len(medians) == 2:
            words.append(f"median {self.column.measure}{medians[0]}, was {medians[1]}")
            has_moved = max(np.mean(values < old.median), np.mean(values > old.median)) > 0.6
            if has_moved and medians[0] != medians[1]:
                return words
        if ranges.is_changed.any():
            worst = np.argmax(ranges.sizes * ranges.is_changed)
            span = self._span(*(own[worst] for own in self._spans()))
            words.append(f"{percent(ranges.now[worst])} {span}, {self._was(ranges.before[worst])}")
        return words

    def _of_unseen(self, unseen: _Shares) -> list[str]:
        if not unseen.is_changed[0]:
            return []
        commonest = _unseen_levels(self.sample, self.category).most_common(1)
        examples = [f", such as {quoted(str(v))}" for v, rows in commonest if rows >= FEWEST_ROWS]
        return [f"new levels in {percent(unseen.now[0])}{''.join(examples)}"]

    def _of_levels(self, shares: _Shares, has_new: bool) -> list[str]:
        """The two levels that changed most, or if none did, the one that came closest."""
        levels, words = self.histogram.levels or (), []
        order = np.argsort(-shares.sizes[:-BUCKETS] - (shares.now[:-BUCKETS] == 0), kind="stable")
        changed = order[shares.is_changed[order]][:2]
        for at in changed if shares.is_changed.any() or has_new else order[:1]:
            now = percent(shares.now[at]) if shares.now[at] else "gone"
            was = self._was(self.histogram.counts[at] / self.histogram.present)
            words.append(f"{quoted(levels[at])} {now}, {was}")
        if shares.is_changed[-BUCKETS:].any() and not (has_new or words):
            words.append("the rare levels have other shares")
        return words

    def _span(self, start: int, end: int) -> str:
        """Name the values in a run of bins."""
        edges = self.histogram.edges
        low, high = (
            "" if at in (0, len(edges) + 1) else self._figure(edges[at - 1]) for at in (start, end)
        )
        if low and high:
            return f"from {low} to {high}"
        return f"above {low}" if low else f"up to {high}" if high else "present"

    def _was(self, share: float) -> str:
        return f"was {'at most ' * (share > 0 and not self.is_exact)}{percent(share)}"

    def _figure(self, value: float) -> str:
        """Two digits, or as many more as the column's spread needs; or a date."""
        edges = self.histogram.edges or (0.0,)
        spread = min(edges[-1] - edges[0], 1e300)
        if not self.column.measure and isinstance(
            text := self.column.shown(np.array([value]))[0], str
        ):
            return text.split()[0] if spread > 10 * DAY else text
        step = min((size for size in (abs(value), spread) if size), default=1.0)
        return f"{round(value, 1 - math.floor(math.log10(step))) + 0.0:,.12g}"


def _unseen_levels(values: Any, category: Category | None) -> Counter[str]:
    counts = values.counts() if category and isinstance(values, Objects) else {}
    return Counter({v: n for v, n in counts.items() if category and not category.was_seen(v)})


def upper_limits(encoder: Encoder, column: Column, rows: int | None) -> Histogram | None:
    """The most rows that each bin can have had, by the range or levels that any model keeps."""
    total, name = float(rows or _ASSUMED_ROWS), column.name
    for number in (n for n in encoder.numbers if (n.column, n.part) == (name, "value")):
        present = total * (1 - number.missing_share)
        low, high, slack = number.low, number.high, number.high / 500 - number.low / 500
        edges = low - slack, number.centre - slack, number.centre + slack, high + slack
        counts = 0.0, present / 2, present, present / 2, 0.0
        return Histogram(name, present, total - present, counts, edges, number.centre)
    for category in (c for c in encoder.categories if (c.column, c.part) == (name, "value")):
        present = total * (1 - category.missing_share)
        levels = [level for level in reversed(category.levels) if level]  # the commonest first
        named = tuple(levels[: 4 * BUCKETS])
        rare = present if len(levels) > len(named) or category.pooled else 0.0
        limits = (*(present / rank for rank in range(1, len(named) + 1)), *[present] * BUCKETS)
        return Histogram(name, present, total - present, limits, levels=named, rare=rare)
    return None
