"""The course of `briskmlp train` on pieces. Scores come from the ordinary study, on samples."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ..._arrays import Array
from ..._errors import InputError
from ..._estimators.checks import all_or_nothing
from ..._estimators.tabular.base import BaseTabular
from ..._estimators.tabular.in_parts import FitInParts
from ..._evaluation import audit
from ..._evaluation.contest import Method
from ..._evaluation.dataset import Dataset
from ..._evaluation.outcomes import positive_position
from ..._evaluation.splits import TEST_SIZE
from ..._evaluation.study import Study, all_labels, conduct
from ..._files import Note, Table, read_batches
from ..._files.pieces import Outline
from ..._kernels.compiling import working_time
from ..._messages import counted, quoted
from ..._table.columns import Column
from ..._table.conversion import typed_frame
from ..._table.sampling import sample_in_one_pass, sampling_rate
from ..._training.sharded.learner import Parts
from .. import console, inputs, results
from ..targets import in_file_order, labelled_rows, with_roles
from ..train import Request
from ..training import (
    assign_roles,
    check_paths,
    new_estimator,
    save_interrupted,
    save_model,
    show_columns,
)
from . import rows, sources
from .splitting import rule_for


def run(request: Request) -> None:
    check_paths(request)
    with sources.opened(request) as pieces:
        with console.working("Surveying the rows"):
            job = _Job(request, pieces)
        try:
            study = job.study()
            if request.output:
                provenance = replace(study.provenance(), rows=job.trained, sketch=job.sketch)
                save_model(job.estimator, request.output, job.roles, provenance)
        except KeyboardInterrupt:
            save_interrupted(job.estimator, request, job.roles)
            raise
    target = job.roles.target.name
    kept = results.kept_model(study.evaluation, request.output, job.trained)
    results.show(study.evaluation, target, kept, request.json)
    if request.report:
        results.report(study, job.table, request.data, target, kept, request.report)


class _Job:
    """All that is settled before training: the columns, the split, and samples of its sides."""

    def __init__(self, request: Request, pieces: Parts) -> None:
        self.request, outline = request, sources.outline_of(pieces)
        self._rule = rule_for(request, pieces, outline)
        survey = sources.survey(pieces, outline, self._rule.is_test, request)
        inputs.warn_of(survey.table.notes)
        self.roles, overrides = assign_roles(request, survey.table)
        target = self.roles.target.name
        self.estimator = new_estimator(request, self.roles.classifies)
        settings = {"--target": target, "--test-size": request.test_size or TEST_SIZE}
        self._fitting = FitInParts(self.estimator, request.checkpoint, settings)
        if survey.training_rows.is_empty():
            raise self._empty_side("train")
        features = survey.training_rows.drop(target)
        self._columns = with_roles(overrides.infer(survey.table, features), self.roles)
        self.table = _shown_table(survey, outline.rows)
        self._divide(pieces, outline, survey.table)
        if request.test is not None:
            self._test, self._held_out = self._separate_test(request.test)
        if not len(self._test):
            raise self._empty_side("score")
        self.sketch: list[int] = []

    def _divide(self, pieces: Parts, outline: Outline, sample: Table) -> None:
        """Count and sample both sides of the split, and make examples of the training side."""
        request, roles, rule = self.request, self.roles, self._rule
        weight = None
        if roles.weight:
            (weight,) = sample.with_spelling([Column(roles.weight, "numeric")])
        labelled = pieces.map(partial(rows.labelled, self._columns, roles, weight, rule))
        share = (request.test_size or TEST_SIZE) if rule.is_test else 0.0
        self._rate, test_rate = (
            sampling_rate(int(part * outline.rows), int(part * outline.size))
            for part in (1 - share, share)
        )
        draw = partial(rows.Drawn.of, (self._rate, test_rate), request.seed, roles.target)
        drawn = labelled.reduce(draw, partial(rows.Drawn.merged, roles.target))
        assert drawn is not None
        self.trained, self._held_out, *dropped = drawn.counts.tolist()
        self._warn_of_dropped(*dropped)
        self._train, self._test = drawn.training_sample(), drawn.test
        if not len(self._train):
            raise self._empty_side("train")
        naming = None
        if roles.classifies:
            levels = sorted({*drawn.classes.y.tolist(), *drawn.test.y.tolist()})
            naming = rows.Naming.of(levels, sample.frame[roles.target.name], roles.target)
            self._train = replace(self._train, y=naming(self._train.y))
            self._test = replace(self._test, y=naming(self._test.y))
        self._examples = labelled.map(partial(rows.examples, naming))

    def study(self) -> Study:
        roles, train, test = self.roles, self._train, self._test
        labels = all_labels(train, test) if roles.classifies else None
        positive = positive_position(self.request.positive, labels, "--positive")
        hashes = audit.row_hashes(typed_frame(test.frame, self._columns), test.y, roles.classifies)
        with console.working("Looking for duplicate rows"):
            known = self._training_hashes(np.unique(hashes))
        self.sketch = audit.sketch_of(known)
        columns, class_weight = self._columns, self.request.class_weight
        method = Method(lambda frame: columns, self._fit, roles.classifies, class_weight)
        study = conduct(method, train, test, labels, positive)
        assert study.kept
        # The study saw only a sample of the training rows, and took the test rows for the user's.
        in_sample, in_all = (
            audit.duplicate_warnings(int(np.isin(hashes, among).sum()), len(hashes))
            for among in (study.kept.hashes, known)
        )
        warnings = study.evaluation.warnings if self.request.test else study.contest.warnings
        counts = {"train": self.trained, "test": self._held_out}
        evaluation = replace(
            study.evaluation,
            rows=counts | ({"scored": len(test)} if len(test) < self._held_out else {}),
            split=self._split_in_words(study.kept.baselines.rows),
            warnings=(*(text for text in warnings if text not in in_sample), *in_all),
        )
        return replace(study, evaluation=evaluation)

    def _fit(self, sample: Dataset, columns: tuple[Column, ...]) -> BaseTabular:
        show_columns(columns)
        console.note(f"Training on {counted(self.trained, 'row')}...")
        with all_or_nothing(self.estimator):
            self.estimator._remember_columns(columns, named=True)
            self._fitting.run(self._examples, columns, self._rate, working_time())
        return self.estimator

    def _training_hashes(self, test_hashes: Array) -> Array:
        telling = partial(rows.telling_hashes, test_hashes, self.roles.classifies)
        found = self._examples.reduce(telling, partial(rows.merged_hashes, test_hashes))
        assert found is not None
        return found

    def _separate_test(self, source: str) -> tuple[Dataset, int]:
        def frames() -> Iterator[pl.DataFrame]:
            columns = in_file_order(self._columns, self.roles.target)
            for batch in read_batches(source, self.request.reading, columns):
                inputs.warn_of(batch.notes)
                yield batch.frame

        frame, count = sample_in_one_pass(frames(), np.random.default_rng(self.request.seed))
        test = labelled_rows(frame, self.roles, inputs.source_name(source))
        return test, len(test) if frame.height == count else count

    def _warn_of_dropped(self, unlabelled: int, weightless: int) -> None:
        source, target = inputs.source_name(self.request.data), quoted(self.roles.target.name)
        if unlabelled:
            console.warn(f"Dropped {counted(unlabelled, 'row')} of {source} with no {target}.")
        if weightless:
            console.warn(f"Dropped {counted(weightless, 'row')} of {source} of weight 0.")

    def _empty_side(self, verb: str) -> InputError:
        units = "groups" if self.request.group else "rows"
        return InputError(
            f"There are too few {units} to split piece by piece: none is left to {verb} on. "
            "Change --test-size, or train in memory."
        )

    def _split_in_words(self, baseline_rows: int) -> str:
        held = f"held out {self._rule.how}" if self._rule.how else "separate test rows"
        scored = f"{self._held_out:,} {held}"
        if len(self._test) < self._held_out:
            scored = f"a sample of {len(self._test):,} of the {scored}"
        text = f"Trained on {counted(self.trained, 'row')} and scored on {scored}."
        if baseline_rows < self.trained:
            text += f" The baselines were fitted on a sample of {baseline_rows:,}."
        return text


def _shown_table(survey: sources.Survey, all_rows: int) -> Table:
    """For the report, which counts missing values in it."""
    table, drawn = survey.table, survey.drawn_rows
    if drawn.height == all_rows:
        return table
    text = f"They are a sample of all {all_rows:,}, and missing values are counted in them."
    return replace(table, frame=drawn, notes=(Note("rows", text), *table.notes))
