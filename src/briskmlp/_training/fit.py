"""The one way from typed rows to a model. Memory, the disk and a cluster differ in their source."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from .._errors import DataWarning, InputError
from .._model.model import Model
from .._table.dataset import Dataset
from .._table.schema import Schema
from .ensemble import join
from .member import Member
from .parts import Parts
from .presets import plan_for
from .problem import Problem, Report, Settings
from .recipe import Plan
from .summary import Summary

_BARELY_TRAINED = 0.25  # of the planned steps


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


def problem_of(source: RowSource, settings: Settings) -> Problem:
    summarise = partial(Summary.of, settings.loss is None, source.sampling_rate, settings.seed)
    summary = source.parts.reduce(summarise, Summary.merged)
    if summary is None:
        raise InputError("There are no rows to train on, or all have the weight zero.")
    return Problem.of(source.schema, summary, settings)


def fit_model(
    source: RowSource, settings: Settings, validation: Dataset | None, report: Report
) -> Fitted:
    problem = problem_of(source, settings)
    plan = plan_for(settings.preset, problem.rows, problem.target)
    plan = settings.overrides.applied_to(plan, problem.rows)
    members, interrupted = source.train(problem, plan, settings, validation, report)
    ensemble = join(members, problem)
    if not interrupted:
        report(1.0)
        _warn_if_barely_trained(members, settings)
    return Fitted(
        Model(problem.schema, ensemble, problem.target),
        _mean_curve([member.training_losses for member in members]),
        _mean_curve([member.validation_losses for member in members]),
        interrupted,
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
