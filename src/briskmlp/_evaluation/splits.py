"""Dividing rows into those to train on and those to score on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import counted
from .._model.target import is_present
from .._table.dataset import Dataset, numbered
from .._table.table import mixed
from .._training.splits import Copies
from .audit import row_hashes

TEST_SIZE = 0.2
RESERVED_GROUPS = 1 / 3  # of them, are for scoring where rows are held out by time and by group


@dataclass(frozen=True)
class Partition:
    """Fold k is scored on the rows of part k. Part -1 is only ever trained on."""

    parts: Array  # (rows,)
    in_time_order: bool  # a fold trains on the parts before it, not on all the others
    description: str
    warnings: list[str]
    #: With times and groups: each row's group, and whether no fold may train on that group.
    groups: tuple[Array, Array] | None = None

    def __len__(self) -> int:
        return int(self.parts.max()) + 1

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        for part in range(len(self)):
            trains = self.parts < part if self.in_time_order else self.parts != part
            tests = self.parts == part
            if self.groups:
                groups, is_reserved = self.groups
                trains &= ~is_reserved
                tests &= ~np.isin(groups, groups[trains])
            yield np.flatnonzero(trains), np.flatnonzero(tests)

    @property
    def rows(self) -> dict[str, int]:
        """Count the rows of each side. Several folds train on all rows between them."""
        trained, tested = np.sum([list(map(len, sides)) for sides in self], axis=0).tolist()
        return {"train": trained if len(self) == 1 else len(self.parts), "test": tested}


def split_rows(
    data: Dataset, stratified: bool, test_size: float | None, cv: int | None, seed: int
) -> Partition:
    """Hold out the latest rows, whole groups, or both; else at random, with copies together."""
    share, rng = test_size or TEST_SIZE, np.random.default_rng(seed)
    strata, warnings = _strata(data.y, stratified), []
    if data.times is not None:
        parts, how = _by_time(data.times, share, cv), "by time"
    elif data.groups is not None:
        parts, how = _by_group(numbered(data.groups), strata, share, cv, rng), "by whole groups"
    else:
        records = numbered((copies := Copies.among(data, is_whole=True)).keys(data))
        firsts = np.unique(records, return_index=True)[1]
        parts = _at_random(strata[firsts], share, cv, rng)[records]
        warnings = duplicate_warnings(data, copies)
        how = "at random within each class" if stratified and data.y.ndim == 1 else "at random"
    split = Partition(parts, data.times is not None, "", warnings)
    if data.times is not None and data.groups is not None:
        split = _with_new_groups(split, numbered(data.groups), rng)
    trained, tested = split.rows.values()
    if cv is None:
        held = f"the latest {tested:,}" if split.in_time_order else f"{tested:,} held out {how}"
        held += " of other groups" * bool(split.groups)
        text = f"Trained on {counted(trained, 'row')} and scored on {held}."
    else:
        rest = "all earlier rows" if split.in_time_order else "the other folds"
        text = (
            f"Scored on {tested:,} rows in {cv} folds made {how}, each by a model trained on "
            f"{'earlier rows of other groups' if split.groups else rest}."
        )
    return replace(split, description=text)


def _strata(y: Array, classifies: bool) -> Array:
    """Number the classes. Of several targets, take the one with the rarest class or value."""
    if y.ndim == 1:
        return numbered(y) if classifies else np.zeros(len(y), np.intp)
    known = map(is_present, y.T)
    strata = [
        numbered(np.where(rows, own.astype(object), None) if classifies else rows)
        for own, rows in zip(y.T, known, strict=True)
    ]
    return min(strata, key=lambda each: np.bincount(each).min())


def _with_new_groups(split: Partition, groups: Array, rng: np.random.Generator) -> Partition:
    """Score a split by time only on groups that training lacks.

    Where too few of the later rows are of new groups, some groups are kept out of all training.
    """
    _require(count := groups.max() + 1, 2, "group", None)
    sizes = np.bincount(split.parts + 1)[1:]
    drawn = (rng.permutation(count) < math.ceil(RESERVED_GROUPS * count))[groups]
    for is_reserved, share in ((np.zeros(len(groups), bool), RESERVED_GROUPS), (drawn, 0)):
        split = replace(split, groups=(groups, is_reserved))
        sides = zip(split, share * sizes, strict=True)
        if all(len(trains) and len(tests) > fewest for (trains, tests), fewest in sides):
            return split
    raise InputError(
        "There are too few groups to score on later rows of other groups than training's. Split "
        "by time or by group alone."
    )


def duplicate_warnings(data: Dataset, copies: Copies) -> list[str]:
    """Warn of rows that repeat another's features and target, and that a split keeps with it."""
    records = copies.keys(data) + mixed(row_hashes(data, data.y.dtype.kind != "f"))
    repeats = len(data) - len(np.unique(records))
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
