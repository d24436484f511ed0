"""Training on a file: assign the columns' roles, split the rows, fit, score and save."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sklearn.base import clone

from .. import _console as console
from .._atomic import unused_name
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular, distilled, settings_of
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.columns import schema_for
from .._estimators.tabular.regressor import TabularRegressor
from .._evaluation.cross_validation import TrainingSet
from .._evaluation.outcomes import positive_position
from .._evaluation.predictor import FittedEstimator
from .._evaluation.provenance import Provenance
from .._files.options import ReadOptions
from .._messages import counted, quoted
from .._saving.estimators import save
from .._table.cells import RawTable
from .._table.columns import find_column
from .._table.dataset import Dataset
from .._table.kinds.dates import DateColumn
from .._table.outliers import Extremes
from .._table.schema import Schema
from .._table.times import time_column_in
from .._training.checkpoint import checkpoint_for
from .._training.distillation import agreement_text
from . import inputs
from .roles import (
    Roles,
    dataset_of,
    in_file_order,
    labelled_rows,
    target_roles,
    usable_rows,
    warn_of_dropped,
    weight_column,
)
from .saved import ScoredFile
from .scoring import Holdouts, LikelyGroup, Splitting, fit_and_score, folds_in_memory
from .streaming import StreamedTable


@dataclass(frozen=True)
class Request:
    """The flags of `briskmlp train`, by their names. None stands for one that was not given."""

    data: str
    reading: ReadOptions
    target: list[str]  # each may be a list such as "A,B"
    task: str | None
    implying_loss: str | None  # the one that settled the task, if the user did not
    columns: inputs.ColumnFlags
    weight: str | None
    group: str | None
    time: str | None
    parameters: dict[str, Any]  # the estimator's
    positive: str | None
    threshold: float | None  # for the positive class, as are the directions
    directions: list[tuple[str, int]]
    distill: bool
    test: str | None
    splitting: Splitting
    refit: bool
    output: str | None
    stream: bool
    scheduler: str | None
    checkpoint: str | None
    threads: int | None

    @property
    def as_written(self) -> tuple[str, ...]:
        """The columns whose text must reach the schema as the file has it."""
        return (
            *self.target,
            *inputs.listed_names(self.target, ()),
            *filter(None, [self.group]),
            *self.columns.as_written(),
        )


def train(request: Request) -> ScoredFile:
    """Train and score on a file. Ctrl-C saves the best model so far, and replaces no file."""
    with ExitStack() as stack:
        streamed = None
        if request.stream or request.scheduler is not None:
            streamed = StreamedTable(request, stack)
            cells, even = streamed.cells, streamed.even
        else:
            cells = even = inputs.read(request.data, request.reading, keep=request.as_written)
        roles, time, kinds = _assign_roles(request, cells.raw)
        estimator = _estimator(request, roles, kinds)
        usable, dropped = usable_rows(even.raw, roles)
        if not streamed or (cells is even and not usable.height):
            warn_of_dropped(dropped, usable.height, roles, cells.raw.source)
        # The rows that hold a sample's forms and extremes are partly made up, so all count.
        schema = _schema(estimator, raw := usable if cells is even else cells.raw, roles, time)
        roles = replace(roles, time=time_column_in(schema, raw, time, "--time") if time else None)
        data = dataset_of(usable, schema, roles)
        if streamed:
            folds = streamed.folds(schema, roles, data)
        else:
            folds = _folds(request, schema, roles, data, usable.source)
        estimator.set_params(**_decision_parameters(request, usable.names, roles, folds.labels))
        inputs.note_columns(schema)
        if not (request.time or request.test or request.group):
            _suggest_time_split(schema)
            folds.likely_group = LikelyGroup.among(
                usable, schema, data, roles.classifies, request.splitting
            )
        folds.check_for(estimator)
        fits = _Fits(request, roles, estimator, folds.count + request.refit, folds.likely_group)
        try:
            scored = fit_and_score(fits, folds, request.positive, "--positive", request.refit)
        except KeyboardInterrupt:
            console.note(_save_interrupted(fits.best_so_far, request, roles))
            raise
    kept = replace(scored.provenance(), source=Path(usable.source).name) if scored.kept else None
    return ScoredFile(scored, roles, even, kept)


def _assign_roles(request: Request, raw: RawTable) -> tuple[Roles, str | None, dict[str, str]]:
    """Find the columns that flags name: their roles, the time's name, and the features' kinds."""
    listed = inputs.listed_names(request.target, raw.names) or request.target
    targets = [find_column(name, raw.names, option="--target", positions=True) for name in listed]
    given = {"--weight": request.weight, "--group": request.group, "--time": request.time}
    named = {flag: inputs.column_named(name, raw.names, flag) for flag, name in given.items()}
    kinds, task = request.columns.resolved(raw.names), request.task
    for target in targets:
        kind, is_repeated = kinds.pop(target, ""), targets.count(target) > 1
        others = {"--drop": kind == "ignore", "--text": kind == "text", "--target": is_repeated}
        others |= {flag: name == target for flag, name in named.items()}
        for flag in filter(others.get, others):
            raise InputError(f"{flag}: column {quoted(target)} is the target. Choose another.")
        own = {"categorical": "classification", "numeric": "regression"}.get(kind, task)
        if task not in (None, own):
            raise InputError(f"--{kind}: {quoted(target)} is the target of a {task}.")
        task = own
    if len(raw.names) == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    if len(raw.names) == len(targets):
        raise InputError("--target names every column, which leaves none to predict from.")
    weight, group, time = named.values()
    roles = target_roles(raw, targets, task, request.implying_loss)
    roles = replace(roles, weight=weight_column(raw, weight) if weight else None, group=group)
    return roles, time, {name: "ignore" for name in (weight, group) if name} | kinds


def _estimator(request: Request, roles: Roles, kinds: dict[str, str]) -> BaseTabular:
    parameters = request.parameters | inputs.as_parameters(kinds)
    if roles.classifies and "intervals" in parameters:
        raise InputError("--intervals is for numbers. Leave it out, or pass --task regression.")
    if not roles.classifies and "class_weight" in parameters:
        raise InputError("--class-weight needs classes, but this is regression. Leave it out.")
    if request.positive is not None and len(roles.targets) > 1:
        raise InputError("--positive is for one target. Of several, it is each one's second class.")
    clip = parameters["preset"] != "plain"
    model = TabularClassifier() if roles.classifies else TabularRegressor(clip=clip)
    settings_of(model.set_params(**parameters))  # so that a bad one fails before the long steps
    return model


def _decision_parameters(
    request: Request, names: list[str], roles: Roles, labels: Any
) -> dict[str, Any]:
    """Turn the threshold and the monotone directions into the estimator's, for its second class."""
    is_flipped = positive_position(request.positive, labels, "--positive") == 0
    parameters: dict[str, Any] = {}
    for given, direction in request.directions:
        name = find_column(given, names, option="--monotone", positions=True)
        sign = -direction if is_flipped else direction
        if parameters.setdefault("monotone", {}).setdefault(name, sign) != sign:
            raise InputError(f"--monotone: column {quoted(name)} is given two directions.")
    if request.threshold is not None:
        if not roles.classifies or (labels is not None and len(labels) != 2):
            raise InputError("--threshold is for a target of two classes. Leave it out.")
        parameters["threshold"] = 1 - request.threshold if is_flipped else request.threshold
    return parameters


def _schema(estimator: BaseTabular, raw: RawTable, roles: Roles, time: str | None) -> Schema:
    """Infer the features' kinds, and record each one's place in the file."""
    places = {name: (at, len(raw.names)) for at, name in enumerate(raw.names)}
    reasons: dict[Any, str] = {roles.group: "the groups of the split"}
    reasons[roles.weight and roles.weight.name] = "the rows' weights"
    columns = []
    for column in schema_for(estimator, raw.without(*roles.names), time=time).columns:
        reason = (column.kind == "ignored" and reasons.get(column.name)) or column.reason
        columns.append(replace(column, place=places[column.name], reason=reason))
    return Schema(tuple(columns))


def _folds(request: Request, schema: Schema, roles: Roles, data: Dataset, source: str) -> Holdouts:
    test = None
    if request.test is not None:
        columns = in_file_order(schema, roles.targets)
        raw = inputs.read(request.test, request.reading, columns, request.as_written).raw
        test = labelled_rows(raw, schema, roles.within(raw))
    inputs.warn_of_each(Extremes.of(data, roles.classifies).warnings(source))
    return folds_in_memory(schema, data, test, request.splitting, roles.classifies)


def _suggest_time_split(schema: Schema) -> None:
    if dates := [c.name for c in schema.used if isinstance(c, DateColumn) and not c.time_of_day]:
        console.note(
            f"The split is random. If the model is to predict the future, "
            f"--time {quoted(dates[0])} is the fairer test."
        )


class _Fits:
    """Fits the models of one run, which share its time limit, and keeps the best at hand."""

    def __init__(
        self, request: Request, roles: Roles, estimator: Any, count: int, group: Any
    ) -> None:
        self._request, self._estimator, self._started = request, estimator, 0
        self._roles = roles
        self._candidates, self._count = count, count + bool(group)  # the last is only for a score
        self.best_so_far: BaseTabular | None = None

    def __call__(self, train: TrainingSet) -> FittedEstimator:
        request, estimator = self._request, clone(self._estimator)
        self._started += 1
        folder = request.checkpoint  # each fit but the first has a folder of its own in it
        if folder is not None and self._started > 1:
            folder = str(Path(folder, str(self._started)))
        split = {"--target": request.target, "the split": request.splitting}
        checkpoint = checkpoint_for(folder, estimator.get_params() | split)
        turn = f" ({self._started} of {self._count})" if self._count > 1 else ""
        console.note(f"Training on {counted(train.rows, 'row')}{turn}...")
        stages = self._count * (1 + request.distill)
        estimator.time_limit = estimator.time_limit and estimator.time_limit / stages
        self.best_so_far = self.best_so_far or estimator  # a finished model beats one cut short
        estimator.fit(replace(self._roles.named_in(train.source), checkpoint=checkpoint), None)
        self._keep(estimator)
        if request.distill:
            self._keep(estimator := distilled(estimator, train.sample.table))
            console.note(f"Distilled into one network. {agreement_text(estimator.agreement_)}")
        return FittedEstimator(estimator, train.source.schema)

    def _keep(self, estimator: BaseTabular) -> None:
        if self._started <= self._candidates:
            self.best_so_far = estimator


@contextmanager
def saving(result: ScoredFile, path: str) -> Iterator[None]:
    """Save the model at once, but replace a file at `path` only once the block has succeeded."""
    assert result.provenance
    evaluation = result.scored.evaluation
    provenance = replace(result.provenance, evaluation=evaluation.to_dict())
    spare = _save_beside(evaluation.model, path, result.roles, provenance)
    try:
        yield
    except BaseException:
        console.note(f"Saved the finished model to {spare}.")
        raise
    if spare != path:
        save(evaluation.model, path)
        Path(spare).unlink()


def _save_interrupted(estimator: Any, request: Request, roles: Roles) -> str:
    if not hasattr(estimator, "_model"):
        return "Interrupted before there was a model."
    if request.output is None:
        return "Interrupted. Nothing was saved, as -o was not given."
    provenance = Provenance(positive=request.positive, state="interrupted")
    spare = _save_beside(estimator, request.output, roles, provenance)
    return f"Interrupted. Saved the best model so far, unscored, to {spare}."


def _save_beside(estimator: Any, path: str, roles: Roles, provenance: Provenance) -> str:
    """Save a model as `path`, or beside a file that is there, and give the name that it got."""
    estimator.set_params(verbose=False, n_jobs=None)  # they were for this run on this machine
    weight = roles.weight.name if roles.weight else None
    replace(provenance, targets=roles.targets, weight=weight).attach_to(estimator)
    save(estimator, spare := unused_name(path, "interrupted"))
    return spare
