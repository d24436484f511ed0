"""Training networks side by side, on rows that are in memory."""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows
from .._engine.thread_pool import run_together
from .._engine.threads import fair_share, sharing_cores
from .._kernels.compiling import working_time
from .._table.dataset import Dataset
from .derived.features import Features, spliced, with_features
from .folds import deal_folds
from .member import BestSoFar, Member, RoundSchedule, train_member
from .networks import STARTING_ROWS, cost_of, new_engine
from .problem import Problem, Report, Settings
from .recipe import Recipe
from .swap_noise import SwapNoise


class Trainer:
    """Every network has its own random stream, so the order in which they run changes nothing."""

    def __init__(
        self,
        data: Dataset,
        problem: Problem,
        slots: int,
        settings: Settings,
        validation: Dataset | None,
    ) -> None:
        """`data` and `validation` are as `Problem.weighted` gives them."""
        self.data, self.problem, self.settings = data, problem, settings
        self.rows, self._validation = problem.encoded(data), validation
        self.folds = self.dealt(slots)
        self.shared: list[Features] = []  # which every network reads
        self.features: dict[str, Features] = {}  # by the names that recipes use
        self.interrupted = False
        with sharing_cores():
            self.threads = fair_share(settings.n_jobs)
        self._cancelled, self._started = threading.Event(), 0

    @property
    def seconds_left(self) -> float:
        return self.settings.deadline - working_time()

    def dealt(self, slots: int) -> Array:
        return deal_folds(
            self.data, self.problem.copies, slots, np.random.default_rng(self.settings.seed)
        )

    def inputs(self, recipe: Recipe) -> Array:
        """The encoded rows, as one network is to see them."""
        fold = recipe.fold if self._validation is None else None
        extras = [each.encoded(fold) for each in self._features_of(recipe)]
        return (
            spliced(self.rows.x, len(self.problem.encoder.numbers), extras)
            if extras
            else self.rows.x
        )

    def cost(self, recipe: Recipe) -> float:
        encoder = with_features(self.problem.encoder, self._features_of(recipe))
        return cost_of(recipe, encoder, self.problem.target)

    def train(self, recipes: Sequence[Recipe], report: Report) -> list[Member]:
        """Those that there was time to start. After Ctrl-C, `interrupted` is set."""
        costs, threads = list(map(self.cost, recipes)), min(self.threads, len(recipes))
        deadline = self.settings.deadline
        first, self._started = self._started, self._started + len(recipes)
        waiting, ended = iter(range(len(recipes))), threading.Semaphore(0)
        trained: dict[int, Member] = {}
        schedules: dict[int, RoundSchedule] = {}

        def work() -> None:
            try:
                for index in waiting:  # shared, so a free thread takes the next
                    now = working_time()
                    if self._cancelled.is_set() or (now >= deadline and first + index >= threads):
                        return
                    # Networks that are still to run share the time left.
                    own = now + (deadline - now) * costs[index] / sum(costs[index::threads])
                    trained[index] = self._train(recipes[index], first, index, own, schedules)
            finally:
                ended.release()

        def watch() -> None:
            try:
                for _ in range(threads):
                    while not ended.acquire(timeout=0.1):
                        done = (costs[i] * each.progress for i, each in list(schedules.items()))
                        report(sum(done) / sum(costs))
            except KeyboardInterrupt:
                self.interrupted = True
                self._cancelled.set()

        run_together([watch, *[work] * threads], abandon=self._cancelled.set)
        return [trained[index] for index in sorted(trained)]

    def _features_of(self, recipe: Recipe) -> tuple[Features, ...]:
        own = (each for name, each in self.features.items() if name in recipe.derived)
        return (*self.shared, *own)

    def _train(
        self,
        recipe: Recipe,
        first: int,
        index: int,
        deadline: float,
        schedules: dict[int, RoundSchedule],
    ) -> Member:
        rng = np.random.default_rng([self.settings.seed, first + index])
        features, rows = self._features_of(recipe), self.rows
        problem = replace(self.problem, encoder=with_features(self.problem.encoder, features))
        fold = recipe.fold if self._validation is None else None
        if features:
            rows = Rows.of(self.inputs(recipe), self.data.y, self.data.weights, dtype=np.float32)
        checked, chosen = rows, np.flatnonzero(self.folds != fold)
        held = np.flatnonzero(self.folds == fold)
        if self._validation is not None:
            checked, held = problem.encoded(self._validation), np.arange(len(self._validation))
        sample = rows.x[rng.choice(chosen, min(STARTING_ROWS, len(chosen)), replace=False)]
        n_jobs = self.settings.n_jobs
        engine = new_engine(recipe, problem.encoder, problem.target, sample, rng, n_jobs)
        engine.cancelled = self._cancelled
        step_work = 3 * recipe.batch_size * engine.row_work(rows)
        schedule = schedules[index] = RoundSchedule(recipe, rows, chosen, rng, step_work, deadline)
        if recipe.swap_noise:
            schedule.changed = SwapNoise(recipe.swap_noise, len(problem.encoder.numbers), rng)
        best = BestSoFar(engine, recipe, problem.target.loss, checked, held)
        return replace(train_member(engine, recipe, schedule, best), features=features, held=held)
