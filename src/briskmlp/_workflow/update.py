"""Training a saved model on with a file's rows, and scoring it against the model as it was."""

import copy
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import _console as console
from .._errors import InputError
from .._evaluation.outcomes import LEVELS
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._evaluation.splits import TEST_SIZE, Partition, split_rows
from .._files.reading import FileCells
from .._messages import counted
from .._table.dataset import Dataset
from .._training.intervals import FEWEST_ROWS
from .._training.source import RowSource
from .inputs import warn_of_each
from .roles import Roles, labelled_rows
from .saved import ScoredFile
from .scoring import Splitting, score_fitted

_FEWEST_SCORED_ROWS = 5


def update(
    saved: FittedEstimator,
    cells: FileCells,
    roles: Roles,
    splitting: Splitting,
    calibrate_only: bool,
    time_limit: float | None,
) -> ScoredFile:
    """Score an update on rows that it held out, and then make the update with all rows."""
    data = labelled_rows(cells.raw, saved.schema, roles)
    assert saved.model
    if roles.classifies:
        saved.model.target.encode(data.y)  # a new class is refused before any training
    split = _split(data, roles.classifies, splitting, FEWEST_ROWS if calibrate_only else 5)
    ((train, test),) = ((data.take(trains), data.take(tests)) for trains, tests in split)
    warn_of_each([*data.table.data_warnings, *split.warnings])

    def updated(rows: Dataset, turn: int) -> Any:
        verb = "Calibrating" if calibrate_only else "Updating"
        console.note(f"{verb} with {counted(len(rows), 'row')} ({turn} of 2)...")
        source = roles.named_in(RowSource.in_memory(saved.schema, rows))
        estimator = copy.copy(saved.estimator)  # a fitted model is replaced, never changed
        estimator.set_params(
            time_limit=time_limit and time_limit / 2, verbose=console.is_watching()
        )
        (estimator.calibrate if calibrate_only else estimator.update)(source, None)
        return estimator.set_params(time_limit=saved.estimator.time_limit)

    # An update changes the encoding that the old baselines read.
    old = saved.provenance
    kept = old if calibrate_only else Provenance(positive=old.positive, sketch=old.sketch)
    new = FittedEstimator(updated(train, 1), saved.schema, provenance=kept)
    with console.working("Scoring"):
        scored = score_fitted(new, test, None, "--positive").against(saved, test, "MODEL")
    text = split.description + _old_coverage(saved, test)
    if not kept.baselines:
        text += " The baselines were cross-validated on the scored rows."
    model = updated(data, 2)
    evaluation = replace(
        scored.evaluation, split=text, rows={**split.rows}, model=model, refit=True
    )
    learned = model._model.training
    kept = replace(kept, state="refit", rows=learned.rows if learned else old.rows)
    kept = kept if calibrate_only else replace(kept, source=Path(cells.raw.source).name)
    return ScoredFile(replace(scored, evaluation=evaluation), roles, cells, kept)


def _split(data: Dataset, classifies: bool, splitting: Splitting, fewest: int) -> Partition:
    """Hold out rows by the model's times and groups or, if these rows have too few, at random."""
    if len(data) < fewest + _FEWEST_SCORED_ROWS:
        raise InputError(
            f"This takes at least {fewest + _FEWEST_SCORED_ROWS} rows, as some are held out to "
            f"compare the old and the new model on, and there are {len(data)}. Gather more."
        )
    share = max(splitting.test_size or TEST_SIZE, _FEWEST_SCORED_ROWS / len(data))
    share = min(share, 1 - fewest / len(data))
    for rows in (data, replace(data, groups=None), replace(data, times=None)):
        with suppress(InputError):
            split = split_rows(rows, classifies, share, None, splitting.seed)
            ((trains, tests),) = split
            if len(trains) >= fewest and len(tests) >= _FEWEST_SCORED_ROWS:
                return split
    return split_rows(replace(data, groups=None, times=None), False, share, None, splitting.seed)


def _old_coverage(old: FittedEstimator, test: Dataset) -> str:
    """Say how the old model's intervals do, which the verdict does not cover."""
    if (bounds := old.bounds(test)) is None:
        return ""
    y = test.y.reshape(len(test), -1)
    low, high = bounds[:, :, LEVELS.index(0.9)].transpose(2, 0, 1)
    if not (is_known := (y == y) & (low == low)).any():
        return ""
    covered = ((low <= y) & (y <= high))[is_known].mean()
    return f" The old model's 90% intervals cover {covered:.0%}."
