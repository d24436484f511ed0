"""Predicting the rows of a file a batch at a time, so that memory stays bounded."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._evaluation.outcomes import label_text, positive_position
from .._files.options import ReadOptions
from .._files.reading import FileCells, read_batches
from .._files.series import as_text
from .._messages import quoted
from .._model.target import ClassTarget
from .._progress import progress_bar
from .._table.columns import find_column
from .._table.dataset import Dataset
from .._table.table import Surprise, Table, added_up
from . import inputs
from .prediction_columns import Ranges, Reasons, numbered
from .saved import Saved

_MOST_OUTPUTS = 1 << 21  # numbers predicted at a time
_MOST_EXPLAINED_ROWS = 1024  # at a time, as each takes milliseconds


@dataclass(frozen=True)
class Answers:
    """How a model's outputs become columns."""

    labels: Array | None
    several_labels: bool  # a row may have any number of them
    targets: int  # of a regression
    proba: bool
    threshold: float | None
    positive: int
    own_threshold: float | None  # the model's, which `threshold` overrules
    ranges: Ranges | None
    reasons: Reasons | None

    @classmethod
    def checked(
        cls,
        saved: Saved,
        proba: bool,
        threshold: float | None,
        positive: str | None,
        interval: float | None,
        quantiles: list[float],
        reasons: int | None,
    ) -> "Answers":
        estimator, labels = saved.estimator, saved.predictor.labels
        several = getattr(estimator, "_label_form", "column") != "column"
        if labels is None and (proba or threshold is not None):
            flag = "--proba" if proba else "--threshold"
            raise InputError(f"{flag} needs a model of classes, and this one predicts a number.")
        if labels is not None and threshold is not None and len(labels) != 2 and not several:
            raise InputError(
                f"--threshold needs a model of two classes, and this one has {len(labels):,}. "
                "Use --proba, and apply your rule to its columns."
            )
        known = None if labels is None else labels.tolist()
        positive = positive or saved.provenance.positive_of(known)
        position = positive_position(positive, known, "--positive")
        targets = estimator._model.target if saved.predictor.is_tabular else None
        count = targets.n_outputs if targets else estimator.n_outputs_
        return cls(
            labels,
            several,
            count,
            proba,
            threshold,
            position,
            getattr(estimator, "threshold", None),
            Ranges.checked(saved, interval, quantiles) if interval or quantiles else None,
            Reasons.checked(saved, reasons) if reasons else None,
        )

    @property
    def width(self) -> int:
        return self.targets if self.labels is None else len(self.labels)

    def columns(self, table: Table, outputs: Array) -> list[pl.Series]:
        """`outputs` is (rows, width)."""
        return [
            *self._predictions(outputs),
            *(self.ranges.columns(table) if self.ranges else ()),
            *(self.reasons.columns(table, outputs, self.positive) if self.reasons else ()),
        ]

    def _predictions(self, outputs: Array) -> list[pl.Series]:
        if self.labels is None:
            return list(map(pl.Series, numbered("prediction", self.width), outputs.T))
        texts = [label_text(label) for label in self.labels.tolist()]
        if self.several_labels:
            chosen = outputs >= (0.5 if self.threshold is None else self.threshold)
            columns = list(
                map(pl.Series, [f"prediction_{t}" for t in texts], chosen.T.astype(np.int8))
            )
        else:
            columns = [pl.Series("prediction", self.labels.tolist()).gather(self._choices(outputs))]
        if self.proba:
            columns += map(pl.Series, [f"proba_{text}" for text in texts], outputs.T)
        return columns

    def _choices(self, probabilities: Array) -> Array:
        if self.threshold is None:
            return ClassTarget(np.arange(self.width)).decide(probabilities, self.own_threshold)
        is_positive = probabilities[:, self.positive] >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)


def predict_file(
    saved: Saved,
    source: str,
    reading: ReadOptions,
    answers: Answers,
    keep: list[str],
    strict: bool,
    write: Callable[[pl.DataFrame], None],
    shows_progress: bool,
) -> int:
    """Returns the number of rows."""
    keep = inputs.listed_names(keep, [column.name for column in saved.schema.columns])
    surprises: list[Surprise] = []
    gaps: list[Surprise] = []
    missing: Counter[str] = Counter()
    conventions: dict[str, dict[object, bool]] = {}
    rows, before, step = 0, 0.0, max(1, _MOST_OUTPUTS // answers.width)
    if answers.reasons:
        step = min(max(1, step // len(saved.schema.columns)), _MOST_EXPLAINED_ROWS)
    with progress_bar(shows_progress, "Predicting") as report:
        for batch in read_batches(source, reading, saved.schema.columns, keep):
            inputs.warn_of_notes(batch.notes)
            table, kept = saved.schema.read(batch.raw), _kept(batch, keep)
            _require_one_convention(conventions, table, rows)
            model = saved.estimator._model if saved.predictor.is_tabular else None
            found = model.surprises(table) if model else table.surprises
            surprises = added_up([*surprises, *(each for each in found if each.kind != "empty")])
            missing.update(table.missing_counts())
            # Gaps are judged over the whole file, in which they may well lie together.
            gaps = model.ensemble.encoder.gaps(missing, rows + table.height) if model else []
            if strict or (surprises and not model and surprises[0].kind == "stray"):
                _refuse(surprises + gaps * (batch.progress == 1), strict)
            for start in range(0, max(table.height, 1), step):
                piece = table.take(slice(start, start + step))
                unlabelled = Dataset(piece, np.zeros(piece.height))
                outputs = saved.predictor.outputs(unlabelled) if piece.height else np.empty(0)
                columns = answers.columns(piece, outputs.reshape(piece.height, answers.width))
                write(_beside(kept.slice(start, step), columns))
                done = (start + piece.height) / max(table.height, 1)
                report(before + done * ((batch.progress or 0.0) - before))
            rows, before = rows + table.height, batch.progress or 0.0
        report(1.0)
    if strict:
        _refuse(gaps, strict)
    inputs.warn_of_each(surprises + gaps)
    return rows


def _refuse(surprises: list[Surprise], strict: bool) -> None:
    if surprises:
        way_out = ", or leave out --strict" if strict else ""
        raise InputError(f"{' '.join(map(str, surprises))} Correct the data{way_out}.")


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
