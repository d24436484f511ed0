"""A file as a problem small enough to watch a network learn."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import _console as console
from .._arrays import Array
from .._errors import InputError
from .._files.options import ReadOptions
from .._messages import quoted
from .._model.encoder import SOFT_LIMIT, Encoder, flat_names, flatten
from .._model.target import RegressionTarget, as_regression_target
from .._report.trace_page.content import read_problem
from .._table.columns import find_column
from .._table.dataset import Dataset
from .._table.inference import infer_schema
from .._table.schema import Schema
from .._table.table import Table
from .._tracing.problems import BUILT_IN, RunSettings, Scaling, TracedProblem
from . import inputs
from .roles import labelled_rows, target_roles

_MOST_ROWS = 5_000
_MOST_NUMBERS = 1_000_000  # rows × inputs, all of which the page holds
_MOST_LEVELS = 12
_MOST_INPUTS = 2_000
_MOST_CLASSES = 200
_HANDY_SIZES = (0.5, 5.0)  # the least spread and the largest value that need no scaling


def trace_data(
    source: str | os.PathLike[str], target: str | None = None, **options: Any
) -> tuple[Array, Array]:
    """The rows that the page of `briskmlp trace` learns from, as its network sees them.

    Parameters
    ----------
    source : str or path-like
        "xor", "spiral" or "sine"; a page that `briskmlp trace` wrote; or, with a `target`, a file.
    target : str, default=None
        The column to predict, by name or 1-based position.
    **options
        For a file: `task`; `drop`, `categorical` and `numeric`, which are lists of columns; and
        the options of `read_table`.

    Returns
    -------
    X : ndarray of shape (n_samples, n_inputs)
    y : ndarray of shape (n_samples,)
    """
    problem = problem_of(os.fspath(source), target, **options)
    return problem.x, problem.y


def problem_of(source: str, target: str | None, **options: Any) -> TracedProblem:
    """The problem that `source` names. The arguments are those of `trace_data`."""
    options = {name: value for name, value in options.items() if value is not None}
    if target is not None:
        problem = _from_file(source, str(target), **options)
        return replace(problem, options={"target": target, **options})
    if not options and source.lower() in BUILT_IN:
        return BUILT_IN[source.lower()]()
    if not options and source.lower().endswith((".html", ".htm")):
        return read_problem(source)
    raise InputError(
        "A file needs a target. A page and the built-in problems, "
        f"{', '.join(BUILT_IN)}, take no options."
    )


def _from_file(
    source: str,
    target: str,
    task: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    **reading: Any,
) -> TracedProblem:
    if task not in (None, "classification", "regression"):
        raise InputError(f"task must be 'classification' or 'regression', not {task!r}.")
    lists = ([names] if isinstance(names, str) else names for names in (drop, categorical, numeric))
    flags = inputs.ColumnFlags(*lists)
    options = ReadOptions(**reading)
    raw = inputs.read(source, options, keep=[target, *flags.as_written()]).raw
    target = find_column(target, raw.names, option="--target", positions=True)
    asked = flags.resolved(raw.names)
    if len(raw.names) == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    asked.pop(target, None)
    roles = target_roles(raw, target, task)
    schema = infer_schema(raw.without(target), **inputs.as_parameters(asked))
    labelled = labelled_rows(raw, schema, roles)
    notes = [
        "This page holds the file's rows, so share it as you would the file.",
        "Row numbers are the file's: row 1 is its first row of data.",
    ]
    if blank := raw.height - len(labelled):
        notes.append(
            f"Left out, for having no {quoted(target)}: {blank:,} of the {raw.height:,} rows."
        )
    data = _sample(labelled, _MOST_ROWS)
    x, names, scalings = _inputs(data.table, schema)
    if x.size > _MOST_NUMBERS:
        data = _sample(data, _MOST_NUMBERS // len(names))
        x, names, scalings = _inputs(data.table, schema)
    if len(data) < len(labelled):
        notes.append(
            f"The network learns from {len(data):,} of the {len(labelled):,} rows, drawn at "
            f"random; the other {len(labelled) - len(data):,} are left out."
        )
        console.note(notes[-1])
    inputs.note_columns(schema)
    y = data.y
    if scalings:
        notes.append(
            "The plots and the fields of a point are in the file's units. The network sees each "
            f"number centred on its median and scaled to lie within ±{SOFT_LIMIT:g}, which draws "
            "far values closer, on the axes too. Categories are 0 or 1 for each level."
        )
    if roles.classifies:
        _check_classes(y, target)
    elif not _is_handy(y := as_regression_target(y)):
        fitted = RegressionTarget.fit(y, clip=False)
        y = fitted.encode(y).astype(np.float64)
        scalings[target] = Scaling(fitted.mean[0], fitted.scale[0] or 1.0)
        notes.append(
            "For the network and its loss, the target is scaled to a mean of 0 and a standard "
            "deviation of 1."
        )
    rate, loss = (0.02, "log_loss") if roles.classifies else (0.01, "squared_error")
    return TracedProblem(
        Path(raw.source).name,
        x,
        y.ravel(),
        roles.classifies,
        names,
        target,
        RunSettings((6,), rate, 100 if len(y) > 100 else 300, loss),
        source,
        row_numbers=data.row_numbers,
        notes=notes,
        scalings=scalings,
    )


def _sample(data: Dataset, most: int) -> Dataset:
    """At most so many random rows: the same for any seed, which the page's reader may change."""
    if len(data) <= most:
        return data
    return data.take(np.sort(np.random.default_rng(0).choice(len(data), most, replace=False)))


def _inputs(table: Table, schema: Schema) -> tuple[Array, list[str], dict[str, Scaling]]:
    """The network's inputs, their names and their scalings. Small numbers stay as they are."""
    encoder = Encoder.fit(schema, table)
    names = flat_names(encoder, _MOST_LEVELS, {})
    if not 0 < len(names) <= _MOST_INPUTS:
        raise InputError(
            f"The columns give {len(names):,} usable inputs, and a page needs 1 to "
            f"{_MOST_INPUTS:,}. `briskmlp inspect` shows how they are read; --numeric, "
            "--categorical and --drop change that."
        )
    table = encoder.extended(table)
    x, count = flatten(encoder, table, _MOST_LEVELS).astype(np.float64), len(encoder.numbers)
    if count and not any(number.is_date for number in encoder.numbers):
        raw = np.column_stack([table[number.column] for number in encoder.numbers])
        if _is_handy(raw):
            x[:, :count] = raw
            return x, names, {}
    scalings = [
        Scaling(number.centre, number.scale, SOFT_LIMIT, number.is_date and number.part == "value")
        for number in encoder.numbers
    ]
    return x, names, dict(zip(names[:count], scalings, strict=True))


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
