"""Fitting an `Encoder` to training rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._table import disclosure
from .._table.columns import unique_names
from .._table.schema import Schema
from .._table.table import Table
from .derivation import Derivation, Entries
from .encoder import CYCLES, HARD_LIMIT, Category, Encoder, Number, part_of, standardise

Counts = Mapping[str | None, int]  # the rows of each level

_MOST_OWN_CODES = 2**17
_ALWAYS_NAMED = 10  # with no more levels than this, even that of one row is named
_ALWAYS_OWN_CODES = 16  # with no more levels than this, each that is named keeps its own code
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
    values = np.sort(column[~np.isnan(column)].astype(np.float64))
    if not len(values) or values[0] == values[-1]:
        return None
    spread = scale or values.std()
    centre, scale = disclosure.rounded_centre(values.mean(), spread), float(damping * spread)
    low, high = disclosure.outer_range(values)
    return Number(name, "value", float(centre), float(disclosure.rounded(scale)), (), low, high)


def _repeated_cycles(seconds: Array) -> list[str]:
    """Within a single turn of a cycle, its phase only repeats the date itself."""
    span = np.fmax.reduce(seconds) - np.fmin.reduce(seconds)
    return [part for part, (_, period, _) in CYCLES.items() if span > period]


def fit_number(
    name: str, column: Array, part: str = "value", is_date: bool = False
) -> Number | None:
    """Its figures are rounded, so that none is a value that fewer than three rows have."""
    values = np.sort(part_of(column[~np.isnan(column)].astype(np.float64), part))
    if not len(values) or values[0] == values[-1]:
        return None
    (low, high), missing_share = disclosure.outer_range(values), 1 - len(values) / len(column)
    centre = float(disclosure.blurred(values, np.array([len(values) // 2]))[0])
    lower, upper = np.quantile(values / 2, [0.25, 0.75])  # halves cannot overflow
    scale = 2 * float(upper - lower)
    if not 0 < scale < math.inf:
        # Most rows share one value: go by how far the others lie from it, outliers aside.
        others = np.sort(np.abs(values[values != centre] / 2 - centre / 2))
        scale = max(others[int(0.9 * (len(others) - 1))], np.finfo(float).tiny)
        scale = float(disclosure.rounded(scale, 3))
    scale = float(disclosure.rounded(scale))
    positions = _knot_positions(values, _bin_count(len(values)))
    u = np.unique(standardise(disclosure.blurred(values, positions), centre, scale))
    knots = tuple(u[np.abs(u) < HARD_LIMIT].tolist())
    knots = knots if len(knots) > 2 else ()
    return Number(name, part, centre, scale, knots, low, high, missing_share, is_date)


def _bin_count(rows: int) -> int:
    return int(np.clip(0.75 * math.sqrt(rows), 4, 128))


def _knot_positions(ascending: Array, bins: int) -> Array:
    """Quantiles, in which a much repeated value does not use up the bins of all the others."""
    firsts = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    if len(firsts) <= bins + 1:
        return firsts
    mass = np.cumsum(np.sqrt(np.diff(firsts, append=len(ascending))))
    wanted = np.linspace(mass[0], mass[-1], bins + 1)
    return firsts[np.searchsorted(mass, wanted).clip(max=len(mass) - 1)]


def _fit_category(name: str, counts: Counts) -> Category:
    withheld: set[str] = set()
    if len(counts) > _ALWAYS_NAMED:
        withheld = {level for level, n in counts.items() if level and n < disclosure.FEWEST_ROWS}
    levels = sorted(
        counts.keys() - withheld, key=lambda level: (counts[level], level is not None, level)
    )
    pooled = 0
    if len(counts) > _ALWAYS_OWN_CODES:
        pooled = sum(counts[level] < _RARE_BELOW for level in levels)
        pooled = max(pooled, len(levels) - _MOST_OWN_CODES)
    if withheld:
        levels, pooled = [disclosure.WITHHELD, *levels], pooled + 1
    missing_share = counts.get(None, 0) / sum(counts.values())
    hashes = disclosure.short_hashes(withheld)
    return Category(name, "value", tuple(levels), pooled, missing_share, hashes)
