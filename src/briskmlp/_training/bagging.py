"""Training the members of a bag side by side, and joining them into a model."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from .._errors import InputError
from .._kernels.compiling import working_time
from .._model import Model
from .._network.architecture import Array
from .._network.rows import Rows
from .._network.threads import fair_share, sharing_cores
from .._table.encoder import Encoder
from .._table.target import Classes, Quantities
from .calibration import HeldOut, sharpened
from .member import BestSoFar, Course, Member, train_member
from .recipe import Plan, engine_for, initial_network

_SAMPLE_ROWS = 512  # for the initial weights
_MOST_HELD_OUT = 20_000  # more would choose no better, and are of more use in training


@dataclass(frozen=True)
class Data:
    encoder: Encoder
    target: Classes | Quantities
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
        self._cancelled = threading.Event()
        self._courses: dict[int, Course] = {}
        self.interrupted = False

    def train(self, report: Callable[[float], None]) -> list[Member]:
        """`report` hears the share done. After Ctrl-C, `interrupted` is set and the rest skipped."""
        count = len(self._plan.members)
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
        turns = math.ceil((len(self._plan.members) - index) / self._workers)
        if index >= self._workers and now >= self._deadline:
            return None
        return now + (self._deadline - now) / turns

    def _train(self, index: int) -> Member | None:
        data, recipe, deadline = self._data, self._plan.members[index], self._own_deadline(index)
        if self._cancelled.is_set() or deadline is None:
            return None
        rng = np.random.default_rng([self._seed, index])
        is_training = np.ones(len(data.rows), bool)
        if data.validation is None:
            checked, held = data.rows, self._held_out(recipe.fold)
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

    def _held_out(self, fold: int) -> Array:
        return np.flatnonzero(self._data.folds == fold)


def join(members: Sequence[Member], encoder: Encoder, target: Classes | Quantities) -> Model:
    """Average the members. For classes, one temperature is fitted on all their held-out logits."""
    members = _usable(members)
    networks = [member.network for member in members]
    held_out = [member.held_out for member in members if member.held_out]
    if isinstance(target, Classes) and held_out:
        _, sharpness = HeldOut.pooled(held_out).log_loss()
        networks = [sharpened(network, sharpness) for network in networks]
    return Model(encoder, tuple(networks), (1 / len(networks),) * len(networks), target)


def _usable(members: Sequence[Member]) -> list[Member]:
    """A member that was cut short counts only if it is nearly as good as the best."""
    if not members:
        raise InputError("No network was trained in the time given; raise time_limit.")
    lowest = min(member.loss for member in members)
    return [member for member in members if member.finished or member.loss <= 1.1 * lowest]
