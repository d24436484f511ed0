"""The scheduler: it trains the networks of a plan on their splits, wherever the rows are."""

import contextlib
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._derived.features import Features, with_features
from .._engine.engine import CancelledError
from .._engine.prediction import predict
from .._engine.thread_pool import run_together
from .._engine.threads import fair_share, sharing_cores
from .._kernels.compiling import working_time
from .._table.dataset import Dataset
from .checkpoint import Checkpoint
from .inputs import Inputs
from .learner import Learner, Member, ThisThread, Workers
from .problem import Problem, Report, Settings
from .recipe import Recipe, weights_in
from .rounds import RoundPlanner
from .splits import Folds, Split

_DIVERGED = 1000  # times the loss of a constant
# For planning under a time limit: the weights that a core trains on one row in a second, and the
# least share of its steps with which a network is worth starting.
_WEIGHTS_A_SECOND = 6e9
_LEAST_SHARE_OF_RUN = 0.4
_PROBE_SECONDS = 0.02
_ANNEALED = 0.9  # the share of its schedule after which a network counts as finished


@dataclass
class Trainer:
    """Trains networks side by side. Each has its own random stream, so order changes nothing.

    `data` is all the rows, or the sample of them that networks are checked on while other
    `Workers` hold the rest. It and `validation` are as `Problem.weighted` gives them.
    """

    data: Dataset
    problem: Problem
    settings: Settings
    folds: Folds  # by which derived columns are cross-fitted
    splits: Sequence[Split]
    validation: Dataset | None = None  # if given, the splits' held-out rows are among these
    checkpoint: Checkpoint | None = None
    rehearsed: int = 0  # last rows of `data`, whose targets are a given network's own outputs

    def __post_init__(self) -> None:
        self.rows = self.problem.encoded(self.data)
        self.constant_loss = self.problem.constant_loss(self.rows)
        self.shared: list[Features] = []  # which every network reads
        self.features: dict[str, Features] = {}  # by the names that recipes use
        self.threads = threads_for(self.settings)
        self._cancelled, self._started = threading.Event(), 0
        self.interrupted = False

    def features_of(self, recipe: Recipe) -> tuple[Features, ...]:
        own = (each for name, each in self.features.items() if name in recipe.derived)
        return (*self.shared, *own)

    def problem_of(self, recipe: Recipe) -> Problem:
        """The problem, with the derived columns that one network reads in its encoder."""
        encoder = with_features(self.problem.encoder, self.features_of(recipe))
        return replace(self.problem, encoder=encoder)

    def inputs(self, recipe: Recipe) -> Inputs:
        """The encoded rows, as one network is to see them."""
        fold = self.splits[recipe.split].fold
        derived = [each.encoded(fold) for each in self.features_of(recipe)]
        return Inputs.of(self.rows, len(self.problem.encoder.numbers), derived)

    def cost(self, recipe: Recipe) -> float:
        return recipe.cost(self.problem_of(recipe).encoder, self.problem.target)

    def affordable(self, recipes: Sequence[Recipe], workers: Workers | None) -> Sequence[Recipe]:
        """The first recipes, as many as time allows: a few that get far beat many that start."""
        threads, effort = (workers.threads, workers.effort) if workers else (self.threads, 1.0)
        seconds = effort * np.cumsum([least_seconds(self.cost(recipe)) for recipe in recipes])
        count = int((seconds <= threads * self.settings.seconds_left).sum())
        if count == len(recipes) or self.checkpoint:  # a resumed run must have the same networks
            return recipes
        return recipes[: max(threads, count // threads * threads)]

    def train(
        self, recipes: Sequence[Recipe], report: Report, workers: Workers | None = None
    ) -> list[Member]:
        """Train the networks that there is time to start. After Ctrl-C, `interrupted` is set.

        In memory each thread takes one network at a time. Other workers take all together, so that
        a shard is read once for all of them.
        """
        recipes = [replace(each, split=each.split % len(self.splits)) for each in recipes]
        costs, places = np.array(list(map(self.cost, recipes))), range(len(recipes))
        runs = [list(places)] if workers else [[at] for at in places]
        threads, deadline = min(self.threads, len(runs)), self.settings.deadline
        first, self._started = self._started, self._started + len(recipes)
        waiting, done, caller = iter(runs), np.zeros(len(recipes)), threading.current_thread()
        trained: dict[int, Member] = {}

        def train_run(run: list[int]) -> None:
            def hear(share: float) -> None:
                done[run] = share
                if threading.current_thread() is caller:
                    report(float(done @ costs / costs.sum()))

            # Networks that are still to run share the time left.
            now = working_time()
            own = now + (deadline - now) * costs[run].sum() / costs[run[0] :: threads].sum()
            learners = []
            for at in run:
                learner, here = self._learner(recipes[at], first + at)
                learners.append(learner)
            running = LearnerGroup(learners, workers or here, own, self.checkpoint)
            try:
                running.train(hear)
            finally:
                trained.update(zip(run, running.members(), strict=True))

        def work() -> None:
            cores: Any = contextlib.nullcontext if workers else sharing_cores
            with contextlib.suppress(CancelledError), cores():
                for run in waiting:  # shared, so a free thread takes the next
                    is_late = working_time() >= deadline and first + run[0] >= threads
                    if self._cancelled.is_set() or (is_late and not workers):
                        return
                    train_run(run)

        try:
            run_together([work] * threads, abandon=self._cancelled.set)
        except KeyboardInterrupt:
            self.interrupted = True
        members = (trained[at] for at in sorted(trained) if trained[at].training_losses)
        return [replace(each, features=self.features_of(each.recipe)) for each in members]

    def _learner(self, recipe: Recipe, number: int) -> tuple[Learner, ThisThread]:
        seed, problem = (self.settings.seed, number), self.problem_of(recipe)
        rng, inputs, loss = np.random.default_rng(seed), self.inputs(recipe), problem.target.loss
        if recipe.start and self.rehearsed:
            kept = len(self.rows) - self.rehearsed
            own = predict(recipe.start, inputs[np.arange(kept, len(self.rows))])
            rows = replace(inputs.rows, y=np.vstack([self.rows.y[:kept], own]))
            inputs = replace(inputs, rows=rows)
        training = self.splits[recipe.split].training(len(self.rows))
        rng.shuffle(training)
        architecture = recipe.architecture(problem.encoder, problem.target)
        network = recipe.start or recipe.first_network(architecture, inputs, training, rng)
        engine = recipe.engine(network, loss, int(rng.integers(2**31)), self.settings.n_jobs)
        engine.cancelled = self._cancelled
        checked = inputs if self.validation is None else Inputs(problem.encoded(self.validation))
        held = self.splits[recipe.split].held_out
        # A given network's new targets may lie any distance from those that set their scale.
        ceiling = math.inf if recipe.start else _DIVERGED * max(self.constant_loss, 1.0)
        learner = Learner(recipe, loss, seed, engine, checked, held, ceiling)
        return learner, ThisThread(inputs, training)


class LearnerGroup:
    """Learners that go through their rounds together, with checks and checkpoints between."""

    def __init__(
        self,
        learners: Sequence[Learner],
        workers: Workers,
        deadline: float,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self._learners, self._workers, self._checkpoint = learners, workers, checkpoint
        recipes, effort = [learner.recipe for learner in learners], workers.effort
        rounds = max(math.ceil(effort * r.steps / workers.round_steps(r)) for r in recipes)
        checks = min(min(recipe.checks, recipe.steps) for recipe in recipes)
        recipe, weights = recipes[0], weights_in(learners[0].engine.architecture)
        probe = max(1, _PROBE_SECONDS * _WEIGHTS_A_SECOND / (recipe.batch_size * weights))
        self._planner = RoundPlanner(rounds, checks, effort, probe / recipe.steps, deadline)

    def train(self, report: Callable[[float], None]) -> None:
        planner, learners, checkpoint = self._planner, self._learners, self._checkpoint
        if checkpoint:
            planner.done, planner.index = checkpoint.resume(learners)
        is_finished = planner.is_over
        while not is_finished:
            active = [learner for learner in learners if not learner.has_stopped]
            passed, rounds = planner.checks_passed, planner.stretch()
            self._workers.advance(active, rounds)
            planner.record(rounds)
            is_due = (is_over := planner.is_over) or planner.checks_passed > passed
            self._check([each for each in active if is_due or not math.isfinite(sum(each.losses))])
            is_finished = is_over or all(learner.has_stopped for learner in learners)
            done = 1.0 if is_finished else planner.done
            if checkpoint:
                is_urgent = is_finished or not isinstance(self._workers, ThisThread)
                checkpoint.save(learners, done, planner.index, is_urgent)
            report(done)

    def members(self) -> list[Member]:
        is_annealed = self._planner.done > _ANNEALED
        return [each.member(is_annealed, self._workers.effort) for each in self._learners]

    def _check(self, learners: Sequence[Learner]) -> None:
        """Check learners side by side, as all training waits for it."""
        waiting = iter(learners)

        def work() -> None:
            for learner in waiting:
                learner.check()

        run_together([work] * self._workers.threads, abandon=lambda: None)


def threads_for(settings: Settings) -> int:
    """The threads that one fit may use, beside any others in this process."""
    with sharing_cores():
        return fair_share(settings.n_jobs)


def least_seconds(cost: float) -> float:
    """About the time in which one core takes a network of this cost far enough to be of use."""
    return _LEAST_SHARE_OF_RUN * cost / _WEIGHTS_A_SECOND
