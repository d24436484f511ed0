"""The source of rows that are all in memory, whose networks train side by side."""

import threading
from dataclasses import dataclass

import numpy as np

from .._engine.thread_pool import run_together
from .._engine.threads import fair_share, sharing_cores
from .._kernels.compiling import working_time
from .._table.dataset import Dataset
from .._table.schema import Schema
from .folds import deal_folds
from .member import BestSoFar, Member, RoundSchedule, train_member
from .networks import STARTING_ROWS, affordable_count, cost_of, new_engine
from .parts import OnePart
from .problem import Problem, Report, Settings
from .recipe import Plan


@dataclass(frozen=True)
class InMemory:
    schema: Schema
    data: Dataset
    sampling_rate = 1.0

    @property
    def parts(self) -> OnePart:
        return OnePart(self.data)

    def train(
        self,
        problem: Problem,
        plan: Plan,
        settings: Settings,
        validation: Dataset | None,
        report: Report,
    ) -> tuple[list[Member], bool]:
        return _Run(problem.weighted(self.data), problem, plan, settings, validation).train(report)


class _Run:
    """Every network has its own random stream, so the order in which they run changes nothing."""

    def __init__(
        self,
        data: Dataset,
        problem: Problem,
        plan: Plan,
        settings: Settings,
        validation: Dataset | None,
    ) -> None:
        self._problem, self._recipes, self._settings = problem, plan.members, settings
        self._rows = problem.encoded(data)
        rng = np.random.default_rng(settings.seed)
        self._folds = deal_folds(data, problem.copies, plan.slots, rng)
        self._validation = problem.encoded(problem.weighted(validation)) if validation else None
        with sharing_cores():
            self._threads = min(fair_share(settings.n_jobs), len(plan.members))
        costs = [cost_of(recipe, problem.encoder, problem.target) for recipe in plan.members]
        seconds = settings.deadline - working_time()
        self._costs = costs[: affordable_count(costs, self._threads, seconds)]
        self._cancelled, self._interrupted = threading.Event(), False
        self._schedules: dict[int, RoundSchedule] = {}

    def train(self, report: Report) -> tuple[list[Member], bool]:
        count, ended = len(self._costs), threading.Semaphore(0)
        waiting, trained = iter(range(count)), {}  # shared, so a free thread takes the next

        def work() -> None:
            try:
                for index in waiting:
                    trained[index] = self._train(index)
            finally:
                ended.release()

        def watch() -> None:
            try:
                for _ in range(self._threads):
                    while not ended.acquire(timeout=0.1):
                        report(
                            sum(each.progress for each in list(self._schedules.values())) / count
                        )
            except KeyboardInterrupt:
                self._interrupted = True
                self._cancelled.set()

        run_together([watch, *[work] * self._threads], abandon=self._cancelled.set)
        members = [member for index in sorted(trained) if (member := trained[index])]
        if not members and self._interrupted:
            raise KeyboardInterrupt
        return members, self._interrupted

    def _own_deadline(self, index: int) -> float | None:
        """Networks that are still to run share the time left. None if this one should not start."""
        now, deadline = working_time(), self._settings.deadline
        if index >= self._threads and now >= deadline:
            return None
        return now + (deadline - now) * self._costs[index] / sum(
            self._costs[index :: self._threads]
        )

    def _train(self, index: int) -> Member | None:
        rows, recipe, deadline = self._rows, self._recipes[index], self._own_deadline(index)
        if self._cancelled.is_set() or deadline is None:
            return None
        problem, rng = self._problem, np.random.default_rng([self._settings.seed, index])
        if self._validation is None:
            is_held = self._folds == recipe.fold
            checked, held, chosen = rows, np.flatnonzero(is_held), np.flatnonzero(~is_held)
        else:
            checked, held, chosen = (
                self._validation,
                np.arange(len(self._validation)),
                np.arange(len(rows)),
            )
        sample = rows.x[rng.choice(chosen, min(STARTING_ROWS, len(chosen)), replace=False)]
        engine = new_engine(
            recipe, problem.encoder, problem.target, sample, rng, self._settings.n_jobs
        )
        engine.cancelled = self._cancelled
        step_work = 3 * recipe.batch_size * engine.row_work(rows)
        schedule = RoundSchedule(recipe, rows, chosen, rng, step_work, deadline)
        self._schedules[index] = schedule
        best = BestSoFar(engine, recipe, problem.target.loss, checked, held)
        return train_member(engine, recipe, schedule, best)
