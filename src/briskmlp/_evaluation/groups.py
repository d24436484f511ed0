"""Finding a column of groups, such as patients, whose rows a random split puts on both sides."""

import re
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .._arrays import Array
from .._model.target import is_present
from .._table.cells import Objects, RawTable
from .._table.columns import Column
from .._table.dataset import Dataset, numbered
from .._table.kinds.categories import CategoryColumn
from .._table.schema import Schema

_FEWEST_GROUPS = 10
_FEWEST_UNNAMED_GROUPS = 20
_MOST_ROWS, _MOST_FEATURES, _MOST_CANDIDATES = 20_000, 30, 5
_TARGET_LIKENESS, _FEATURE_LIKENESS = 0.1, 0.75
_GROUP_NAME = re.compile(
    r"(.* )?(id|uuid|guid|identifier)|id .*|(patient|subject|participant|person|customer|client"
    r"|user|account|member|student|employee|household|speaker|player|animal|device|session)"
    r" ?(id|key|code|number|num|no|nr|nbr|name)?"
)


def likely_group(raw: RawTable, schema: Schema, data: Dataset, classifies: bool) -> str | None:
    """Name the column, if any, whose repeated values stand for one patient, customer or device.

    Its rows must be alike in the target. It must also be named like an identifier, or have rows
    that are near copies of each other in most features. `raw` holds the cells of `data`'s rows.
    """
    y = max(data.y.reshape(len(data), -1).T, key=lambda own: is_present(own).sum())
    target = Objects([], numbered(y)) if classifies else y
    candidates = []
    for column in schema.columns:
        is_named = is_named_like_a_group(column.name)
        keys = _repeated_keys(column, raw, data, is_named)
        if keys is None:
            continue
        rows = np.random.default_rng(0).permutation(np.flatnonzero(keys == keys))
        rows = rows[np.argsort(keys[rows], kind="stable")][:_MOST_ROWS]  # ties in random order
        within = np.diff(keys[rows]) == 0
        fewest = _FEWEST_GROUPS if is_named else _FEWEST_UNNAMED_GROUPS
        if len(np.unique(keys[keys == keys])) < fewest or 4 * within.sum() < len(rows):
            continue
        steps, expected = _steps(target, rows)
        likeness = 1 - steps[within].mean() / expected if expected else 0.0
        if likeness > max(_TARGET_LIKENESS, 3 / np.sqrt(within.sum())):  # more than luck gives
            candidates.append((is_named, likeness, column.name, rows, within))
            candidates = sorted(candidates, key=lambda found: found[:2])[-_MOST_CANDIDATES:]
    for is_named, _, name, rows, within in reversed(candidates):
        if is_named or _are_near_copies(data, name, rows, within):
            return name
    return None


def is_named_like_a_group(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return bool(_GROUP_NAME.fullmatch(" ".join(re.findall(r"[^\W_]+", spaced)).lower()))


def _repeated_keys(column: Column, raw: RawTable, data: Dataset, is_named: bool) -> Array | None:
    """Give a number for each row's level, NaN for none; or None if the column holds no labels."""
    if column.kind == "ignored" and is_named:  # dropping it leaves its rows as alike as before
        levels = CategoryColumn(column.name)
        values = levels.read(raw[column.name], raw.hints).values
    elif column.kind in ("categorical", "numeric"):
        values = data.table[column.name]
    else:
        return None
    if isinstance(values, Objects):
        present = [np.nan if level is None else at for at, level in enumerate(values.values)]
        return values.per_row(np.array(present, float))
    return None if (np.nan_to_num(values) % 1).any() else values


def _steps(values: Any, rows: Array) -> tuple[Array, float]:
    """Measure how much each of `rows` differs from the next, and how much any two of them do."""
    if isinstance(values, Objects):
        codes = np.arange(len(values))[rows] if values.codes is None else values.codes[rows]
        shares = np.bincount(codes) / len(codes)
        return np.diff(codes) != 0, float(1 - shares @ shares)
    ranks = rankdata(np.nan_to_num(values[rows], nan=np.inf))
    return np.diff(ranks) ** 2, 2 * ranks.var()


def _are_near_copies(data: Dataset, name: str, rows: Array, within: Array) -> bool:
    """Tell whether most other features change far less within a group than from one to the next.

    The next group, and not any other, as rows of one age are like those of the next age too.
    """
    others = [
        values
        for other, values in data.table.columns.items()
        if other != name and (isinstance(values, Objects) or values.ndim == 1)
    ]
    chosen = others[:: len(others) // _MOST_FEATURES + 1] if not within.all() else []
    steps = [_steps(values, rows)[0] for values in chosen]
    alike = sum(s[within].mean() < (1 - _FEATURE_LIKENESS) * s[~within].mean() for s in steps)
    return alike >= max(2, len(steps) / 2)
