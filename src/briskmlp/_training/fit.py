"""The one way from typed rows to a model, whether they are in memory, on disk or on a cluster."""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._engine.memory import check_fits_in_memory
from .._errors import DataWarning, InputError
from .._kernels.compiling import working_time
from .._model.model import Model
from .._model.sketch import RowSketch, least_hashes, merged_hashes
from .._model.training_record import TrainingRecord
from .._table.dataset import Dataset
from .._table.times import span_of
from .._version import __version__
from .ensemble import balanced, join
from .intervals import fit_intervals
from .learner import Member, Workers
from .presets import PLAIN, Plan
from .problem import Problem, Report, Settings, columns_of_times
from .recipe import Recipe
from .search import SuccessiveHalving, add_text_scores, overfit
from .shards import Encoding
from .source import DealtParts, RowSource, added
from .splits import Folds, require_enough_groups, row_numbers_of, splittable
from .temporal import softened, with_recency
from .trainer import Trainer, least_seconds, threads_for

# Shares of the time.
_FOR_INTERVALS, _FOR_RECENCY, _FOR_PILOTS = 0.15, 0.15, 0.3
_FOR_SEARCH_ON_SAMPLE, _LEAST_FOR_TRAINING = 0.25, 0.25
_FEWEST_FOLDS, _FEWEST_FOLDS_TO_SEARCH, _MOST_HELD_OUT = 4, 5, 20_000
_BARELY_TRAINED = 0.25  # of the planned steps
_WORSE_THAN_CONSTANT = 1.05


@dataclass(frozen=True)
class Fitted:
    model: Model
    loss_curve: list[float]
    validation_loss_curve: list[float]
    interrupted: bool = False
    sample: Dataset | None = None  # an even one of the training rows
    agreement: dict[str, float] | None = None  # of a distilled network with its ensemble


def fit_model(
    source: RowSource, settings: Settings, validation: Dataset | None, report: Report
) -> Fitted:
    """Train a model. `validation` takes the place of held-out folds."""
    is_dealt = isinstance(source.parts, DealtParts)
    if settings.overrides.solver == "lbfgs" and (validation or is_dealt):
        raise InputError('solver="lbfgs" needs all rows in memory, and cannot use X_val.')
    if source.checkpoint:
        source.checkpoint.require_data(_digest(source, validation))
    problem, sample = Problem.of(source, settings)
    data, checked = problem.weighted(sample), validation and problem.weighted(validation)
    share = 1 - _FOR_INTERVALS * settings.intervals
    plan, folds = _plan_and_folds(problem, data, settings.within(share), len(sample))
    check_fits_in_memory([r.architecture(problem.encoder, problem.target) for r in plan.members], 4)
    if settings.preset != PLAIN:
        problem = with_recency(problem, sample, settings.within(_FOR_RECENCY))
        data = problem.weighted(sample) if problem.recency else data
    splits = folds.splits(checked)
    trainer = Trainer(
        data, problem, settings.within(share), folds, splits, checked, source.checkpoint
    )
    if settings.preset != PLAIN:
        add_text_scores(trainer)
    members = _train(source, trainer, plan, lambda done: report(share * done))
    if trainer.interrupted and not members:
        raise KeyboardInterrupt
    joined = join(members, problem)
    is_forecast = data.times is not None and validation is None and settings.preset != PLAIN
    if is_forecast and problem.target.classifies:
        joined = replace(joined, ensemble=softened(joined.ensemble))
    model = Model(problem.schema, joined.ensemble, problem.target, problem.trend)
    record, sketch = training_record(source, sample, problem.rows), sketch_of(source, problem)
    model = replace(model, training=record, sketch=sketch)
    if problem.target.loss.output == "exp":
        model, joined = balanced(model, joined, source, sample, settings.n_jobs)
    if settings.intervals and not trainer.interrupted:
        trainer.settings = settings
        try:
            hear = partial(_within, report, share, 1.0)
            model = replace(model, intervals=fit_intervals(trainer, joined, plan.members[0], hear))
        except KeyboardInterrupt:
            trainer.interrupted = True
    if not trainer.interrupted:
        report(1.0)
        _warn_if_undertrained(joined.members, trainer.constant_loss, settings)
    return Fitted(model, *mean_curves(joined.members), trainer.interrupted, sample)


def sketch_of(source: RowSource, problem: Problem) -> RowSketch:
    least = source.parts.reduce(least_hashes, merged_hashes)
    assert least is not None
    return RowSketch.of(least, problem.copies.are_kept_together)


def training_record(
    source: RowSource, sample: Dataset, rows: int, earlier: TrainingRecord | None = None
) -> TrainingRecord:
    """The record of a fit to a source of so many rows, or of an update of an `earlier` one."""
    today = datetime.now(UTC).date().isoformat()
    span = span_of(sample.times, source.time, earlier.span if earlier else None)
    if earlier:
        roles, updates = (earlier.time, earlier.group), earlier.updates + 1
        return TrainingRecord(rows, today, __version__, *roles, span, None, updates)
    names = [column.name for column in source.schema.columns]
    time = source.time.name if source.time and source.time.name in names else None
    groups = None if sample.groups is None or len(sample) < rows else len(np.unique(sample.groups))
    time = time or next(iter(columns_of_times(sample)), None)
    return TrainingRecord(rows, today, __version__, time, source.group, span, groups)


def _plan_and_folds(
    problem: Problem, data: Dataset, settings: Settings, rows: int
) -> tuple[Plan, Folds]:
    """The plan for the rows in memory, without its search if time or groups are too few for it."""
    plan = problem.plan(settings, rows)
    if plan.folds:
        require_enough_groups(data)
    data = splittable(data)
    seconds = least_seconds(plan.members[0].cost(problem.encoder, problem.target))
    if plan.search and 8 * seconds <= threads_for(settings) * settings.seconds_left:
        folds = Folds.deal(data, problem.copies, plan.search.folds, settings.seed)
        if folds.count >= _FEWEST_FOLDS_TO_SEARCH:
            validated = min(plan.search.validated, folds.count - 1)
            search = replace(plan.search, folds=folds.count, validated=validated)
            return replace(plan, search=search), folds
    count = plan.folds
    if rows < problem.rows and data.groups is None and data.times is None:
        # Only the sample's rows are held out, so fewer and larger folds cost little training.
        needed = 1 + max(recipe.split for recipe in plan.members)
        in_proportion = math.ceil(count * rows / problem.rows)
        count = min(count, max(_FEWEST_FOLDS, needed, rows // _MOST_HELD_OUT, in_proportion))
    return replace(plan, search=None), Folds.deal(data, problem.copies, count, settings.seed)


def _train(source: RowSource, trainer: Trainer, plan: Plan, report: Report) -> list[Member]:
    """Search on the rows in memory. If those are only a sample, train the leaders on all rows."""
    settings, recipes, earlier = trainer.settings, plan.members, []
    if plan.search and source.sampling_rate == 1:
        search = SuccessiveHalving(trainer, plan, report)
        search.compare()
        search.reinforce()
        return search.members
    if plan.search:
        trainer.settings = settings.within(_FOR_SEARCH_ON_SAMPLE)
        hear = partial(_within, report, 0, _FOR_SEARCH_ON_SAMPLE)
        search = SuccessiveHalving(trainer, plan, hear)
        search.compare()
        if trainer.interrupted:
            return search.members
        recipes, earlier = tuple(search.leaders()), search.members
        report = partial(_within, report, _FOR_SEARCH_ON_SAMPLE, 1.0)
    workers = None
    if isinstance(source.parts, DealtParts):
        whole = trainer.problem.plan(settings, trainer.problem.rows).members[0]
        longer = (math.ceil(r.steps * whole.steps / plan.members[0].steps) for r in recipes)
        recipes = tuple(
            replace(recipe, steps=steps, batch_size=whole.batch_size)
            for recipe, steps in zip(recipes, longer, strict=True)
        )
        workers = _dealt(source.parts, trainer, recipes)
        trainer.settings = _with_time_to_train(settings)
    elif plan.pilots and trainer.affordable(both := plan.pilots + recipes, None) == both:
        pilots = trainer.train(plan.pilots, partial(_within, report, 0, _FOR_PILOTS))
        recipes = plan.if_overfit if overfit(pilots) else recipes
        return pilots + trainer.train(recipes, partial(_within, report, _FOR_PILOTS, 1.0))
    members = trainer.train(trainer.affordable(recipes, workers), report, workers)
    # After Ctrl-C, the search's networks may be better than those that were cut short.
    return earlier + members if trainer.interrupted else members or earlier


def _dealt(parts: DealtParts, trainer: Trainer, recipes: Sequence[Recipe]) -> Workers:
    """Encode all rows as the recipes read them, and hand them to the workers."""
    problem, seed = trainer.problem_of(recipes[0]), trainer.settings.seed
    cross_fitted = {
        name: values
        for features in trainer.features_of(recipes[0])
        for name, values in zip(
            features.derivation.names, features.learned.cross_fitted(None), strict=True
        )
    }
    folds = trainer.folds if trainer.validation is None else None
    encoding = Encoding(problem, folds, row_numbers_of(trainer.data), cross_fitted, seed)
    return parts.map(encoding).deal(seed, problem.rows, recipes)


def _with_time_to_train(settings: Settings) -> Settings:
    limit, spent = settings.time_limit or math.inf, working_time() - settings.started
    if spent <= (1 - _LEAST_FOR_TRAINING) * limit:
        return settings
    message = (
        f"Reading and encoding the rows took {spent:.1f} s, so the time limit of {limit:g} s "
        f"will be passed: training gets {_LEAST_FOR_TRAINING * limit:.2g} s more."
    )
    warnings.warn(message, DataWarning, stacklevel=5)
    return replace(settings, started=working_time()).within(_LEAST_FOR_TRAINING)


def _digest(source: RowSource, validation: Dataset | None) -> str:
    """A digest of all that a fit learns from, and of how it is cut into parts."""
    facts = source.schema, source.parts.reduce(_part_digest, added), source.sampling_rate
    own = validation and _part_digest(0, validation)
    return hashlib.sha256(repr((facts, own)).encode()).hexdigest()


def _part_digest(position: int, part: Dataset) -> int:
    digest = hashlib.sha256(b"%d" % position + part.table.row_hashes().tobytes())
    for values in part.y, part.weights, part.groups, part.times:
        if values is not None:
            is_text = values.dtype == object
            digest.update(repr(values.tolist()).encode() if is_text else values.tobytes())
    return int.from_bytes(digest.digest())


def _within(report: Report, start: float, end: float, done: float) -> None:
    report(start + (end - start) * done)


def _warn_if_undertrained(members: list[Member], constant_loss: float, settings: Settings) -> None:
    recipe, share = members[0].recipe, max(member.share_of_steps for member in members)
    loss = min(member.training_losses[-1] for member in members)
    is_own_rate = recipe.is_plain or settings.overrides.rate is not None
    ran_out = share > 0.999 and len(members[0].training_losses) >= recipe.checks
    if settings.time_limit and share < _BARELY_TRAINED and not recipe.is_plain:
        message = (
            f"time_limit={settings.time_limit:g} left time for only {share:.0%} of the planned "
            "training steps, so the model is undertrained and may be no better than a guess. Raise "
            'it, or use preset="fast".'
        )
        warnings.warn(message, DataWarning, stacklevel=4)
    elif is_own_rate and loss > _WORSE_THAN_CONSTANT * constant_loss > 0:
        message = (
            f"The fit is worse than a constant: its training loss is {loss:.4g}, a constant's "
            f"{constant_loss:.4g}. Train for longer, or try another rate than "
            f"learning_rate={recipe.rate:g}."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    elif recipe.is_plain and not settings.overrides.epochs and ran_out:
        message = "The loss was still falling when training ended. Give more than epochs=1000."
        warnings.warn(message, ConvergenceWarning, stacklevel=4)


def mean_curves(members: list[Member]) -> tuple[list[float], list[float]]:
    """The mean training and held-out losses at each check, over the networks that got that far."""

    def mean(curves: list[list[float]]) -> list[float]:
        checks = range(max(map(len, curves)))
        return [float(np.mean([curve[i] for curve in curves if i < len(curve)])) for i in checks]

    return mean([m.training_losses for m in members]), mean([m.validation_losses for m in members])
