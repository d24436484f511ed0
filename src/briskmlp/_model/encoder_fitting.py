"""Fitting an `Encoder` to training rows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from .._arrays import Array
from .._table.columns import Column
from .encoder import CYCLES, HARD_LIMIT, Category, Encoder, Number, number_values

_SAMPLE_ROWS = 200_000  # enough for quantiles
_MOST_OWN_CODES = 2**17
_ALWAYS_OWN_CODES = 16  # with no more levels than this, even a rare one keeps its own code
_RARE_BELOW = 4  # rows; fewer would only let the network memorise them


def fit_encoder(
    typed: pl.DataFrame, columns: Sequence[Column], levels: Mapping[str, pl.DataFrame] | None = None
) -> Encoder:
    """`typed` comes from `conversion.typed_frame`. Features that never vary are left out.

    `levels`, as from `count_levels`, stand in for its categorical columns.
    """
    numbers: list[Number | None] = []
    categories: list[Category] = []
    for column in columns:
        if column.kind == "ignored":
            continue
        if column.kind == "categorical":
            counts = levels[column.name] if levels else count_levels(typed[column.name])
            categories.append(_fit_category(column.name, counts))
            continue
        series = typed[column.name]
        parts = ["value"]
        if column.kind == "datetime" and not column.time_of_day:
            parts += _repeated_cycles(series)
        numbers += [_fit_number(series, part) for part in parts]
        if 0 < series.null_count() < len(series):
            categories.append(Category(column.name, "missing", (None, "present")))
    return Encoder(tuple(columns), tuple(filter(None, numbers)), tuple(categories))


def _repeated_cycles(series: pl.Series) -> list[str]:
    """Within a single turn of a cycle, its phase only repeats the date itself."""
    seconds = number_values(series.drop_nulls(), "value")
    span = np.ptp(seconds) if len(seconds) else 0.0
    return [part for part, (_, period, _) in CYCLES.items() if span > period]


def _fit_number(series: pl.Series, part: str) -> Number | None:
    values = number_values(series, part)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return None
    low, high = float(values.min()), float(values.max())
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
    number = Number(series.name, part, float(centre), float(scale), (), low, high)
    knots = _knots(number.standardise(values), _bin_count(len(values)))
    return Number(series.name, part, number.centre, number.scale, knots, low, high)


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


def count_levels(series: pl.Series) -> pl.DataFrame:
    return series.alias("level").value_counts(name="rows")


def _fit_category(name: str, counts: pl.DataFrame) -> Category:
    table = counts.sort("rows", "level")
    rare = 0
    if len(table) > _ALWAYS_OWN_CODES:
        rare = max(int((table["rows"] < _RARE_BELOW).sum()), len(table) - _MOST_OWN_CODES)
    return Category(name, "value", tuple(table["level"].to_list()), pooled=rare)
