"""A file as a problem small enough to watch a network learn."""

from pathlib import Path

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._explain.problems import Problem, settings
from .._files.options import ReadOptions
from .._messages import quoted
from .._model.encoder_fitting import fit_encoder
from .._model.one_hot import flat_names, flatten
from .._model.target import RegressionTarget, as_regression_target
from .._table.columns import find_column
from .._table.inference import infer_schema
from .._table.schema import Schema
from .._table.table import Table
from . import inputs
from .observer import Observer
from .roles import labelled_rows, target_roles

_MOST_ROWS = 5_000
_MOST_LEVELS = 12
_MOST_INPUTS = 2_000
_MOST_CLASSES = 200
_HANDY_SIZES = (0.5, 5.0)  # the least spread and the largest value that need no scaling


def problem_of(
    source: str,
    reading: ReadOptions,
    target: str,
    task: str | None,
    flags: inputs.ColumnFlags,
    seed: int,
    observer: Observer,
) -> Problem:
    raw = inputs.read(source, reading, observer, keep=[target, *flags.as_written()]).raw
    target, asked = (
        find_column(target, raw.names, option="--target", positions=True),
        flags.resolved(raw.names),
    )
    if len(raw.names) == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    asked.pop(target, None)
    roles = target_roles(raw, target, task, observer)
    schema = infer_schema(raw.without(target), **inputs.as_parameters(asked))
    data = labelled_rows(raw, schema, roles)
    table, y, notes = data.table, data.y, []
    if len(y) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(seed).choice(len(y), _MOST_ROWS, replace=False))
        notes.append(
            f"The network learns from {_MOST_ROWS:,} of the {len(y):,} rows, drawn at random; "
            "row numbers count those."
        )
        observer.note(notes[-1])
        table, y = table.take(rows), y[rows]
    x, names, scaled_count = _inputs(table, schema)
    inputs.note_columns(schema, observer)
    scaled = set(names[:scaled_count])
    if scaled:
        notes.append(
            "Numeric inputs are centred on their median and scaled to lie within ±3. "
            "Categories are 0 or 1 for each level."
        )
    if roles.classifies:
        _check_classes(y, target)
    elif not _is_handy(y := as_regression_target(y)):
        y = RegressionTarget.fit(y, clip=False).encode(y)
        scaled.add(target)
        notes.append("The target is scaled to a mean of 0 and a standard deviation of 1.")
    epochs = 100 if len(y) > 100 else 300
    defaults = settings(6, 0.02 if roles.classifies else 0.01, epochs)
    title = Path(raw.source).name
    return Problem(title, x, y.ravel(), roles.classifies, names, target, defaults, notes, scaled)


def _inputs(table: Table, schema: Schema) -> tuple[Array, list[str], int]:
    """x, its names, and how many lead it scaled. Small plain numbers stay as they are."""
    encoder = fit_encoder(schema, table)
    names = flat_names(encoder, _MOST_LEVELS, {})
    if not 0 < len(names) <= _MOST_INPUTS:
        raise InputError(
            f"The columns give {len(names):,} usable inputs, and a page needs 1 to "
            f"{_MOST_INPUTS:,}. `briskmlp inspect` shows how they are read; --numeric, "
            "--categorical and --drop change that."
        )
    x, count = flatten(encoder, table, _MOST_LEVELS).astype(np.float64), len(encoder.numbers)
    if count and not any(number.is_date for number in encoder.numbers):
        raw = np.column_stack([table[number.column] for number in encoder.numbers])
        if _is_handy(raw):
            x[:, :count] = raw
            return x, names, 0
    return x, names, count


def _is_handy(values: Array) -> bool:
    least, largest = _HANDY_SIZES
    return bool(np.abs(values).max() <= largest and np.ptp(values, axis=0).min() >= least)


def _check_classes(y: Array, target: str) -> None:
    count = len(set(y.tolist()))
    if not 2 <= count <= _MOST_CLASSES:
        raise InputError(
            f"--target: a page needs 2 to {_MOST_CLASSES} classes, but column {quoted(target)} "
            f"has {count:,}. Choose another."
        )
