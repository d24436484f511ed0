"""Dividing rows into those to train on and those to score on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted
from .._table.dataset import Dataset, numbered
from .._training.splits import Copies

TEST_SIZE = 0.2


@dataclass(frozen=True)
class Split:
    """Fold k is scored on the rows of part k. Part -1 is only ever trained on."""

    parts: Array  # (rows,)
    in_time_order: bool  # a fold trains on the parts before it, not on all the others
    description: str
    warnings: list[str]

    def __len__(self) -> int:
        return int(self.parts.max()) + 1

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        for part in range(len(self)):
            trains = self.parts < part if self.in_time_order else self.parts != part
            yield np.flatnonzero(trains), np.flatnonzero(self.parts == part)


def split_rows(
    data: Dataset, stratified: bool, test_size: float | None, cv: int | None, seed: int
) -> Split:
    """By time if the rows have times; else at random, by groups, or with copies kept together."""
    share, rng = test_size or TEST_SIZE, np.random.default_rng(seed)
    strata = numbered(data.y) if stratified else np.zeros(len(data), np.intp)
    warnings = []
    if data.times is not None:
        parts, how = _by_time(data.times, share, cv), "by time"
    elif data.groups is not None:
        parts, how = _by_group(numbered(data.groups), strata, share, cv, rng), "by whole groups"
    else:
        records = numbered((copies := Copies.among(data, is_whole=True)).keys(data))
        firsts = np.unique(records, return_index=True)[1]
        parts = _at_random(strata[firsts], share, cv, rng)[records]
        warnings = duplicate_warnings(data, copies)
        how = "at random within each class" if stratified else "at random"
    tested = int((parts >= 0).sum())
    if cv is None:
        held = f"the latest {tested:,}" if data.times is not None else f"{tested:,} held out {how}"
        text = f"Trained on {counted(len(data) - tested, 'row')} and scored on {held}."
    else:
        rest = "all earlier rows" if data.times is not None else "the other folds"
        text = (
            f"Scored on {tested:,} rows in {cv} folds made {how}, "
            f"each by a model trained on {rest}."
        )
    return Split(parts, data.times is not None, text, warnings)


def duplicate_warnings(data: Dataset, copies: Copies) -> list[str]:
    """Warn of rows that repeat another's features and target, and that a split keeps with it."""
    targets = data.y.reshape(len(data), -1).T
    pairs = np.column_stack([numbered(each) for each in (copies.keys(data), *targets)])
    repeats = len(data) - len(np.unique(pairs, axis=0)) if copies.are_kept_together else 0
    text = (
        f"Duplicate rows: {repeats:,} of {len(data):,} repeat the features and target of an "
        "earlier row. Each stayed on that row's side of the split. If they are copies of one "
        "record, they count twice; remove them."
    )
    return [text] if repeats else []


def _require(found: int, needed: int, noun: str, cv: int | None) -> None:
    if found < needed:
        purpose = "Holding out rows to score on" if cv is None else f"Making {cv:,} folds"
        advice = "Bring more data." if found < 3 or cv is None else "Ask for fewer folds."
        raise InputError(
            f"{purpose} takes at least {counted(needed, noun)}, not {found:,}. {advice}"
        )


def _at_random(strata: Array, share: float, cv: int | None, rng: np.random.Generator) -> Array:
    rows = len(strata)
    _require(rows, cv or 2, "row", cv)
    order = rng.permutation(rows)
    order = order[np.argsort(strata[order], kind="stable")]
    parts = np.full(rows, -1)
    if cv is not None:
        parts[order] = np.arange(rows) % cv
        return parts
    # Evenly spaced along the classes, except that every class keeps a row to learn from.
    sizes = np.bincount(strata)
    spare = order[sizes[strata[order]] > 1] if sizes.max() > 1 else order
    count = min(math.ceil(round(share * rows, 6)), len(spare) - 1)
    parts[spare[((np.arange(count) + 0.5) * len(spare) / count).astype(np.intp)]] = 0
    if sizes.max() > 1:
        firsts = order[np.cumsum(sizes) - sizes]
        parts[firsts[np.bincount(strata, parts < 0) == 0]] = -1
    return parts


def _by_group(
    groups: Array, strata: Array, share: float, cv: int | None, rng: np.random.Generator
) -> Array:
    """Deal the groups, class by class, to whichever part is furthest short of its share."""
    sizes = np.bincount(groups)
    _require(len(sizes), cv or 2, "group", cv)
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, groups, rarity[strata])
    order = rng.permutation(len(sizes))
    order = order[np.argsort(rarest[order], kind="stable")]
    wanted = np.array([1 - share, share]) if cv is None else np.full(cv, 1 / cv)
    short, dealt = np.zeros(len(wanted)), np.empty(len(sizes), np.intp)
    for group in order:
        short += wanted * sizes[group]
        dealt[group] = part = short.argmax()
        short[part] -= sizes[group]
    if cv is not None:
        return dealt[groups]
    if dealt.min() == dealt.max():
        dealt[sizes.argmin()] = 1 - dealt[0]
    return dealt[groups] - 1


def _by_time(times: Array, share: float, cv: int | None) -> Array:
    """Rows of the same moment stay together."""
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    wanted = [1 - share] if cv is None else np.arange(1, cv + 1) / (cv + 1)
    _require(len(counts), len(wanted) + 1, "different time", cv)
    before, cuts = np.cumsum(counts) / len(times), [-1]
    for index, place in enumerate(wanted):
        nearest = int(np.abs(before - place).argmin())
        cuts.append(min(max(nearest, cuts[-1] + 1), len(counts) - 1 - len(wanted) + index))
    return np.searchsorted(cuts[1:], moments) - 1
