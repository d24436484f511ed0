"""The course of `briskmlp trace`: a file as a problem, a recorded run of it, and the page."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils._param_validation import InvalidParameterError

from .._arrays import Array
from .._atomic import replacing
from .._errors import InputError
from .._estimators.mlp.classifier import MLPClassifier
from .._estimators.mlp.regressor import MLPRegressor
from .._explain.lesson import first_steps, record_run
from .._explain.problems import Problem, settings
from .._files import Table
from .._messages import quoted
from .._model.encoder_fitting import fit_encoder
from .._model.one_hot import flat_names, flatten
from .._model.target import RegressionTarget, as_quantities, target_array
from .._report.trace_page import trace_page
from .._table.columns import Column, find_column
from .._table.conversion import typed_frame
from . import console, inputs
from .plain_network import _in_flags, check_loss
from .targets import Roles, labelled_rows, target_column
from .training import show_columns

_MOST_ROWS = 5_000
_MOST_LEVELS = 12
_MOST_INPUTS = 2_000
_MOST_CLASSES = 200
_MOST_HIDDEN_LAYERS = 8
_HANDY_SIZES = (0.5, 5.0)  # the least spread and the largest value that need no scaling
_ADAM_RATE = 0.01


def problem_of(
    table: Table, source: str, target: str, task: str | None, overrides: inputs.Overrides, seed: int
) -> Problem:
    target = find_column(target, table.frame.columns, option="--target", positions=True)
    if table.frame.width == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    roles, name = Roles(target_column(table, target, task)), inputs.source_name(source)
    data = labelled_rows(table.frame, roles, name)
    frame, y, notes = data.frame, target_array(data.y, f"Column {quoted(target)}"), []
    if len(y) > _MOST_ROWS:
        rows = np.sort(np.random.default_rng(seed).choice(len(y), _MOST_ROWS, replace=False))
        notes.append(
            f"The network learns from {_MOST_ROWS:,} of the {len(y):,} rows, drawn at random; "
            "row numbers count those."
        )
        console.note(notes[-1])
        frame, y = frame[rows], y[rows]
    x, names, scaled_count = _inputs(frame, overrides.infer(table, frame))
    scaled = set(names[:scaled_count])
    if scaled:
        notes.append(
            "Numeric inputs are centred on their median and scaled to lie within ±3. "
            "Categories are 0 or 1 for each level."
        )
    if roles.classifies:
        _check_classes(y, target)
    elif not _is_handy(y := as_quantities(y)):
        y = RegressionTarget.fit(y, clip=False).encode(y)
        scaled.add(target)
        notes.append("The target is scaled to a mean of 0 and a standard deviation of 1.")
    epochs = 100 if len(y) > 100 else 300
    defaults = settings(6, 0.02 if roles.classifies else 0.01, epochs)
    title = Path(name).name
    return Problem(title, x, y.ravel(), roles.classifies, names, target, defaults, notes, scaled)


def _inputs(frame: pl.DataFrame, columns: tuple[Column, ...]) -> tuple[Array, list[str], int]:
    """x, its names, and how many lead it scaled. Small plain numbers stay as they are."""
    typed = typed_frame(frame, columns)
    encoder = fit_encoder(typed, columns)
    names = flat_names(encoder, _MOST_LEVELS, {})
    if not 0 < len(names) <= _MOST_INPUTS:
        raise InputError(
            f"The columns give {len(names):,} usable inputs, and a page needs 1 to "
            f"{_MOST_INPUTS:,}. `briskmlp inspect` shows how they are read; --numeric, "
            "--categorical and --drop change that."
        )
    show_columns(columns)
    x, count = flatten(encoder, typed, _MOST_LEVELS).astype(np.float64), len(encoder.numbers)
    own = [typed[number.column] for number in encoder.numbers]
    if own and all(series.dtype.is_numeric() for series in own):
        raw = np.column_stack([series.cast(pl.Float64).to_numpy() for series in own])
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


def write_page(
    problem: Problem, parameters: dict[str, Any], steps: int, seed: int, output: str
) -> None:
    """`parameters` are the flags' changes to the problem's own settings."""
    check_loss(parameters.get("loss"), problem.is_classification)
    adam = {"learning_rate_init": _ADAM_RATE} if parameters.get("solver") == "adam" else {}
    chosen: dict[str, Any] = {**problem.settings, **adam, **parameters}
    chosen["batch_size"] = min(chosen["batch_size"], len(problem.x))
    if len(chosen["hidden_layer_sizes"]) > _MOST_HIDDEN_LAYERS:
        raise InputError(f"--hidden: a page has room for {_MOST_HIDDEN_LAYERS} hidden layers.")
    kind = MLPClassifier if problem.is_classification else MLPRegressor
    model = kind(**chosen, random_state=seed)
    try:
        with console.working("Training"):
            lesson = record_run(model, problem)
            page = trace_page(lesson, first_steps(model, problem, steps))
    except (InputError, InvalidParameterError) as error:
        raise InputError(_in_flags(str(error))) from None
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
    first, last = lesson.snapshots[0], lesson.snapshots[-1]
    if last.loss >= first.loss and model.solver != "lbfgs":
        console.warn(
            f"The loss did not fall. Try a --learning-rate below {model.learning_rate_init:g}."
        )
    console.show(f"The mean loss went from {first.loss:.4g} to {last.loss:.4g}.")
    console.note(f"Wrote {output}. Open it in a browser.")
