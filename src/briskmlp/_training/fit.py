"""The one way from typed rows to a model. Memory, the disk and a cluster differ in their source."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from .._errors import DataWarning, InputError
from .._model.model import Model
from .._table.dataset import Dataset
from .._table.schema import Schema
from .balance import balanced
from .ensemble import join
from .in_memory import InMemory
from .intervals import fit_intervals
from .member import Member
from .monotone import signs_of
from .parts import Parts
from .presets import plan_for
from .problem import Problem, Report, Settings
from .recipe import Plan
from .summary import Summary

_BARELY_TRAINED = 0.25  # of the planned steps
_SHARE_FOR_INTERVALS = 0.15  # of the time


class RowSource(Protocol):
    """Training rows, and the way to train networks where those rows are."""

    @property
    def schema(self) -> Schema: ...

    @property
    def parts(self) -> Parts:
        """`Dataset`s, none of them empty."""

    @property
    def sampling_rate(self) -> float:
        """The share of the rows that one process can hold."""

    def train(
        self,
        problem: Problem,
        plan: Plan,
        settings: Settings,
        validation: Dataset | None,
        report: Report,
    ) -> tuple[list[Member], bool]:
        """The networks, and whether Ctrl-C cut them short. `validation` replaces the folds."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    loss_curve: list[float]
    validation_loss_curve: list[float]
    interrupted: bool = False
    sample: Dataset | None = None  # an even one of the training rows
    agreement: dict[str, float] | None = None  # of a distilled network with its ensemble


def problem_of(source: RowSource, settings: Settings) -> tuple[Problem, Dataset]:
    """Also an even sample of the rows."""
    texts = {column.name for column in source.schema.used if column.kind == "text"}
    summarise = partial(
        Summary.of, settings.loss is None, source.sampling_rate, settings.seed, texts=texts
    )
    summary = source.parts.reduce(summarise, Summary.merged)
    if summary is None:
        raise InputError("There are no rows to train on, or all have the weight zero.")
    return Problem.of(source.schema, summary, settings), summary.sample


def fit_model(
    source: RowSource, settings: Settings, validation: Dataset | None, report: Report
) -> Fitted:
    if settings.intervals and not isinstance(source, InMemory):
        raise InputError(
            "intervals=True (--intervals) needs all rows in memory, so it cannot be streamed or "
            "run on Dask. Leave it out, or train on a sample."
        )
    problem, sample = problem_of(source, settings)
    plan = plan_for(settings.preset, problem.rows, problem.target)
    signs = signs_of(problem.encoder, problem.directions)
    plan = settings.overrides.applied_to(plan, problem.rows, signs)
    share = 1 - _SHARE_FOR_INTERVALS * settings.intervals
    members, interrupted = source.train(
        problem, plan, settings.within(share), validation, lambda done: report(share * done)
    )
    joined = join(members, problem)
    model, members = (
        Model(problem.schema, joined.ensemble, problem.target, problem.trend),
        joined.members,
    )
    if problem.target.loss.output == "exp":
        model, factor = balanced(model, source.parts, sample, settings.n_jobs)
        joined = replace(joined, held_out=factor * joined.held_out)
    if settings.intervals and isinstance(source, InMemory) and not interrupted:
        held = problem.weighted(validation or source.data).take(joined.rows)
        try:
            intervals = fit_intervals(
                held,
                joined.held_out,
                problem,
                settings,
                lambda done: report(share + (1 - share) * done),
            )
            model = replace(model, intervals=intervals)
        except KeyboardInterrupt:
            interrupted = True
    if not interrupted:
        report(1.0)
        _warn_if_barely_trained(members, settings)
    return Fitted(
        model,
        _mean_curve([member.training_losses for member in members]),
        _mean_curve([member.validation_losses for member in members]),
        interrupted,
        sample,
    )


def _warn_if_barely_trained(members: list[Member], settings: Settings) -> None:
    share = max(member.share_of_steps for member in members)
    if settings.time_limit and share < _BARELY_TRAINED:
        message = (
            f"time_limit={settings.time_limit:g} left time for only {share:.0%} of the planned "
            "training steps, so the model is undertrained and may be no better than a guess. Raise "
            'it, or use preset="fast".'
        )
        warnings.warn(message, DataWarning, stacklevel=5)


def _mean_curve(curves: list[list[float]]) -> list[float]:
    """Check by check, over the networks that got that far."""
    checks = range(max(map(len, curves)))
    return [float(np.mean([curve[i] for curve in curves if i < len(curve)])) for i in checks]
