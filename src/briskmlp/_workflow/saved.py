"""A saved model of any of the four kinds, and scoring it on a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import _console as console
from .._errors import InputError, prefixing_errors
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._files.options import ReadOptions
from .._files.reading import FileCells
from .._messages import listing, quoted, suggestion
from .._saving.estimators import load
from .._table.cells import RawTable
from .._table.columns import default_names, find_column
from .._table.kinds.numbers import NumberColumn
from .._table.schema import Schema
from .._table.times import time_column_in, times_of
from . import inputs
from .roles import (
    Roles,
    dataset_of,
    in_file_order,
    labelled_rows,
    target_roles,
    usable_rows,
    weight_column,
)
from .scoring import Scored, score_fitted


@dataclass(frozen=True)
class ScoredFile:
    """A model's scores on a file, with the roles of its columns and its cells, for a report."""

    scored: Scored
    roles: Roles
    cells: FileCells
    provenance: Provenance | None = None  # of the evaluation's model, if that is a new one


def open_model(path: str, threads: int | None = None) -> FittedEstimator:
    place = Path(path)
    if not place.exists():
        neighbours = [file.name for file in place.parent.glob("*")][:5000]
        raise InputError(
            f"No such model file: {path}. {suggestion(place.name, neighbours)}".strip()
        )
    estimator = load(path).set_params(n_jobs=threads)
    provenance = Provenance.of(estimator)
    targets = tuple(target.name for target in provenance.targets)
    if hasattr(estimator, "_model"):
        columns, targets = estimator.columns_, targets or estimator._model.target.names
    else:
        names = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
        columns = tuple(NumberColumn(str(name), "numbers") for name in names)
    # The reader gives a file's columns the model's names, so they are always matched by name.
    return FittedEstimator(estimator, Schema(columns), target_names=targets, provenance=provenance)


def read_labelled(
    saved: FittedEstimator,
    source: str,
    reading: ReadOptions,
    targets: Sequence[str],
    weight: str | None,
    keep: Sequence[str] = (),
) -> tuple[FileCells, Roles]:
    """Read a file whose columns have the roles that they had in training, unless others are named.

    The columns in `keep` are wanted as the file writes them.
    """
    stored, schema, own = saved.provenance.targets, saved.schema, list(saved.target_names)
    record = saved.model and saved.model.training
    group, time = (record.group, record.time) if record else (None, None)
    keep = [*keep, *own, *filter(None, [group])]
    if stored and inputs.listed_names(targets, own) in ([], own):
        cells = inputs.read(source, reading, in_file_order(schema, stored), keep)
        roles = Roles.of(cells.raw, stored)
    else:
        cells = inputs.read(source, reading, schema.columns, keep)
        task = "regression" if saved.labels is None else "classification"
        roles = target_roles(cells.raw, _target_names(targets, cells.raw, saved), task)
    raw, weights, times = cells.raw, None, None
    if weight := inputs.column_named(weight, raw.names, "--weight") or saved.provenance.weight:
        weights = weight_column(raw, weight)
    if time in raw.names:
        try:
            times_of(raw, times := time_column_in(schema, raw, time, "--time"), "its times")
        except InputError as error:
            times = None
            inputs.warn_of_each([f"The model's column of times is not used as such: {error}"])
    roles = replace(roles, weight=weights, group=group, time=times).within(raw)
    if roles.weight:
        console.note(f"Rows are weighted by {quoted(roles.weight.name)}.")
    return cells, roles


def score_saved(
    saved: FittedEstimator,
    cells: FileCells,
    roles: Roles,
    positive: str | None,
    rival: FittedEstimator | None,
) -> ScoredFile:
    """Score a saved model on a file's rows, beside a `rival` if there is one."""
    raw = cells.raw
    rows = labelled_rows(raw, saved.schema, roles)
    with console.working("Scoring"):
        scored = score_fitted(saved, rows, positive, "--positive")
        if rival:
            with prefixing_errors("--against"):
                own = dataset_of(usable_rows(raw, roles)[0], rival.schema, roles)
            scored = scored.against(rival, own, "--against")
    return ScoredFile(scored, roles, cells)


def _target_names(given: Sequence[str], raw: RawTable, saved: FittedEstimator) -> list[str]:
    """Find the columns of true values: those given, those recorded, or the only spare ones."""
    saved.schema.positions_in(raw, "the model")  # a missing feature is the likelier fault
    features, own = {column.name for column in saved.schema.columns}, saved.target_names
    spare = [name for name in raw.names if name not in features]
    listed = inputs.listed_names(given, raw.names)
    names = [find_column(name, raw.names, option="--target", positions=True) for name in listed]
    if used := [column.name for column in saved.schema.used if column.name in names]:
        raise InputError(f"--target: column {listing(used)} is one of the model's features.")
    if own and set(own) <= set(names or spare) and len(names) in (0, len(own)):
        return list(own)
    if not names and (len(spare) != 1 or len(own) > 1):
        choices = f"; it may be one of {listing(spare)}" if spare else ""
        lack = f"{raw.source} lacks the model's target, {listing(own)}"
        lack = lack if own else "The model does not record its target's name"
        raise InputError(f"{lack}. Pass --target{choices}.")
    return names or spare
