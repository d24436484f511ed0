"""Training the members of a bag side by side."""

import itertools
import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._engine.rows import Rows
from .._engine.threads import fair_share, sharing_cores
from .._kernels.compiling import working_time
from .._model.encoder import Encoder
from .._model.target import ClassTarget, RegressionTarget
from .member import BestSoFar, Course, Member, train_member
from .recipe import Plan, Recipe, engine_for, initial_network

_SAMPLE_ROWS = 512  # for the initial weights
# For planning under a time limit: the weights that a core trains on one row in a second, and the
# least share of its steps with which a member is worth starting.
_WEIGHTS_A_SECOND = 6e9
_LEAST_SHARE_OF_RUN = 0.4


@dataclass(frozen=True)
class Data:
    encoder: Encoder
    target: ClassTarget | RegressionTarget
    rows: Rows
    folds: Array  # each row's fold
    validation: Rows | None  # the user's own, which takes the place of the folds


class Bag:
    """Every member has its own random stream, so the order in which they run changes nothing."""

    def __init__(
        self, data: Data, plan: Plan, seed: int, n_jobs: int | None, deadline: float
    ) -> None:
        self._data, self._plan, self._seed = data, plan, seed
        self._n_jobs, self._deadline = n_jobs, deadline
        with sharing_cores():
            self._workers = min(fair_share(n_jobs), len(plan.members))
        costs = [cost_of(recipe, data.encoder, data.target) for recipe in plan.members]
        self._costs = costs[: affordable_count(costs, self._workers, deadline - working_time())]
        self._cancelled = threading.Event()
        self._courses: dict[int, Course] = {}
        self.interrupted = False

    def train(self, report: Callable[[float], None]) -> list[Member]:
        """`report` hears the share done. Ctrl-C sets `interrupted` and skips the rest."""
        count = len(self._costs)
        with ThreadPoolExecutor(self._workers, "briskmlp") as pool:
            futures = []
            try:
                for index in range(count):
                    futures.append(pool.submit(self._train, index))
                while wait(futures, timeout=0.1).not_done:
                    report(sum(course.progress for course in list(self._courses.values())) / count)
            except KeyboardInterrupt:
                self.interrupted = True
            finally:
                self._cancelled.set()
        members = [member for future in futures if (member := future.result())]
        if not members and self.interrupted:
            raise KeyboardInterrupt
        return members

    def _own_deadline(self, index: int) -> float | None:
        """Members that are still to run share the time left. None if this one should not start."""
        now = working_time()
        share = self._costs[index] / sum(self._costs[index :: self._workers])
        if index >= self._workers and now >= self._deadline:
            return None
        return now + (self._deadline - now) * share

    def _train(self, index: int) -> Member | None:
        data, recipe, deadline = self._data, self._plan.members[index], self._own_deadline(index)
        if self._cancelled.is_set() or deadline is None:
            return None
        rng = np.random.default_rng([self._seed, index])
        is_training = np.ones(len(data.rows), bool)
        if data.validation is None:
            checked, held = data.rows, np.flatnonzero(data.folds == recipe.fold)
            is_training[held] = False
        else:
            checked, held = data.validation, np.arange(len(data.validation))
        chosen = np.flatnonzero(is_training)
        sample = data.rows.x[rng.choice(chosen, min(_SAMPLE_ROWS, len(chosen)), replace=False)]
        network = initial_network(recipe, data.encoder, data.target, sample, rng)
        engine = engine_for(recipe, network, int(rng.integers(2**31)), self._n_jobs)
        engine.cancelled = self._cancelled
        step_work = 3 * recipe.batch_size * engine.row_work(data.rows)
        course = self._courses[index] = Course(recipe, data.rows, chosen, rng, step_work, deadline)
        return train_member(engine, recipe, course, BestSoFar(engine, recipe, checked, held))


def cost_of(recipe: Recipe, encoder: Encoder, target: ClassTarget | RegressionTarget) -> float:
    """Weights times the rows that they are trained on."""
    weights = sum(map(math.prod, itertools.pairwise(recipe.architecture(encoder, target).widths)))
    return float(recipe.steps * recipe.batch_size * weights)


def affordable_count(costs: list[float], workers: int, seconds: float) -> int:
    """How many members to train. A few that get far beat many that barely start."""
    affordable = np.cumsum(costs) * _LEAST_SHARE_OF_RUN <= seconds * workers * _WEIGHTS_A_SECOND
    if affordable.all():
        return len(costs)
    return max(workers, int(affordable.sum()) // workers * workers)
