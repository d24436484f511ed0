"""The course of `briskmlp predict`: a batch at a time, so that memory stays bounded."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.progress import progress_bar
from .._evaluation.outcomes import label_text, positive_position
from .._files import ReadOptions, read_batches
from .._messages import quoted
from .._model.encoder import Surprise
from . import console, inputs
from .models import Saved

_MOST_OUTPUTS = 1 << 21  # numbers predicted at a time


@dataclass(frozen=True)
class Answers:
    """How a model's outputs become columns."""

    labels: Array | None
    several_labels: bool  # a row may have any number of them
    targets: int  # of a regression
    proba: bool
    threshold: float | None
    positive: int

    @classmethod
    def checked(
        cls, saved: Saved, proba: bool, threshold: float | None, positive: str | None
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
        return cls(labels, several, count, proba, threshold, position)

    @property
    def width(self) -> int:
        return self.targets if self.labels is None else len(self.labels)

    def columns(self, outputs: Array) -> list[pl.Series]:
        """`outputs` is (rows, width)."""
        if self.labels is None:
            names = (
                ["prediction"]
                if self.width == 1
                else [f"prediction_{k}" for k in range(self.width)]
            )
            return list(map(pl.Series, names, outputs.T))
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
            return probabilities.argmax(axis=1)
        is_positive = probabilities[:, self.positive] >= self.threshold
        return np.where(is_positive, self.positive, 1 - self.positive)


def run(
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
    keep = inputs.listed_names(keep, [column.name for column in saved.columns])
    surprises: dict[tuple[str, str], Surprise] = {}
    rows, step = 0, max(1, _MOST_OUTPUTS // answers.width)
    with progress_bar(shows_progress and sys.stderr.isatty(), "Predicting") as report:
        for batch in read_batches(source, reading, saved.columns, keep=keep):
            inputs.warn_of(batch.notes)
            typed = saved.predictor.readable(batch.frame)
            if saved.predictor.is_tabular:
                _add_up(surprises, saved.estimator._model.encoder.surprises(typed))
            if strict and surprises:
                found = " ".join(map(str, surprises.values()))
                raise InputError(f"{found} Correct the data, or leave out --strict.")
            for start in range(0, max(typed.height, 1), step):
                piece = typed.slice(start, step)
                outputs = saved.predictor.outputs(piece) if piece.height else np.empty(0)
                columns = answers.columns(outputs.reshape(piece.height, answers.width))
                write(_beside(batch.kept.slice(start, step), columns))
            rows += typed.height
            report(batch.progress or 0.0)
        report(1.0)
    for surprise in surprises.values():
        console.warn(str(surprise))
    return rows


def _add_up(totals: dict[tuple[str, str], Surprise], found: Iterable[Surprise]) -> None:
    for surprise in found:
        earlier = totals.get(key := (surprise.column, surprise.kind))
        totals[key] = replace(earlier, rows=earlier.rows + surprise.rows) if earlier else surprise


def _beside(kept: pl.DataFrame, columns: list[pl.Series]) -> pl.DataFrame:
    for column in columns:
        if column.name in kept:
            raise InputError(
                f"--keep: the output has its own column {quoted(column.name)}. Rename yours."
            )
    return pl.DataFrame([*kept, *columns])
