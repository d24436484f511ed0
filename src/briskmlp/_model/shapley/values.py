"""Shapley values of a table's rows: the mean over many paths of what each column changed."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._table.table import Table
from ..ensemble import Forward
from ..model import Model
from ..target import ClassTarget
from .background import MOST_CARRIED_ROWS, ranked, representatives
from .inputs import Sources
from .paths import Walk
from .sampling import deal

_PAIRS = 128  # of paths, at least
_GROUPS = 8
_BLOCK_NUMBERS, _MOST_BLOCK_ROWS = 1 << 21, 128


def explained_outputs(model: Model, table: Table, forward: Forward) -> Array:
    """The predictions (rows, outputs) that are explained. Two classes have the second's alone."""
    predictions = model.predict(table, forward)
    is_binary = isinstance(model.target, ClassTarget) and model.target.n_outputs == 1
    return predictions[:, -1:] if is_binary else predictions


def shapley_values(
    model: Model,
    table: Table,
    background: Table,
    forward: Forward,
    mapper: Callable[[Any, Iterable[Any]], Iterable[Array]] = map,
) -> tuple[Array, Array]:
    """Values (rows, the schema's columns, outputs), and the base (outputs,) that they add to.

    `mapper` is `map`, or a thread pool's.
    """
    usual = explained_outputs(model, background, forward)
    base, sources = usual.mean(axis=0), Sources.of(model)
    values = np.zeros((table.height, len(model.schema.columns), len(base)))
    is_constant = isinstance(model.target, ClassTarget) and len(model.target.labels) == 1
    if is_constant or not (table.height and sources.names and model.ensemble.encoder.n_columns):
        return values, base
    kept = representatives(usual, MOST_CARRIED_ROWS)
    background, columns = background.take(kept), len(sources.names)
    # Splitting a step costs a pass backwards for each output.
    groups = columns if columns <= _GROUPS * (1 + len(base)) else _GROUPS
    rounds = math.ceil(_PAIRS / background.height)
    batches = deal(model.ensemble.shares, ranked(usual[kept]), rounds, columns, groups)
    encoder = model.ensemble.encoder
    encoded_background = encoder.encode(background)
    walks = [Walk(model, sources, batch, encoded_background) for batch in batches]
    trend = _trend_terms(model, sources, background) if model.trend else None
    gaps = explained_outputs(model, table, forward) - base
    positions = {column.name: at for at, column in enumerate(model.schema.columns)}
    places = [positions[name] for name in sources.names]

    def of_block(block: slice) -> Array:
        rows = table.take(block)
        encoded, crossed = encoder.encode(rows), sources.crossed(rows, background)
        terms = None if trend is None else (_trend_terms(model, sources, rows), trend)
        total, spread = np.zeros((2, rows.height, columns, len(base)))
        for walk in walks:
            credits = walk.credits(encoded, crossed, terms)
            total += credits
            spread += np.abs(credits)
        values[block, places] = _adding_up(total, spread, gaps[block])
        return total

    per_row = encoder.n_columns + 32 * len(sources.paired) * background.height
    step = min(max(1, _BLOCK_NUMBERS // per_row), _MOST_BLOCK_ROWS)
    list(mapper(of_block, (slice(at, at + step) for at in range(0, table.height, step))))
    return values, base


def _trend_terms(model: Model, sources: Sources, table: Table) -> Array:
    """What each column adds to the link: (rows, columns, outputs)."""
    assert model.trend
    terms = np.zeros((table.height, len(sources.names), model.target.n_outputs))
    places = [sources.names.index(name) for name in model.trend.columns]
    terms[:, places] = model.trend.standardised(table)[:, :, None] * np.array(model.trend.slopes)
    return terms


def _adding_up(values: Array, spread: Array, gaps: Array) -> Array:
    """Sampling leaves a little of each gap over. Columns take it as far as they moved."""
    total = spread.sum(axis=1, keepdims=True)
    shares = np.divide(spread, total, out=np.zeros_like(spread), where=total > 0)
    return values + shares * (gaps[:, None] - values.sum(axis=1, keepdims=True))
