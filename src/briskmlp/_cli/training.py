"""The course of `briskmlp train`: read, split, fit, score, save, print and report."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._errors import InputError
from .._estimators.persistence.files import save
from .._estimators.tabular.base import BaseTabular
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.regressor import TabularRegressor
from .._evaluation.contest import Method
from .._evaluation.dataset import Dataset
from .._evaluation.outcomes import positive_position
from .._evaluation.provenance import Provenance
from .._evaluation.splits import Split, split_rows
from .._evaluation.study import all_labels, conduct, refitted
from .._files import Table
from .._messages import counted, listing, quoted
from .._table.columns import Column, find_column
from . import console, inputs, results
from .plain_network import check_loss, fit_plain
from .targets import Roles, in_file_order, labelled_rows, target_column, with_roles
from .train import Request


def run(request: Request) -> None:
    check_paths(request)
    table = inputs.read(request.data, request.reading)
    roles, overrides = assign_roles(request, table)
    data = labelled_rows(table.frame, roles, inputs.source_name(request.data))
    trainer = Trainer(request, table, roles, overrides)
    held_out = split(request, data, trainer)
    separate = held_out if isinstance(held_out, Dataset) else None
    labels = all_labels(data, separate) if roles.classifies else None
    positive = positive_position(request.positive, labels, "--positive")
    try:
        study = conduct(trainer.method, data, held_out, labels, positive)
        if trainer.refits:
            study = refitted(study, trainer.method, data)
        if request.output:
            save_model(study.evaluation.model, request.output, roles, study.provenance())
    except KeyboardInterrupt:
        save_interrupted(trainer.best_so_far, request, roles)
        raise
    kept = results.kept_model(study.evaluation, request.output, len(data))
    results.show(study.evaluation, roles.target.name, kept, request.json)
    if request.report:
        results.report(study, table, request.data, roles.target.name, kept, request.report)


def check_paths(request: Request) -> None:
    outputs = {"-o": request.output, "--report": request.report}
    inputs.check_outputs(outputs, request.data, request.test)


def assign_roles(request: Request, table: Table) -> tuple[Roles, inputs.Overrides]:
    """What each column that a flag names is for."""
    names = table.frame.columns
    target = find_column(request.target, names, option="--target", positions=True)
    given = {"--weight": request.weight, "--group": request.group, "--time": request.time}
    others = {flag: inputs.column_named(name, names, flag) for flag, name in given.items()}
    overrides = inputs.Overrides.of(names, request.drop, request.categorical, request.numeric)
    asked = overrides.kinds.get(target)
    clashes = [flag for flag, name in others.items() if name == target] + [asked] * (
        asked == "--drop"
    )
    if clashes:
        raise InputError(f"{clashes[0]}: column {quoted(target)} is the target. Choose another.")
    if len(names) == 1:
        raise InputError(f"{quoted(target)} is the only column. Is --sep needed to find the rest?")
    task = request.task or {"--categorical": "classification", "--numeric": "regression"}.get(
        asked or ""
    )
    roles = Roles(target_column(table, target, task), *others.values())
    check_loss(request.network.loss, roles.classifies)
    if request.class_weight and not roles.classifies:
        raise InputError("--class-weight needs classes, but this is regression. Leave it out.")
    no_features = {name: "--drop" for name in (roles.weight, roles.group) if name}
    return roles, inputs.Overrides(no_features | overrides.kinds)


def split(request: Request, data: Dataset, trainer: "Trainer") -> Split | Dataset:
    """A split of the rows, or the rows of --test."""
    roles = trainer.roles
    if request.test is None:
        return split_rows(data, roles.classifies, request.test_size, request.cv, request.seed)
    columns = in_file_order(trainer.infer(data.frame), roles.target)
    test = inputs.read_with_target(request.test, request.reading, columns, roles.target.name)
    source = inputs.source_name(request.test)
    return labelled_rows(test.frame, roles.within(test.frame, source), source)


def new_estimator(request: Request, classifies: bool, fits: int = 1) -> BaseTabular:
    """`fits` share the time limit."""
    settings: dict[str, Any] = {
        "preset": request.preset or "default",
        "time_limit": request.time_limit and request.time_limit / fits,
        "n_jobs": request.threads,
        "random_state": request.seed,
        "verbose": sys.stderr.isatty(),
    }
    if classifies:
        return TabularClassifier(class_weight=request.class_weight, **settings)
    # The future may lie outside the range of the past.
    return TabularRegressor(clip=not (request.time or request.network.given()), **settings)


class Trainer:
    """Makes the models of one command, and keeps the best at hand in case of Ctrl-C."""

    def __init__(
        self, request: Request, table: Table, roles: Roles, overrides: inputs.Overrides
    ) -> None:
        self.request, self.table, self.roles, self.overrides = request, table, roles, overrides
        self.method = Method(self.infer, self.fit, roles.classifies, request.class_weight)
        self.refits = request.refit or bool(request.cv and request.output)
        self.best_so_far: BaseTabular | None = None
        self._fits, self._started = (request.cv or 1) + self.refits, 0

    def infer(self, rows: pl.DataFrame) -> tuple[Column, ...]:
        return with_roles(self.overrides.infer(self.table, rows), self.roles)

    def fit(self, rows: Dataset, columns: tuple[Column, ...]) -> BaseTabular:
        if not self._started:
            show_columns(columns)
            _suggest_time_split(self.request, columns)
        self._started += 1
        turn = f" ({self._started} of {self._fits})" if self._fits > 1 else ""
        console.note(f"Training on {counted(len(rows), 'row')}{turn}...")
        estimator = new_estimator(self.request, self.roles.classifies, self._fits)
        self.best_so_far = self.best_so_far or estimator  # a finished model beats one cut short
        if parameters := self.request.network.parameters():
            fit_plain(estimator, parameters, rows, columns)
        else:
            estimator._fit(rows.frame, rows.y, rows.weights, groups=rows.groups, columns=columns)
        self.best_so_far = estimator
        return estimator


def show_columns(columns: Sequence[Column]) -> None:
    for kind, title in ("numeric", "Numbers"), ("categorical", "Categories"), ("datetime", "Dates"):
        if names := [column.name for column in columns if column.kind == kind]:
            console.note(f"{title}: {listing(names, 12)}.")
    ignored = [column for column in columns if column.kind == "ignored"]
    for column in ignored[:12]:
        console.note(f"Ignored: {quoted(column.name)} ({column.reason}).")
    if len(ignored) > 12:
        console.note(f"Ignored: {len(ignored) - 12:,} more. `briskmlp inspect` lists them.")
    if len(ignored) == len(columns):
        console.warn("No column can be used as a feature, so the model is a constant.")


def _suggest_time_split(request: Request, columns: Sequence[Column]) -> None:
    dates = [c.name for c in columns if c.kind == "datetime" and not c.time_of_day]
    if dates and not (request.time or request.test or request.group):
        console.note(
            f"The split is random. If the model is to predict the future, "
            f"--time {quoted(dates[0])} is the fairer test."
        )


def save_model(estimator: Any, path: str, roles: Roles, provenance: Provenance) -> None:
    estimator.set_params(verbose=False, n_jobs=None)  # they were for this run on this machine
    replace(provenance, target=roles.target, weight=roles.weight).attach_to(estimator)
    save(estimator, path)


def save_interrupted(estimator: Any, request: Request, roles: Roles) -> None:
    if not hasattr(estimator, "_model"):
        console.note("Interrupted before there was a model.")
    elif request.output is None:
        console.note("Interrupted. Nothing was saved, as -o was not given.")
    else:
        provenance = Provenance(positive=request.positive, state="interrupted")
        save_model(estimator, request.output, roles, provenance)
        console.note(f"Interrupted. Saved the best model so far, unscored, to {request.output}.")
