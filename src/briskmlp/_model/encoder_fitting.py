"""Fitting an `Encoder` to training rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._table.columns import unique_names
from .._table.schema import Schema
from .._table.table import Table
from .derived.base import Derivation
from .derived.lists import Entries
from .encoder import CYCLES, HARD_LIMIT, Category, Encoder, Number, part_of, standardise

Counts = Mapping[str | None, int]  # the rows of each level

_SAMPLE_ROWS = 200_000  # enough for quantiles
_MOST_OWN_CODES = 2**17
_ALWAYS_OWN_CODES = 16  # with no more levels than this, even a rare one keeps its own code
_RARE_BELOW = 4  # rows; fewer would only let the network memorise them
_SHORT_LIST = 16  # entries that count as so many columns; those of a longer list weigh as one


def fit_encoder(
    schema: Schema, table: Table, levels: Mapping[str, Counts] | None = None
) -> Encoder:
    """Features that never vary are left out. `levels` stand in for the categorical columns.

    Text is left to `_training.derived.text`, as its components take sparse linear algebra.
    """
    derived: list[Derivation] = []
    numbers: list[Number | None] = []
    categories: list[Category] = []
    for column in schema.used:
        name = column.name
        if column.kind == "categorical":
            categories.append(_fit_category(name, levels[name] if levels else table[name].counts()))
        if column.kind == "list":
            parts = [*(f"{name}[{at}]" for at in range(column.length)), f"{name}:missing"]
            derived.append(entries := Entries(name, new_names(parts, schema, derived)))
            numbers += _fit_entries(entries, table)
        if column.kind not in ("numeric", "datetime"):
            continue
        values, is_date = table[name], column.kind == "datetime"
        parts = ["value", *(_repeated_cycles(values) if is_date and not column.time_of_day else ())]
        numbers += [fit_number(name, values, part, is_date) for part in parts]
        if 0 < np.isnan(values).sum() < len(values):
            categories.append(Category(name, "missing", (None, "present")))
    return Encoder(tuple(filter(None, numbers)), tuple(categories), tuple(derived))


def new_names(wanted: list[str], schema: Schema, derived: Sequence[Derivation]) -> tuple[str, ...]:
    """Names for derived columns, which neither an input nor another derived column has."""
    taken = [column.name for column in schema.columns] + [n for d in derived for n in d.names]
    return tuple(unique_names(taken + wanted)[len(taken) :])


def _fit_entries(entries: Entries, table: Table) -> list[Number | None]:
    *values, gaps = entries.columns(table)
    pairs, share = zip(entries.names, values, strict=False), float(np.mean(gaps == 1))
    if len(values) <= _SHORT_LIST:
        numbers = [fit_number(name, column) for name, column in pairs]
    else:
        damping = math.sqrt(len(values))
        numbers = [smooth_number(name, column, None, damping) for name, column in pairs]
    numbers.append(fit_number(entries.names[-1], gaps))
    return [number and replace(number, missing_share=share) for number in numbers]


def smooth_number(
    name: str, column: Array, scale: float | None, damping: float = 1.0
) -> Number | None:
    """One of many numbers that mean little alone, and so get no knots. None is its own scale."""
    values = column[~np.isnan(column)].astype(np.float64)
    if not len(values) or (low := values.min()) == (high := values.max()):
        return None
    scale = damping * (scale or values.std())
    return Number(name, "value", float(values.mean()), float(scale), (), float(low), float(high))


def _repeated_cycles(seconds: Array) -> list[str]:
    """Within a single turn of a cycle, its phase only repeats the date itself."""
    span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    return [part for part, (_, period, _) in CYCLES.items() if span > period]


def fit_number(
    name: str, column: Array, part: str = "value", is_date: bool = False
) -> Number | None:
    values = part_of(column[~np.isnan(column)].astype(np.float64), part)
    if not len(values) or values.min() == values.max():
        return None
    low, high, missing_share = (
        float(values.min()),
        float(values.max()),
        1 - len(values) / len(column),
    )
    if len(values) > _SAMPLE_ROWS:
        sample = np.random.default_rng(0).choice(values, _SAMPLE_ROWS)
        values = np.append(sample, [low, high])
    values = np.sort(values)
    lower, centre, upper = 2 * np.quantile(values / 2, [0.25, 0.5, 0.75])  # halves cannot overflow
    scale = 2 * (upper / 2 - lower / 2)
    if not 0 < scale < math.inf:
        # Most rows share one value: go by how far the others lie from it, outliers aside.
        others = np.abs(values[values != centre] / 2 - centre / 2)
        scale = max(np.quantile(others, 0.9, method="lower"), np.finfo(float).tiny)
    knots = _knots(standardise(values, centre, scale), _bin_count(len(values)))
    return Number(name, part, float(centre), float(scale), knots, low, high, missing_share, is_date)


def _bin_count(rows: int) -> int:
    return int(np.clip(0.75 * math.sqrt(rows), 4, 128))


def _knots(u: Array, bins: int) -> tuple[float, ...]:
    distinct, counts = np.unique(u[np.abs(u) < HARD_LIMIT], return_counts=True)
    if len(distinct) > bins + 1:
        # Quantiles, in which a much repeated value does not use up the bins of all the others.
        mass = np.cumsum(np.sqrt(counts))
        wanted = np.linspace(mass[0], mass[-1], bins + 1)
        distinct = np.unique(distinct[np.searchsorted(mass, wanted).clip(max=len(mass) - 1)])
    return tuple(distinct.tolist()) if len(distinct) > 2 else ()


def _fit_category(name: str, counts: Counts) -> Category:
    levels = sorted(counts, key=lambda level: (counts[level], level is not None, level))
    rare = 0
    if len(levels) > _ALWAYS_OWN_CODES:
        rare = sum(rows < _RARE_BELOW for rows in counts.values())
        rare = max(rare, len(levels) - _MOST_OWN_CODES)
    return Category(name, "value", tuple(levels), rare, counts.get(None, 0) / sum(counts.values()))
