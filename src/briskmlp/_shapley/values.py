"""Shapley values of a table's rows: the mean over many paths of what each column changed."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from .._arrays import Array
from .._model.ensemble import Forward
from .._model.model import MOST_BACKGROUND_ROWS, Model
from .._model.target import ClassTarget
from .._table.table import Table
from .background import ranked, representatives
from .paths import EncodedRows, Sources, deal
from .walks import ColumnWalk, GroupWalk

# A row gets this many pairs of a path and its reverse: as many as have _STEPS steps one way.
_LEAST_PAIRS, _MOST_PAIRS, _STEPS = 200, 300, 3000
_ROUGH_PAIRS = 100
_GROUPS = 8
_GROUP_HANDICAP = 3  # groups run in NumPy, at under half the kernels' speed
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
    threads: int = 1,
    is_rough: bool = False,
    run_together: Callable[..., object] = lambda shares, abandon: shares[0](),
) -> tuple[Array, Array]:
    """Values (rows, the schema's columns, outputs), and the base (outputs,) that they add to.

    Rough values, which are enough for a mean over rows, come from fewer paths. `run_together`
    runs a share of the work on each thread.
    """
    usual = explained_outputs(model, background, forward)
    base, sources = usual.mean(axis=0), Sources.of(model)
    values = np.zeros((table.height, len(model.schema.columns), len(base)))
    is_constant = isinstance(model.target, ClassTarget) and len(model.target.labels) == 1
    if is_constant or not (table.height and sources.names and model.ensemble.encoder.n_columns):
        return values, base
    kept = representatives(usual, MOST_BACKGROUND_ROWS)
    background = background.take(kept)
    walks = _walks(sources, sources.encoded(background), ranked(usual[kept]), forward, is_rough)
    positions = {column.name: at for at, column in enumerate(model.schema.columns)}
    places = [positions[name] for name in sources.names]

    def explain_block(start: int) -> None:
        rows = table.take(slice(start, start + step))
        encoded, crossed = sources.encoded(rows), sources.crossed(rows, background)
        total, spread = np.zeros((2, rows.height, len(places), len(base)))
        for walk in walks:
            credits = walk.credits(encoded, crossed)
            total += credits
            spread += np.abs(credits)
        gaps = explained_outputs(model, rows, forward) - base
        values[start : start + step, places] = _adding_up(total, spread, gaps)

    per_row = 8 * sources.encoder.n_columns + 32 * len(sources.paired) * background.height
    step = min(max(1, _BLOCK_NUMBERS // per_row), _MOST_BLOCK_ROWS, -(-table.height // threads))
    starts = iter(range(0, table.height, step))  # the threads draw from it in turn

    def share() -> None:
        for start in starts:
            explain_block(start)

    run_together([share] * threads, abandon=lambda: deque(starts, maxlen=0))
    return values, base


def _walks(
    sources: Sources, background: EncodedRows, ranking: Array, forward: Forward, is_rough: bool
) -> Sequence[ColumnWalk | GroupWalk]:
    """The walks: by column, which has no bias, unless those by group are far cheaper."""
    ensemble, columns = sources.model.ensemble, len(sources.names)
    first = sum(network.weights[0].size for network in ensemble.networks)
    later = sum(matrix.size for network in ensemble.networks for matrix in network.weights[1:])
    passes = 1 + sources.model.target.n_outputs  # one forwards, and one back for each output
    is_grouped = columns > 2 * _GROUPS and (
        columns * (first + later) > _GROUP_HANDICAP * passes * (first + _GROUPS * later)
    )
    pairs = _LEAST_PAIRS if is_grouped else np.clip(_STEPS / columns, _LEAST_PAIRS, _MOST_PAIRS)
    rounds = math.ceil((_ROUGH_PAIRS if is_rough else pairs) / len(ranking))
    batches = deal(ensemble.shares, ranking, rounds, columns, _GROUPS if is_grouped else columns)
    if is_grouped:
        return [GroupWalk(sources, batch, background) for batch in batches]
    return [ColumnWalk(sources, batch, background, forward) for batch in batches]


def _adding_up(values: Array, spread: Array, gaps: Array) -> Array:
    """Share out what sampling left of each gap among the columns, by how far they moved."""
    total = spread.sum(axis=1, keepdims=True)
    shares = np.divide(spread, total, out=np.zeros_like(spread), where=total > 0)
    return values + shares * (gaps[:, None] - values.sum(axis=1, keepdims=True))
