"""Drift: how new rows, and the predictions for them, differ from those of training."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from .._errors import InputError
from .._messages import counted, inert, listing, quoted
from .._model.forward import numpy_forward
from .._model.model import Model
from .._model.profile import MOST_PREDICTED_ROWS, moments_of
from .._model.target import ClassTarget
from .._table.table import Table
from .changes import Bin, ColumnChange, Tally, upper_limits
from .outcomes import label_text

FALSE_ALARMS = 0.015  # at most, for all columns together
_SAMPLE_ROWS, _SAMPLE_CELLS = 20_000, 4_000_000  # of the new rows, for medians and predictions
_MOST_OUTPUTS = 1 << 21  # numbers predicted at a time
_MOST_SHUFFLED_COLUMNS, _SHUFFLED_ROWS = 100, 200
_LEAST_SHIFT = 0.2  # of the mean prediction, in standard deviations of training's predictions
_LEAST_WEIGHT = 1e-3  # so that columns that the model ignores still rank by their change


@dataclass(frozen=True)
class ColumnDrift:
    """How one column has changed.

    Attributes
    ----------
    name, kind : str
    drifted : bool
        The change is beyond chance, and large enough to matter.
    size : float
        From 0 to 1: the largest change in the share of rows that lie in some range, have some
        level, or are missing.
    importance : float or None
        How far shuffling the column moves the predictions, where shuffling all columns is 1. In a
        table of over 100 columns, None for those that changed least.
    score : float
        Size times importance.
    description : str
        The change in words, such as "median 2.1, was 25".
    is_time : bool
        The model's time column, which always moves on and so is no alarm.
    bins : tuple
        A few ranges or levels, each with its `label` and its share of the rows `before` and `now`.
    """

    name: str
    kind: str
    drifted: bool
    size: float
    importance: float | None
    score: float
    description: str
    is_time: bool
    bins: tuple[Bin, ...]

    def __str__(self) -> str:
        return f"{self.name}: {self.description}"


@dataclass(frozen=True)
class PredictionDrift:
    """The mean prediction, for the class or target whose mean has moved most.

    Attributes
    ----------
    output : str
        That class or target, or "" for a single target.
    mean : float
    training_mean : float or None
        None if the model keeps none.
    shift : float or None
        The difference, in standard deviations of training's predictions.
    changed : bool
        The shift is beyond chance, and at least 0.2.
    description : str
    """

    output: str
    mean: float
    training_mean: float | None
    shift: float | None
    changed: bool
    description: str

    def __str__(self) -> str:
        state = "have shifted" if self.changed else "are much as they were"
        start = "Predictions" if self.shift is None else f"The predictions {state}"
        return f"{start}: {self.description}."


@dataclass(frozen=True, repr=False)
class Drift:
    """The result of `drift`. Printing it gives a summary in words.

    Attributes
    ----------
    rows : int
    columns : tuple of ColumnDrift
        Those that have drifted first, and the worst of them first.
    predictions : PredictionDrift
    notes : tuple of str
        What could not be compared.
    """

    rows: int
    columns: tuple[ColumnDrift, ...]
    predictions: PredictionDrift
    notes: tuple[str, ...]

    @property
    def drifted(self) -> list[str]:
        """The names of the columns that have drifted, worst first."""
        return [column.name for column in self.columns if column.drifted]

    @property
    def headline(self) -> str:
        count, rows = len(self.drifted), counted(self.rows, "new row")
        start = f"{count:,} of {counted(len(self.columns), 'column')}" if count else "No column"
        return f"{start} {'have' if count > 1 else 'has'} drifted in {rows}."

    def to_dict(self) -> dict[str, Any]:
        """Everything as plain data, ready for JSON."""
        return {
            "drifted": self.drifted,
            "rows": self.rows,
            "columns": [vars(c) | {"bins": list(map(asdict, c.bins))} for c in self.columns],
            "predictions": asdict(self.predictions),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        changes = [f"  {column}" for column in self.columns if column.drifted]
        lines = [self.headline, *changes, str(self.predictions)]
        return "\n".join(inert(line).replace("\n", r"\n") for line in (*lines, *self.notes))


def measure_drift(model: Model, tables: Iterable[Table], trained_rows: int | None) -> Drift:
    """Compare the rows of any number of tables with training's, in bounded memory."""
    encoder, columns = model.ensemble.encoder, {c.name: c for c in model.schema.used}
    limits = (upper_limits(encoder, column, trained_rows) for column in columns.values())
    histograms = model.profile.histograms if model.profile else tuple(filter(None, limits))
    categories = {c.column: c for c in encoder.categories if c.part == "value"}
    tallies = [Tally(np.zeros(1 + own.n_bins, np.int64)) for own in histograms]
    reservoir = _Reservoir(min(_SAMPLE_ROWS, max(500, _SAMPLE_CELLS // (encoder.n_columns + 1))))
    for table in (table for table in tables if table.height):
        reservoir.add(table)
        for own, tally in zip(histograms, tallies, strict=True):
            values = columns[own.column].measured(table[own.column])
            tally.add(own, values, categories.get(own.column))
    if (sample := reservoir.sample) is None:
        raise InputError("There are no rows to compare with those of training.")
    chance, comparisons = FALSE_ALARMS / (3 * len(histograms) or 1), {}
    for own, tally in zip(histograms, tallies, strict=True):
        column, category = columns[own.column], categories.get(own.column)
        values, is_exact = column.measured(sample[own.column]), model.profile is not None
        comparisons[own.column] = ColumnChange(
            column, own, tally, values, category, chance, is_exact
        )
    results = {name: comparison.result() for name, comparison in comparisons.items()}
    leading = sorted(results, key=results.__getitem__, reverse=True)[:_MOST_SHUFFLED_COLUMNS]
    importances, found = _importances(model, model.background or sample, leading), []
    time = model.training and model.training.time
    for name, (drifted, size, words) in results.items():
        importance, is_time = importances.get(name), name == time
        drifted, score = drifted and not is_time, size * (importance or 0.0)
        kind, bins = columns[name].kind, comparisons[name].bins()
        found.append(
            ColumnDrift(name, kind, drifted, size, importance, score, words, is_time, bins)
        )
    found.sort(key=lambda each: (not each.drifted, -each.score - _LEAST_WEIGHT * each.size))
    notes = [] if model.profile else [_older_model_note(sorted(columns.keys() - results.keys()))]
    return Drift(reservoir.rows, tuple(found), _predictions(model, sample), tuple(notes))


class _Reservoir:
    """An even sample of all rows so far, in random order: those with the least random keys."""

    def __init__(self, size: int) -> None:
        self._size, self._keys, self._rng = size, np.zeros(0), np.random.default_rng(0)
        self.sample: Table | None = None
        self.rows = 0

    def add(self, table: Table) -> None:
        keys = self._rng.random(table.height)
        best = np.argsort(keys)[: self._size]
        both = Table.joined([*filter(None, [self.sample]), table.take(best)])
        keys = np.append(self._keys, keys[best])
        kept = np.argsort(keys)[: self._size]
        self.sample, self._keys, self.rows = both.take(kept), keys[kept], self.rows + table.height


def _importances(model: Model, table: Table, names: list[str]) -> dict[str, float]:
    """How far the predictions move when a column is shuffled, against when all of them are."""
    rng = np.random.default_rng(0)
    rows, donors = (np.resize(rng.permutation(table.height), _SHUFFLED_ROWS) for _ in range(2))
    own, other = table.take(rows), table.take(rng.permutation(donors))
    before = model.predict(own, numpy_forward)

    def movement(changed: Table) -> float:
        return float(np.abs(model.predict(changed, numpy_forward) - before).mean())

    whole = movement(other) or np.inf
    return {n: min(1.0, movement(own.with_columns({n: other[n]})) / whole) for n in names}


def _predictions(model: Model, sample: Table) -> PredictionDrift:
    target = model.target
    rows = sample.take(slice(0, max(200, _MOST_OUTPUTS // target.n_outputs)))
    means, deviations = map(np.array, moments_of(model.predict(rows, numpy_forward)))
    before = spreads = np.full(len(means), np.nan)
    fewest = min(rows.height, MOST_PREDICTED_ROWS)  # of the rows behind either mean
    if model.profile:
        before, spreads = np.array(model.profile.means), np.array(model.profile.deviations)
    elif model.background:
        fewest = min(fewest, model.background.height)
        before, spreads = map(np.array, moments_of(model.predict(model.background, numpy_forward)))
    spreads = np.where(spreads > 0, spreads, np.where(deviations > 0, deviations, np.inf))
    shifts = (means - before) / spreads
    at = int(np.abs(np.nan_to_num(means - before if target.classifies else shifts)).argmax())
    if isinstance(target, ClassTarget):
        at = 1 if len(means) == 2 else at
        output = label_text(target.labels[at])
    else:
        output = target.shown_names[at] * (len(means) > 1)
    words = _in_words(output, target.classifies, means[at], before[at])
    if np.isnan(before[at]):
        return PredictionDrift(output, float(means[at]), None, None, False, words)
    noise = 4 * max(1, deviations[at] / spreads[at]) / np.sqrt(fewest)
    changed = bool(abs(shifts[at]) >= max(_LEAST_SHIFT, noise))
    figures = float(means[at]), float(before[at]), float(shifts[at])
    return PredictionDrift(output, *figures, changed, words)


def _in_words(output: str, classifies: bool, *means: float) -> str:
    known = (mean for mean in means if mean == mean)
    figures = (
        f"{mean:.1%}" if classifies else f"{float(f'{mean:.4g}') + 0.0:,.12g}" for mean in known
    )
    subject = "probability " * classifies + f"of {quoted(output)} " * bool(output)
    return f"mean {subject}{', was '.join(figures)}"


def _older_model_note(left_out: list[str]) -> str:
    return (
        "This model keeps no histograms, so only its ranges, medians and levels were compared"
        + f", and nothing of {listing(left_out)}" * bool(left_out)
        + ". Train it again to find smaller changes."
    )
