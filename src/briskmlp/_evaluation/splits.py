"""Dividing rows into those to train on and those to score on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted
from .._table.dataset import Dataset, numbered
from .audit import recurring_hashes, row_hashes

TEST_SIZE = 0.2


@dataclass(frozen=True)
class Split:
    """Fold k is scored on the rows of part k. Part -1 is only ever trained on."""

    parts: Array  # (rows,)
    in_time_order: bool  # a fold trains on the parts before it, not on all the others
    description: str
    copies: int = 0  # rows that follow an equal row to its side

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
    copies = 0
    if data.times is not None:
        parts, how = _by_time(data.times, share, cv), "by time"
    elif data.groups is not None:
        parts, how = _by_group(numbered(data.groups), strata, share, cv, rng), "by whole groups"
    else:
        firsts, records = np.unique(_first_copies(data, stratified), return_inverse=True)
        parts, copies = _at_random(strata[firsts], share, cv, rng)[records], len(data) - len(firsts)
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
    return Split(parts, data.times is not None, text, copies)


def _first_copies(data: Dataset, classifies: bool) -> Array:
    """For each row, the position of the first copy of its record."""
    rows = np.arange(len(data))
    if (recurring := recurring_hashes(data, classifies)) is None:
        return rows
    hashes = row_hashes(data, classifies)
    _, firsts, records = np.unique(hashes, return_index=True, return_inverse=True)
    return np.where(np.isin(hashes, recurring), rows, firsts[records])


def copies_warning(copies: str) -> str:
    return (
        f"Duplicate rows: {copies} the features and target of an earlier row. Each stayed on that "
        "row's side of the split. If they are copies of one record, they count twice; remove them."
    )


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
