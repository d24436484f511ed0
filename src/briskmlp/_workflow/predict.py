"""Predicting the rows of a file a batch at a time, so that memory stays bounded."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import quantiles_of
from .._estimators.tabular.explaining import reasons_of
from .._evaluation.outcomes import label_text
from .._evaluation.predictor import FittedEstimator
from .._files.options import ReadOptions
from .._files.reading import FileCells, read_batches
from .._files.series import as_text
from .._messages import quoted
from .._model.hidden_layer import embed
from .._model.intervals import interval_levels
from .._model.target import ClassTarget
from .._table.cells import text_of
from .._table.columns import find_column
from .._table.dataset import Dataset
from .._table.table import ColumnWarning, Table, added_up
from . import inputs

_MOST_OUTPUTS = 1 << 21  # numbers predicted at a time
_MOST_COSTLY_ROWS = 1024  # at a time, if each is explained or embedded


#: From a piece of the table and the model's outputs for it, (rows, width), to columns to write.
Columns = Callable[[Table, Array], list[pl.Series]]


def prediction_columns(
    saved: FittedEstimator, proba: bool, threshold: float | None, positive: int
) -> Columns:
    """Write the predicted numbers or classes, and with `proba` each class's probability."""
    if (labels := saved.labels) is None:
        if proba or threshold is not None:
            flag = "--proba" if proba else "--threshold"
            raise InputError(f"{flag} needs a model of classes, and this one predicts a number.")
        return lambda _, outputs: list(map(pl.Series, _named("prediction", saved), outputs.T))
    own = getattr(saved.estimator, "threshold", None)
    if saved.has_several_labels:
        return partial(_label_columns, saved, proba, own if threshold is None else threshold)
    if threshold is not None and len(labels) != 2:
        raise InputError(
            f"--threshold needs a model of two classes, and this one has {len(labels):,}. "
            "Use --proba, and apply your rule to its columns."
        )
    shown = [f"proba_{label_text(label)}" for label in labels.tolist()] if proba else []

    def columns(table: Table, chances: Array) -> list[pl.Series]:
        if threshold is None:
            chosen = ClassTarget(np.arange(len(labels))).decide(chances, own)
        else:
            chosen = np.where(chances[:, positive] >= threshold, positive, 1 - positive)
        classes = pl.Series("prediction", labels.tolist()).gather(chosen)
        return [classes, *map(pl.Series, shown, chances.T)]

    return columns


def _label_columns(
    saved: FittedEstimator, proba: bool, threshold: float | None, table: Table, chances: Array
) -> list[pl.Series]:
    """Write the class of each of several targets, and with `proba` the chance of its second."""
    chosen = (chances >= (0.5 if threshold is None else threshold)).astype(np.int8).T
    classes = list(map(pl.Series, _named("prediction", saved), chosen))
    if saved.model:  # a drop-in's classes are 0 and 1
        pairs = zip(classes, saved.estimator.classes_, strict=True)
        classes = [pl.Series(own.name, pair.tolist()).gather(own) for own, pair in pairs]
    return [*classes, *map(pl.Series, _named("proba", saved) if proba else (), chances.T)]


def interval_columns(
    saved: FittedEstimator, coverage: float | None, quantiles: list[float]
) -> Columns:
    """Write the ends of a prediction interval, and quantiles of the target."""
    flag = "--quantiles" if coverage is None else "--interval"
    if saved.labels is not None:
        raise InputError(f"{flag} needs a model of a number. For classes, use --proba.")
    if saved.model is None or saved.model.intervals is None:
        raise InputError(f"{flag} needs a model that was trained with --intervals.")
    ends = () if coverage is None else interval_levels(coverage).tolist()
    levels = dict(zip(("lower", "upper"), ends, strict=False))
    levels |= {f"quantile_{level}": level for level in quantiles}
    names = [name for stem in levels for name in _named(stem, saved)]

    def columns(table: Table, outputs: Array) -> list[pl.Series]:
        values = quantiles_of(saved.estimator, table, np.array([*levels.values()]))
        by_level = values.reshape(table.height, saved.width, len(levels)).T
        return list(map(pl.Series, names, by_level.reshape(len(names), table.height)))

    return columns


def reason_columns(saved: FittedEstimator, count: int, positive: int) -> Columns:
    """Write the columns that moved each prediction furthest, either way.

    Of two classes the positive one is explained, and of more the predicted one.
    """
    if (model := saved.model) is None:
        kind = type(saved.estimator).__name__
        raise InputError(f"--reasons needs a tabular model, and this one is an {kind}.")
    if (background := model.background) is None:
        raise InputError(
            "--reasons needs the background rows that a model carries, and this one has none. "
            "Train it again, without --background-rows 0."
        )
    names = pl.Series([column.name for column in model.schema.used], dtype=pl.String)

    def columns(table: Table, outputs: Array) -> list[pl.Series]:
        values, rows = reasons_of(saved.estimator, table, background)[0], np.arange(table.height)
        values = values[:, [column.kind != "ignored" for column in model.schema.columns]]
        if saved.single_labels and outputs.shape[1] > 2:
            values = values[rows, :, outputs.argmax(axis=1), None]
        elif positive == 0:
            values = -values
        shown = [column.shown(table[column.name]) for column in model.schema.used]
        order, found = np.argsort(-np.abs(values), axis=1, kind="stable"), []
        for target, stem in enumerate(_named("reason", saved)):
            for rank, chosen in enumerate(order[:, :count, target].T, 1):
                texts = [text_of(shown[column][row]) for row, column in enumerate(chosen)]
                found += [
                    names.gather(chosen).alias(f"{stem}_{rank}"),
                    pl.Series(f"{stem}_{rank}_value", texts, pl.String),
                    pl.Series(f"{stem}_{rank}_effect", values[rows, chosen, target]),
                ]
        return found

    return columns


def embedding_columns(saved: FittedEstimator) -> Columns:
    """Write each row's place in a hidden layer."""

    def columns(table: Table, outputs: Array) -> list[pl.Series]:
        if saved.model:
            values = embed(saved.model.ensemble, table)
        else:  # a drop-in takes no empty table, so one made-up row gives the width
            rows = table if table.height else Table(dict.fromkeys(table.columns, np.zeros(1)), 1)
            values = saved.estimator.embed(saved.matrix(rows))[: table.height]
        return [pl.Series(f"embedding_{at}", column) for at, column in enumerate(values.T)]

    return columns


def _named(stem: str, saved: FittedEstimator) -> list[str]:
    """Name a column for each target: by that target's name or, if it has none, its position."""
    if saved.width == 1 or saved.single_labels:
        return [stem]
    unnamed = range(saved.width) if saved.model or saved.labels is None else saved.labels
    return [f"{stem}_{label_text(target)}" for target in saved.target_names or unnamed]


def predictions(
    saved: FittedEstimator,
    source: str,
    reading: ReadOptions,
    columns: list[Columns],
    keep: list[str],
    strict: bool,
    has_costly_rows: bool,
) -> Iterator[tuple[pl.DataFrame, float]]:
    """Yield the output a piece at a time, each with the share of the input that is done."""
    keep = inputs.listed_names(keep, [column.name for column in saved.schema.columns])
    data_warnings: list[ColumnWarning] = []
    gaps: list[ColumnWarning] = []
    missing: Counter[str] = Counter()
    conventions: dict[str, dict[object, bool]] = {}
    model, rows, before, step = saved.model, 0, 0.0, max(1, _MOST_OUTPUTS // saved.width)
    if has_costly_rows:
        step = min(max(1, step // len(saved.schema.columns)), _MOST_COSTLY_ROWS)
    for batch in read_batches(source, reading, saved.schema.columns, keep):
        inputs.warn_of_notes(batch.notes)
        table, kept = saved.schema.read(batch.raw), _kept(batch, keep)
        _require_one_convention(conventions, table, rows)
        found = model.data_warnings(table) if model else table.data_warnings
        data_warnings = added_up(
            [*data_warnings, *(each for each in found if each.kind != "empty")]
        )
        missing.update(table.missing_counts())
        # Gaps are judged over the whole file, in which they may well lie together.
        gaps = model.ensemble.encoder.gaps(missing, rows + table.height) if model else []
        if strict or (data_warnings and not model and data_warnings[0].kind == "stray"):
            _refuse(data_warnings + gaps * (batch.progress == 1), strict)
        for start in range(0, max(table.height, 1), step):
            piece = table.take(slice(start, start + step))
            unlabelled = Dataset(piece, np.zeros(piece.height))
            outputs = saved.outputs(unlabelled) if piece.height else np.empty(0)
            outputs = outputs.reshape(piece.height, saved.width)
            made = [series for make in columns for series in make(piece, outputs)]
            done = (start + piece.height) / max(table.height, 1)
            done = before + done * ((batch.progress or 0.0) - before)
            yield _beside(kept.slice(start, step), made), done
        rows, before = rows + table.height, batch.progress or 0.0
    if strict:
        _refuse(gaps, strict)
    inputs.warn_of_each(data_warnings + gaps)


def _refuse(data_warnings: list[ColumnWarning], strict: bool) -> None:
    if data_warnings:
        way_out = ", or leave out --strict" if strict else ""
        raise InputError(f"{' '.join(map(str, data_warnings))} Correct the data{way_out}.")


def _require_one_convention(
    earlier: dict[str, dict[object, bool]], table: Table, rows_done: int
) -> None:
    for name, (convention, is_ambiguous) in table.conventions.items():
        used = earlier.setdefault(name, {})
        used[convention] = used.get(convention) or is_ambiguous
        if len(used.keys() - {None}) > 1 and any(used.values()):
            flags = "--decimal" if isinstance(convention, str) else "--day-first or --month-first"
            raise InputError(
                f"Column {quoted(name)} has ambiguous values, and the rows after row {rows_done:,} "
                f"would be read otherwise than those before. Run again with {flags}."
            )


def _kept(batch: FileCells, keep: list[str]) -> pl.DataFrame:
    frame = batch.frame
    found = (find_column(name, frame.columns, option="--keep", positions=True) for name in keep)
    columns = [frame[name] for name in dict.fromkeys(found)]
    if batch.types_vary:
        columns = [as_text(column) for column in columns]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=frame.height)


def _beside(kept: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    for column in columns:
        if column.name in kept:
            raise InputError(
                f"--keep: the output has its own column {quoted(column.name)}. Rename yours."
            )
    return pl.DataFrame([*kept, *columns])
