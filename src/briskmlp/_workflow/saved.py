"""A saved model of any of the four kinds, and scoring it on a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import _console as console
from .._errors import InputError
from .._evaluation.outcomes import positive_position
from .._evaluation.predictor import Predictor
from .._evaluation.provenance import Provenance
from .._files.options import ReadOptions
from .._files.reading import FileCells
from .._messages import listing, quoted, suggestion
from .._model.model import Model
from .._saving.estimators import load
from .._table.columns import default_names
from .._table.kinds.numbers import NumberColumn
from .._table.schema import Schema
from . import inputs
from .roles import (
    Labels,
    Roles,
    dataset_of,
    in_file_order,
    labelled_rows,
    target_roles,
    usable_rows,
    value_column,
)
from .scoring import Scored, score_fitted


@dataclass(frozen=True)
class Saved:
    """A model from a file, and what the file records of its training."""

    predictor: Predictor
    provenance: Provenance

    @property
    def estimator(self) -> Any:
        return self.predictor.estimator

    @property
    def schema(self) -> Schema:
        return self.predictor.schema

    @property
    def model(self) -> Model | None:
        """The parts of a tabular model. MLPClassifier and MLPRegressor have none."""
        return getattr(self.estimator, "_model", None)

    @property
    def has_several_labels(self) -> bool:
        return getattr(self.estimator, "_label_form", "column") != "column"

    @property
    def width(self) -> int:
        """The number of classes, or of targets."""
        if (labels := self.predictor.labels) is not None:
            return len(labels)
        return self.model.target.n_outputs if self.model else self.estimator.n_outputs_

    def positive_position(self, given: str | None) -> int:
        """Find the class that `--positive` names, or else the one that was recorded."""
        labels = None if self.predictor.labels is None else self.predictor.labels.tolist()
        return positive_position(given or self.provenance.positive_of(labels), labels, "--positive")


@dataclass(frozen=True)
class ScoredFile:
    """A model's scores on a file, with the roles of its columns and its cells, for a report."""

    scored: Scored
    roles: Roles
    cells: FileCells


def open_model(path: str, threads: int | None = None) -> Saved:
    place = Path(path)
    if not place.exists():
        neighbours = [file.name for file in place.parent.glob("*")][:5000]
        raise InputError(
            f"No such model file: {path}. {suggestion(place.name, neighbours)}".strip()
        )
    estimator = load(path).set_params(n_jobs=threads)
    if hasattr(estimator, "_model"):
        columns = estimator.columns_
    else:
        names = getattr(estimator, "feature_names_in_", default_names(estimator.n_features_in_))
        columns = tuple(NumberColumn(str(name), "numbers") for name in names)
    # The reader gives a file's columns the model's names, so they are always matched by name.
    return Saved(Predictor(estimator, Schema(columns)), Provenance.of(estimator))


def score_saved(
    saved: Saved,
    source: str,
    reading: ReadOptions,
    names: tuple[str | None, str | None],
    positive: str | None,
    rival: Saved | None = None,
) -> ScoredFile:
    """Score a saved model. `names` are the target's and the weights', if not those of training."""
    (target, weight), stored, schema = names, saved.provenance.target, saved.schema
    keep = [c.name for c in rival.schema.used if c.kind == "categorical"] if rival else []
    if stored and target in (None, stored.name):
        cells = inputs.read(source, reading, in_file_order(schema, stored), [stored.name, *keep])
        roles = Roles(stored).within(cells.raw)
        roles = replace(roles, labels=Labels.of(cells.raw, stored)) if roles.classifies else roles
    else:
        cells = inputs.read(source, reading, schema.columns, keep)
        task = "regression" if saved.predictor.labels is None else "classification"
        roles = target_roles(cells.raw, _target_name(target, cells, schema), task)
    raw = cells.raw
    if weight := inputs.column_named(weight, raw.names, "--weight") or saved.provenance.weight:
        column = (
            value_column(raw, weight, "--weight") if weight in raw.names else NumberColumn(weight)
        )
        if (roles := replace(roles, weight=column).within(raw)).weight:
            console.note(f"Rows are weighted by {quoted(weight)}.")
    rows = labelled_rows(raw, schema, roles)
    with console.working("Scoring"):
        scored = score_fitted(saved.predictor, rows, saved.provenance, positive, "--positive")
        if rival:
            try:
                own = dataset_of(usable_rows(raw, roles)[0], rival.schema, roles)
            except InputError as error:
                raise InputError(f"--against: {error}") from None
            scored = scored.against(rival.predictor, own, "--against")
    return ScoredFile(scored, roles, cells)


def _target_name(given: str | None, cells: FileCells, schema: Schema) -> str:
    schema.positions_in(cells.raw, "the model")  # a missing feature is the likelier fault
    features = {column.name for column in schema.columns}
    spare = [name for name in cells.raw.names if name not in features]
    name = inputs.column_named(given, cells.raw.names, "--target")
    if name is None and len(spare) != 1:
        choices = f"; it may be one of {listing(spare)}" if spare else ""
        raise InputError(f"The model does not record its target's name. Pass --target{choices}.")
    if name in {column.name for column in schema.used}:
        raise InputError(f"--target: column {name!r} is one of the model's features.")
    return spare[0] if name is None else name
