"""From a file to a saved model: roles, schema, split, fit, score, save."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from sklearn.base import clone

from .._atomic import unused_name
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular, distilled, settings_of
from .._estimators.tabular.columns import schema_for
from .._evaluation.cross_validation import TrainingSet
from .._evaluation.outcomes import positive_position
from .._evaluation.predictor import Predictor
from .._evaluation.provenance import Provenance
from .._files.reading import FileCells
from .._messages import counted, quoted
from .._saving.estimators import save
from .._table.cells import RawTable
from .._table.columns import find_column
from .._table.outliers import Extremes
from .._table.schema import Schema
from .._training.distillation import agreement_text
from . import inputs
from .observer import Observer
from .request import Request
from .roles import (
    Roles,
    dataset_of,
    in_file_order,
    labelled_rows,
    placed,
    target_roles,
    usable_rows,
    value_column,
    warn_of_dropped,
)
from .saved import ScoredFile
from .scoring import Folds, LikelyGroup, fit_and_score, folds_in_memory
from .streamed import Streamed, opened_pieces


class FileRows(Protocol):
    """The rows of DATA, wherever they are kept."""

    @property
    def cells(self) -> FileCells:
        """All of them, or a sample that has the forms and the ends of all."""

    @property
    def shown(self) -> FileCells:
        """All of them, or an even sample."""

    def folds(self, schema: Schema, roles: Roles, estimator: BaseTabular) -> Folds: ...


@dataclass(frozen=True)
class _InMemory:
    request: Request
    observer: Observer
    cells: FileCells

    @property
    def shown(self) -> FileCells:
        return self.cells

    def folds(self, schema: Schema, roles: Roles, estimator: BaseTabular) -> Folds:
        request, raw, test = self.request, self.cells.raw, None
        data = labelled_rows(raw, schema, roles)
        inputs.warn_of_each(Extremes.of(data, roles.classifies).warnings(raw.source))
        if request.test is not None:
            columns = in_file_order(schema, roles.target)
            other = inputs.read(
                request.test, request.reading, self.observer, columns, request.as_written
            )
            test = labelled_rows(other.raw, schema, roles.within(other.raw))
        return folds_in_memory(schema, data, test, request.splitting, roles.classifies)


@contextmanager
def _opened(request: Request, observer: Observer) -> Iterator[FileRows]:
    if request.stream or request.scheduler is not None:
        with opened_pieces(request, observer) as pieces:
            yield Streamed(request, observer, pieces)
    else:
        cells = inputs.read(request.data, request.reading, observer, keep=request.as_written)
        yield _InMemory(request, observer, cells)


def train(request: Request, observer: Observer) -> ScoredFile:
    """Train and score on a file. Ctrl-C saves the best model so far, and replaces no file."""
    with _opened(request, observer) as rows:
        raw = rows.cells.raw
        roles, asked = _assign_roles(request, raw, observer)
        estimator = request.estimator(roles.classifies, **inputs.as_parameters(asked))
        settings_of(estimator)  # so that a bad setting fails before the long steps
        schema = _schema(estimator, raw, roles, is_whole=rows.cells is rows.shown)
        folds = rows.folds(schema, roles, estimator)
        estimator.set_params(**_decision_parameters(request, raw.names, folds.labels))
        folds.check_for(estimator)
        inputs.note_columns(schema, observer)
        group = None
        if not (request.time or request.test or request.group):
            _suggest_time_split(schema, observer)
            usable = usable_rows(rows.shown.raw, roles)[0]
            data = (
                folds.everything.sample if folds.everything else dataset_of(usable, schema, roles)
            )
            group = LikelyGroup.among(usable, schema, data, roles.classifies)
        count = folds.count + request.refit + bool(group)
        fits = _Fits(estimator, count, request.distill, observer)
        finished = None
        try:
            scored = fit_and_score(fits, folds, request.positive, "--positive", request.refit)
            inputs.warn_of_each(scored.evaluation.warnings)
            if group:
                finished = fits.best_so_far
                observer.note(f"Scoring by {quoted(group.name)} too, as it seems to hold groups.")
                inputs.warn_of_each([group.warning(fits, scored.evaluation, request.splitting)])
        except KeyboardInterrupt:
            observer.note(_after_interruption(finished or fits.best_so_far, request, roles))
            raise
    return ScoredFile(scored, roles, rows.shown)


@contextmanager
def saving(result: ScoredFile, path: str | None, observer: Observer) -> Iterator[None]:
    """Save the model at once, but replace a file at `path` only after a block with no Ctrl-C."""
    if path is None:
        yield
        return
    model, provenance = result.scored.evaluation.model, result.scored.provenance()
    _save(model, spare := unused_name(path, "interrupted"), result.roles, provenance)
    is_interrupted = False
    try:
        yield
    except KeyboardInterrupt:
        is_interrupted = True
        observer.note(f"Interrupted. Saved the finished model to {_instead_of(spare, path)}.")
        raise
    finally:
        if spare != path and not is_interrupted:
            save(model, path)
            Path(spare).unlink()


def _assign_roles(
    request: Request, raw: RawTable, observer: Observer
) -> tuple[Roles, dict[str, str]]:
    """What each column that a flag names is for. The features' overrides come second."""
    target = find_column(request.target, raw.names, option="--target", positions=True)
    given = {"--weight": request.weight, "--group": request.group, "--time": request.time}
    named = {flag: inputs.column_named(name, raw.names, flag) for flag, name in given.items()}
    asked = request.columns.resolved(raw.names)
    of_target = asked.pop(target, "")
    misplaced = {
        "--drop": of_target == "ignore" and target,
        "--text": of_target == "text" and target,
    }
    for flag, name in (named | misplaced).items():
        if name == target:
            raise InputError(f"{flag}: column {quoted(target)} is the target. Choose another.")
    if len(raw.names) == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    task = {"categorical": "classification", "numeric": "regression"}.get(of_target, request.task)
    if request.task not in (None, task):
        raise InputError(
            f"--{of_target}: column {quoted(target)} is the target of a {request.task}. "
            "Leave it out."
        )
    roles = target_roles(raw, target, task, observer, request.implying_loss)
    weight, group, time = named.values()
    return Roles(
        placed(roles.target, raw),
        roles.labels,
        value_column(raw, weight, "--weight") if weight else None,
        group,
        value_column(raw, time, "--time") if time else None,
    ), {name: "ignore" for name in (weight, group) if name} | asked


def _decision_parameters(request: Request, names: list[str], labels: Any) -> dict[str, Any]:
    """The threshold and the monotone directions, as an estimator has them: for its second class."""
    is_flipped = positive_position(request.positive, labels, "--positive") == 0
    parameters: dict[str, Any] = {}
    for given, direction in request.monotone:
        name = find_column(given, names, option="--monotone", positions=True)
        sign = -direction if is_flipped else direction
        if parameters.setdefault("monotone", {}).setdefault(name, sign) != sign:
            raise InputError(f"--monotone: column {quoted(name)} is given two directions.")
    if request.threshold is not None:
        if labels is None or len(labels) != 2:
            raise InputError("--threshold is for a target of two classes. Leave it out.")
        parameters["threshold"] = 1 - request.threshold if is_flipped else request.threshold
    return parameters


def _schema(estimator: BaseTabular, raw: RawTable, roles: Roles, is_whole: bool) -> Schema:
    """Of the rows that will be used. A sample's rows are partly made up, so all of them count."""
    usable, dropped = usable_rows(raw, roles) if is_whole else (raw, None)
    if not usable.height:
        warn_of_dropped(dropped, 0, roles, raw.source)  # type: ignore[arg-type]
    places = {name: (at, len(raw.names)) for at, name in enumerate(raw.names)}
    reasons: dict[Any, str] = {roles.group: "the groups of the split"}
    reasons[roles.weight and roles.weight.name] = "the rows' weights"
    return Schema(
        tuple(
            replace(
                column,
                place=places[column.name],
                reason=(column.kind == "ignored" and reasons.get(column.name)) or column.reason,
            )
            for column in schema_for(estimator, usable.without(roles.target.name)).columns
        )
    )


def _suggest_time_split(schema: Schema, observer: Observer) -> None:
    dates = [c.name for c in schema.used if c.kind == "datetime" and not c.time_of_day]
    if dates:
        observer.note(
            f"The split is random. If the model is to predict the future, "
            f"--time {quoted(dates[0])} is the fairer test."
        )


class _Fits:
    """Makes the models of one run, which share its time limit, and keeps the best at hand."""

    def __init__(
        self, estimator: BaseTabular, count: int, distils: bool, observer: Observer
    ) -> None:
        self._estimator, self._count, self._observer = estimator, count, observer
        self._distils, self._started = distils, 0
        self.best_so_far: BaseTabular | None = None

    def __call__(self, train: TrainingSet) -> Predictor:
        self._started += 1
        turn = f" ({self._started} of {self._count})" if self._count > 1 else ""
        self._observer.note(f"Training on {counted(train.rows, 'row')}{turn}...")
        estimator = clone(self._estimator)
        stages = self._count * (1 + self._distils)
        estimator.time_limit = estimator.time_limit and estimator.time_limit / stages
        self.best_so_far = self.best_so_far or estimator  # a finished model beats one cut short
        estimator.fit(train.source, None)
        self.best_so_far = estimator
        if self._distils:
            self.best_so_far = estimator = distilled(estimator, train.sample.table)
            self._observer.note(
                f"Distilled into one network. {agreement_text(estimator.agreement_)}"
            )
        return Predictor(estimator, train.source.schema)


def _save(estimator: Any, path: str, roles: Roles, provenance: Provenance) -> None:
    estimator.set_params(verbose=False, n_jobs=None)  # they were for this run on this machine
    weight = roles.weight.name if roles.weight else None
    replace(provenance, target=roles.target, weight=weight).attach_to(estimator)
    save(estimator, path)


def _after_interruption(estimator: Any, request: Request, roles: Roles) -> str:
    if not hasattr(estimator, "_model"):
        return "Interrupted before there was a model."
    if request.output is None:
        return "Interrupted. Nothing was saved, as -o was not given."
    spare = unused_name(request.output, "interrupted")
    _save(estimator, spare, roles, Provenance(positive=request.positive, state="interrupted"))
    place = _instead_of(spare, request.output)
    return f"Interrupted. Saved the best model so far, unscored, to {place}."


def _instead_of(spare: str, path: str) -> str:
    return spare if spare == path else f"{spare}, and left {path} as it was"
